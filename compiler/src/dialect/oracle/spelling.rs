//! Types and operations in Oracle's SQL.

use super::Oracle;
use crate::dialect::{Spelling, standard};
use crate::ir::Type;
use crate::sql::Op;

/// A `clob` could be neither compared nor staged.
pub const LONGEST_TEXT: u32 = 4000;

pub fn type_name(ty: Type) -> Spelling {
    Spelling::from(match ty {
        Type::Bool => "number(1)",
        Type::SmallInt => "number(5)",
        Type::Int => "number(10)",
        Type::BigInt => "number(19)",
        Type::Decimal { precision, scale } => return format!("number({precision}, {scale})").into(),
        Type::Double => "binary_double",
        Type::Varchar(length) | Type::Char(length) => return format!("varchar2({length} char)").into(),
        Type::Date => "date",
        Type::Timestamp => "timestamp(6)",
        Type::TimestampTz => "timestamp(6) with time zone",
        Type::Binary => "raw(2000)",
        Type::Uuid => "varchar2(36)",
        _ => "varchar2(4000)",
    })
}

pub fn spell(op: Op) -> Spelling {
    Spelling::from(match op {
        Op::Differs(_) => "decode({0}, {1}, 0, 1) = 1",
        Op::Same(_) => "decode({0}, {1}, 0, 1) = 0",
        Op::Convert { from, to } => return convert(from, to),
        Op::Fail(ty) => return standard::cast(&Oracle, "to_char(to_number({0}))", ty),
        Op::ParseCompactDate => "to_date({0}, 'FXYYYYMMDD')",
        Op::AddDays => "{0} + {1}",
        Op::ShiftMonths(months) => return format!("add_months({{0}}, {months})").into(),
        Op::ShiftSeconds(seconds) => return format!("{{0}} + numtodsinterval({seconds}, 'second')").into(),
        Op::MonthStart => "trunc({0}, 'MM')",
        Op::MonthNumber => "extract(year from {0}) * 12 + extract(month from {0}) - 1",
        Op::EndOfDay => "cast({0} as timestamp(6)) + numtodsinterval(86399.999999, 'second')",
        Op::Now => "cast(sys_extract_utc(systimestamp) as timestamp(6))",
        _ => return standard::spell(&Oracle, op),
    })
}

fn convert(from: Type, to: Type) -> Spelling {
    const FIFTEEN_DIGITS: &str = "to_number(to_char({0}, '9.99999999999999EEEE'))";
    const LOCAL_TIME: &str = "regexp_substr(replace({0}, 'T', ' '), '^.{10}( [0-9:.]+)?')";
    const OFFSET: &str = "coalesce(regexp_substr({0} || ':00', '[+-][0-9][0-9]:[0-9][0-9]', 11), '+00:00')";
    let cast = |value: &str| standard::cast(&Oracle, value, to);
    let time = |text: &str| format!("to_timestamp({text}, 'YYYY-MM-DD HH24:MI:SS.FF')");
    Spelling::from(match (from, to) {
        (Type::Double, _) if to.is_integer() => {
            return standard::within_range(&Oracle, cast("to_number({0})"), from, to);
        }
        _ if to.is_integer() => return standard::within_range(&Oracle, cast("{0}"), from, to),
        (Type::Double, Type::Decimal { .. }) => return cast(FIFTEEN_DIGITS),
        (Type::Double, Type::Text) => return format!("to_char({FIFTEEN_DIGITS})").into(),
        (Type::Decimal { precision, scale: scale @ 1.. }, Type::Text) => {
            let (whole, places) = ("9".repeat((precision - scale).into()), "0".repeat(scale.into()));
            return format!("to_char({{0}}, 'FM{whole}0.{places}')").into();
        }
        (Type::Date, Type::Text) => "to_char({0}, 'YYYY-MM-DD')",
        (Type::Timestamp, Type::Text) => {
            "rtrim(rtrim(to_char(cast({0} as timestamp(6)), 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.')"
        }
        (Type::Text, Type::Date) => "to_date({0}, 'FXYYYY-MM-DD')",
        (Type::Text, Type::Timestamp) => return cast(&time("replace({0}, 'T', ' ')")),
        (Type::Text, Type::TimestampTz) => return cast(&format!("from_tz({}, {OFFSET})", time(LOCAL_TIME))),
        (Type::TimestampTz, Type::Timestamp) => "sys_extract_utc({0})",
        (Type::TimestampTz, Type::Date) => "trunc(sys_extract_utc({0}))",
        // Its dates have a time of day.
        (_, Type::Date) => "trunc({0})",
        (Type::Binary, _) => "lower(rawtohex({0}))",
        (_, Type::Binary) => "hextoraw({0})",
        (Type::Json | Type::Uuid, _) => "{0}",
        (_, Type::Json) => {
            "case when ('[' || {0} || ']') is json (strict) then {0} else to_char(to_number({0} || ' is no JSON')) end"
        }
        (_, Type::Uuid) => "lower({0})",
        // A cast would cut text short.
        (_, Type::Text) => "to_char({0})",
        _ => return cast("{0}"),
    })
}
