//! Compares a table's rows with the expected ones, in any order.

use std::{collections::BTreeMap, fmt::Write};

use jiff::civil::DateTime;

use super::Row;
use crate::ir::{Rows, Table, Type, Value};

const MOST_ROWS_SHOWN: usize = 40;

/// The error is a diff, with rows as a test spells them.
pub fn compare(table: &Table, expected: &Rows, found: Vec<Row>) -> Result<(), String> {
    let spell = |row: Row| {
        let cells =
            row.iter().zip(&expected.columns).map(|(cell, &column)| literal(cell.as_deref(), table.columns[column].ty));
        cells.collect::<Vec<_>>().join(", ")
    };
    let mut counts = BTreeMap::<String, (usize, usize)>::new();
    for row in &expected.rows {
        counts.entry(spell(row.iter().map(text).collect())).or_default().0 += 1;
    }
    for row in found {
        counts.entry(spell(row)).or_default().1 += 1;
    }
    let mut lines = Vec::new();
    for (row, &(wanted, present)) in &counts {
        let shared = wanted.min(present);
        for (sign, times) in [(' ', shared), ('-', wanted - shared), ('+', present - shared)] {
            lines.extend(std::iter::repeat_n((sign, row), times));
        }
    }
    let [missing, extra] = ['-', '+'].map(|wanted| lines.iter().filter(|(sign, _)| *sign == wanted).count());
    if missing + extra == 0 {
        return Ok(());
    }
    if lines.len() > MOST_ROWS_SHOWN {
        lines.retain(|(sign, _)| *sign != ' ');
    }
    let names: Vec<_> = expected.columns.iter().map(|&column| table.columns[column].name.text.as_str()).collect();
    let mut diff = format!("the rows differ: {missing} missing (-), {extra} unexpected (+)\n  {}", names.join(", "));
    for (sign, row) in lines.iter().take(MOST_ROWS_SHOWN) {
        let _ = write!(diff, "\n{sign} {row}");
    }
    if lines.len() > MOST_ROWS_SHOWN {
        let _ = write!(diff, "\n  and {} more", lines.len() - MOST_ROWS_SHOWN);
    }
    Err(diff)
}

fn text(value: &Value) -> Option<String> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Number(text) | Value::Text(text) => text.to_string(),
        Value::Date(date) => date.to_string(),
        Value::Timestamp(moment) => moment.to_string(),
    })
}

/// One spelling for each value of a type.
fn literal(cell: Option<&str>, ty: Type) -> String {
    let Some(cell) = cell else { return "null".to_owned() };
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    match ty {
        Type::Decimal { .. } if !cell.contains(['e', 'E']) => plain_decimal(cell),
        // Engines agree on 15 digits.
        Type::Double | Type::Decimal { .. } => match cell.parse::<f64>() {
            Ok(number) => (format!("{number:.14e}").parse().unwrap_or(number) + 0.0).to_string(),
            Err(_) => cell.to_owned(),
        },
        Type::Timestamp | Type::TimestampTz => {
            cell.parse::<DateTime>().map_or_else(|_| cell.to_owned(), |moment| moment.to_string().replace('T', " "))
        }
        Type::Json => quoted(
            &serde_json::from_str::<serde_json::Value>(cell).map_or_else(|_| cell.to_owned(), |json| json.to_string()),
        ),
        Type::Uuid | Type::Binary => quoted(&cell.to_lowercase()),
        Type::Char(_) => quoted(cell.trim_end_matches(' ')),
        Type::Text | Type::Varchar(_) | Type::Native => quoted(cell),
        _ => cell.to_owned(),
    }
}

/// Without the zeros that change nothing.
fn plain_decimal(number: &str) -> String {
    let digits = number.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let sign = if number.starts_with('-') && whole.len() + fraction.len() > 0 { "-" } else { "" };
    format!("{sign}{whole:0>1}{}{fraction}", if fraction.is_empty() { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_have_one_spelling() {
        let decimal = Type::Decimal { precision: 38, scale: 2 };
        for (cell, ty, spelt) in [
            ("100.00", decimal, "100"),
            ("-.50", decimal, "-0.5"),
            ("-0.00", decimal, "0"),
            ("123456789012345678901.10", decimal, "123456789012345678901.1"),
            ("0.30000000000000004", Type::Double, "0.3"),
            ("1e+3", Type::Double, "1000"),
            ("2024-03-01", Type::Timestamp, "2024-03-01 00:00:00"),
            ("a ", Type::Char(2), "'a'"),
            ("null ", Type::Text, "'null '"),
        ] {
            assert_eq!(literal(Some(cell), ty), spelt);
        }
    }
}
