//! Arithmetic on numbers and dates, and which of its results an engine could get wrong without failing.

use super::Lowerer;
use crate::ir::{self, BinaryOp, Builtin, ExprKind, Type, Value};
use crate::sql::{self, Expr, Op};

/// The least number that is no `bigint`.
const BEYOND: f64 = (1_u64 << 63) as f64;

impl Lowerer<'_> {
    /// Whether it needs [`sql::Marker::Exact`].
    pub(super) fn may_be_inexact(&self, expr: &ir::Expr) -> bool {
        use BinaryOp::{Add, Multiply, Remainder, Subtract};
        match &expr.kind {
            ExprKind::Negate(_) | ExprKind::Binary(Add | Subtract | Multiply, _) if expr.ty == Type::BigInt => {
                magnitude(expr) >= BEYOND
            }
            ExprKind::Binary(Subtract, terms) if terms[0].kind == ExprKind::Literal(Value::Int(0)) => false,
            ExprKind::Binary(Add | Subtract | Multiply | Remainder, _) => expr.ty.is_decimal() || expr.ty == Type::Date,
            ExprKind::Call(call) => match self.builtin(call) {
                Some(Builtin::Abs | Builtin::Div) => expr.ty == Type::BigInt && magnitude(&call.arguments[0]) >= BEYOND,
                Some(Builtin::Sum) => expr.ty != Type::Double,
                Some(Builtin::AddMonths | Builtin::AddSeconds) => true,
                _ => self.program[call.function].is_opaque() && expr.ty.is_decimal(),
            },
            _ => false,
        }
    }

    pub(super) fn date_arithmetic(&mut self, op: BinaryOp, date: &ir::Expr, other: &ir::Expr) -> Expr {
        let date = self.expr(date);
        match (self.expr(other), op == BinaryOp::Add) {
            (earlier, _) if other.ty == Type::Date => sql::call(Op::DaysBetween, [date, earlier]),
            (Expr::Literal(Value::Int(days)), forward) if i32::try_from(days).is_ok() => {
                date.apply(Op::ShiftDays(if forward { days } else { -days }))
            }
            (days, true) => sql::call(Op::AddDays, [date, days]),
            (days, false) => sql::call(Op::AddDays, [date, Expr::Negate(Box::new(days))]),
        }
    }

    /// Engines differ in whether small integers overflow, so none computes with them.
    pub(super) fn widened(&mut self, operand: &ir::Expr) -> Expr {
        let is_wide = match operand.kind {
            ExprKind::Binary(..) | ExprKind::Negate(_) => true,
            _ => !operand.ty.is_integer() || operand.ty == Type::BigInt && operand.is_column(),
        };
        if is_wide { self.expr(operand) } else { self.expr(operand).apply(Op::Typed(Type::BigInt)) }
    }
}

/// NULL in place of zero.
pub fn divisor(value: Expr) -> Expr {
    if matches!(value, Expr::Literal(Value::Int(1..))) { value } else { value.apply(Op::NullIfZero) }
}

/// The most that an integer can be, without its sign.
fn magnitude(expr: &ir::Expr) -> f64 {
    const DAYS_IN_ALL: f64 = 3_652_059.0;
    let of_type = expr.ty.range().map_or(BEYOND, |(least, _)| least.unsigned_abs() as f64);
    match &expr.kind {
        _ if expr.ty == Type::Date => DAYS_IN_ALL,
        ExprKind::Literal(Value::Int(number)) => number.unsigned_abs() as f64,
        ExprKind::Negate(inner) => magnitude(inner),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) => magnitude(&sides[0]) + magnitude(&sides[1]),
        ExprKind::Binary(BinaryOp::Multiply, sides) => magnitude(&sides[0]) * magnitude(&sides[1]),
        ExprKind::Binary(BinaryOp::Remainder, sides) => magnitude(&sides[1]),
        ExprKind::Cast(inner) if inner.ty.is_integer() => magnitude(inner).min(of_type),
        _ => of_type,
    }
}
