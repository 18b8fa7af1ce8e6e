//! Optimistic locking, for engines on which staging would commit, or no lock can be held that long.
//!
//! A table beside each target counts the transactions that have written it. A run reads the count before anything
//! else, and its transaction starts by adding 1, which waits for any other run's. If the count has then grown by more
//! than 1, what the run staged is out of date.

use crate::ir::{TableName, Type};
use crate::plan::Facts;
use crate::refusal::Code;
use crate::sql::{Change, Guard, Ident, Op, Select, Source, Statement, Statements, TARGET, TRUE, call, int, text};
use crate::storage::{self, WRITES};

pub fn count_writes(statements: &mut Statements) {
    let Some((_, Statement::Begin(session))) = statements.first() else { return };
    if session.creates_tables {
        return start_counting(statements);
    }
    let is_write = |statement: &Statement| {
        matches!(statement, Statement::Insert(..) | Statement::Update(..) | Statement::Delete(_))
    };
    let Some(first_write) = statements.iter().position(|(_, statement)| is_write(statement)) else { return };
    let comment = "Start the transaction, and refuse if another run has written meanwhile.";
    let (mut seen, mut opening, mut guards) =
        (Facts::new(Ident::plain("etlc_writes")), vec![(Some(comment.to_owned()), Statement::BeginWrites)], Vec::new());
    for (target, number) in session.locks.iter().zip(1..) {
        let counter = storage::write_counter(target).name;
        let count = rows(&counter).aggregate(TARGET.col(WRITES).max(), TRUE);
        let before = seen.add(&format!("seen_{number}"), Type::BigInt, count.clone());
        opening
            .push((None, Statement::Update(Change::new(&counter, TRUE), vec![(WRITES, TARGET.col(WRITES) + int(1))])));
        let guard =
            |condition, cause: &str| Guard::new(Code::OutOfOrder, &target.to_string(), condition, [text(cause)]);
        guards.push(guard(before.clone().null(), &format!("{counter} has lost its row; run schema.sql")));
        let has_grown = call(Op::Differs(Type::BigInt), [count, before + int(1)]);
        guards.push(guard(has_grown, "another run has written it since this one began; run this one again"));
    }
    opening.extend((!guards.is_empty()).then(|| (None, guards.into())));
    statements.splice(first_write..first_write, opening);
    if !seen.is_empty() {
        statements
            .insert(1, (Some("Note how often each target has been written.".to_owned()), seen.statement(None, TRUE)));
    }
}

/// Gives each new counter its one row.
fn start_counting(statements: &mut Statements) {
    const ZERO: Ident = Ident::plain("z");
    for position in (0..statements.len()).rev() {
        if let Statement::CreateTable(table) = &statements[position].1
            && table.columns[0].name == WRITES.name
        {
            let one_row = Source::query(Select::values([int(0).named(WRITES)]), &ZERO).select([ZERO.col(WRITES)]);
            let insert = Statement::Insert(table.name.clone(), one_row.filter(!rows(&table.name).has(TRUE)).into());
            statements.insert(position + 1, (None, insert));
        }
    }
}

fn rows(counter: &TableName) -> Source {
    Source::table(counter, &TARGET)
}
