//! DuckDB hashes an outer join only if each part of its condition compares one side with the other. Given any other
//! part, it tries every pair of rows. It does hash a subquery that names the outer row.

use std::mem;

use crate::ir::JoinKind;
use crate::pass::full_joins::{self, Splitter};
use crate::sql::{Callee, EVERY_COLUMN, Expr, Ident, Join, Op, Operator, Select, Source, TRUE, Visitor};

pub struct HashedJoins(Splitter);

impl HashedJoins {
    pub fn new() -> Self {
        Self(Splitter::unless(|are_equalities| !are_equalities.is_empty() && !are_equalities.contains(&false)))
    }
}

impl Visitor for HashedJoins {
    fn select(&mut self, select: &mut Select) {
        if select.joins.iter().any(|join| join.kind == JoinKind::Full && matches!(join.source.alias, Ident::User(_))) {
            self.0.select(select);
            select.from.iter_mut().for_each(|split| split.walk(self));
        }
        for Join { kind, source, on } in &mut select.joins {
            let alias = source.alias.clone();
            let is_users = matches!(alias, Ident::User(_)) || alias == full_joins::LEFT;
            if *kind == JoinKind::Left && is_users && would_loop(on, &alias) {
                *source = Source::query(
                    source.clone().select([alias.col(EVERY_COLUMN)]).filter(mem::replace(on, TRUE)),
                    &alias,
                );
            }
        }
    }
}

/// Whether the condition has an equality to hash by, and a part that would keep DuckDB from doing so.
fn would_loop(on: &mut Expr, right: &Ident) -> bool {
    let (mut has_equality, mut has_obstacle) = (false, false);
    for term in on.conjuncts() {
        let (is_equality, operands): (_, &mut [Expr]) = match term {
            Expr::Binary(operator, sides) => (*operator == Operator::Equal, &mut sides[..]),
            Expr::Call(call) if matches!(call.callee, Callee::Op(Op::Differs(_) | Op::Same(_) | Op::Joins(_))) => {
                (!matches!(call.callee, Callee::Op(Op::Differs(_))), &mut call.arguments)
            }
            other => (false, std::slice::from_mut(other)),
        };
        if full_joins::are_opposite(operands, right) {
            has_equality |= is_equality;
        } else {
            has_obstacle |= operands.iter_mut().any(|operand| operand.names(|alias| alias != right));
        }
    }
    has_equality && has_obstacle
}
