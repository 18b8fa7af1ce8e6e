//! Where decimals that share one type would need more than 38 digits, DuckDB, Spark, Hive and SQL Server give up places
//! for whole digits. With the widest cast to those places first, they fail on a value that does not fit instead.

use crate::ir::Type;
use crate::sql::{Callee, Expr, Op, Operator, Query, Statements, Visitor};

pub fn keep(statements: &mut Statements) {
    super::visit(statements, &mut Places);
}

pub struct Places;

impl Visitor for Places {
    fn expr(&mut self, expr: &mut Expr) {
        let values: Vec<&mut Expr> = match expr {
            Expr::Binary(Operator::Multiply | Operator::Divide, _) | Expr::Column(..) | Expr::Literal(_) => return,
            Expr::Binary(_, sides) => return unite(&mut sides.each_mut()),
            Expr::Case(branches, _) if branches.first().is_some_and(|(_, value)| value.ty().is_text()) => return,
            Expr::Coalesce(values) => values.iter_mut().collect(),
            Expr::In(value, list) => [&mut **value].into_iter().chain(list).collect(),
            Expr::Case(branches, otherwise) => {
                branches.iter_mut().map(|(_, value)| value).chain(otherwise.as_deref_mut()).collect()
            }
            Expr::Call(call) => match call.callee {
                Callee::Function(..) if call.ty.is_decimal() => call.arguments.iter_mut().collect(),
                Callee::Op(Op::Differs(ty) | Op::Same(ty) | Op::Joins(ty) | Op::Remainder(ty)) if ty.is_number() => {
                    call.arguments.iter_mut().collect()
                }
                _ => return,
            },
            _ => return,
        };
        unite(&mut { values });
    }

    fn query(&mut self, query: &mut Query) {
        for position in (0..query.branches[0].items.len()).filter(|_| query.branches.len() > 1).collect::<Vec<_>>() {
            let items = query.branches.iter_mut().filter_map(|branch| branch.items.get_mut(position));
            unite(&mut items.map(|item| &mut item.value).collect::<Vec<_>>());
        }
    }
}

fn unite(values: &mut [&mut Expr]) {
    let Some(scale @ 1..) = values.iter().filter_map(|value| Some(value.ty().digits()?.1)).max() else { return };
    for value in values {
        if value.ty().digits().is_some_and(|(whole, _)| whole + scale > Type::MAX_PRECISION) {
            value.wrap(|wide| wide.apply(Op::Typed(Type::decimal(Type::MAX_PRECISION, scale))));
        }
    }
}
