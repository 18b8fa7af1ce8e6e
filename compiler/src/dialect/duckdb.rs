use super::{Dialect, Engine, Screen, Spelling, alter, files, pattern, standard};
use crate::ir::{TableName, Type};
use crate::sql::*;

pub struct Duckdb;

const ENGINE: Engine = Engine {
    name: "duckdb",
    command: "duckdb {date}warehouse.duckdb < {script}",
    date_option: "-cmd \"set variable run_date = '2024-03-01'\"",
    run_parameter: "cast(getvariable('run_date') as text)",
    row_id: Some("rowid"),
    rereads_sources: true,
    names_windows: true,
    scans_columns: true,
    rewrites_columns: true,
    drops_places: true,
    screens_keys: Some(Screen::Bits),
    hashes_only_comparisons: true,
    ..Engine::STANDARD
};

impl Dialect for Duckdb {
    fn engine(&self) -> &'static Engine {
        &ENGINE
    }

    fn files(&self) -> Option<&'static dyn files::Files> {
        Some(&files::DuckdbFiles)
    }

    fn type_name(&self, ty: Type) -> Spelling {
        match ty {
            Type::Binary => "blob".into(),
            _ => standard::type_name(ty),
        }
    }

    fn spell(&self, op: Op) -> Spelling {
        // Adding zero turns -0 into 0.
        const FIFTEEN_DIGITS: &str = "printf('%.15g', cast({0} as double) + 0)";
        Spelling::from(match op {
            Op::Resembles(ty) => return format!("regexp_matches({{0}}, '{}')", pattern(ty)).into(),
            Op::CountRemainders => "coalesce(bit_count(bitstring_agg({0} % {1}, -{1}, {1})), 0)",
            Op::Fail(ty) => return standard::cast(self, "error({0})", ty),
            Op::Convert { from: Type::Double, to: Type::Text } => FIFTEEN_DIGITS,
            // By way of its digits, 1.005 rounds up, as the decimal does that it stands for.
            Op::Convert { from: Type::Double, to: to @ Type::Decimal { .. } } => {
                return standard::cast(self, FIFTEEN_DIGITS, to);
            }
            Op::Convert { from: Type::Double, to } if to.is_integer() => return standard::cast(self, "round({0})", to),
            Op::Convert { from: from @ Type::Decimal { .. }, to: Type::Text } => {
                return standard::cast(self, &standard::cast(self, "{0}", from), Type::Text);
            }
            // It takes an offset only after seconds.
            Op::Convert { from, to: Type::TimestampTz } if from.is_text() => {
                r"cast(regexp_replace({0}, '([ T]..:..)([Z+-])', '\1:00\2') as timestamptz)"
            }
            Op::Convert { from: Type::Binary, to: Type::Text } => "lower(hex({0}))",
            Op::Convert { to: Type::Binary, .. } => "unhex({0})",
            Op::ParseCompactDate => {
                "cast(strptime({0} || case when length({0}) = 8 then '' else ' is no yyyymmdd' end, '%Y%m%d') as date)"
            }
            Op::FormatCompactDate => "strftime({0}, '%Y%m%d')",
            // This way needs no time zone data, which is slow to load.
            Op::Now => "make_timestamp(epoch_us(now()))",
            _ => return standard::spell(self, op),
        })
    }

    /// One process writes a database file at a time, so there is nothing to lock.
    fn begin(&self, p: &mut Printer, session: &Session) {
        p.client_commands(&[".bail on"]);
        if session.writes {
            // The client writes the file when it exits. If the commit does so, the log need not be written first.
            p.client_commands(&["set checkpoint_threshold = '0B';"]);
        }
        // A start-up file could have changed what `=`, `order by` and `/` mean.
        p.commands(&["reset default_collation", "reset default_order", "reset integer_division"]);
        if session.uses_time_zone {
            p.commands(&["set timezone = 'UTC'"]);
        }
        p.commands(&["begin"]);
    }

    fn end(&self, p: &mut Printer, commit: bool, temporary: &[(Ident, Temporary)]) {
        for (name, kind) in temporary.iter().rev().filter(|_| commit) {
            match kind {
                Temporary::Table => p.word("drop table ").ident(name).end(),
                Temporary::View => p.word("drop view ").ident(name).end(),
                Temporary::Facts => {}
            }
        }
        p.commands(&[if commit { "commit" } else { "rollback" }]);
    }

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        p.word(if stage.is_view { "create temp view " } else { "create temp table " });
        p.ident(&stage.name).word(" as").line().query(&stage.query).end();
    }

    /// The planner takes a variable for a constant, and drops the work that it rules out.
    fn facts(&self, p: &mut Printer, name: &Ident, query: &Query) {
        p.word("set variable ").ident(name).word(" = (select etlc_facts from ");
        p.block(|p| _ = p.query(query)).word(" etlc_facts)").end();
    }

    fn fact(&self, p: &mut Printer, fact: &Fact) {
        p.word("getvariable('").ident(&fact.group).word("').").ident(&fact.name);
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        p.word("set variable etlc_refusal = (select error(reason) from ");
        p.block(|p| _ = p.word("select ").value(&standard::first_refusal(guards)).word(" as reason"));
        p.word(" where reason is not null)").end();
    }

    /// Rows that move keep their undeclared columns.
    fn update(&self, p: &mut Printer, change: &Change, assignments: &[(Ident, Expr)]) {
        let Some(using) = change.using.as_ref().filter(|using| using.moves_rows) else {
            return standard::update(p, change, assignments);
        };
        p.word("create temp table etlc_moved as").line().word("select ").ident(&TARGET).word(".* replace (");
        p.stack(assignments, |p, (column, value)| _ = p.value(value).word(" as ").ident(column)).line().word(")");
        p.line().word("from ").changed_table(change).line().word("join ").source(&using.source);
        p.clause(" on ", &using.condition()).line().clause("where ", &change.filter).end();
        self.delete(p, change);
        p.word("insert into ").table(&change.table).word(" select * from etlc_moved").end();
        p.commands(&["drop table etlc_moved"]);
    }

    /// Its indexes slow every write down and speed no join up.
    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        p.word("create table if not exists ").table_definition(table).table_suffix(table).end();
        p.comment_on(table);
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        match alteration {
            Alteration::AddColumn(column) if column.not_null => {
                self.alter(p, table, &Alteration::AddColumn(ColumnDefinition { not_null: false, ..column.clone() }));
                p.alter_column(table, &column.name).word("set not null").end();
            }
            Alteration::Describe(definition) => p.comment_on(definition),
            _ => alter::standard(p, table, alteration),
        }
    }
}
