//! Runs at the same time, and readers beside them.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use etlc_tests::{
    engine::{self, Engine},
    finish, start,
};

use crate::{
    corpus::odd_settings,
    faults::{DAILY, SUMMARY, TRANSACTIONAL, may, prepare, summary},
    play::{Suite, verdict},
};

const SERVERS: &[&str] = &["postgres", "mysql", "mysql9", "mariadb"];

/// Starts each script on its day at once, and says which succeeded. The others must have been refused with `code`.
fn at_once(engine: &dyn Engine, runs: &[(&str, u32)], code: &str) -> Vec<bool> {
    let clients: Vec<_> =
        runs.iter().map(|&(script, day)| start(&mut engine.client(Some(&may(day))), script)).collect();
    // DuckDB does not wait for its file: a second client exits before it reads the script.
    let is_excused = |said: &str| said.contains(code) || engine.dialect() == "duckdb" && said.contains("lock");
    let verdicts = clients.into_iter().map(|client| verdict(finish(client)));
    verdicts.map(|verdict| verdict.inspect_err(|said| assert!(is_excused(said), "{said}")).is_ok()).collect()
}

#[test]
#[ignore = "needs database engines"]
fn four_runs_of_one_load_take_turns() {
    let suite = Suite::new(DAILY).unwrap();
    engine::each_of(TRANSACTIONAL, |engine| {
        for settings in ["", odd_settings(engine.dialect())] {
            let script = settings.to_owned() + &prepare(&suite, engine).script("loads/daily.sql");
            let loaded = at_once(engine, &[(script.as_str(), 1); 4], "ETL_ALREADY_LOADED");
            assert_eq!(loaded.iter().filter(|&&loaded| loaded).count(), 1);
            assert_eq!(engine.query(SUMMARY).unwrap(), [summary(1, 1)]);

            let days = [2, 3, 4, 5];
            let loaded = at_once(engine, &days.map(|day| (script.as_str(), day)), "ETL_OUT_OF_ORDER");
            let days: Vec<_> = days.into_iter().zip(loaded).filter_map(|(day, loaded)| loaded.then_some(day)).collect();
            assert_eq!(engine.query(SUMMARY).unwrap(), [summary(days[days.len() - 1], 1 + days.len() as u32)]);
        }
    });
}

const NEIGHBOURS: &str = "
source numbers full { n: int }
view grid { from numbers x join numbers y on y.n > 0 select { id = x.n * 100 + y.n } }
target shared { sk: bigint, id: int, a: int, b: int, key (id), surrogate (sk) }
target apart { sk: bigint, id: int, key (id), surrogate (sk) }
load a { from grid into shared strategy upsert { missing: keep, only: (a) } map { a = 1 } }
load b { from grid into shared strategy upsert { missing: keep, only: (b) } map { b = 1 } }
load apart { from grid into apart strategy upsert { missing: keep } }";

#[test]
#[ignore = "needs database engines"]
fn loads_that_share_a_target_take_turns() {
    let suite = Suite::new(NEIGHBOURS).unwrap();
    engine::each_of(TRANSACTIONAL, |engine| {
        let built = prepare(&suite, engine);
        let [a, b] = ["loads/a.sql", "loads/b.sql"].map(|path| built.script(path));
        let loaded = at_once(engine, &[(&a, 1), (&b, 1), (&a, 1), (&b, 1)], "no refusal is expected");
        let rows = |loaded: bool| Some(if loaded { "144" } else { "0" }.to_owned());
        let found = engine.query("select count(*), count(distinct sk), count(a), count(b) from shared;").unwrap();
        assert_eq!(found, [[true, true, loaded[0] || loaded[2], loaded[1] || loaded[3]].map(rows)]);
    });
}

/// A client that is fed a piece at a time.
struct Session(Child);

impl Session {
    fn open(engine: &dyn Engine, day: u32) -> Self {
        let mut client = engine.client(Some(&may(day)));
        client.args(if engine.dialect() == "mysql" { ["--unbuffered", "-N"] } else { ["-At", "-F\t"] });
        Self(client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    /// Gives the last line that the statements printed.
    fn run(&mut self, statements: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{statements}\nselect 'done';").unwrap();
        let mut last = String::new();
        for line in BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap) {
            if line == "done" {
                return last;
            }
            last = line;
        }
        panic!("the client has exited");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs database engines"]
fn a_load_does_not_wait_for_one_on_another_target() {
    let suite = Suite::new(NEIGHBOURS).unwrap();
    engine::each_of(SERVERS, |engine| {
        let built = prepare(&suite, engine);
        let (held, other) = (built.script("loads/a.sql"), built.script("loads/apart.sql"));
        let (head, tail) = held.split_at(held.to_ascii_lowercase().rfind("commit;").expect("a commit"));
        let mut session = Session::open(engine, 1);
        session.run(head);
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| sender.send(engine.run(&other, Some(&may(1)))));
            let outcome = receiver.recv_timeout(Duration::from_secs(40));
            session.run(tail);
            outcome.expect("it ends while the other is still in its transaction").succeeds();
        });
    });
}

#[test]
#[ignore = "needs database engines"]
fn a_reader_sees_whole_runs_only() {
    let suite = Suite::new(DAILY).unwrap();
    // DuckDB lets no second process open the file.
    engine::each_of(&["sqlite", "postgres", "mysql", "mysql9", "mariadb"], |engine| {
        let script = prepare(&suite, engine).script("loads/daily.sql");
        thread::scope(|scope| {
            let loading = scope.spawn(|| (1..=4).for_each(|day| drop(engine.run(&script, Some(&may(day))).succeeds())));
            while !loading.is_finished() {
                let found = engine.query(SUMMARY).unwrap().remove(0);
                assert!((0..=4).any(|day| found == summary(day, day)), "{found:?}");
                thread::sleep(Duration::from_millis(10));
            }
        });
    });
}

#[test]
#[ignore = "needs database engines"]
fn a_reader_with_an_older_snapshot_sees_no_empty_table() {
    let suite = Suite::new(DAILY).unwrap();
    engine::each_of(SERVERS, |engine| {
        let script = prepare(&suite, engine).script("loads/daily.sql");
        engine.run(&script, Some(&may(1))).succeeds();
        let mut reader = Session::open(engine, 1);
        let begin = if engine.dialect() == "mysql" { "begin;" } else { "begin isolation level repeatable read;" };
        reader.run(&format!("{begin} select count(*) from numbers;"));
        engine.run(&script, Some(&may(2))).succeeds();
        assert_eq!(
            reader.run(SUMMARY).split('\t').map(|cell| Some(cell.to_owned())).collect::<Vec<_>>(),
            summary(1, 1)
        );
    });
}
