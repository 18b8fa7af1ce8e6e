//! Working out what literal arguments decide inside a function, so that its SQL has no dead branches.

use super::{checker::Checker, expr::literal};
use crate::ir::{BinaryOp, Builtin, Case, Expr, ExprKind, FunctionKind, Type, Value};

fn constant(value: &Expr) -> Option<&Value> {
    if let ExprKind::Literal(constant) = &value.kind { Some(constant) } else { None }
}

fn int(number: i64) -> Expr {
    literal(Value::Int(number), if i32::try_from(number).is_ok() { Type::Int } else { Type::BigInt })
}

fn flag(holds: bool) -> Expr {
    literal(Value::Bool(holds), Type::Bool)
}

impl Checker<'_> {
    /// Simplifies the top of an expression whose operands are simplified already.
    pub fn folded(&self, value: Expr) -> Expr {
        if let ExprKind::Call(call) = &value.kind
            && self.catalog.program[call.function].builtin == Some(Builtin::PowerOfTen)
            && let Some(&Value::Int(exponent @ 0..38)) = constant(&call.arguments[0])
            && let Some((power, ty)) = super::literal::number(&10_i128.pow(exponent as u32).to_string())
        {
            // An exact number, so that rounding a quotient stays exact.
            return literal(power, ty);
        }
        let is_aggregate = |part: &Expr| matches!(&part.kind, ExprKind::Call(call) if self.catalog.program[call.function].kind == FunctionKind::Aggregate);
        if self.scope.grouping.first_aggregate.is_none() || !value.contains(is_aggregate) {
            return fold(value);
        }
        // A dead branch may hold the only aggregate, which makes all the rows one group.
        Some(fold(value.clone())).filter(|folded| folded.contains(is_aggregate)).unwrap_or(value)
    }
}

fn fold(value: Expr) -> Expr {
    let folded = match value.kind {
        ExprKind::Case(case) => return fold_case(*case, value.ty),
        ExprKind::Negate(ref operand) if let Some(Value::Int(number)) = constant(operand) => {
            number.checked_neg().map(int)
        }
        ExprKind::IsNull(ref operand) => constant(operand).map(|own| flag(*own == Value::Null)),
        ExprKind::Not(ref operand) if let Some(Value::Bool(holds)) = constant(operand) => Some(flag(!holds)),
        ExprKind::Binary(op, ref operands) => fold_binary(op, operands),
        _ => None,
    };
    folded.unwrap_or(value)
}

fn fold_binary(op: BinaryOp, [left, right]: &[Expr; 2]) -> Option<Expr> {
    use BinaryOp::*;
    let is_exact = left.ty.is_integer() && right.ty.is_integer();
    let order = match (op, constant(left), constant(right)) {
        (And | Or, Some(Value::Bool(holds)), _) => {
            return Some(if *holds == (op == And) { right } else { left }.clone());
        }
        (And | Or, _, Some(Value::Bool(holds))) if *holds == (op == And) => return Some(left.clone()),
        (Add, Some(Value::Int(a)), Some(Value::Int(b))) if is_exact => return a.checked_add(*b).map(int),
        (Subtract, Some(Value::Int(a)), Some(Value::Int(b))) if is_exact => return a.checked_sub(*b).map(int),
        (Multiply, Some(Value::Int(a)), Some(Value::Int(b))) if is_exact => return a.checked_mul(*b).map(int),
        (_, Some(Value::Int(a)), Some(Value::Int(b))) => a.cmp(b),
        (_, Some(Value::Text(a)), Some(Value::Text(b))) if left.ty == Type::Text && right.ty == Type::Text => a.cmp(b),
        _ => return None,
    };
    Some(flag(match op {
        Equal => order.is_eq(),
        NotEqual => order.is_ne(),
        Less => order.is_lt(),
        LessOrEqual => order.is_le(),
        Greater => order.is_gt(),
        GreaterOrEqual => order.is_ge(),
        _ => return None,
    }))
}

fn fold_case(mut case: Case, ty: Type) -> Expr {
    case.branches.retain(|(when, _)| !matches!(constant(when), Some(Value::Bool(false) | Value::Null)));
    if let Some(position) = case.branches.iter().position(|(when, _)| constant(when).is_some()) {
        case.otherwise = case.branches.drain(position..).next().map(|(_, then)| then);
    }
    match case.otherwise {
        _ if !case.branches.is_empty() => Expr::new(ExprKind::Case(Box::new(case)), ty),
        Some(only) if only.ty.is_integer() && ty.is_integer() || only.ty.is_text() => only,
        Some(only) => super::expr::cast(only, ty),
        None => literal(Value::Null, ty),
    }
}
