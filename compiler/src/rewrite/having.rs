//! Puts each grouped expression that `having` names inside an aggregate, which gives the group's one value.

use super::descend::Descent;
use crate::sql::{Callee, Expr, Op, Select, Statement, TRUE};

pub fn rewrite(statement: &mut Statement) {
    statement.descend(&mut Selects);
}

struct Selects;

impl Descent for Selects {
    fn select(&mut self, select: &mut Select) {
        select.descend(self);
        if select.having != TRUE {
            Groups(&select.group_by).expr(&mut select.having);
        }
    }
}

struct Groups<'a>(&'a [Expr]);

impl Descent for Groups<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        let is_aggregate = matches!(expr, Expr::Call(call) if match &call.callee {
            Callee::Op(op) => matches!(op, Op::Count | Op::Sum | Op::Min | Op::Max),
            Callee::Template(template, _) => template.contains("{over}"),
        });
        let is_grouped = self.0.contains(expr);
        match expr {
            _ if is_aggregate => {}
            Expr::Column(..) if is_grouped => {}
            // Another rewrite may have left bare a column that is grouped by its exact text.
            Expr::Column(..) if !self.0.contains(&expr.clone().apply(Op::ExactText)) => {}
            Expr::Column(..) => *expr = expr.clone().apply(Op::Min),
            _ if is_grouped => *expr = expr.clone().apply(Op::Min),
            _ => expr.descend(self),
        }
    }
}
