//! MySQL's `having` cannot name a column that is grouped only as part of an expression. So each grouped expression
//! there goes inside an aggregate, which gives the group's one value.

use crate::pass;
use crate::sql::{Expr, Op, Select, Statements, Visitor};

pub fn aggregate_groups(statements: &mut Statements) {
    pass::visit(statements, &mut Having);
}

struct Having;

impl Visitor for Having {
    fn select(&mut self, select: &mut Select) {
        aggregate(&mut select.having, &select.group_by);
    }
}

fn aggregate(expr: &mut Expr, groups: &[Expr]) {
    let is_hidden = match expr {
        // Another pass may have left bare a column that is grouped by its exact text.
        Expr::Column(..) => groups.contains(&expr.clone().apply(Op::ExactText)),
        _ => groups.contains(expr),
    };
    if is_hidden {
        expr.wrap(Expr::min);
    } else if !expr.is_aggregate() {
        expr.each_operand(&mut |operand| aggregate(operand, groups));
    }
}
