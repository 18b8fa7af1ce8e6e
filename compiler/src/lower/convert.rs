//! Conversions between types. None of them ever cuts a value short.

use crate::ir::{Type, Value};
use crate::sql::{Expr, NULL, Op, case, concat, int, text};

/// The type that SQL computes with for a type of the language.
pub fn working_type(ty: Type) -> Type {
    match ty {
        Type::Json | Type::Varchar(_) | Type::Char(_) | Type::Null => Type::Text,
        _ => ty,
    }
}

pub fn literal(value: &Value, ty: Type) -> Expr {
    let bare = Expr::Literal(value.clone());
    match (value, ty) {
        (Value::Null, Type::Native) => NULL,
        (Value::Null, _) | (Value::Int(_) | Value::Number(_), Type::Double) => bare.apply(Op::Typed(working_type(ty))),
        (Value::Text(_), Type::Uuid | Type::Binary) => bare.convert(Type::Text, ty),
        (Value::Date(date), Type::Timestamp | Type::TimestampTz) => literal(&Value::Timestamp((*date).into()), ty),
        (Value::Timestamp(_), Type::TimestampTz) => bare.convert(Type::Timestamp, ty),
        _ => bare,
    }
}

/// One of two values by a flag, and NULL if the flag is.
pub fn choose(flag: Expr, yes: Expr, no: Expr) -> Expr {
    Expr::Case(vec![(flag.clone(), yes), (!flag, no)], None)
}

/// A mapped value as its column compares it: rounded, but perhaps still too long or too large, which a guard finds.
pub fn assign(value: Expr, from: Type, to: Type) -> Expr {
    match (from, to) {
        _ if from.is_text() && to.is_text() => value,
        _ if from.is_integer() && (to.is_integer() || matches!(to, Type::Decimal { .. })) => value,
        (Type::Decimal { scale: own, .. }, Type::Decimal { scale, .. }) if own <= scale => value,
        (Type::Decimal { precision, scale: own }, Type::Decimal { scale, .. }) => {
            value.convert(from, Type::Decimal { precision: (precision - own + scale + 1).min(38), scale })
        }
        _ if from.is_number() && to.is_integer() => value.convert(from, Type::BigInt),
        _ => cast(value, from, to),
    }
}

/// A `cast` of the language: it fails on a value that does not fit.
pub fn cast(value: Expr, from: Type, to: Type) -> Expr {
    let flag = |value| Expr::Literal(Value::Bool(value));
    match (from, to) {
        _ if from == to => value,
        (Type::Null, _) => literal(&Value::Null, to),
        (Type::Varchar(own) | Type::Char(own), Type::Varchar(length)) if own <= length => value,
        (_, Type::Varchar(length) | Type::Char(length)) => {
            let whole = cast(value, from, Type::Text);
            let whole = if matches!(to, Type::Char(_)) { whole.apply(Op::TrimEnd) } else { whole };
            let is_long = whole.clone().apply(Op::Length).above(int(length.into()));
            case([(is_long, refuse(whole.clone(), to))], whole)
        }
        (Type::Varchar(_) | Type::Char(_) | Type::Json, _) => cast(value, Type::Text, to),
        (Type::Bool, Type::Text) => choose(value, text("true"), text("false")),
        (Type::Bool, _) => choose(value, int(1), int(0)),
        (Type::Text, Type::Bool) => {
            let word = value.clone().apply(Op::Trim).apply(Op::Lower);
            let branches = vec![
                (word.clone().among(["true", "t", "yes", "y", "1"].map(text)), flag(true)),
                (word.among(["false", "f", "no", "n", "0"].map(text)), flag(false)),
                (value.clone().not_null(), refuse(value, to)),
            ];
            Expr::Case(branches, None)
        }
        (_, Type::Bool) => value.unequal(int(0)),
        (Type::Text, Type::Json) => value.convert(Type::Text, Type::Json).convert(Type::Json, Type::Text),
        (Type::Text, _) => {
            let trimmed = value.clone().apply(Op::Trim);
            let branches = vec![
                (trimmed.clone().apply(Op::Resembles(to)), trimmed.convert(Type::Text, to)),
                (value.clone().not_null(), refuse(value, to)),
            ];
            Expr::Case(branches, None)
        }
        (Type::TimestampTz, Type::Text | Type::Date) => {
            value.convert(from, Type::Timestamp).convert(Type::Timestamp, to)
        }
        _ => value.convert(from, to),
    }
}

fn refuse(value: Expr, ty: Type) -> Expr {
    concat([text("ETL_BAD_VALUE: "), value, text(format!(" is no {ty}"))]).apply(Op::Fail(working_type(ty)))
}
