//! All or nothing: a script that is cut off, fails or is killed leaves every table as before, or as after.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use etlc_compiler::{
    backend::{Script, Statement, StatementKind},
    ir::LoadId,
    testing::{Action, Executor, Row},
};
use etlc_tests::{
    engine::{self, Engine},
    finish, start,
};

use crate::play::{Built, Suite, script_of, verdict};

/// The engines whose loads are transactions.
pub const TRANSACTIONAL: &[&str] = &["sqlite", "postgres", "duckdb", "duckdb2", "mysql", "mysql9", "mariadb"];

const FAULTY_DATE: &str = "2024-05-02";

/// Lets one attempt fail, and be cut off, after each of its statements in turn.
struct Faulty<'a, 'b> {
    built: &'a mut Built<'b>,
    /// How many places of the script have had their faults.
    places: usize,
}

impl Faulty<'_, '_> {
    /// A query for the load's targets and the record of runs. What else it keeps shows in the steps that follow.
    fn contents(&self, load: LoadId) -> String {
        let (program, backend) = (&self.built.suite.program, self.built.suite.backend(self.built.engine.dialect()));
        let select = |table| backend.select_rows(table, &Vec::from_iter(0..program[table].columns.len()), None);
        let targets: String = program[load].outputs.iter().map(|output| select(output.table).to_string()).collect();
        targets + "select * from etl_runs;"
    }
}

impl Executor for Faulty<'_, '_> {
    fn execute(&mut self, script: &Script) -> Result<Vec<Row>, String> {
        self.built.execute(script)
    }

    fn attempt(&mut self, action: Action, load: LoadId, run_date: &str) -> Result<(), String> {
        if run_date != FAULTY_DATE || self.places > 0 {
            return self.built.attempt(action, load, run_date);
        }
        let (engine, contents) = (self.built.engine, self.contents(load));
        let read = || engine.query(&contents).map(|mut rows| (rows.sort(), rows).1);
        let run = |statements: &[Statement]| {
            let script = Script { statements: statements.to_vec(), ..Script::default() };
            verdict(engine.run(&script.to_string(), Some(run_date)))
        };
        let statements = script_of(&self.built.suite.backend(engine.dialect()), action, load).statements;
        let commit =
            statements.iter().position(|statement| statement.text.eq_ignore_ascii_case("commit")).expect("a commit");
        let begin = statements.iter().position(|statement| matches!(statement.kind, StatementKind::Sql)).unwrap();
        let failing =
            [Statement { comment: None, note: None, kind: StatementKind::Sql, text: "select 1 from absent".into() }];
        let before = read()?;
        for end in begin + 1..=commit {
            let (head, tail) = statements.split_at(end);
            let place = &head[end - 1].text;
            if run(&[head, &failing, tail].concat()).is_ok() {
                return Err(format!("the client exited with 0 after a failure that followed: {place}"));
            }
            run(head)?;
            if read()? != before {
                return Err(format!("a table changed, though the script ended after: {place}"));
            }
            self.places += 1;
        }
        run(&statements[..=commit])
    }
}

#[test]
#[ignore = "needs database engines"]
fn a_script_that_stops_before_its_commit_changes_nothing() {
    let suite = Suite::new(include_str!("faults.etl")).unwrap();
    engine::each_of(TRANSACTIONAL, |engine| {
        let mut built = Built::new(&suite, engine).unwrap();
        for test in &suite.program.tests {
            engine.reset();
            let mut faulty = Faulty { built: &mut built, places: 0 };
            suite.play(test, engine.dialect(), &mut faulty).unwrap_or_else(|failure| panic!("{failure}"));
            println!("{}: cut, and made to fail, at {} places", test.name, faulty.places);
            assert!(faulty.places > 2, "test {} met no faults", test.name);
        }
    });
}

/// One load that writes `ROWS` new or changed rows into five targets on each day of May 2024.
pub const DAILY: &str = "
source numbers full { n: int }
view grid {
  from numbers x join numbers y on y.n > 0 join numbers z on z.n > 0
  select { id = x.n * 10000 + y.n * 100 + z.n, v = cast(right(cast(@run_date as text), 2) as int) }
}
target replaced { id: int, v: int }
target appended { id: int, v: int }
target days { id: int, v: int, dt: date, partition (dt) }
target upserted { id: int, v: int, key (id) }
target zipper { id: int, v: int, f: date, t: date, key (id), history (f, t) }
load daily {
  from grid
  into replaced strategy replace
  into appended strategy append
  into days strategy replace_partition
  into upserted strategy upsert { missing: delete, track: (v) }
  into zipper strategy history { missing: close, track: (v) }
}";
const SIDE: u32 = 12;
const ROWS: u32 = SIDE * SIDE * SIDE;

/// One statement, so that it sees one moment.
pub const SUMMARY: &str =
    "select (select coalesce(sum(v), 0) from replaced), (select coalesce(sum(v), 0) from upserted),
    (select count(*) from appended), (select count(*) from days), (select count(*) from zipper);";

/// The summary after `runs` runs, the latest of which was on `day`.
pub fn summary(day: u32, runs: u32) -> Row {
    [day, day, runs, runs, runs].map(|factor| Some((factor * ROWS).to_string())).to_vec()
}

pub fn may(day: u32) -> String {
    format!("2024-05-{day:02}")
}

/// Creates the tables of a project that has the source `numbers`.
pub fn prepare<'a>(suite: &'a Suite, engine: &'a dyn Engine) -> Built<'a> {
    let built = Built::new(suite, engine).unwrap();
    engine.reset();
    engine.run(&(built.script("sources.sql") + &built.script("schema.sql")), None).succeeds();
    let numbers: Vec<_> = (1..=SIDE).map(|n| format!("({n})")).collect();
    engine.query(&format!("insert into numbers values {};", numbers.join(", "))).unwrap();
    built
}

#[test]
#[ignore = "needs database engines"]
fn a_killed_client_or_server_leaves_all_or_nothing() {
    let suite = Suite::new(DAILY).unwrap();
    engine::each_of(TRANSACTIONAL, |engine| {
        let script = prepare(&suite, engine).script("loads/daily.sql");
        let mut rng = fastrand::Rng::with_seed(9);
        let mut duration = Duration::ZERO;
        for day in 1..=12 {
            let mut client = start(&mut engine.client(Some(&may(day))), &script);
            sleep(duration.mul_f64(rng.f64()));
            if day % 4 == 0 {
                engine.crash_server();
            }
            client.kill().unwrap();
            let reported_success = finish(client).is_success();
            let found = engine.query(SUMMARY).unwrap().remove(0);
            let untouched = found == summary(day - 1, day - 1) && !reported_success;
            assert!(untouched || found == summary(day, day), "after a kill on day {day}: {found:?}");

            let started = Instant::now();
            match verdict(engine.run(&script, Some(&may(day)))) {
                Ok(()) => duration = started.elapsed(),
                Err(said) => assert!(said.contains("ETL_ALREADY_LOADED"), "{said}"),
            }
            assert_eq!(engine.query(SUMMARY).unwrap(), [summary(day, day)], "after the rerun of day {day}");
        }
        engine.run(&Built::new(&suite, engine).unwrap().script("verify/zipper.sql"), None).succeeds();
    });
}
