//! SQLite keeps dates as ISO text and decimals in doubles, and converts anything without complaint, so most of this
//! file is about making it strict.

use super::{Dialect, Engine, Overflow, Spelling, Subject, alter, files, standard};
use crate::ir::{TableName, Type};
use crate::sql::*;

pub struct Sqlite;

const ENGINE: Engine = Engine {
    name: "sqlite",
    command: "sqlite3 {date}warehouse.db < {script}",
    // Setting the parameter reads the file, and silently fails if another run is committing.
    date_option: "-cmd \".timeout 3600000\" -cmd \".parameter set :run_date \\\"'2024-03-01'\\\"\"",
    run_parameter: "cast(:run_date as text)",
    has_schemas: false,
    booleans: ["0", "1"],
    has_full_join: false,
    indexes_only_joins: true,
    is_loosely_typed: true,
    overflow: Overflow::Widens,
    needs_hex_literals: true,
    names_windows: true,
    has_indexes: true,
    joins_by_any_index: true,
    ..Engine::STANDARD
};

/// Outside a trigger, a bad JSON path is the only error whose message can be worked out.
const FAIL: &str = "json_extract('{}', ";

fn fail_as(ty: &str) -> String {
    format!("{FAIL}'ETL_BAD_VALUE: ' || {{0}} || ' is no {ty}')")
}

/// `value` where `is_valid` is true, NULL for NULL, and an error otherwise.
fn checked(value: &str, is_valid: &str, ty: &str) -> String {
    format!("case when {is_valid} then {value} when {{0}} is not null then {} end", fail_as(ty))
}

/// Two units in the last place undo the binary error that would make 1.005 round down.
fn round(value: &str, scale: u8) -> String {
    let exact_below = 14 - i32::from(scale);
    let nudged = format!("round({value} * 1e{scale} * 1.0000000000000004) / 1e{scale}");
    format!("case when abs({value}) < 1e{exact_below} then {nudged} else round({value}, {scale}) end")
}

fn resembles(ty: Type) -> String {
    const IS_DAY: &str = "date(substr({0}, 1, 10), '+0 days') is substr({0}, 1, 10)";
    const IS_TIME: &str =
        "(length({0}) = 10 or substr({0}, 11, 3) glob '[ T][0-2][0-9]' and substr({0}, 12, 2) < '24')";
    match ty {
        Type::Date => "({0} is null or date({0}, '+0 days') is {0})".to_owned(),
        Type::Timestamp => format!(
            "({{0}} is null or {IS_DAY} and {IS_TIME} and time({{0}}) is not null and length({{0}}) <= 26 \
             and substr({{0}}, 12) not glob '*[^0-9:.]*')"
        ),
        Type::TimestampTz => format!("({{0}} is null or {IS_DAY} and {IS_TIME} and time({ZONED}) is not null)"),
        Type::Uuid => "({0} like '________-____-____-____-____________' and length(replace({0}, '-', '')) = 32 \
                       and {0} not glob '*[^0-9a-fA-F-]*')"
            .to_owned(),
        Type::Binary => "(length({0}) % 2 = 0 and {0} not glob '*[^0-9a-fA-F]*')".to_owned(),
        _ if ty.is_integer() => {
            "({0} glob '[0-9+-]*' and {0} glob '*[0-9]' and substr({0}, 2) not glob '*[^0-9]*')".to_owned()
        }
        // Beside a number, text is read as one only if all of it is one.
        _ => "cast({0} as numeric) = {0}".to_owned(),
    }
}

/// Text with its offset, if it has one, as `+hh:mm`.
const ZONED: &str = "{0} || case when substr({0}, 12) glob '*[+-][0-9][0-9]' then ':00' else '' end";

fn convert(from: Type, to: Type) -> String {
    let number = if from.is_text() { "cast({0} as numeric)" } else { "{0}" };
    match (from, to) {
        (_, Type::SmallInt | Type::Int | Type::BigInt) => {
            let whole = if from.is_integer() || from.is_text() { number.to_owned() } else { round(number, 0) };
            let limit = match to {
                Type::SmallInt => "between -32768 and 32767",
                Type::Int => "between -2147483648 and 2147483647",
                _ => "between -9223372036854775808 and 9223372036854775807",
            };
            checked(&format!("cast({whole} as integer)"), &format!("{whole} {limit}"), &to.to_string())
        }
        (_, Type::Decimal { precision, scale }) => {
            let is_exact = from.is_integer() || matches!(from, Type::Decimal { scale: own, .. } if own <= scale);
            let rounded = if is_exact { number.to_owned() } else { round(number, scale) };
            let is_roomy = matches!(from, Type::Decimal { precision: p, scale: s } if p - s < precision - scale);
            if is_roomy {
                rounded
            } else {
                checked(&rounded, &format!("abs({rounded}) < 1e{}", precision - scale), &to.to_string())
            }
        }
        (_, Type::Double) => "cast({0} as real)".to_owned(),
        (Type::Double, Type::Text) => "case when {0} is not null then printf('%.15g', {0}) end".to_owned(),
        (Type::Decimal { scale, .. }, Type::Text) => {
            format!("case when {{0}} is not null then printf('%.{scale}f', {{0}}) end")
        }
        (Type::Binary, Type::Text) => "case when {0} is not null then lower(hex({0})) end".to_owned(),
        (_, Type::Text) if from.is_integer() => "cast({0} as text)".to_owned(),
        (Type::Date, Type::Timestamp | Type::TimestampTz) => "datetime({0})".to_owned(),
        (Type::Timestamp | Type::TimestampTz, Type::Date) => "substr({0}, 1, 10)".to_owned(),
        (_, Type::Date) => checked("{0}", &resembles(to), "date"),
        (_, Type::Timestamp) if from.is_text() => {
            "datetime(substr({0}, 1, 19)) || rtrim(rtrim(substr({0}, 20), '0'), '.')".to_owned()
        }
        (_, Type::TimestampTz) if from.is_text() => {
            let zone = "ltrim(substr({0}, 17), '0123456789:.')";
            let local = format!("substr({{0}}, 1, length({{0}}) - length({zone}))");
            let offset = format!("{zone} || case when length({zone}) = 3 then ':00' else '' end");
            format!("datetime(substr({local}, 1, 19) || {offset}) || rtrim(rtrim(substr({local}, 20), '0'), '.')")
        }
        (_, Type::Uuid) => "lower({0})".to_owned(),
        (_, Type::Binary) => "unhex({0})".to_owned(),
        (_, Type::Json) => checked("{0}", "json_valid({0})", "JSON"),
        _ => "{0}".to_owned(),
    }
}

impl Dialect for Sqlite {
    fn engine(&self) -> &'static Engine {
        &ENGINE
    }

    /// It renames such a column in a view or a subquery, and reads it in place of the constant.
    fn objection(&self, subject: Subject) -> Option<&'static str> {
        let is_truth = |name: &str| ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(name));
        matches!(subject, Subject::Name(name) if is_truth(name))
            .then_some("have `true` or `false` as a name; rename it")
    }

    fn files(&self) -> Option<&'static dyn files::Files> {
        Some(&files::SqliteFiles)
    }

    fn type_name(&self, ty: Type) -> Spelling {
        match ty {
            // Under their own names, text such as '007' would be stored as a number.
            Type::Uuid | Type::Json => "text".into(),
            Type::Binary => "blob".into(),
            _ => standard::type_name(ty),
        }
    }

    fn spell(&self, op: Op) -> Spelling {
        const DASHED: &str = "substr({0}, 1, 4) || '-' || substr({0}, 5, 2) || '-' || substr({0}, 7)";
        Spelling::from(match op {
            Op::Differs(_) => "{0} is not {1}".into(),
            Op::Same(_) => "{0} is {1}".into(),
            Op::Character(character) => format!("char({})", u32::from(character)),
            Op::Remainder(ty) if ty.is_integer() => "{0} % {1}".into(),
            Op::Remainder(Type::Decimal { scale, .. }) => {
                format!("round({{0}} * 1e{scale}) % round({{1}} * 1e{scale}) / 1e{scale}")
            }
            Op::ExactDecimal(0) => "{0}".into(),
            Op::ExactDecimal(scale) => format!("round({{0}}, {scale})"),
            Op::WithinBigint => checked("{0}", "typeof({0}) = 'integer'", "bigint"),
            Op::LosesDigits => "cast(printf('%.15g', {0}) as real) <> {0}".into(),
            // A column's affinity would rule out the index of a staged column that has none.
            Op::Probe => "+{0}".into(),
            Op::Typed(_) => "{0}".into(),
            Op::Convert { from, to } => convert(from, to),
            Op::Resembles(ty) => resembles(ty),
            Op::Fail(_) => format!("{FAIL}{{0}})"),
            Op::ParseCompactDate => checked(DASHED, &format!("date({DASHED}, '+0 days') = {DASHED}"), "yyyymmdd"),
            Op::FormatCompactDate => "replace({0}, '-', '')".into(),
            Op::AddDays => "date({0}, {1} || ' days')".into(),
            Op::DaysBetween => "cast(julianday({0}) - julianday({1}) as integer)".into(),
            Op::ShiftDays(days) => format!("date({{0}}, '{days:+} days')"),
            Op::ShiftMonths(months) => format!("date({{0}}, '{months:+} months')"),
            Op::ShiftSeconds(seconds) => {
                format!("datetime(substr({{0}}, 1, 19), '{seconds:+} seconds') || substr({{0}}, 20)")
            }
            Op::MonthStart => "date({0}, 'start of month')".into(),
            Op::MonthNumber => "strftime('%Y', {0}) * 12 + strftime('%m', {0}) - 1".into(),
            Op::EndOfDay => "{0} || ' 23:59:59.999999'".into(),
            Op::Now => "datetime('now') || rtrim(rtrim(substr(strftime('%f', 'now'), 3), '0'), '.')".into(),
            _ => return standard::spell(self, op),
        })
    }

    fn date(&self, p: &mut Printer, iso: &str) {
        p.string(iso);
    }

    fn timestamp(&self, p: &mut Printer, iso: &str) {
        p.string(iso);
    }

    fn begin(&self, p: &mut Printer, session: &Session) {
        // The pragma that sets the timeout would print it.
        p.client_commands(&[".bail on", ".timeout 3600000"]);
        if !session.locks.is_empty() {
            // Up to 256 MB each, in place of 2 MB: with that, lookups by key read most pages again and again.
            p.commands(&["pragma cache_size = -262144", "pragma temp.cache_size = -262144"]);
        }
        p.commands(&["pragma case_sensitive_like = on", if session.writes { "begin immediate" } else { "begin" }]);
    }

    fn end(&self, p: &mut Printer, commit: bool, temporary: &[(Ident, Temporary)]) {
        for (name, _) in temporary.iter().filter(|_| commit) {
            p.word("drop table ").ident(name).end();
        }
        p.commands(&[if commit { "commit" } else { "rollback" }]);
    }

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        p.word("create temp table ").ident(&stage.name).word(" as").line().query(&stage.query).end();
        if !stage.lookup.is_empty() {
            p.word("create index ").ident(&stage.name).word("_lookup on ").ident(&stage.name);
            p.word(" (").idents(&stage.lookup).word(")").end();
            p.word("analyze ").ident(&stage.name).end();
        }
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        p.word("select ").word(FAIL).word("reason) from ");
        p.block(|p| _ = p.word("select ").value(&standard::first_refusal(guards)).word(" as reason"));
        p.word(" where reason is not null").end();
    }

    fn delete(&self, p: &mut Printer, change: &Change) {
        let Some(using) = &change.using else {
            return p.word("delete from ").changed_table(change).changed_rows("", change).end();
        };
        let (stored, staged): (Vec<_>, Vec<_>) = using.on.iter().cloned().unzip();
        let doomed = using.source.clone().select(staged).filter(change.filter.clone());
        p.word("delete from ").changed_table(change).line();
        p.word("where (").values(&stored).word(") in ").subquery(&doomed.into()).end();
    }

    fn create_schema(&self, _: &mut Printer, _: &[Ident]) {}

    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        p.word("create table if not exists ").table_definition(table).table_suffix(table).end();
        p.create_indexes(table);
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        match alteration {
            Alteration::ChangeColumn(change) => {
                // A column can be added as `not null` only with a default. Loads never leave such a column out.
                let default = change.to.default.clone().or(change.to.not_null.then(|| int(0)));
                alter::replace_column(p, table, change, ColumnDefinition { default, ..change.to.clone() });
            }
            Alteration::AddIndex(index) => p.create_index(table, index),
            Alteration::DropIndex(name) => p.word("drop index if exists ").ident(name).end(),
            Alteration::Rename(new) => p.alter_table(table).word("rename to ").table(new).end(),
            _ => alter::standard(p, table, alteration),
        }
    }

    fn moves_tables(&self) -> bool {
        true
    }

    fn replaces_columns(&self) -> bool {
        true
    }
}
