//! A dry run: a load's own steps and guards, and then its writes shown instead of made.

use super::shared::{C, Counts, T, show};
use crate::ir::{Load, Program, Type};
use crate::lower::convert::working_type;
use crate::plan::{Action, Edit, Plan, Rows, Step};
use crate::sql::{Expr, Ident, Query, Select, Source, TableDefinition, concat, text};

/// How many rows of each edit are shown.
const SAMPLE: u64 = 5;

/// Shows `counts` (target, inserted, updated, deleted) and `sample` (target, verb, row).
pub fn of(mut plan: Plan, program: &Program, load: &Load, counts: impl Iterator<Item = Counts>) -> Plan {
    let writes = std::mem::take(&mut plan.writes);
    plan.locks.clear();
    for (output, Counts { inserted, updated, deleted }) in load.outputs.iter().zip(counts) {
        let name = &program[output.table].name;
        let label = text(name.to_string());
        let row =
            [label.clone()].into_iter().chain([inserted, updated, deleted].map(|count| show(count, Type::BigInt)));
        plan.steps.push(Step { comment: None, action: Action::Show("counts", Select::values(row).into()) });
        for write in writes.iter().filter(|write| write.table.name == *name) {
            for (_, edit) in &write.edits {
                let (verb, mut rows, row) = sample(&write.table, edit);
                rows.items = vec![label.clone().into(), text(verb).into(), row.into()];
                let query = Query { limit: Some(SAMPLE), ..rows.into() };
                plan.steps.push(Step { comment: None, action: Action::Show("sample", query) });
            }
        }
    }
    plan
}

fn sample(table: &TableDefinition, edit: &Edit) -> (&'static str, Select, Expr) {
    let of =
        |alias: &Ident, names: &[Ident]| names.iter().map(|name| (name.clone(), alias.col(name))).collect::<Vec<_>>();
    let named = |rows: &Rows| match rows {
        Rows::Where(filter) => {
            let columns: Vec<_> = table.columns.iter().map(|column| column.name.clone()).collect();
            (Source::table(&table.name, &T).select::<Expr>([]).filter(filter.clone()), of(&T, &columns))
        }
        Rows::Staged { stage, filter, on, .. } => {
            (Source::stage(stage, &C).select::<Expr>([]).filter(filter.clone()), of(&C, on))
        }
    };
    match edit {
        Edit::Insert { columns, rows } => {
            ("insert", Source::query(rows.clone(), &C).select::<Expr>([]), describe(table, of(&C, columns)))
        }
        Edit::Delete(rows) => {
            let (select, values) = named(rows);
            ("delete", select, describe(table, values))
        }
        Edit::Update(rows, assignments) => {
            let (select, values) = named(rows);
            ("update", select, concat([describe(table, values), text(": set "), describe(table, assignments.clone())]))
        }
    }
}

fn describe(table: &TableDefinition, values: Vec<(Ident, Expr)>) -> Expr {
    /// Some engines limit the length of an expression.
    const MOST_COLUMNS: usize = 30;
    let typed = values.into_iter().filter_map(|(name, value)| {
        let column = table.columns.iter().find(|column| column.name == name && column.native.is_none())?;
        let value = if column.ty == Type::Json { value.convert(Type::Json, Type::Text) } else { value };
        Some((name, show(value, working_type(column.ty)).or_else(text("NULL"))))
    });
    let parts = typed.take(MOST_COLUMNS).enumerate().flat_map(|(index, (name, value))| {
        [text(format!("{}{} = ", if index > 0 { ", " } else { "" }, name.text())), value]
    });
    concat([text("")].into_iter().chain(parts))
}
