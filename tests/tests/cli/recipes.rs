//! The files under `docs/recipes`, run on a new project.

use std::{env, fs, path::PathBuf, process::Command};

use etlc_tests::{Outcome, Project, checkout, engine, engine::Engine, etlc_path};

use crate::call;

fn recipe(name: &str) -> PathBuf {
    checkout().join("docs/recipes").join(name)
}

/// The starter project, and a load that must run after its one.
fn project() -> Project {
    let project = Project::empty();
    call(&project, "init").succeeds();
    let copy = "target dw.cities { city: text }\n\nload cities {\n  from dw.dim_customer\n  into dw.cities\n  strategy replace\n}\n";
    project.write("cities.etl", copy);
    project
}

/// A shell in the project, with `etlc` on its path.
fn shell(project: &Project, line: &str) -> Command {
    let path = format!("{}:{}", etlc_path().parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.current_dir(project.root()).env("PATH", path).args(["-ec", line]);
    shell
}

/// Runs a scheduler's command, which must leave the first day's three rows in `table`.
fn loads(engine: &dyn Engine, project: &Project, line: &str, table: &str) {
    call(project, "build -d postgres").succeeds();
    engine.run(&project.read("build/postgres/schema.sql"), None).succeeds();
    let socket = engine.query("show unix_socket_directories;").unwrap()[0][0].clone().unwrap();
    let variables = [("PGHOST", &*socket), ("PGPORT", "5432"), ("PGUSER", "postgres"), ("PGDATABASE", "work")];
    let outcome = Outcome::of(shell(project, &line.replace("/srv/warehouse", ".")).envs(variables)).succeeds();
    let rows = engine.query(&format!("select count(*) from {table};")).unwrap();
    assert_eq!(rows, [[Some("3".to_owned())]], "{}", outcome.text());
}

#[test]
fn the_steps_of_each_ci_service_pass() {
    for name in ["github-actions.yml", "gitlab-ci.yml"] {
        let text = fs::read_to_string(recipe(name)).unwrap();
        let steps = text.lines().map(|line| line.trim_start_matches([' ', '-']).trim_start_matches("run: "));
        let project = project();
        for step in steps.filter(|step| step.starts_with("etlc ")) {
            Outcome::of(&mut shell(&project, step)).succeeds();
        }
        assert!(project.path("build/postgres/loads/cities.sql").exists(), "{name}");
    }
}

#[test]
#[ignore = "needs database engines"]
fn the_cron_line_loads_yesterday() {
    engine::each_of(&["postgres"], |engine| {
        let project = project();
        fs::copy(recipe("run-day.sh"), project.path("run-day.sh")).unwrap();
        let table = fs::read_to_string(recipe("crontab")).unwrap();
        let line =
            table.split_once(" * * * ").unwrap().1.replace("\\%", "%").replace("yesterday", "'2024-03-02 yesterday'");
        loads(engine, &project, &line, "dw.cities");
    });
}

#[test]
#[ignore = "needs database engines"]
fn the_dolphinscheduler_task_takes_its_date() {
    engine::each_of(&["postgres"], |engine| {
        let line =
            fs::read_to_string(recipe("dolphinscheduler.txt")).unwrap().replace("${system.biz.date}", "20240301");
        loads(engine, &project(), &line, "dw.dim_customer");
    });
}

#[test]
#[ignore = "needs Airflow and PostgreSQL"]
fn airflow_runs_the_loads_in_order() {
    let project = project();
    project.write("airflow/dags/warehouse.py", fs::read(recipe("airflow_dag.py")).unwrap());
    let line = "export WAREHOUSE_PROJECT=$PWD AIRFLOW_HOME=$PWD/airflow AIRFLOW__CORE__LOAD_EXAMPLES=false
                airflow db migrate; airflow dags test warehouse 2024-03-01";
    loads(&*engine::start("postgres"), &project, line, "dw.cities");
}

#[test]
#[ignore = "needs pre-commit"]
fn precommit_refuses_stale_sql() {
    let project = project();
    fs::copy(recipe("pre-commit-config.yaml"), project.path(".pre-commit-config.yaml")).unwrap();
    let hooks = || {
        Outcome::of(&mut shell(&project, "git init -q; git add .; PRE_COMMIT_HOME=$PWD/.git/hooks-home pre-commit run"))
    };
    hooks().exits(1).says("out of date");
    call(&project, "build").succeeds();
    hooks().succeeds();
}
