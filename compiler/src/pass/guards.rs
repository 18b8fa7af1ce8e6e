//! Shortens a script: facts that only the next refusal reads are worked out in that statement, and refusals in a row
//! become one.

use rustc_hash::FxHashMap;

use crate::sql::{Expr, Ident, Query, Refusal, Statement, Statements};

pub fn take_their_facts(statements: &mut Statements) {
    take_their_facts_if(statements, |_| true);
}

pub fn take_their_facts_if(statements: &mut Statements, mut may_move: impl FnMut(&mut Query) -> bool) {
    let mut last_reader = FxHashMap::<Ident, usize>::default();
    for (position, (_, statement)) in statements.iter_mut().enumerate() {
        statement.walk(&mut |expr: &mut Expr| {
            if let Expr::Fact(fact) = expr {
                last_reader.insert(fact.group.clone(), position);
            }
        });
    }
    for position in (1..statements.len()).rev() {
        if let [(comment, Statement::Facts(group, query)), (own, Statement::Refuse(refusal))] =
            &mut statements[position - 1..=position]
            && refusal.row.is_none()
            && last_reader.get(group) == Some(&position)
            && may_move(query)
        {
            for value in refusal.guards.iter_mut().flat_map(|guard| [&mut guard.condition, &mut guard.message]) {
                value.walk(&mut |expr: &mut Expr| match expr {
                    Expr::Fact(fact) if fact.group == *group => *expr = Refusal::ROW.col(&fact.field),
                    _ => {}
                });
            }
            (refusal.row, *own) = (Some(std::mem::take(query)), comment.take().or(own.take()));
            statements.remove(position - 1);
        }
    }
    statements.dedup_by(|(comment, later), (_, earlier)| match (earlier, later) {
        (Statement::Refuse(earlier), Statement::Refuse(later)) if comment.is_none() && earlier.row.is_none() => {
            earlier.row = later.row.take();
            earlier.guards.append(&mut later.guards);
            true
        }
        _ => false,
    });
}
