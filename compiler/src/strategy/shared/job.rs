//! The planning of one `into` group.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::{C, Facts, Planner, T};
use crate::ir::{Column, ColumnId, ColumnRole, Mapping, Output, Table, Value};
use crate::lower::{column, convert};
use crate::plan::{Action, Edit};
use crate::sql::{Expr, Guard, Ident, Op, Query, Source, Stage, TRUE, TableDefinition, all, any, call, concat, text};
use crate::storage;

pub struct Job<'p, 'a> {
    planner: &'p mut Planner<'a>,
    position: usize,
    pub output: &'a Output,
    pub table: &'a Table,
    definition: Option<Arc<TableDefinition>>,
}

impl<'a> Deref for Job<'_, 'a> {
    type Target = Planner<'a>;

    fn deref(&self) -> &Planner<'a> {
        self.planner
    }
}

impl<'a> DerefMut for Job<'_, 'a> {
    fn deref_mut(&mut self) -> &mut Planner<'a> {
        self.planner
    }
}

impl<'p, 'a> Job<'p, 'a> {
    pub fn new(planner: &'p mut Planner<'a>, position: usize) -> Self {
        let output = &planner.load.outputs[position];
        let table = &planner.setting.program[output.table];
        Self { planner, position, output, table, definition: None }
    }

    /// The name of one of this group's stages or facts.
    pub fn name(&self, purpose: &str) -> Ident {
        Ident::Plain(match self.load.outputs.len() {
            1 => smol_str::format_smolstr!("etlc_{purpose}"),
            _ => smol_str::format_smolstr!("etlc_{purpose}_{}", self.position + 1),
        })
    }

    /// `lookup` has the columns of the target by which later statements find the staged rows.
    pub fn stage(&mut self, comment: impl Into<String>, name: &Ident, query: impl Into<Query>, lookup: Vec<Ident>) {
        let stage = self.looked_up(Stage::new(name, query), lookup);
        self.step(comment, Action::Stage(stage));
    }

    pub(super) fn looked_up(&self, stage: Stage, lookup: Vec<Ident>) -> Stage {
        let declared = |name: &Ident| self.table.columns.iter().find(|column| column.name.text == name.text());
        let ty = |name| column::staged_type(declared(name).expect("stages are looked up by the target's columns"));
        Stage { lookup_types: lookup.iter().map(ty).collect(), lookup, is_looped_over: self.has_loops(), ..stage }
    }

    pub fn facts(&self, purpose: &str) -> Facts {
        Facts::new(self.name(purpose))
    }

    pub fn refuse(&mut self, code: &str, condition: Expr, cause: impl IntoIterator<Item = Expr>) {
        let opening = text(format!("{code}: load {} into {}: ", self.load.name, self.table.name));
        self.guard(Guard { condition, message: concat([opening].into_iter().chain(cause)) });
    }

    pub fn target(&self, alias: &Ident) -> Source {
        Source::table(&self.table.name, alias)
    }

    /// The condition that a row is this load's own.
    pub fn in_scope(&mut self, alias: &Ident) -> Expr {
        let (output, table) = (self.output, self.table);
        output.scope.as_ref().map_or(TRUE, |scope| self.lower.over_target(scope, table, alias))
    }

    pub fn column(&self, position: ColumnId) -> &'a Column {
        &self.table.columns[position]
    }

    pub fn column_name(&self, position: ColumnId) -> Ident {
        column::name(self.column(position))
    }

    /// The mapped columns whose mappings pass the test.
    pub fn mapped(&self, test: impl Fn(&Mapping) -> bool) -> Vec<&'a Column> {
        self.output.mappings.iter().filter(|mapping| test(mapping)).map(|mapping| self.column(mapping.column)).collect()
    }

    pub fn with_role(&self, role: ColumnRole) -> Vec<&'a Column> {
        self.mapped(|mapping| mapping.role == role)
    }

    /// The mapped columns outside the key.
    pub fn values(&self) -> Vec<&'a Column> {
        self.mapped(|mapping| !self.table.key.contains(&mapping.column))
    }

    /// The values that a second run with the same batch gives again.
    pub fn repeatable_values(&self) -> Vec<&'a Column> {
        self.mapped(|mapping| {
            mapping.role != ColumnRole::Key && (!mapping.is_stamp || mapping.role == ColumnRole::Tracked)
        })
    }

    pub fn key(&self) -> Vec<Ident> {
        self.table.key.iter().map(|&position| self.column_name(position)).collect()
    }

    pub fn key_of(&self, alias: &Ident) -> Vec<Expr> {
        self.key().iter().map(|name| alias.col(name)).collect()
    }

    /// After a left join on the key: no row was found.
    pub fn is_absent(&self, alias: &Ident) -> Expr {
        alias.col(&self.column_name(self.table.key[0])).null()
    }

    pub fn same_key(&self, one: &Ident, other: &Ident) -> Expr {
        all(self.key().iter().map(|name| one.col(name).equals(other.col(name))))
    }

    /// Whether a stage has a row with the key of `outer`, for which the condition is true.
    pub fn stage_has_key(&self, stage: &Ident, alias: &Ident, outer: &Ident, condition: Expr) -> Expr {
        Source::stage(stage, alias).has(probe(&self.key(), alias, outer).and(condition))
    }

    /// "id = 7", if the table has a key.
    pub fn key_text(&self, alias: &Ident) -> Option<Expr> {
        key_text(self.table, alias)
    }

    /// The condition that a row is not soft-deleted.
    pub fn is_live(&self, alias: &Ident) -> Expr {
        self.table
            .soft_delete
            .map_or(TRUE, |flag| column::is_unset(self.column(flag), alias.col(&self.column_name(flag))))
    }

    /// Sets a flag, if the table has it.
    pub fn set_flag(&self, flag: Option<ColumnId>, value: bool) -> Option<(Ident, Expr)> {
        flag.map(|flag| (self.column_name(flag), column::literal(self.column(flag), &Value::Bool(value))))
    }

    /// The value of a column that this load does not write, in a new row.
    pub fn default_of(&mut self, declared: &Column) -> Option<Expr> {
        let default = declared.default.as_deref()?;
        Some(column::stage(declared, convert::assign(self.lower.expr(default), default.ty, declared.ty)))
    }

    /// Inserts the staged rows for which the filter is true. `own` has the columns that are not taken from mappings.
    pub fn insertion(&mut self, stage: &Ident, filter: Expr, mut own: Vec<(Ident, Expr)>) -> Edit {
        own.extend(self.set_flag(self.table.soft_delete, false));
        let mut mappings = self.output.mappings.iter().peekable();
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for (position, declared) in self.table.columns.iter().enumerate() {
            let name = column::name(declared);
            let mapped = mappings.next_if(|mapping| mapping.column == position).map(|_| C.col(&name));
            let given = own.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone());
            if let Some(value) = given.or(mapped).or_else(|| self.default_of(declared)) {
                values.push(column::write(declared, value).named(&name));
                columns.push(name);
            }
        }
        Edit::Insert { columns, rows: Source::stage(stage, &C).select(values).filter(filter).into() }
    }

    /// Adds an edit of the target.
    pub fn write(&mut self, comment: impl Into<String>, edit: Edit) {
        let (table, engine) = (self.table, self.setting.engine);
        let definition = self.definition.get_or_insert_with(|| Arc::new(storage::target(table, engine)));
        self.planner.edit(definition, comment, edit);
    }

    /// The engine's id of a target row, unless it has none or a column hides it.
    pub fn row_id(&self) -> Option<Expr> {
        let hidden = self.setting.engine.row_id?;
        self.table.columns.iter().all(|column| !column.name.text.eq_ignore_ascii_case(hidden)).then_some(Expr::RowId(T))
    }
}

pub fn key_text(table: &Table, alias: &Ident) -> Option<Expr> {
    let parts = table.key.iter().enumerate().flat_map(|(index, &position)| {
        let declared = &table.columns[position];
        let label = text(format!("{}{} = ", if index > 0 { ", " } else { "" }, declared.name));
        [label, column::describe(declared, alias.col(&column::name(declared)))]
    });
    (!table.key.is_empty()).then(|| concat(parts))
}

/// The condition that finds a stage's rows by the values of an outer row.
pub fn probe(columns: &[Ident], stage: &Ident, outer: &Ident) -> Expr {
    all(columns.iter().map(|name| stage.col(name).equals(outer.col(name).apply(Op::Probe))))
}

/// Whether staged values differ from those of another row. Native columns cannot be compared.
pub fn differ(columns: &[&Column], staged: &Ident, other: &Ident) -> Expr {
    any(columns.iter().filter(|declared| declared.native.is_none()).map(|declared| {
        let name = column::name(declared);
        call(
            Op::Differs(column::staged_type(declared)),
            [staged.col(&name), column::comparable(declared, other.col(&name))],
        )
    }))
}

/// Sets the columns to the staged values.
pub fn assignments(columns: &[&Column]) -> Vec<(Ident, Expr)> {
    columns
        .iter()
        .map(|declared| (column::name(declared), column::write(declared, C.col(&column::name(declared)))))
        .collect()
}

/// A stored row's values, in their staged form and under their own names.
pub fn stored_items(columns: &[&Column], alias: &Ident) -> Vec<crate::sql::Item> {
    let item = |declared: &&Column| {
        column::stage_stored(declared, alias.col(&column::name(declared))).named(&column::name(declared))
    };
    columns.iter().map(item).collect()
}

/// Columns, each as it is.
pub fn items<'i>(names: impl IntoIterator<Item = &'i Ident>, alias: &Ident) -> Vec<crate::sql::Item> {
    names.into_iter().map(|name| alias.col(name).into()).collect()
}

pub fn names(columns: &[&Column]) -> Vec<Ident> {
    columns.iter().map(|declared| column::name(declared)).collect()
}
