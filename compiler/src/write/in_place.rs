//! `insert`, `update` and `delete`.

use crate::ir::TableName;
use crate::plan::{C, Edit, Selection, Staged, T, Write};
use crate::sql::{Change, Source, Statement, Using};

pub fn statements(Write { table, edits }: Write) -> impl Iterator<Item = (Option<String>, Statement)> {
    edits.into_iter().map(move |(comment, edit)| match edit {
        Edit::Insert(rows) => (comment, Statement::Insert(table.name.clone(), rows)),
        Edit::Update(rows, assignments) => (comment, Statement::Update(change(&table.name, rows), assignments)),
        Edit::Delete(rows) => (comment, Statement::Delete(change(&table.name, rows))),
    })
}

fn change(table: &TableName, rows: Selection) -> Change {
    match rows {
        Selection::Where(filter) => Change::new(table, filter),
        Selection::Staged(Staged { stage, filter, identity, locator }) => {
            let on = locator.unwrap_or(identity).into_iter().map(|(column, staged)| (T.col(column), staged)).collect();
            Change { using: Some(Using { source: Source::stage(&stage, &C), on }), ..Change::new(table, filter) }
        }
    }
}
