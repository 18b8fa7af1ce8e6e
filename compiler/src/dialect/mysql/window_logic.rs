//! Spells an `and` or an `or` as a `case`, where it holds a window function and stands inside another.
//!
//! MariaDB works the outer one out first, from whatever the inner one was before the windows were known.

use std::mem;

use crate::ir::Value;
use crate::pass;
use crate::sql::{Expr, NULL, Select, Statements, Visitor, case};

pub fn as_cases(statements: &mut Statements) {
    pass::visit(statements, &mut AsCases);
}

struct AsCases;

impl Visitor for AsCases {
    fn select(&mut self, select: &mut Select) {
        select.items.iter_mut().for_each(|item| _ = respell(&mut item.value, false));
    }
}

/// Returns whether the expression holds a window function.
fn respell(expr: &mut Expr, is_inner: bool) -> bool {
    let is_and = matches!(expr, Expr::All(_));
    let is_junction = is_and || matches!(expr, Expr::Any(_));
    let mut has_window = matches!(expr, Expr::Call(call) if call.over.is_some());
    expr.each_operand(&mut |operand| has_window |= respell(operand, is_inner || is_junction));
    if let Expr::All(terms) | Expr::Any(terms) = expr
        && is_inner
        && has_window
    {
        let (terms, truth) = (mem::take(terms), |value| Expr::Literal(Value::Bool(value)));
        let decisive = terms.iter().map(|term| (if is_and { !term.clone() } else { term.clone() }, truth(!is_and)));
        let unknown = terms.iter().map(|term| (term.clone().null(), NULL));
        *expr = case(decisive.chain(unknown), truth(is_and));
    }
    has_window
}
