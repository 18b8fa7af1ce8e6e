//! Two promises that a test block cannot express, checked at every step of every test.

use std::collections::BTreeMap;

use etlc_compiler::{
    backend::{Backend, Script, Statement, StatementKind},
    ir::{LoadId, Strategy, TableId},
    testing::{Action, Executor, Row},
};

pub struct Watched<'a> {
    backend: &'a Backend<'a>,
    inner: &'a mut dyn Executor,
    /// The run that succeeded last, if no table has been written since.
    just_run: Option<(LoadId, String)>,
    /// The key that each surrogate has ever stood for.
    owners: BTreeMap<(TableId, Option<String>), Row>,
    /// The surrogate of each key and start, after the last attempt.
    numbers: BTreeMap<TableId, BTreeMap<Row, Option<String>>>,
}

impl<'a> Watched<'a> {
    pub fn new(backend: &'a Backend<'a>, inner: &'a mut dyn Executor) -> Self {
        Self { backend, inner, just_run: None, owners: BTreeMap::new(), numbers: BTreeMap::new() }
    }

    /// An `upsert` or `history` that runs again with the same batch writes no row. SQLite's triggers can tell.
    fn rerun_without_writing(&mut self, load: LoadId, run_date: &str) -> Result<(), String> {
        let program = self.backend.program;
        let outputs = program[load].outputs.iter();
        let (mut create, mut remove) = (Vec::new(), Vec::new());
        for output in
            outputs.filter(|output| matches!(output.strategy, Strategy::Upsert { .. } | Strategy::History { .. }))
        {
            let table = program[output.table].name.to_string().replace('"', "\"\"");
            for write in ["insert", "update", "delete"] {
                let name = format!("watch_{write}_{}", output.table.0);
                let refusal = "select raise(abort, 'a rerun with the same batch wrote a row')";
                create.push(format!("create trigger {name} before {write} on \"{table}\" begin {refusal}; end"));
                remove.push(format!("drop trigger {name}"));
            }
        }
        self.inner.execute(&script(create))?;
        let result = self.inner.attempt(Action::Run, load, run_date);
        self.inner.execute(&script(remove))?;
        result
    }

    /// A key and start keep their surrogate, and no other key ever gets it.
    fn check_surrogates(&mut self, id: TableId) -> Result<(), String> {
        let table = &self.backend.program[id];
        let Some(surrogate) = table.surrogate.filter(|_| !table.key.is_empty()) else { return Ok(()) };
        let start = table.history.iter().map(|history| history.from);
        let columns: Vec<_> = table.key.iter().copied().chain(start).chain([surrogate]).collect();
        let before = self.numbers.remove(&id).unwrap_or_default();
        for mut row in self.inner.execute(&self.backend.select_rows(id, &columns, None))? {
            let (number, key) = (row.pop().flatten(), &row[..table.key.len()]);
            let owner = self.owners.entry((id, number.clone())).or_insert_with(|| key.to_vec());
            if number.is_none() || owner != key {
                return Err(format!("the surrogate {number:?} of {owner:?} went to {key:?}"));
            }
            if let Some(earlier) = before.get(&row).filter(|earlier| **earlier != number) {
                return Err(format!("the surrogate of {row:?} changed from {earlier:?} to {number:?}"));
            }
            self.numbers.entry(id).or_default().insert(row, number);
        }
        Ok(())
    }
}

fn script(statements: Vec<String>) -> Script {
    let statement = |text| Statement { comment: None, note: None, kind: StatementKind::Sql, text };
    Script { statements: statements.into_iter().map(statement).collect(), ..Script::default() }
}

impl Executor for Watched<'_> {
    fn execute(&mut self, script: &Script) -> Result<Vec<Row>, String> {
        if !script.statements.iter().any(|statement| matches!(statement.kind, StatementKind::Result(_))) {
            self.just_run = None;
        }
        self.inner.execute(script)
    }

    fn attempt(&mut self, action: Action, load: LoadId, run_date: &str) -> Result<(), String> {
        let run = (action == Action::Run).then(|| (load, run_date.to_owned()));
        if run.is_some() && self.just_run.take() == run && self.backend.dialect.name() == "sqlite" {
            self.rerun_without_writing(load, run_date)?;
        } else {
            self.inner.attempt(action, load, run_date)?;
        }
        self.just_run = run;
        self.backend.program[load].outputs.iter().try_for_each(|output| self.check_surrogates(output.table))
    }
}

#[test]
fn a_rerun_that_writes_is_noticed() {
    let unsteady = r#"
        source dice incremental { id: int, roll: bigint, sql """select 1 as id, random() as roll""" }
        target rolls { id: int, roll: bigint, key (id) }
        load rolls { from dice into rolls strategy upsert }
        test twice { run rolls on 2024-05-01 run rolls on 2024-05-01 }"#;
    let failure = crate::play::Suite::new(unsteady).unwrap().play_embedded().unwrap_err();
    assert!(failure.contains("a rerun with the same batch wrote a row"), "{failure}");
}
