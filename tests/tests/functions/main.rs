//! One expression gives one result on every engine.

mod cases;
mod explained;
mod random;

use etlc_compiler::{
    backend::{Backend, Options, Script},
    check, dialect,
    ir::{LoadId, Program, TestStep},
    source::SourceFile,
};
use etlc_tests::engine::Engine;

/// An expression's value in each row, as text, or what went wrong.
type Values = Result<Vec<Option<String>>, String>;

/// Rows to work expressions out on: the source `src.t`, whose column `id` orders them, and a test that gives its rows.
struct Sample<'a> {
    text: &'a str,
    engine: &'a dyn Engine,
}

impl Sample<'_> {
    /// As many expressions go into one load as possible, and a load that fails is halved until the cause stands alone.
    fn evaluate(&self, expressions: &[&str]) -> Vec<Values> {
        const MOST: usize = 60;
        match (expressions.len() <= MOST).then(|| self.load(expressions)) {
            Some(Ok(columns)) => columns,
            Some(Err(said)) if expressions.len() == 1 => vec![Err(said)],
            _ => expressions
                .chunks(MOST.min(expressions.len().div_ceil(2)))
                .flat_map(|part| self.evaluate(part))
                .collect(),
        }
    }

    fn load(&self, expressions: &[&str]) -> Result<Vec<Values>, String> {
        let program = self.program(expressions)?;
        let backend = Backend::new(&program, dialect::find(self.engine.dialect()).unwrap(), &Options::default());
        if let Some(problem) = backend.check().first() {
            return Err(format!("{}: {}", problem.code, problem.message));
        }
        let TestStep::Given(rows) = &program.tests[0].steps[0].0 else { panic!("the sample gives no rows") };
        let run = |script: Script| {
            let outcome = self.engine.run(&script.to_string(), Some("2024-03-01 10:30:00"));
            if outcome.is_success() { Ok(()) } else { Err(outcome.stderr.chars().take(400).collect::<String>()) }
        };
        self.engine.reset();
        [backend.sources(), backend.schema(), backend.set_rows(rows)].into_iter().try_for_each(run).unwrap();
        run(backend.load(LoadId(0)))?;

        let columns: Vec<_> = (0..=expressions.len()).collect();
        let mut rows = self
            .engine
            .query(&backend.select_rows(program.loads[0].outputs[0].table, &columns, None).to_string())
            .unwrap();
        rows.sort();
        Ok((1..columns.len()).map(|column| Ok(rows.iter().map(|row| row[column].clone()).collect())).collect())
    }

    fn program(&self, expressions: &[&str]) -> Result<Program, String> {
        let columns: String = (0..expressions.len()).map(|n| format!(", c{n}: text")).collect();
        let mappings: String =
            expressions.iter().enumerate().map(|(n, it)| format!("c{n} = cast({it} as text)\n")).collect();
        let text = format!(
            "{} target dw.t {{ id: int{columns} }} load l {{ from src.t into dw.t strategy append map {{\n{mappings}}} }}",
            self.text
        );
        let checked = check::check(vec![SourceFile { path: "main.etl".into(), text: text.into() }], &[]);
        checked.program.ok_or_else(|| format!("{}: {}", checked.diagnostics[0].code, checked.diagnostics[0].message))
    }
}
