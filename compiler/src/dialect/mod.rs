//! One file an engine: what it can do, and how it spells things. A dialect never names a strategy.

pub mod alter;
mod bigquery;
mod databricks;
mod duckdb;
mod engine;
pub mod files;
mod greenplum;
mod hive;
mod mysql;
mod objection;
mod oracle;
mod postgres;
mod snowflake;
mod spark;
mod sqlite;
mod sqlserver;
mod standard;
mod trino;

use std::borrow::Cow;

pub use self::engine::*;
pub use self::objection::Subject;
pub use self::standard::{first_refusal, pattern};
use crate::ir::{TableName, Type};
use crate::script::Script;
use crate::sql::*;

pub static ALL: &[&dyn Dialect] = &[
    &sqlite::Sqlite,
    &postgres::Postgres(&postgres::ENGINE),
    &duckdb::Duckdb,
    &mysql::Mysql,
    &snowflake::Snowflake,
    &bigquery::Bigquery,
    &sqlserver::Sqlserver,
    &oracle::Oracle,
    &postgres::Postgres(&greenplum::ENGINE),
    &spark::Spark,
    &trino::Trino,
    &databricks::Databricks,
    &hive::Hive,
];

pub fn find(name: &str) -> Option<&'static dyn Dialect> {
    ALL.iter().copied().find(|dialect| dialect.name().eq_ignore_ascii_case(name))
}

pub type Spelling = Cow<'static, str>;

/// Each method with a body gives the commonest spelling.
pub trait Dialect: Sync {
    fn engine(&self) -> &'static Engine;

    fn name(&self) -> &'static str {
        self.engine().name
    }

    /// `None` if neither the engine nor its client can read and write files.
    fn files(&self) -> Option<&'static dyn files::Files> {
        None
    }

    /// What it cannot do with this, in words that follow "cannot", and perhaps advice after a semicolon.
    fn objection(&self, _: Subject) -> Option<&'static str> {
        None
    }

    fn type_name(&self, ty: Type) -> Spelling;

    /// A template with `{0}`, `{1}` and `{over}` in it.
    fn spell(&self, op: Op) -> Spelling;

    /// What stands between a name's quotes.
    fn escape_name(&self, name: &str, out: &mut String) {
        standard::push_doubling(name, self.engine().quotes.1, out);
    }

    fn string(&self, text: &str, out: &mut String) {
        standard::push_string(text, out);
    }

    /// Text without control characters, in a place that takes an expression.
    fn text(&self, p: &mut Printer, value: &str, _least: Precedence) {
        p.string(value);
    }

    fn number(&self, p: &mut Printer, digits: &str) {
        p.word(digits);
    }

    fn date(&self, p: &mut Printer, iso: &str) {
        p.word("date ").string(iso);
    }

    fn timestamp(&self, p: &mut Printer, iso: &str) {
        p.word("timestamp ").string(iso);
    }

    /// NULL if any part is.
    fn concat(&self, p: &mut Printer, parts: &[Expr], least: Precedence) {
        p.concat_with("||", parts, least);
    }

    fn order(&self, p: &mut Printer, order: &Order) {
        p.value(&order.value).word(if order.descending { " desc" } else { "" });
        p.word(order.nulls_first.map_or("", |first| if first { " nulls first" } else { " nulls last" }));
    }

    /// What to order by where the engine wants an order, and any will do.
    fn any_order(&self) -> Option<&'static str> {
        None
    }

    /// What follows the order of a window that has no `rows between`, in a call with this spelling.
    fn default_frame(&self, _template: &str) -> &'static str {
        ""
    }

    /// Advice to the planner, right after the word `select`.
    fn hints(&self, _: &mut Printer, _: &Select) {}

    fn limit(&self, rows: u64) -> String {
        format!("limit {rows}")
    }

    /// Makes the client stop on an error, fixes the settings that bear on results, and takes the locks.
    fn begin(&self, p: &mut Printer, session: &Session);

    fn begin_writes(&self, p: &mut Printer) {
        p.commands(&["begin transaction"]);
    }

    /// Last changes to a whole script, for its client's sake.
    fn finish(&self, _: &mut Script, _plain: bool) {}

    fn end(&self, p: &mut Printer, commit: bool, temporary: &[(Ident, Temporary)]);

    fn alias(&self, p: &mut Printer, alias: &Ident) {
        p.ident(alias);
    }

    fn stage_name(&self, p: &mut Printer, name: &Ident) {
        p.ident(name);
    }

    fn stage(&self, p: &mut Printer, stage: &Stage);

    fn facts(&self, p: &mut Printer, name: &Ident, query: &Query) {
        self.stage(p, &Stage::new(name, query.clone()));
    }

    fn variables(&self, _: &mut Printer, _: &[Fact], _: &Query) {
        unreachable!("only a dialect that spells them asks for variables")
    }

    /// Binds as tightly as a column does.
    fn fact(&self, p: &mut Printer, fact: &Fact) {
        p.word("(select ").ident(&fact.name).word(" from ").stage(&fact.group).word(")");
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]);

    /// Only for an engine that [`Engine::loops_on_guesses`].
    fn loops(&self, _: &mut Printer, _are_allowed: bool) {}

    fn insert(&self, p: &mut Printer, table: &TableName, columns: &[Ident], rows: &Query) {
        p.word("insert into ").table(table).word(" (").idents(columns).word(")").line().query(rows).end();
    }

    fn update(&self, p: &mut Printer, change: &Change, assignments: &[(Ident, Expr)]) {
        standard::update(p, change, assignments);
    }

    fn delete(&self, p: &mut Printer, change: &Change) {
        p.word("delete from ").changed_table(change).changed_rows("using ", change).end();
    }

    /// Only where writing is by [`Writing::Overwrite`].
    fn overwrite(&self, _: &mut Printer, _: &Overwrite) {
        unreachable!("{} writes in another way", self.name());
    }

    fn scratch(&self, p: &mut Printer, table: &TableName, query: &Query) {
        p.word("create or replace table ").table(table).word(" as").line().query(query).end();
    }

    fn drop_scratch(&self, p: &mut Printer, table: &TableName) {
        p.word("drop table if exists ").table(table).end();
    }

    fn create_schema(&self, p: &mut Printer, name: &[Ident]) {
        p.word("create schema if not exists ");
        for (index, part) in name.iter().enumerate() {
            p.word(if index > 0 { "." } else { "" }).ident(part);
        }
        p.end();
    }

    /// The table, its indexes and its comments, each unless it exists.
    fn create_table(&self, p: &mut Printer, table: &TableDefinition);

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        alter::standard(p, table, alteration);
    }

    /// Whether [`Alteration::Rename`] can take a table to another schema.
    fn moves_tables(&self) -> bool {
        false
    }

    /// Whether a table's indexes must be dropped while its columns are changed or dropped.
    fn replaces_columns(&self) -> bool {
        false
    }

    fn column(&self, p: &mut Printer, column: &ColumnDefinition) {
        standard::column(p, column);
    }
}
