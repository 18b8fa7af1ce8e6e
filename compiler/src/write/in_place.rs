//! `insert`, `update` and `delete`, inside a transaction.

use super::Statements;
use crate::dialect::Engine;
use crate::ir::TableName;
use crate::plan::{Edit, Rows, STAGED, Write};
use crate::sql::{Change, ColumnDefinition, Expr, Source, Statement, TARGET, Using};

pub fn write(write: Write, engine: &Engine, statements: &mut Statements) {
    for (comment, edit) in write.edits {
        let table = write.table.name.clone();
        let statement = match edit {
            Edit::Insert { columns, rows } => Statement::Insert { table, columns, rows },
            Edit::Update(rows, assignments) => {
                let is_set = |column: &&ColumnDefinition| assignments.iter().any(|(name, _)| *name == column.name);
                let types = write.table.columns.iter().filter(is_set).map(|column| column.ty);
                Statement::Update(change(table, rows, engine.moves_rows_for(types)), assignments)
            }
            Edit::Delete(rows) => Statement::Delete(change(table, rows, false)),
        };
        statements.push((Some(comment).filter(|comment| !comment.is_empty()), statement));
    }
}

fn change(table: TableName, rows: Rows, moves_rows: bool) -> Change {
    match rows {
        Rows::Where(filter) => Change { table, using: None, filter },
        Rows::Staged { stage, filter, on, row_id } => {
            // An id alone is not enough: each partition of a table may count its own.
            let by_id = row_id.map(|column| (Expr::RowId(TARGET), STAGED.col(&column)));
            let by_columns = on.iter().map(|column| (TARGET.col(column), STAGED.col(column)));
            let on = by_id.into_iter().chain(by_columns).collect();
            let using = Using { source: Source::stage(&stage, &STAGED), on, moves_rows };
            Change { table, using: Some(using), filter }
        }
    }
}
