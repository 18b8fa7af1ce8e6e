//! `insert`, `update` and `delete`, inside a transaction.

use super::Statements;
use crate::ir::TableName;
use crate::plan::{Edit, Rows, STAGED, Write};
use crate::sql::{Change, Expr, Source, Statement, TARGET, Using};

pub fn write(write: Write, statements: &mut Statements) {
    for (comment, edit) in write.edits {
        let table = write.table.name.clone();
        let statement = match edit {
            Edit::Insert { columns, rows } => Statement::Insert { table, columns, rows },
            Edit::Update(rows, assignments) => Statement::Update(change(table, rows), assignments),
            Edit::Delete(rows) => Statement::Delete(change(table, rows)),
        };
        statements.push((Some(comment).filter(|comment| !comment.is_empty()), statement));
    }
}

fn change(table: TableName, rows: Rows) -> Change {
    match rows {
        Rows::Where(filter) => Change { table, using: None, filter },
        Rows::Staged { stage, filter, on, row_id } => {
            // An id alone is not enough: each partition of a table may count its own.
            let by_id = row_id.map(|column| (Expr::RowId(TARGET), STAGED.col(&column)));
            let by_columns = on.iter().map(|column| (TARGET.col(column), STAGED.col(column)));
            let using =
                Using { source: Source::stage(&stage, &STAGED), on: by_id.into_iter().chain(by_columns).collect() };
            Change { table, using: Some(using), filter }
        }
    }
}
