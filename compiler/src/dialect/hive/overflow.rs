//! Hive wraps integers around, each time by 2^64. The same arithmetic in doubles shows that.

use crate::ir::{Builtin, Type};
use crate::pass::overflow::{self, is_operation};
use crate::sql::{Expr, Op, Statements, spelt};

pub fn check(statements: &mut Statements) {
    overflow::check(statements, |value, site| {
        let mut estimate = value.clone();
        match &mut estimate {
            // Its spelling sees to a sum.
            Expr::Call(call) if call.builtin() == Some(Builtin::Sum) => return value,
            Expr::Call(call) => {
                let template = if call.builtin() == Some(Builtin::Div) { "{0} / nullif({1}, 0)" } else { "abs({0})" };
                call.arguments.iter_mut().for_each(in_doubles);
                estimate = spelt(template, call.arguments.clone(), Type::Double);
            }
            operation => in_doubles(operation),
        }
        let checked = super::unless("abs({0} - {1}) > 1e18", "{1}", "{0}", Type::BigInt);
        spelt(&checked, [value, estimate], Type::BigInt).at(Some(Box::new(site)))
    });
}

fn in_doubles(value: &mut Expr) {
    if is_operation(value) {
        value.each_operand(&mut in_doubles)
    } else {
        value.wrap(|whole| whole.apply(Op::Typed(Type::Double)))
    }
}
