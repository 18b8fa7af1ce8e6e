//! BigQuery rounds a product of `numeric`s to nine places, and never makes a `numeric` of a `bignumeric` by itself.

use crate::ir::Type;
use crate::pass;
use crate::sql::{Callee, Expr, Field, Marker, Op, Operator, Statement, Statements};

/// Products use the wider type, and written values their column's.
pub fn choose_types(statements: &mut Statements) {
    pass::visit(statements, &mut |expr: &mut Expr| {
        if let Expr::Call(call) = expr
            && let (Callee::Marker(Marker::Exact), Type::Decimal { scale, .. }) = (&call.callee, call.ty)
            && let Expr::Binary(Operator::Multiply, factors) = &mut call.arguments[0]
        {
            factors[0].wrap(|factor| factor.apply(Op::Typed(Type::decimal(Type::MAX_PRECISION, scale))));
        }
    });
    for (_, statement) in statements {
        match statement {
            Statement::Insert(_, rows) => {
                let columns = rows.columns();
                for branch in &mut rows.branches {
                    branch.pin_names();
                    branch.items.iter_mut().zip(&columns).for_each(|(item, column)| narrow(&mut item.value, column));
                }
            }
            Statement::Update(_, assignments) => {
                assignments.iter_mut().for_each(|(column, value)| narrow(value, column))
            }
            _ => {}
        }
    }
}

fn narrow(value: &mut Expr, column: &Field) {
    if column.ty.is_decimal() {
        value.wrap(|number| number.apply(Op::Typed(column.ty)));
    }
}
