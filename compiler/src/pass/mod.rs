//! Passes that several engines need. Each makes up for one thing that an engine lacks, or takes a short cut that it
//! has; a dialect lists those that it wants, and keeps in its own folder those that only it needs.

pub mod address;
pub mod aliases;
pub mod batch;
pub mod exact_text;
pub mod full_joins;
pub mod groups;
pub mod guards;
pub mod hoist;
pub mod joins;
pub mod once;
pub mod overflow;
pub mod partitions;
pub mod places;
pub mod scope;
pub mod variables;
pub mod views;

use crate::ir::{Load, Program};
use crate::plan::Plan;
use crate::sql::{Expr, Statements, Visitor};

/// Changes a load's plan, in which it can still see what each step is for.
pub type PlanPass = fn(&mut Plan, &Program, &Load);

/// Changes the statements of any script.
pub type ScriptPass = fn(&mut Statements);

pub fn visit(statements: &mut Statements, visitor: &mut dyn Visitor) {
    statements.iter_mut().for_each(|(_, statement)| statement.walk(visitor));
}

/// Calls `change` on each expression, before the parts that it has afterwards.
pub fn top_down(statements: &mut Statements, change: impl FnMut(&mut Expr)) {
    struct TopDown<F>(F);
    impl<F: FnMut(&mut Expr)> Visitor for TopDown<F> {
        fn enter_expr(&mut self, expr: &mut Expr) -> bool {
            self.0(expr);
            true
        }
    }
    visit(statements, &mut TopDown(change));
}
