//! Shortens a script: facts that only the next refusal reads are worked out in that statement, and refusals in a row
//! become one.

use crate::sql::{Expr, Ident, Query, Refusal, Statement, Statements};

pub fn take_their_facts(statements: &mut Statements) {
    take_their_facts_if(statements, |_| true);
}

pub fn take_their_facts_if(statements: &mut Statements, mut may_move: impl FnMut(&mut Query) -> bool) {
    let mut last_reader = Vec::<(Ident, usize)>::new();
    let first =
        statements.windows(2).position(|pair| matches!(pair, [(_, Statement::Facts(..)), (_, Statement::Refuse(_))]));
    for (position, (_, statement)) in statements.iter_mut().enumerate().skip(first.unwrap_or(usize::MAX)) {
        statement.walk(&mut |expr: &mut Expr| {
            if let Expr::Fact(fact) = expr {
                match last_reader.iter_mut().find(|(group, _)| *group == fact.group) {
                    Some((_, last)) => *last = position,
                    None => last_reader.push((fact.group.clone(), position)),
                }
            }
        });
    }
    for position in (1..statements.len()).rev() {
        if let [(comment, Statement::Facts(group, query)), (own, Statement::Refuse(refusal))] =
            &mut statements[position - 1..=position]
            && refusal.row.is_none()
            && last_reader.contains(&(group.clone(), position))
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
    statements.dedup_by(|(comment, later), (_, earlier)| {
        let (Statement::Refuse(earlier), Statement::Refuse(later), None) = (earlier, later, comment) else {
            return false;
        };
        let is_joined = join_rows(&mut earlier.row, &mut later.row);
        if is_joined {
            earlier.guards.append(&mut later.guards);
        }
        is_joined
    });
}

/// Makes the earlier row have the later one's values too, if it can.
fn join_rows(earlier: &mut Option<Query>, later: &mut Option<Query>) -> bool {
    let is_plain = |row: &Query| row.with.is_empty() && row.branches[0].from.is_none();
    match (&mut *earlier, &mut *later) {
        (None, _) => *earlier = later.take(),
        (Some(own), Some(more))
            if is_plain(own) && is_plain(more) && own.columns().iter().all(|name| !more.columns().contains(name)) =>
        {
            own.branches[0].items.append(&mut more.branches[0].items);
        }
        (Some(_), _) => return false,
    }
    true
}
