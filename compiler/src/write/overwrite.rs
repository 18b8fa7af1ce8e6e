//! Stage and overwrite, for tables of plain files: the next state of a table, or of its changed partitions, is one query.

use std::sync::Arc;

use super::stepwise::Delivery;
use super::stepwise::pending::{Kept, Part, name_items, whole_rows};
use crate::ir::Type;
use crate::plan::{Edit, Rows, STAGED, Write};
use crate::sql::{TARGET as T, *};

/// Which edit a staged row asks for.
const EDIT: Ident = Ident::plain("etlc_edit");

struct Overwriting {
    table: Arc<TableDefinition>,
    extent: Extent,
}

/// `is_refilled`: no partition that loses rows is left empty.
pub fn prepare(write: &Write, load: &str, is_refilled: bool) -> (Part, Box<dyn Delivery>) {
    let table = &write.table;
    let mut rows = insertions(write);
    let staged = staged_rows(write);
    // An overwrite cannot name the partitions that it leaves empty, so a write that may leave one takes them all.
    let fills_partitions = |column: &Ident| {
        write.edits.iter().all(|(_, edit)| match edit {
            Edit::Insert { .. } => true,
            Edit::Update(Rows::Staged { .. }, values) => values.iter().all(|(name, _)| name != column),
            Edit::Update(..) => false,
            Edit::Delete(_) => is_refilled,
        })
    };
    let (extent, is_rewritten) = match (&table.owner, &table.partition) {
        (Some(owner), _) => {
            let extent = if fills_partitions(owner) { Extent::Filled } else { Extent::Partition(text(load)) };
            (extent, T.col(owner).equals(text(load)))
        }
        (_, Some(day)) if fills_partitions(day) => {
            (Extent::Filled, is_in_touched_partition(table, day, &mut rows, staged.clone()))
        }
        _ => (Extent::Table, TRUE),
    };
    rows.branches.splice(0..0, survivors(write, staged).map(|select| select.filter(is_rewritten)));
    (Part { columns: table.columns.clone(), rows }, Box::new(Overwriting { table: table.clone(), extent }))
}

/// For a write that removes every row and adds others, outside a run.
pub fn refill(write: Write) -> Statement {
    let mut rows = insertions(&write);
    if rows.branches.is_empty() {
        rows = Select::values(write.table.columns.iter().map(|column| NULL.named(&column.name))).filter(!TRUE).into();
    }
    Statement::Overwrite(Overwrite { table: write.table, extent: Extent::Table, rows })
}

fn insertions(write: &Write) -> Query {
    let mut all = Query::default();
    for (_, edit) in &write.edits {
        if let Edit::Insert { columns, rows } = edit {
            let rows = whole_rows(&write.table, columns, rows.clone());
            all.with.extend(rows.with);
            all.branches.extend(rows.branches);
        }
    }
    all
}

/// The updates and deletes, each with its number, its rows and the values that it sets, if it is an update.
fn changes(write: &Write) -> impl Iterator<Item = (i64, &Rows, Option<&[(Ident, Expr)]>)> {
    write.edits.iter().zip(1..).filter_map(|((_, edit), number)| match edit {
        Edit::Insert { .. } => None,
        Edit::Update(rows, values) => Some((number, rows, Some(&values[..]))),
        Edit::Delete(rows) => Some((number, rows, None)),
    })
}

fn value_of<'v>(values: Option<&'v [(Ident, Expr)]>, column: &Ident) -> Option<&'v Expr> {
    values?.iter().find(|(name, _)| name == column).map(|(_, value)| value)
}

/// The rows of all staged edits as one source, and how they find the table's.
fn staged_rows(write: &Write) -> Option<(Source, Expr)> {
    let on =
        changes(write).find_map(|(_, rows, _)| if let Rows::Staged { on, .. } = rows { Some(on) } else { None })?;
    let is_set = |column: &&ColumnDefinition| {
        !on.contains(&column.name) && changes(write).any(|(_, _, values)| value_of(values, &column.name).is_some())
    };
    let set: Vec<_> = write.table.columns.iter().filter(is_set).collect();
    let mut branches: Vec<_> = changes(write)
        .filter_map(|(number, rows, values)| {
            let Rows::Staged { stage, filter, .. } = rows else { return None };
            let values = set.iter().map(|column| value_of(values, &column.name).cloned().unwrap_or(NULL));
            let row = [int(number)].into_iter().chain(on.iter().map(|name| STAGED.col(name))).chain(values);
            Some(Source::stage(stage, &STAGED).select(row).filter(filter.clone()))
        })
        .collect();
    let names: Vec<_> = [&EDIT].into_iter().chain(on).chain(set.iter().map(|column| &column.name)).cloned().collect();
    name_items(&mut branches[0], &names);
    // A key that the table has twice is staged twice, and the join must not double its rows.
    const COPY: Ident = Ident::plain("etlc_copy");
    let identity = on.iter().map(|name| STAGED.col(name)).collect();
    let copy = call_over(Op::RowNumber, [], Window::new(identity, vec![STAGED.col(&EDIT).ascending()]));
    let row = names.iter().map(|name| STAGED.col(name).into()).chain([copy.named(&COPY)]);
    let numbered = Source::query(Query::union(branches), &STAGED).select::<Item>(row);
    let matches = all(on.iter().map(|name| T.col(name).equals(STAGED.col(name))));
    Some((Source::query(numbered, &STAGED), matches.and(STAGED.col(&COPY).equals(int(1)))))
}

/// The table's rows after the updates and deletes; `None` if all go.
fn survivors(write: &Write, staged: Option<(Source, Expr)>) -> Option<Select> {
    let is_hit = |number: i64, rows: &Rows| match rows {
        Rows::Where(condition) => condition.clone(),
        Rows::Staged { .. } => STAGED.col(&EDIT).equals(int(number)),
    };
    let deletes = changes(write).filter(|(_, _, values)| values.is_none());
    let stays = match any(deletes.map(|(number, rows, _)| is_hit(number, rows))) {
        always if always == TRUE => return None,
        never if never.is_false() => TRUE,
        goes => flag(goes).equals(int(0)),
    };
    let row = write.table.columns.iter().map(|column| {
        let updates = changes(write).filter_map(|(number, rows, values)| {
            let value = value_of(values, &column.name)?;
            let value = if matches!(rows, Rows::Where(_)) { value.clone() } else { STAGED.col(&column.name) };
            Some((is_hit(number, rows), value))
        });
        case(updates, T.col(&column.name))
    });
    let select = Source::table(&write.table.name, &T).select(row).filter(stays);
    Some(staged.into_iter().fold(select, |select, (source, on)| select.left_join(source, on)))
}

/// The condition that a row's partition gets a new or a changed row. Adds the step that lists those to `inserted`.
fn is_in_touched_partition(
    table: &TableDefinition,
    day: &Ident,
    inserted: &mut Query,
    staged: Option<(Source, Expr)>,
) -> Expr {
    const D: Ident = Ident::plain("d");
    let position = table.columns.iter().position(|column| column.name == *day).expect("it is one of the columns");
    let of_new = inserted.branches.iter().map(|new| Select { items: vec![new.items[position].clone()], ..new.clone() });
    let of_changed = staged.map(|(source, on)| Source::table(&table.name, &T).select([T.col(day)]).join(source, on));
    let days = Source::query(Query::union(of_new.chain(of_changed)), &D).select([D.col(day)]).distinct();
    let name = Ident::Plain(crate::storage::generated_name("days", "", &table.name.to_string()).text);
    inserted.with.push((name.clone(), days.into()));
    let touched = || Source::named(&name, &D);
    // The bounds spare the engine from reading the other partitions.
    let [first, last] = [Op::Min, Op::Max].map(|bound| touched().aggregate(D.col(day).apply(bound), TRUE));
    let is_near = T.col(day).at_least(first).and(T.col(day).at_most(last)).or(T.col(day).null());
    is_near.and(touched().has(call(Op::Same(table.columns[position].ty), [D.col(day), T.col(day)])))
}

impl Overwriting {
    fn statement(&self, kept: Kept) -> Statement {
        let rows = kept.select(&self.table.columns).into();
        Statement::Overwrite(Overwrite { table: self.table.clone(), extent: self.extent.clone(), rows })
    }
}

impl Delivery for Overwriting {
    fn table(&self) -> &Arc<TableDefinition> {
        &self.table
    }

    fn shape(&self) -> String {
        (if self.extent == Extent::Filled { " partitions" } else { " whole" }).to_owned()
    }

    fn repeat(&self, kept: Kept, _: &str) -> Option<Statement> {
        (self.extent == Extent::Filled).then(|| self.statement(kept))
    }

    fn make(&self, kept: Kept, subject: &str) -> Vec<Statement> {
        let mut statements = vec![self.statement(kept)];
        if self.extent == Extent::Table && self.table.partition.is_some() {
            let rows = Source::table(&self.table.name, &T).aggregate(count_rows(), TRUE);
            let cause =
                format!("ETL_UNFINISHED_RUN: {subject}: an overwrite left old partitions in {}", self.table.name);
            let advice = concat([text("; drop them, so that it has "), kept.count().convert(Type::BigInt, Type::Text)]);
            let message = concat([text(cause), advice, text(" rows, and run this again")]);
            statements.push(Statement::Refuse(vec![Guard { condition: rows.unequal(kept.count()), message }]));
        }
        statements
    }

    fn read_through(&self, kept: Kept) -> Option<Query> {
        let is_current = match (&self.extent, &self.table.owner) {
            (Extent::Filled, _) => return None,
            (Extent::Partition(own), Some(owner)) => kept.attempt.clone().null().or(T.col(owner).unequal(own.clone())),
            _ => kept.attempt.clone().null(),
        };
        let row = self.table.columns.iter().map(|column| T.col(&column.name));
        let stored = Source::table(&self.table.name, &T).select(row).filter(is_current);
        Some(Query::union([stored, kept.select(&self.table.columns)]))
    }
}
