//! The forms that a column's value takes.
//!
//! *Stored* is how a table has it. *Staged* is the same, but that JSON is text, which every engine can compare.
//! Expressions work on the *plain* value: a date for `date stored as int`, and no padding for `char(n)`.

use super::convert;
use crate::ir::{Column, Storage, Type, Value};
use crate::sql::{Expr, Ident, NULL, Op, concat, int, text};

pub fn name(column: &Column) -> Ident {
    Ident::from(&column.name)
}

pub fn stored_type(column: &Column) -> Type {
    column.storage.map_or(column.ty, Storage::physical)
}

pub fn staged_type(column: &Column) -> Type {
    convert::working_type(stored_type(column))
}

/// The plain value of a stored one.
pub fn read(column: &Column, stored: Expr) -> Expr {
    match column.storage {
        None => comparable(column, stored),
        Some(Storage::IsoDate) => convert::cast(stored, Type::Text, Type::Date),
        Some(Storage::CompactDate) => stored.apply(Op::ParseCompactDate),
        Some(Storage::IntDate) => stored.convert(Type::Int, Type::Text).apply(Op::ParseCompactDate),
        Some(Storage::IntFlag) => stored.unequal(int(0)),
        Some(Storage::YesNo) => {
            let letter = stored.apply(Op::ExactText);
            let complaint = concat([text("ETL_BAD_VALUE: "), letter.clone(), text(" is neither Y nor N")]);
            let branches = vec![
                (letter.clone().equals(text("Y")), Expr::Literal(Value::Bool(true))),
                (letter.clone().equals(text("N")), Expr::Literal(Value::Bool(false))),
                (letter.not_null(), complaint.apply(Op::Fail(Type::Bool))),
            ];
            Expr::Case(branches, None)
        }
    }
}

/// A stored or staged value, in a form that compares exactly with another.
pub fn comparable(column: &Column, stored: Expr) -> Expr {
    match column.ty {
        Type::Char(_) => stored.apply(Op::TrimEnd).apply(Op::ExactText),
        Type::Json => stored.convert(Type::Json, Type::Text).apply(Op::ExactText),
        Type::Text | Type::Varchar(_) => stored.apply(Op::ExactText),
        _ => stored,
    }
}

/// The staged form of a stored value.
pub fn stage_stored(column: &Column, stored: Expr) -> Expr {
    if column.ty == Type::Json { comparable(column, stored) } else { stored }
}

/// The stored form of a staged value.
pub fn write(column: &Column, staged: Expr) -> Expr {
    if column.ty == Type::Json { staged.convert(Type::Text, Type::Json) } else { staged }
}

/// The staged form of a plain value of the column's type.
pub fn stage(column: &Column, plain: Expr) -> Expr {
    match (column.storage, plain) {
        (_, Expr::Literal(value)) => literal(column, &value),
        (None, plain) if matches!(column.ty, Type::Char(_)) => plain.apply(Op::TrimEnd).apply(Op::FixedText),
        (None, plain) => plain,
        (Some(Storage::IsoDate), date) => date.convert(Type::Date, Type::Text),
        (Some(Storage::CompactDate), date) => date.apply(Op::FormatCompactDate),
        (Some(Storage::IntDate), date) => date.apply(Op::FormatCompactDate).convert(Type::Text, Type::Int),
        (Some(Storage::YesNo), flag) => convert::choose(flag, text("Y"), text("N")),
        (Some(Storage::IntFlag), flag) => convert::choose(flag, int(1), int(0)),
    }
}

/// A constant in the column's staged form.
pub fn literal(column: &Column, value: &Value) -> Expr {
    match (column.storage, value) {
        (_, Value::Null) => null(column),
        (Some(Storage::IsoDate), Value::Date(date)) => text(date.to_string()),
        (Some(Storage::CompactDate), Value::Date(date)) => text(date.to_string().replace('-', "")),
        (Some(Storage::IntDate), Value::Date(date)) => {
            int(i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100 + i64::from(date.day()))
        }
        (Some(Storage::YesNo), Value::Bool(flag)) => text(if *flag { "Y" } else { "N" }),
        (Some(Storage::IntFlag), Value::Bool(flag)) => int(i64::from(*flag)),
        (_, Value::Text(padded)) if matches!(column.ty, Type::Char(_)) => {
            text(padded.trim_end_matches(' ')).apply(Op::FixedText)
        }
        _ => convert::literal(value, column.ty),
    }
}

/// A NULL of the column's staged type.
pub fn null(column: &Column) -> Expr {
    convert::literal(&Value::Null, staged_type(column))
}

/// Whether a `soft_delete` flag, stored or staged, leaves its row live. NULL does.
pub fn is_unset(flag_column: &Column, flag: Expr) -> Expr {
    let set = match flag_column.storage {
        Some(Storage::IntFlag) => flag.clone().unequal(int(0)),
        _ => flag.clone().equals(literal(flag_column, &Value::Bool(true))),
    };
    flag.null().or(!set)
}

/// A value as text for a message, never NULL.
pub fn describe(column: &Column, staged: Expr) -> Expr {
    let shown = if column.ty == Type::Native { NULL } else { convert::cast(staged, staged_type(column), Type::Text) };
    shown.or_else(text("NULL"))
}
