//! Hive's planner works out every constant, and would raise a failure in a branch that no row takes. So the message of each
//! is NULL, which raises nothing, unless its branch is taken.

use crate::pass;
use crate::sql::{Callee, Expr, NULL, Op, Statements};

pub fn disarm(statements: &mut Statements) {
    pass::visit(statements, &mut disarm_case);
}

fn disarm_case(expr: &mut Expr) {
    let Expr::Case(branches, _) = expr else { return };
    for position in 0..branches.len() {
        let (earlier, [(condition, value), ..]) = branches.split_at_mut(position) else { continue };
        if let Expr::Call(call) = value
            && matches!(call.callee, Callee::Op(Op::Fail(_)))
        {
            let passed = earlier.iter().map(|(condition, _)| (condition.clone(), NULL));
            call.arguments[0].wrap(|message| Expr::Case(passed.chain([(condition.clone(), message)]).collect(), None));
        }
    }
}
