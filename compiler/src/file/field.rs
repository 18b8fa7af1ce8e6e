//! From a field's text to a value of its column.

use super::csv::{replace, without_suffix};
use super::{TableFile, spell};
use crate::ir::{Column, Type};
use crate::refusal::Code;
use crate::sql::{Expr, FileOp, Op, TRUE, case, int, spelt, text};
use crate::value::column;
use crate::value::convert::{self, Site};

impl TableFile<'_> {
    /// NULL for the text that stands for it, and the language's spelling for others that can mean only one thing.
    pub(super) fn tidy(&self, declared: &Column, field: Expr) -> Expr {
        let null_if = |value: Expr, null: &str| spell(FileOp::NullIf, [value, text(null)]);
        if declared.ty.is_text() {
            return null_if(field, &self.file.null);
        }
        let value = null_if(field.apply(Op::Trim), &self.file.null);
        let value = if self.file.null.is_empty() { value } else { null_if(value, "") };
        let padded = |value: Expr| spell(FileOp::PadDate, [replace(value, text("/"), text("-"))]);
        match declared.ty {
            Type::Date => without_suffix(padded(value), " 00:00:00"),
            Type::Timestamp | Type::TimestampTz => padded(value),
            // Data frames write whole numbers so when one of them is missing.
            ty if ty.is_integer() => without_suffix(value, ".0"),
            _ => value,
        }
    }

    /// The value as a table would store it. Text that is none fails, and names its place.
    pub(super) fn typed(&self, declared: &Column, cell: Expr, row: Option<Expr>) -> Expr {
        let ty = declared.ty;
        let (is_valid, value) = match ty {
            Type::Text => return cell,
            Type::Native => {
                return spelt(&format!("cast({{0}} as {})", declared.native.as_deref().unwrap_or("text")), [cell], ty);
            }
            Type::Varchar(length) => (cell.clone().apply(Op::Length).at_most(int(length.into())), cell.clone()),
            Type::Char(length) => {
                (cell.clone().apply(Op::TrimEnd).apply(Op::Length).at_most(int(length.into())), cell.clone())
            }
            Type::Bool | Type::Json => {
                let site =
                    Site { load: Some(self.load.into()), column: Some(declared.name.text.clone()), ..Site::UNKNOWN };
                return stored(declared, convert::cast(cell, Type::Text, ty, &site));
            }
            _ => (cell.clone().apply(Op::Fits(ty)), cell.clone().convert(Type::Text, ty)),
        };
        let advice = match ty {
            Type::Date | Type::Timestamp | Type::TimestampTz => "; write the year first, as in 2024-03-01",
            Type::Decimal { .. } | Type::Double => "; write numbers as in 1234.5",
            _ => "",
        };
        let place = row.into_iter().flat_map(|row| [text(", row "), row.convert(Type::BigInt, Type::Text)]);
        let cause = [
            text(format!(", column {}: \"", declared.name)),
            cell.clone().apply(Op::Substring(1, 100)),
            text(format!("\" is no {ty}{advice}")),
        ];
        let failure = self.guard(Code::BadValue, TRUE, place.chain(cause)).message.apply(Op::Fail(ty.working()));
        stored(declared, case([(cell.null().or(is_valid), value)], failure))
    }
}

fn stored(declared: &Column, plain: Expr) -> Expr {
    column::write(declared, column::stage(declared, plain))
}
