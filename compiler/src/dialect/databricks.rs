//! Spark SQL on Delta or Iceberg tables, where each statement is all or nothing.

use super::spark::{self, Spark};
use super::{Dialect, Engine, NameLimit, Spelling, Subject, Writing, alter, standard};
use crate::ir::{TableName, Type};
use crate::sql::*;

pub struct Databricks;

const ENGINE: Engine = Engine {
    name: "databricks",
    longest_name: NameLimit::Characters(255),
    writing: Writing::Merge,
    only_checked: Some("run on Apache Spark with Iceberg tables"),
    ..spark::ENGINE
};

impl Dialect for Databricks {
    fn engine(&self) -> &'static Engine {
        &ENGINE
    }

    fn objection(&self, subject: Subject) -> Option<&'static str> {
        spark::objection_to(subject)
    }

    fn any_order(&self) -> Option<&'static str> {
        Spark.any_order()
    }

    fn type_name(&self, ty: Type) -> Spelling {
        Spark.type_name(ty)
    }

    fn spell(&self, op: Op) -> Spelling {
        Spark.spell(op)
    }

    fn string(&self, text: &str, out: &mut String) {
        Spark.string(text, out);
    }

    fn timestamp(&self, p: &mut Printer, iso: &str) {
        Spark.timestamp(p, iso);
    }

    /// Serverless compute refuses most other settings.
    fn begin(&self, p: &mut Printer, _: &Session) {
        p.commands(&["set time zone 'UTC'", "set spark.sql.ansi.enabled = true"]);
    }

    fn end(&self, _: &mut Printer, _: bool, _: &[(Ident, Temporary)]) {}

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        Spark.stage(p, stage);
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        standard::refuse_by_query(p, guards);
    }

    /// The catalog chooses the format.
    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        p.word("create table if not exists ").table_definition(table);
        spark::create_table_clauses(p, table, "");
    }

    fn column(&self, p: &mut Printer, column: &ColumnDefinition) {
        standard::commented_column(p, column);
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        match alteration {
            Alteration::Rename(_) => Spark.alter(p, table, alteration),
            _ => alter::without_constraints(p, table, alteration),
        }
    }
}
