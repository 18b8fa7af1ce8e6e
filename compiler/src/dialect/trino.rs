//! Trino on Iceberg tables.

use super::{Dialect, Engine, Folding, NameLimit, Spelling, Subject, Writing, alter, standard};
use crate::ir::{TableName, Type};
use crate::rewrite::Rewrite;
use crate::sql::*;

pub struct Trino;

const ENGINE: Engine = Engine {
    name: "trino",
    // Its client has no variables.
    command: "sed {date}{script} | trino --catalog CATALOG --schema SCHEMA",
    date_option: "'s/[$]{run_date}/2024-03-01/'",
    run_parameter: "'${run_date}'",
    folding: Folding::Lower,
    longest_name: NameLimit::Characters(128),
    writing: Writing::Merge,
    rewrites: &[Rewrite::AliasesUnlikeColumns],
    ..Engine::STANDARD
};

impl Dialect for Trino {
    fn engine(&self) -> &'static Engine {
        &ENGINE
    }

    fn objection(&self, subject: Subject) -> Option<&'static str> {
        let is_replaced = matches!(subject, Subject::Name(name) if name.contains("${run_date}"));
        is_replaced.then_some("have `${run_date}` in a name; rename it")
    }

    /// The types that Iceberg has.
    fn type_name(&self, ty: Type) -> Spelling {
        match ty {
            Type::SmallInt => "integer".into(),
            Type::Timestamp => "timestamp(6)".into(),
            Type::TimestampTz => "timestamp(6) with time zone".into(),
            Type::Binary => "varbinary".into(),
            Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Null => "varchar".into(),
            _ => standard::type_name(ty),
        }
    }

    fn spell(&self, op: Op) -> Spelling {
        // Adding 0 takes the sign from -0.
        const FIFTEEN_DIGITS: &str = "case when {0} is not null then format('%.15g', cast({0} as double) + 0) end";
        let cast = |value: &str, to: Type| standard::cast(self, value, to);
        Spelling::from(match op {
            // `is not distinct from` cannot be hashed.
            Op::Joins(ty) => {
                let shown = if ty == Type::Binary { "to_hex({0})" } else { "cast({0} as varchar)" };
                let [left, right] = ["{0}", "{1}"].map(|hole| shown.replace("{0}", hole));
                return format!("(coalesce({left}, '') = coalesce({right}, '') and ({{0}} is null) = ({{1}} is null))")
                    .into();
            }
            Op::Trim => "trim({0}, ' ')",
            Op::TrimEnd => "rtrim({0}, ' ')",
            Op::Resembles(ty) => {
                return format!(r"regexp_like({{0}}, '{}\z')", standard::pattern(ty).trim_end_matches('$')).into();
            }
            Op::Fail(ty) => return cast("fail({0})", ty),
            Op::Convert { from: Type::Double, to: Type::Text } => {
                return format!("regexp_replace({FIFTEEN_DIGITS}, '{}', '$1$2')", standard::TRAILING_ZEROS).into();
            }
            // By way of its digits, 1.005 rounds up, as the decimal does that it stands for.
            Op::Convert { from: Type::Double, to: to @ Type::Decimal { .. } } => return cast(FIFTEEN_DIGITS, to),
            Op::Convert { from: from @ Type::Decimal { .. }, to: Type::Text } => {
                return cast(&cast("{0}", from), Type::Text);
            }
            Op::Convert { to: Type::SmallInt, .. } => "cast(cast({0} as smallint) as integer)",
            Op::Convert { from: Type::Timestamp, to: Type::Text } => {
                "rtrim(rtrim(cast(cast({0} as timestamp(6)) as varchar), '0'), '.')"
            }
            Op::Convert { from: Type::Text, to: Type::Timestamp } => "cast(replace({0}, 'T', ' ') as timestamp(6))",
            Op::Convert { from: Type::Text, to: Type::TimestampTz } => {
                "at_timezone(cast(replace({0}, 'T', ' ') as timestamp(6) with time zone), 'UTC')"
            }
            Op::Convert { from: Type::TimestampTz, to } => return cast("at_timezone({0}, 'UTC')", to),
            Op::Convert { from: Type::Binary, to: Type::Text } => "lower(to_hex({0}))",
            Op::Convert { to: Type::Binary, .. } => "from_hex({0})",
            Op::Convert { from: Type::Json, .. } => "{0}",
            Op::Convert { to: Type::Json, .. } => "case when json_parse({0}) is not null then {0} end",
            Op::ParseCompactDate => {
                "cast(substr({0}, 1, 4) || '-' || substr({0}, 5, 2) || '-' || substr({0}, 7) || case when length({0}) = 8 then '' else ' is no yyyymmdd' end as date)"
            }
            Op::FormatCompactDate => "replace(cast({0} as varchar), '-')",
            Op::AddDays => "date_add('day', {1}, {0})",
            Op::DaysBetween => "date_diff('day', {1}, {0})",
            Op::ShiftDays(days) => return format!("date_add('day', {days}, {{0}})").into(),
            Op::ShiftMonths(months) => return format!("date_add('month', {months}, {{0}})").into(),
            Op::ShiftSeconds(seconds) => return format!("date_add('second', {seconds}, {{0}})").into(),
            Op::EndOfDay => "cast(cast({0} as varchar) || ' 23:59:59.999999' as timestamp(6))",
            Op::Now => "localtimestamp(6)",
            _ => return standard::spell(self, op),
        })
    }

    /// Whatever fills the run date in must not find its place in a user's text.
    fn string(&self, text: &str, out: &mut String) {
        if text.contains("${") {
            out.push_str("U&");
            standard::push_string(&text.replace('\\', "\\\\").replace("${", "\\0024{"), out);
        } else {
            standard::push_string(text, out);
        }
    }

    /// The digits of a literal's fraction are its precision, and Iceberg has only six.
    fn timestamp(&self, p: &mut Printer, iso: &str) {
        let (seconds, fraction) = iso.split_once('.').unwrap_or((iso, ""));
        p.word("timestamp ").string(&format!("{seconds}.{fraction:0<6}"));
    }

    fn begin(&self, p: &mut Printer, _: &Session) {
        p.commands(&["set time zone 'UTC'"]);
    }

    fn end(&self, _: &mut Printer, _: bool, _: &[(Ident, Temporary)]) {}

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        p.word("create or replace view ").ident(&stage.name).word(" as").line().query(&stage.query).end();
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        standard::refuse_by_query(p, guards);
    }

    fn update(&self, p: &mut Printer, change: &Change, assignments: &[(Ident, Expr)]) {
        p.word("update ").table(&change.table).line().assignments(assignments);
        p.changed_rows("", &without_alias(change)).end();
    }

    fn delete(&self, p: &mut Printer, change: &Change) {
        p.word("delete from ").table(&change.table).changed_rows("", &without_alias(change)).end();
    }

    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        p.word("create table if not exists ").table_definition(table);
        table.doc.iter().for_each(|doc| _ = p.line().word("comment ").string(doc));
        if let Some(name) = table.partitioned_by().filter(|_| table.suffix.is_none()) {
            let name = p.capture(|p| _ = p.quoted(&name.text().to_lowercase(), true));
            p.line().word("with (partitioning = array[").string(&name).word("])");
        }
        p.table_suffix(table).end();
    }

    fn column(&self, p: &mut Printer, column: &ColumnDefinition) {
        standard::commented_column(p, column);
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        match alteration {
            Alteration::Rename(new) => p.alter_table(table).word("rename to ").table(new).end(),
            _ => alter::without_constraints(p, table, alteration),
        }
    }

    fn moves_tables(&self) -> bool {
        true
    }
}

/// Its `update` and `delete` take no alias.
fn without_alias(change: &Change) -> Change {
    let mut change = change.clone();
    change.filter.walk(&mut |expr: &mut Expr| match expr {
        Expr::Column(alias, name) if *alias == TARGET => *expr = Expr::Own(name.clone()),
        _ => {}
    });
    change
}
