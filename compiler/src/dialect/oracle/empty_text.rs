//! On Oracle `''` is NULL, so a check such as `coalesce(name, '') <> ''` would be NULL for every row, and never fail.

use crate::pass;
use crate::sql::{Expr, Operator, Statements, text};

pub fn compare_as_null(statements: &mut Statements) {
    pass::visit(statements, &mut |expr: &mut Expr| {
        if let Expr::Binary(operator @ (Operator::Equal | Operator::NotEqual), sides) = expr
            && let Some(empty) = sides.iter().position(|side| *side == text(""))
        {
            let is_empty = sides[1 - empty].clone().null();
            *expr = if *operator == Operator::Equal { is_empty } else { !is_empty };
        }
    });
}
