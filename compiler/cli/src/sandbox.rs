//! Where a test runs: a database of its own, or scratch schemas on a server.

use std::collections::BTreeSet;

use etlc_compiler::{
    backend::Script,
    dialect::Dialect,
    ir::{LoadId, Name, Program, TableId, TableName, Test},
    testing::{self, Action, Executor, Failure},
};
use miette::{Result, miette};

use crate::{
    db::{Access, Address, Database, Row},
    driver::{self, ANY_DATE, Compiler},
    project::{self, Compiled},
};

pub struct Sandbox<'a> {
    compiled: &'a Compiled,
    address: &'a Address,
    dialect: &'static Dialect,
    program: Program,
    runs_table: TableName,
    /// On a server: each declared schema, and the scratch schema in its place.
    schemas: Vec<(Vec<Name>, Name)>,
}

impl<'a> Sandbox<'a> {
    pub fn new(compiled: &'a Compiled, stand_ins: &[TableId], address: &'a Address) -> Result<Self> {
        let mut program = testing::isolate(&compiled.program, stand_ins);
        let mut runs_table = project::runs_table(&compiled.project.settings)?;
        let mut schemas: Vec<(Vec<Name>, Name)> = Vec::new();
        let prefix = format!("etlc_test_{:012x}", fastrand::u64(..1 << 48));
        let names = program.tables.iter_mut().map(|table| &mut table.name).chain([&mut runs_table]);
        for name in names.filter(|_| address.is_server()) {
            let position = schemas.iter().position(|(declared, _)| *declared == name.qualifiers).unwrap_or_else(|| {
                schemas.push((name.qualifiers.clone(), Name::bare(format!("{prefix}_{}", schemas.len()))));
                schemas.len() - 1
            });
            name.qualifiers = vec![schemas[position].1.clone()];
        }
        let dialect = project::dialect(address.dialect_name())?;
        Ok(Self { compiled, address, dialect, program, runs_table, schemas })
    }

    /// The outer error is a database that cannot be used.
    pub fn play(&self, test: &Test) -> Result<Result<(), Failure>> {
        let tables = testing::tables(&self.program, test);
        let raw = tables.iter().find(|&&table| self.address.is_server() && !self.program[table].sql.is_empty());
        if let Some(&table) = raw {
            let name = &self.compiled.program[table].name;
            let message = format!("the query of {name} would read real tables here; add `given {name}`");
            return Ok(Err(Failure { span: test.span, message }));
        }
        let compiler = Compiler { program: &self.program, dialect: self.dialect, runs_table: self.runs_table.clone() };
        let mut database = self.address.connect(&self.compiled.project.root, Access::Write)?;
        let outcome = compiler.with(ANY_DATE, |backend| {
            testing::run(test, backend, &mut Player { compiler: &compiler, database: &mut *database })
        });

        let used = tables.iter().map(|&table| &self.program[table].name).chain([&self.runs_table]);
        let used: BTreeSet<_> =
            used.filter(|_| self.address.is_server()).map(|name| &name.qualifiers[0].text).collect();
        for schema in used {
            database.drop_schema(schema).map_err(|said| miette!("cannot drop the scratch schema {schema}: {said}"))?;
        }
        Ok(outcome.map_err(|failure| Failure { message: self.with_declared_names(failure.message), ..failure }))
    }

    fn with_declared_names(&self, message: String) -> String {
        self.schemas.iter().fold(message, |message, (declared, scratch)| {
            message.replace(&format!("{scratch}."), &declared.iter().map(|part| format!("{part}.")).collect::<String>())
        })
    }
}

struct Player<'a> {
    compiler: &'a Compiler<'a>,
    database: &'a mut dyn Database,
}

impl Executor for Player<'_> {
    fn execute(&mut self, script: &Script) -> Result<Vec<Row>, String> {
        driver::rows(self.database, script)
    }

    fn attempt(&mut self, action: Action, load: LoadId, run_date: &str) -> Result<(), String> {
        let script = self.compiler.with(run_date, |backend| match action {
            Action::Run => Some(backend.load(load)),
            Action::Rewind => backend.rewind(load),
        });
        self.execute(&script.ok_or("the load has no rewind")?).map(drop)
    }
}
