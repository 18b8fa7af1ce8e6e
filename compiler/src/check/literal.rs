//! Values written as text: in expressions, in tests and after `--set`.

use jiff::{SignedDuration, civil::DateTime, fmt::temporal::Pieces};

use crate::ir::{Type, Value};

/// A number in SQL's notation, perhaps with a minus sign.
pub fn number(text: &str) -> Option<(Value, Type)> {
    if let Ok(value) = text.parse::<i64>() {
        return Some((Value::Int(value), if i32::try_from(value).is_ok() { Type::Int } else { Type::BigInt }));
    }
    text.parse::<f64>().ok().filter(|value| value.is_finite() && !text.starts_with('+'))?;
    if text.contains(['e', 'E']) {
        return Some((Value::Number(text.into()), Type::Double));
    }
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let whole = whole.trim_start_matches('0');
    if whole.len() + fraction.len() > Type::MAX_PRECISION.into() {
        return None;
    }
    let (zero, point) = (if whole.is_empty() { "0" } else { "" }, if fraction.is_empty() { "" } else { "." });
    let tidy = format!("{sign}{zero}{whole}{point}{fraction}");
    if tidy.parse::<i64>().is_ok() {
        return number(&tidy);
    }
    Some((Value::Number(tidy.into()), Type::decimal(whole.len().max(1) as u8, fraction.len() as u8)))
}

/// An ISO date or timestamp. Only a `timestamptz` may have an offset.
pub fn temporal(text: &str, ty: Type) -> Option<Value> {
    let pieces = Pieces::parse(text).ok().filter(|pieces| pieces.time_zone_annotation().is_none())?;
    let is_leap_second = text.get(16..19) == Some(":60");
    if text.as_bytes().get(4) != Some(&b'-') || pieces.date().year() < 1 || is_leap_second {
        return None;
    }
    if ty == Type::Date {
        return pieces.time().is_none().then_some(Value::Date(pieces.date()));
    }
    let local = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    let moment = match pieces.to_numeric_offset() {
        None => local,
        Some(_) if ty != Type::TimestampTz => return None,
        Some(offset) => local.checked_sub(SignedDuration::from_secs(offset.seconds().into())).ok()?,
    };
    (moment.nanosecond() == 0 && moment.year() >= 1).then_some(Value::Timestamp(moment))
}

/// A run date as scripts take it.
pub fn is_run_date(text: &str) -> bool {
    let is_compact = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_compact && text.parse::<jiff::civil::Date>().is_ok() || temporal(text, Type::Timestamp).is_some()
}

/// Reads `text` as a value of `ty`, if it is one and fits.
pub fn parse(text: &str, ty: Type) -> Option<Value> {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let as_text = |is_valid: bool| (is_valid && !text.contains('\0')).then(|| Value::Text(text.into()));
    match ty {
        Type::Bool => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        Type::SmallInt => text.parse::<i16>().ok().map(|value| Value::Int(value.into())),
        Type::Int => text.parse::<i32>().ok().map(|value| Value::Int(value.into())),
        Type::BigInt => text.parse().ok().map(Value::Int),
        Type::Double => number(text).map(|(value, _)| value),
        Type::Decimal { precision, scale } => {
            let (value, _) = number(text).filter(|&(_, ty)| ty != Type::Double)?;
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            let fits = whole.trim_start_matches(['-', '+', '0']).len() <= (precision - scale).into()
                && fraction.trim_end_matches('0').len() <= scale.into();
            fits.then_some(value)
        }
        Type::Varchar(length) | Type::Char(length) => as_text(text.chars().count() <= length as usize),
        Type::Date | Type::Timestamp | Type::TimestampTz => temporal(text, ty),
        Type::Uuid => (text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex))
            .then(|| Value::Text(text.to_ascii_lowercase().into())),
        Type::Binary => as_text(text.len().is_multiple_of(2) && is_hex(text)),
        Type::Json => as_text(serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()),
        Type::Text | Type::Native | Type::Null | Type::Error => as_text(true),
    }
}

/// A date or timestamp as a moment, so that the two kinds can be compared.
pub fn moment(value: &Value) -> Option<DateTime> {
    match value {
        Value::Date(date) => Some((*date).into()),
        Value::Timestamp(moment) => Some(*moment),
        _ => None,
    }
}

/// How a value of the type is written.
pub fn example(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "true",
        Type::Date => "2024-03-01",
        Type::Timestamp => "2024-03-01 10:30:00",
        Type::TimestampTz => "2024-03-01 10:30:00+08:00",
        Type::Uuid => "123e4567-e89b-12d3-a456-426614174000",
        Type::Binary => "cafe01",
        Type::Json => "{\"a\": 1}",
        _ if ty.is_number() => "1",
        _ => "a",
    }
}
