//! Spark SQL on Delta or Iceberg tables, where each statement is all or nothing.

use super::spark::{self, SYNTAX};
use super::{Dialect, alter, standard};
use crate::ir::TableName;
use crate::print::{Client, Ddl, Dml, Lake, NameLimit, Names, Printer, Syntax};
use crate::sql::{Alteration, Session, TableDefinition};

pub static DIALECT: Dialect = Dialect {
    syntax: Syntax {
        spelt_as: &["databricks", "spark"],
        names: Names { longest: NameLimit::Characters(255), ..SYNTAX.names },
        dml: Dml {
            lake: Some(Lake { has_temporary_views: true, scratch: standard::scratch, overwrite: None }),
            ..SYNTAX.dml
        },
        ddl: Ddl { create_table, alter, ..SYNTAX.ddl },
        client: Client { begin, ..SYNTAX.client },
        ..SYNTAX
    },
    only_checked: Some("run on Apache Spark with Iceberg tables"),
    counts_writes: false,
    plan_passes: &[],
    script_passes: spark::SCRIPT_PASSES,
    objection: spark::objection_to,
};

/// Serverless compute refuses most other settings.
fn begin(p: &mut Printer, _: &Session) {
    p.why("Read times in one way, and fail on a bad value rather than give NULL.");
    p.commands(&["set time zone 'UTC'", "set spark.sql.ansi.enabled = true"]);
}

/// The catalog chooses the format.
fn create_table(p: &mut Printer, table: &TableDefinition) {
    p.word("create table if not exists ").table_definition(table);
    spark::create_table_clauses(p, table, "");
}

fn alter(p: &mut Printer, table: &TableName, alteration: &Alteration) {
    match alteration {
        Alteration::Rename(_) => spark::alter(p, table, alteration),
        _ => alter::without_constraints(p, table, alteration),
    }
}
