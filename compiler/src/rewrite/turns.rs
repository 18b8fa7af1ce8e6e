//! Keeps two runs on one target apart without holding a lock while they stage.
//!
//! A table beside each target counts the transactions that have written it. A run reads the count before anything
//! else, and its transaction starts by adding 1, which waits for any other run's. If the count has then grown by more
//! than 1, what the run staged is out of date.

use crate::ir::{TableName, Type};
use crate::sql::{Change, Expr, Fact, Guard, Ident, Op, Select, Source, Statement, TARGET, TRUE, call, int, text};
use crate::storage::{self, TURN};
use crate::write::Statements;

const TURNS: Ident = Ident::plain("etlc_turns");

pub fn take(statements: &mut Statements) {
    let Some((_, Statement::Begin(session))) = statements.first() else { return };
    if session.creates_tables {
        return start_counting(statements);
    }
    let targets = session.locks.clone();
    let is_write = |statement: &Statement| {
        matches!(statement, Statement::Insert { .. } | Statement::Update(..) | Statement::Delete(_))
    };
    let Some(first_write) = statements.iter().position(|(_, statement)| is_write(statement)) else { return };
    let (mut seen, mut claims, mut guards) = (Vec::new(), Vec::new(), Vec::new());
    for (index, target) in targets.iter().enumerate() {
        let counter = storage::turns(target).name;
        let count = rows(&counter).aggregate(TARGET.col(&TURN).apply(Op::Max), TRUE);
        let name = Ident::Plain(format!("seen_{}", index + 1).into());
        seen.push(count.clone().named(&name));
        let before = Expr::Fact(Box::new(Fact { group: TURNS, name, ty: Type::BigInt }));
        let next = vec![(TURN, TARGET.col(&TURN) + int(1))];
        claims.push(Statement::Update(Change { table: counter.clone(), using: None, filter: TRUE }, next));
        let refusal = |cause: String| text(format!("ETL_OUT_OF_ORDER: {target}: {cause}"));
        guards.push(Guard {
            condition: before.clone().null(),
            message: refusal(format!("{counter} has lost its row; run schema.sql")),
        });
        guards.push(Guard {
            condition: call(Op::Differs(Type::BigInt), [count, before + int(1)]),
            message: refusal("another run has written it since this one began; run this one again".to_owned()),
        });
    }
    claims.extend((!guards.is_empty()).then_some(Statement::Refuse(guards)));
    let comment = "Start the transaction, and refuse if another run has written meanwhile.";
    let opening = [(Some(comment.to_owned()), Statement::BeginWrites)];
    statements
        .splice(first_write..first_write, opening.into_iter().chain(claims.into_iter().map(|claim| (None, claim))));
    if !seen.is_empty() {
        let comment = "Note how often each target has been written.";
        statements.insert(1, (Some(comment.to_owned()), Statement::Facts(TURNS, Select::values(seen).into())));
    }
}

/// Gives each new counter its one row.
fn start_counting(statements: &mut Statements) {
    for position in (0..statements.len()).rev() {
        if let Statement::CreateTable(table) = &statements[position].1
            && table.columns[0].name == TURN
        {
            let one_row = Source::query(Select::values([int(0).named(&TURN)]), &TURNS);
            let rows = one_row.select([TURNS.col(&TURN)]).filter(!rows(&table.name).has(TRUE)).into();
            let insert = Statement::Insert { table: table.name.clone(), columns: vec![TURN], rows };
            statements.insert(position + 1, (None, insert));
        }
    }
}

fn rows(counter: &TableName) -> Source {
    Source::table(counter, &TARGET)
}
