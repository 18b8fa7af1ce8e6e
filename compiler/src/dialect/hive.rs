//! Hive, on tables that are not transactional.

use super::spark::{self, Spark};
use super::{Dialect, Engine, Spelling, Subject, alter, standard};
use crate::ir::{TableName, Type};
use crate::sql::*;

pub struct Hive;

const ENGINE: Engine = Engine {
    name: "hive",
    command: "beeline -u URL {date}-f {script}",
    run_parameter: "'${hivevar:run_date}'",
    has_temporary_views: false,
    only_checked: Some("parsed by sqlfluff"),
    ..spark::ENGINE
};

impl Dialect for Hive {
    fn engine(&self) -> &'static Engine {
        &ENGINE
    }

    fn objection(&self, subject: Subject) -> Option<&'static str> {
        Spark.objection(subject)
    }

    fn any_order(&self) -> Option<&'static str> {
        Spark.any_order()
    }

    fn type_name(&self, ty: Type) -> Spelling {
        if ty == Type::Timestamp { "timestamp".into() } else { Spark.type_name(ty) }
    }

    fn spell(&self, op: Op) -> Spelling {
        let fail = |message: &str, ty| {
            // `assert_true` takes no message, but the error for a malformed pattern quotes it.
            standard::cast(self, &format!("regexp_extract('', concat('*', {message}), 0)"), ty)
        };
        // Hive gives NULL for what it cannot convert, and wraps integers around.
        let checked = |converted: &str, is_wrong: &str, ty: Type| {
            let complaint = fail(&format!("'ETL_BAD_VALUE: ', cast({{0}} as string), ' is no {ty}'"), ty);
            format!(
                "case when {{0}} is not null and ({converted} is null{is_wrong}) then {complaint} else {converted} end"
            )
        };
        match op {
            Op::Fail(ty) => fail("{0}", ty),
            Op::Convert { from: Type::Text, to: to @ (Type::Date | Type::Timestamp | Type::TimestampTz) } => {
                let moment =
                    "replace({0}, 'T', ' '), case length({0}) when 10 then ' 00:00:00' when 16 then ':00' else '' end";
                let converted = standard::cast(self, &format!("concat({moment})"), Type::Timestamp);
                let rolls_over = " or cast(cast(substr({0}, 1, 10) as date) as string) <> substr({0}, 1, 10)";
                checked(&standard::cast(self, &converted, to), rolls_over, to).into()
            }
            Op::Convert { from, to } if to.is_number() && to != Type::Double => {
                let converted = spark::spell(self, op);
                let wraps =
                    format!(" or abs({converted} - cast({{0}} as double)) > 1 + abs(cast({{0}} as double)) * 1e-9");
                checked(&converted, if from.is_number() && to.is_integer() { &wraps } else { "" }, to).into()
            }
            Op::ParseCompactDate => {
                let date = "cast(concat(substr({0}, 1, 4), '-', substr({0}, 5, 2), '-', substr({0}, 7)) as date)";
                checked(date, &format!(" or date_format({date}, 'yyyyMMdd') <> {{0}}"), Type::Date).into()
            }
            Op::Remainder(_) => "{0} % {1}".into(),
            // These two give text.
            Op::ShiftMonths(_) | Op::MonthStart => standard::cast(self, &spark::spell(self, op), Type::Date),
            Op::Now => "current_timestamp()".into(),
            _ => spark::spell(self, op),
        }
    }

    /// Some clients end a statement at any semicolon.
    fn string(&self, text: &str, out: &mut String) {
        spark::push_string(text, |character| character == ';', out);
    }

    fn begin(&self, p: &mut Printer, session: &Session) {
        p.commands(&["set hive.local.time.zone = UTC", "set hive.strict.checks.cartesian.product = false"]);
        if session.writes && !session.creates_tables {
            p.commands(&["set hive.exec.dynamic.partition = true", "set hive.exec.dynamic.partition.mode = nonstrict"]);
        }
    }

    fn end(&self, p: &mut Printer, _: bool, temporary: &[(Ident, Temporary)]) {
        temporary.iter().for_each(|(name, _)| p.word("drop view if exists ").ident(name).end());
    }

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        p.word("create or replace view ").ident(&stage.name).word(" as").line().query(&stage.query).end();
    }

    fn scratch(&self, p: &mut Printer, table: &TableName, query: &Query) {
        self.drop_scratch(p, table);
        p.word("create table ").table(table).word(" stored as parquet as").line().query(query).end();
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        standard::refuse_by_query(p, guards);
    }

    fn insert(&self, p: &mut Printer, table: &TableName, columns: &[Ident], rows: &Query) {
        p.with(rows).word("insert into table ").table(table).word(" (").idents(columns).word(")");
        p.line().body(rows).end();
    }

    /// Hive takes the values by position, with the partition's last, and never drops a partition by itself.
    fn overwrite(&self, p: &mut Printer, Overwrite { table, extent, rows }: &Overwrite) {
        let mut rows = rows.clone();
        let mut columns: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
        if *extent == Extent::Table && table.partitioned_by().is_some() {
            p.word("truncate table ").table(&table.name).end();
        }
        p.with(&rows).word("insert overwrite table ").table(&table.name);
        if let Some(position) = spark::partition_clause(p, table, extent) {
            columns[position..].rotate_left(1);
            for branch in &mut rows.branches {
                let day = branch.items.remove(position);
                branch.items.extend((!matches!(extent, Extent::Partition(_))).then_some(day));
            }
        }
        p.line().body(&rows).end();
        if table.owner.is_none() {
            let cause = format!(
                "ETL_UNFINISHED_RUN: put the columns of {} in their declared order, and run this again",
                table.name
            );
            let [found, declared] = ["found", "declared"].map(|name| Ident::plain("s").col(&Ident::plain(name)));
            // A constant failure would be raised while the query is planned.
            p.word("select ")
                .value(&when(found.unequal(declared), text(cause)).apply(Op::Fail(Type::Text)))
                .word(" from ")
                .block(|p| {
                    p.word("select hash(*) as found, hash(").idents(columns).word(") as declared");
                    p.line().word("from ").table(&table.name).word(" limit 100");
                });
            p.word(" s").line().word("where s.found <> s.declared").end();
        }
    }

    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        let (day, others): (Vec<_>, Vec<_>) =
            table.columns.iter().partition(|column| Some(&column.name) == table.partitioned_by());
        p.word("create table if not exists ").table(&table.name).word(" (");
        p.stack(others, standard::commented_column).line().word(")");
        table.doc.iter().for_each(|doc| _ = p.line().word("comment ").string(doc));
        for column in day {
            standard::commented_column(p.line().word("partitioned by ("), column);
            p.word(")");
        }
        if table.suffix.is_none() {
            p.line().word("stored as parquet");
        }
        p.table_suffix(table).end();
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        match alteration {
            Alteration::AddColumn(_) | Alteration::Rename(_) | Alteration::ChangeColumn(_) => {
                Spark.alter(p, table, alteration)
            }
            _ => alter::standard(p, table, alteration),
        }
    }
}
