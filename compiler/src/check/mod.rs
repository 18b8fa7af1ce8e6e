//! Names, types, strategy rules and load order: from the syntax tree to the IR.

use crate::{diagnostic::Diagnostic, ir::Program, source::SourceFile};

/// The dialects that a function's spelling, `sql` and `ddl` may name.
pub const DIALECTS: [&str; 13] = [
    "sqlite",
    "postgres",
    "duckdb",
    "mysql",
    "spark",
    "trino",
    "databricks",
    "snowflake",
    "bigquery",
    "sqlserver",
    "oracle",
    "hive",
    "greenplum",
];

/// What [`check`] makes of a project.
#[derive(Debug)]
pub struct Checked {
    /// The standard library's files, then the project's. A `FileId` is a position in this list.
    pub files: Vec<SourceFile>,
    /// In the order of the files and of their text.
    pub diagnostics: Vec<Diagnostic>,
    /// What is wrong with the values given for params: a mistake in the call, not in the project.
    pub param_errors: Vec<String>,
    /// Present if there is no error of either kind.
    pub program: Option<Program>,
}

/// Checks a project. `params` are the names and values given with `--set`.
pub fn check(files: Vec<SourceFile>, _params: &[(String, String)]) -> Checked {
    Checked { files, diagnostics: Vec::new(), param_errors: Vec::new(), program: None }
}
