use super::{Dialect, Engine, Folding, NameLimit, Screen, Spelling, alter, files, greenplum, pattern, standard};
use crate::ir::{TableName, Type};
use crate::sql::*;

/// PostgreSQL, or an engine that is built on it.
pub struct Postgres(pub &'static Engine);

pub const ENGINE: Engine = Engine {
    name: "postgres",
    command: "psql -X {date}-f {script}",
    date_option: "-v run_date=2024-03-01",
    run_parameter: "cast(:'run_date' as text)",
    folding: Folding::Lower,
    longest_name: NameLimit::Bytes(63),
    default_schema: Some("public"),
    row_id: Some("ctid"),
    rereads_sources: true,
    names_windows: true,
    has_indexes: true,
    loops_on_guesses: true,
    screens_keys: Some(Screen::Sorting),
    ..Engine::STANDARD
};

impl Dialect for Postgres {
    fn engine(&self) -> &'static Engine {
        self.0
    }

    fn files(&self) -> Option<&'static dyn files::Files> {
        (!self.0.distributes_rows).then_some(&files::PostgresFiles)
    }

    fn type_name(&self, ty: Type) -> Spelling {
        match ty {
            Type::Double => "double precision".into(),
            Type::Binary => "bytea".into(),
            _ => standard::type_name(ty),
        }
    }

    fn spell(&self, op: Op) -> Spelling {
        Spelling::from(match op {
            Op::Like => "{0} like {1} escape ''",
            Op::Fingerprint => "hashtextextended({0}, 0)",
            Op::Joins(ty) => {
                let [left, right] = ["{0}", "{1}"].map(|side| standard::cast(self, side, ty));
                return format!("array[{left}] = array[{right}]").into();
            }
            Op::OrderedText => "{0} collate \"C\"",
            Op::FixedText => "cast({0} as bpchar)",
            Op::Remainder(Type::Double) => "cast(mod(cast({0} as numeric), cast({1} as numeric)) as double precision)",
            Op::Resembles(ty) => return format!("{{0}} ~ '{}'", pattern(ty)).into(),
            // A bare literal would be converted, and refused, when the statement is parsed.
            Op::Fail(ty) => return standard::cast(self, "cast(cast(cast({0} as text) as integer) as text)", ty),
            // Unlike numerics, doubles round half to even.
            Op::Convert { from: Type::Double, to } if to.is_integer() => {
                return standard::cast(self, "cast({0} as numeric)", to);
            }
            Op::Convert { from: from @ Type::Decimal { .. }, to: Type::Text } => {
                return standard::cast(self, &standard::cast(self, "{0}", from), Type::Text);
            }
            // Adding zero turns -0 into 0.
            Op::Convert { from: Type::Double, to: Type::Text } => "cast({0} + 0 as text)",
            Op::Convert { from: Type::Binary, to: Type::Text } => "encode({0}, 'hex')",
            Op::Convert { to: Type::Binary, .. } => "decode({0}, 'hex')",
            // `to_date` would take '2024031' for a date.
            Op::ParseCompactDate => {
                "cast(overlay(overlay({0} placing '-' from 7 for 0) placing '-' from 5 for 0) || case when length({0}) = 8 then '' else ' is no yyyymmdd' end as date)"
            }
            _ => return standard::spell(self, op),
        })
    }

    fn string(&self, text: &str, out: &mut String) {
        // An escape string means the same whatever `standard_conforming_strings` is.
        if text.contains('\\') {
            out.push('E');
            standard::push_string(&text.replace('\\', "\\\\"), out);
        } else {
            standard::push_string(text, out);
        }
    }

    fn begin(&self, p: &mut Printer, session: &Session) {
        p.client_commands(&["\\set ON_ERROR_STOP on", "\\set ON_ERROR_ROLLBACK off", "\\set AUTOCOMMIT on"]);
        p.commands(&[
            "set client_encoding = 'UTF8'",
            "begin isolation level repeatable read",
            "set local client_min_messages = warning",
            "set local datestyle = 'ISO, YMD'",
            "set local timezone = 'UTC'",
            "set local extra_float_digits = 0",
        ]);
        if !session.locks.is_empty() {
            // The planner takes every row for changed, and every page that an index points to for a disk seek.
            p.commands(&[
                "set local jit = off",
                "set local parallel_tuple_cost = 0.001",
                "set local random_page_cost = 1.1",
            ]);
            // The snapshot is taken by the first query, so it sees whatever the lock's last holder wrote.
            p.word("lock table ").list(&session.locks, |p, table| _ = p.table(table));
            p.word(" in share row exclusive mode").end();
        }
    }

    fn end(&self, p: &mut Printer, commit: bool, temporary: &[(Ident, Temporary)]) {
        let mut views = temporary.iter().filter(|(_, kind)| commit && *kind == Temporary::View).peekable();
        if views.peek().is_some() {
            p.word("drop view ").idents(views.map(|(name, _)| name)).end();
        }
        p.commands(&[if commit { "commit" } else { "rollback" }]);
    }

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        let (kind, lifetime) = if stage.is_view { ("view ", " as") } else { ("table ", " on commit drop as") };
        p.word("create temp ").word(kind).ident(&stage.name).word(lifetime).line().query(&stage.query);
        if self.0.distributes_rows && !stage.is_view {
            greenplum::distribute(p, &stage.lookup);
        }
        p.end();
        if !stage.is_view && !stage.lookup.is_empty() {
            if stage.is_looped_over {
                p.word("create index on ").ident(&stage.name).word(" (").idents(&stage.lookup).word(")").end();
            }
            p.word("analyze ").ident(&stage.name).word(" (").idents(&stage.lookup).word(")").end();
        }
    }

    fn loops(&self, p: &mut Printer, are_allowed: bool) {
        p.word("set local enable_nestloop = ").word(if are_allowed { "on" } else { "off" }).end();
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        let body = p.capture(|p| {
            p.indented(|p| {
                for guard in guards {
                    // The first `then` outside parentheses would end the condition.
                    p.line().word("if ").operand(&guard.condition, Precedence::Atom).word(" then");
                    p.indented(|p| _ = p.line().word("raise exception '%', ").value(&guard.message).word(";"));
                    p.line().word("end if;");
                }
            });
        });
        let mut tag = "$$".to_owned();
        while body.contains(&tag) {
            tag.insert(1, 'x');
        }
        p.word("do ").word(&tag).word(" begin").word(&body).line().word("end ").word(&tag).end();
    }

    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        p.word("create table if not exists ").table_definition(table);
        if table.is_updated && table.suffix.is_none() {
            // Room on each page lets an update leave the indexes alone.
            p.word(" with (fillfactor = 90)");
        }
        p.table_suffix(table);
        if self.0.distributes_rows && table.suffix.is_none() {
            greenplum::distribute(p, &table.key);
        }
        p.end();
        p.create_indexes(table);
        p.comment_on(table);
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        match alteration {
            Alteration::AddIndex(index) => p.create_index(table, index),
            Alteration::DropIndex(name) => p.word("drop index if exists ").table(&alter::beside(table, name)).end(),
            Alteration::Describe(definition) => p.comment_on(definition),
            Alteration::Rename(new) if new.qualifiers != table.qualifiers => {
                let schema = new.qualifiers.last().map_or(Ident::plain("public"), Ident::from);
                p.alter_table(table).word("set schema ").ident(&schema).end();
                if new.table != table.table {
                    alter::standard(p, &TableName { table: table.table.clone(), ..new.clone() }, alteration);
                }
            }
            _ => alter::standard(p, table, alteration),
        }
    }

    fn moves_tables(&self) -> bool {
        true
    }
}
