//! The scripts that create tables.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Backend, Script};
use crate::ir::{LoadId, Role, TableId, Type};
use crate::sql::{Ident, Session, Statement, TableDefinition};
use crate::{storage, strategy};

impl Backend<'_> {
    /// Every table that the scripts write: the run log, the targets and their companions.
    pub fn stored_tables(&self) -> Vec<Arc<TableDefinition>> {
        self.stored_tables_of(&self.all_tables())
    }

    fn all_tables(&self) -> Vec<TableId> {
        (0..).map(TableId).take(self.program.tables.len()).collect()
    }

    pub fn stored_tables_of(&self, chosen: &[TableId]) -> Vec<Arc<TableDefinition>> {
        let (program, run_log) = (self.program, &self.run_log);
        let mut tables = vec![run_log.clone()];
        tables.extend(self.journal.iter().map(|journal| journal.table.clone()));
        if program.loads.iter().any(|load| !strategy::watermarked(program, load).is_empty()) {
            tables.push(Arc::new(storage::watermarks(&run_log.name)));
        }
        for table in chosen.iter().map(|&id| &program[id]).filter(|table| table.role == Role::Target) {
            tables.push(Arc::new(self.target(table)));
            tables.extend(self.dialect.counts_writes.then(|| Arc::new(storage::write_counter(&table.name))));
            tables.extend(table.surrogate.map(|_| Arc::new(storage::surrogate_counter(table))));
        }
        let chosen: FxHashSet<_> = chosen.iter().collect();
        for load in &program.loads {
            let outputs = load.outputs.iter().filter(|output| chosen.contains(&output.table));
            tables.extend(outputs.filter_map(|output| storage::companion(program, load, output)).map(Arc::new));
        }
        tables
    }

    pub fn schema(&self) -> Script {
        self.schema_for(&self.all_tables())
    }

    /// Like `schema`, for the targets among these tables.
    pub fn schema_for(&self, tables: &[TableId]) -> Script {
        let header = "Creates the targets, their indexes, their companion tables and the run log, unless they exist.";
        self.create(self.closing(vec![header.to_owned()], "schema.sql", false), self.stored_tables_of(tables))
    }

    pub fn sources(&self) -> Script {
        self.sources_for(&self.all_tables())
    }

    /// Like `sources`, for the sources among these tables.
    pub fn sources_for(&self, tables: &[TableId]) -> Script {
        let header = "Creates the source tables, without constraints, unless they exist. For development only.";
        self.create(self.closing(vec![header.to_owned()], "sources.sql", false), self.source_tables_of(tables))
    }

    /// Creates the tables and their schemas, unless they exist.
    pub fn create(&self, header: Vec<String>, tables: Vec<Arc<TableDefinition>>) -> Script {
        let has_zoned_default = |table: &Arc<TableDefinition>| {
            table.columns.iter().any(|column| column.ty == Type::TimestampTz && column.default.is_some())
        };
        let session = Session {
            writes: true,
            creates_tables: true,
            uses_time_zone: tables.iter().any(has_zoned_default),
            ..Session::default()
        };
        let end = Statement::End { commit: true };
        let statements = [Statement::Begin(session)].into_iter().chain(self.creations(tables)).chain([end]);
        self.print(header, statements.map(|statement| (None, statement)).collect())
    }

    /// Like `preview`, with these absent tables created inside its transaction.
    pub fn preview_creating(&self, id: LoadId, absent: &[TableId]) -> Script {
        let mut statements = self.statements(self.tuned(&self.program[id], strategy::preview));
        if !absent.is_empty() {
            let tables = [self.source_tables_of(absent), self.stored_tables_of(absent)].concat();
            statements.splice(1..1, self.creations(tables).into_iter().map(|statement| (None, statement)));
        }
        self.print(Vec::new(), statements)
    }

    fn source_tables_of(&self, chosen: &[TableId]) -> Vec<Arc<TableDefinition>> {
        let tables = chosen.iter().map(|&id| &self.program[id]).filter(|table| table.is_stored_source());
        tables.map(|table| Arc::new(storage::source(table))).collect()
    }

    fn creations(&self, tables: Vec<Arc<TableDefinition>>) -> Vec<Statement> {
        let mut statements = Vec::new();
        let mut seen = FxHashSet::default();
        for qualifiers in tables.iter().map(|table| &table.name.qualifiers) {
            let is_default = matches!(&qualifiers[..], [schema] if Some(schema.text.as_str()) == self.syntax().names.default_schema());
            if !qualifiers.is_empty() && !is_default && seen.insert(qualifiers) {
                statements.push(Statement::CreateSchema(qualifiers.iter().map(Ident::from).collect()));
            }
        }
        statements.extend(tables.iter().cloned().map(Statement::CreateTable));
        statements
    }
}
