//! A run that is killed commits nothing more, and lets go of the database.

use std::{
    fs::{self, File},
    io::Write,
    process::{Child, Command},
    thread,
    time::Duration,
};

use etlc_tests::{
    Outcome, Project,
    engine::{self, Engine},
    etlc, finish, start,
};

fn loading(sql: &str) -> Project {
    Project::new(&format!(
        r#"source src.t full {{ id: int, sql """{sql}""" }}
        target dw.t {{ id: int }}
        load copy {{ from src.t into dw.t strategy replace }}"#
    ))
}

fn run(project: &Project, engine: &dyn Engine) -> Command {
    let mut command = etlc();
    command.current_dir(project.root()).args(["run", "--run-date", "2024-03-01", "--db", &engine.url()]);
    command
}

fn kill(child: Child, signal: &str) {
    Outcome::of(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &child.id().to_string()])).succeeds();
    let outcome = finish(child);
    assert_eq!(outcome.status, None, "{}", outcome.text());
}

#[track_caller]
fn wait_for<T>(what: &str, attempt: impl Fn() -> Option<T>) -> T {
    let found = (0..600).find_map(|_| {
        thread::sleep(Duration::from_millis(100));
        attempt()
    });
    found.unwrap_or_else(|| panic!("waited in vain for {what}"))
}

fn count(engine: &dyn Engine, rows: &str) -> Option<u32> {
    engine.query(&format!("select count(*) from {rows};")).ok()?[0][0].as_ref()?.parse().ok()
}

fn assert_no_run(engine: &dyn Engine) {
    assert_eq!(wait_for("the database", || count(engine, "etl_runs")), 0);
    assert_eq!(count(engine, "dw.t"), Some(0));
}

const READ_PIPE: &str = "select id from read_csv('pipe', columns = {'id': 'int'}, header = false, auto_detect = false)";

/// Starts a run, and returns when DuckDB reads the pipe. It reads until the file that is returned is closed.
fn held_at_pipe(project: &Project, command: &mut Command) -> (Child, File) {
    let pipe = project.path("pipe");
    Outcome::of(Command::new("mkfifo").arg(&pipe)).succeeds();
    let child = start(command, "");
    let opening = thread::spawn(|| File::options().write(true).open(pipe).unwrap());
    wait_for("a reader", || opening.is_finished().then_some(()));
    (child, opening.join().unwrap())
}

#[test]
#[ignore = "needs database engines"]
fn the_duckdb_client_ends_with_etlc() {
    engine::each_of(&["duckdb"], |engine| {
        for signal in ["TERM", "KILL"] {
            let project = loading(READ_PIPE);
            let (child, _pipe) = held_at_pipe(&project, &mut run(&project, engine));
            kill(child, signal);
            assert_no_run(engine);
        }
    });
}

#[test]
#[ignore = "needs database engines"]
fn a_duckdb_client_that_outlives_etlc_does_not_commit() {
    engine::each_of(&["duckdb"], |engine| {
        let project = loading(READ_PIPE);
        let mut without_shell = run(&project, engine);
        without_shell.env("ETLC_DUCKDB", engine::program("duckdb")).env("PATH", project.root());
        let (child, mut pipe) = held_at_pipe(&project, &mut without_shell);
        kill(child, "KILL");
        // Any later statement that reads the source finds a plain file.
        fs::remove_file(project.path("pipe")).unwrap();
        project.write("pipe", "1\n");
        pipe.write_all(b"1\n").unwrap();
        drop(pipe);
        assert_no_run(engine);
    });
}

#[test]
#[ignore = "needs database engines"]
fn a_server_rolls_back() {
    engine::each_of(&["postgres", "mysql"], |engine| {
        let (sql, sleepers) = match engine.dialect() {
            "postgres" => ("select 1 as id from pg_sleep(600)", "pg_stat_activity where wait_event = 'PgSleep'"),
            _ => ("select sleep(600) as id", "information_schema.processlist where state = 'User sleep'"),
        };
        let project = loading(sql);
        let child = start(&mut run(&project, engine), "");
        wait_for("the statement", || count(engine, sleepers).filter(|&it| it > 0));
        kill(child, "KILL");
        wait_for("its end", || count(engine, sleepers).filter(|&it| it == 0));
        assert_no_run(engine);
    });
}
