use std::{borrow::Cow, fmt};

use jiff::civil::{Date, DateTime};
use serde::Serialize;
use smol_str::SmolStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Type {
    Bool,
    SmallInt,
    Int,
    BigInt,
    /// The precision is at most 38.
    Decimal {
        precision: u8,
        scale: u8,
    },
    Double,
    Text,
    Varchar(u32),
    Char(u32),
    Date,
    Timestamp,
    TimestampTz,
    Binary,
    Uuid,
    Json,
    /// The engine's own type; its SQL is in [`super::Column::native`].
    Native,
    /// A bare `null` that nothing gave a type.
    Null,
    /// Stands for a mistake that was reported. A checked program has none.
    Error,
}

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self, Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal { .. } | Self::Double)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Varchar(_) | Self::Char(_))
    }

    pub fn has_fixed_size(self) -> bool {
        !self.is_text() && !matches!(self, Self::Binary | Self::Json | Self::Native)
    }

    pub fn is_timestamp(self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampTz)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

impl Type {
    /// As the language spells it.
    pub fn name(self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Decimal { precision, scale } => return format!("decimal({precision},{scale})").into(),
            Self::Varchar(length) => return format!("varchar({length})").into(),
            Self::Char(length) => return format!("char({length})").into(),
            Self::Bool => "bool",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Double => "double",
            Self::Text => "text",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampTz => "timestamptz",
            Self::Binary => "binary",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Native => "native",
            Self::Null => "null",
            Self::Error => "unknown",
        })
    }
}

/// How a date or a flag is kept in its table, where that is not as its own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Storage {
    /// `date stored as 'yyyymmdd'`
    CompactDate,
    /// `date stored as 'yyyy-mm-dd'`
    IsoDate,
    /// `date stored as int`
    IntDate,
    /// `bool stored as 'Y/N'`
    YesNo,
    /// `bool stored as int`
    IntFlag,
}

impl Storage {
    /// The type of the column in the database.
    pub fn physical(self) -> Type {
        match self {
            Self::CompactDate => Type::Varchar(8),
            Self::IsoDate => Type::Varchar(10),
            Self::YesNo => Type::Varchar(1),
            Self::IntDate | Self::IntFlag => Type::Int,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// Digits with a point, an exponent or too many places for `Int`, and perhaps a minus sign.
    Number(SmolStr),
    Text(SmolStr),
    Date(Date),
    /// In UTC, if its type has a time zone.
    Timestamp(DateTime),
}
