use etlc_tests::Project;
use serde_json::Value;

use crate::{COPY, call};

/// The mistake is on line 2, at character 28.
const BROKEN: &str = "\u{feff}source s full { 名: text }\r\ntarget t { 名: text, other: txet }\r\n";

fn json(project: &Project, format: &str) -> Value {
    serde_json::from_str(&project.etlc(&["check", "--format", format]).exits(1).stdout).unwrap()
}

#[test]
fn each_format_points_at_the_cause() {
    let project = Project::new(BROKEN);
    call(&project, "check").exits(1).says("main.etl:2:28");
    call(&project, "check --format github").exits(1).says("::error file=main.etl,line=2,col=28,endColumn=32,title=E");
    let item = &json(&project, "json")[0];
    assert_eq!((&item["file"], &item["line"], &item["column"]), (&"main.etl".into(), &2.into(), &28.into()));
    assert_eq!(item["severity"], "error");
    let run = &json(&project, "sarif")["runs"][0];
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"]["region"]["startColumn"], 28);
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], item["code"]);
    call(&project, &format!("explain {}", item["code"].as_str().unwrap())).succeeds();
}

#[test]
fn a_sound_project_gives_an_empty_array() {
    assert_eq!(call(&Project::new(COPY), "check --format json").succeeds().stdout, "[]\n");
}

#[test]
fn files_are_found_at_any_depth_but_not_in_hidden_folders() {
    let project = Project::new(COPY);
    project.write(".cache/old.etl", "nonsense").write("._main.etl", "nonsense").write("notes.txt", "nonsense");
    project.write("a/b/more.ETL", "target dw.u like src.t {}\nload more { from src.t into dw.u strategy replace }");
    call(&project, "check").succeeds().says("2 loads");
    call(&project, "check main.etl").succeeds().says("1 load ");
}

#[test]
fn a_file_in_another_encoding_is_named() {
    let project = Project::new(COPY);
    project.write("gbk.etl", b"\n-- \xbf\xcd\xbb\xa7\n");
    call(&project, "check").exits(1).says("gbk.etl:2:4: the file is not UTF-8");
    assert_eq!(json(&project, "json")[0]["file"], "gbk.etl");
}

#[test]
fn a_dialect_adds_its_own_limits() {
    let project = Project::new(&COPY.replace("dw.t", &format!("dw.{}", "t".repeat(64))));
    call(&project, "check --dialect duckdb").succeeds();
    call(&project, "check --dialect postgres").exits(1).says("postgres");
    call(project.write("etl.toml", "dialect = 'postgres'"), "check").exits(1);
}

#[test]
fn wrong_calls_exit_with_2() {
    let project = Project::new(COPY);
    for line in [
        "check nowhere",
        "check --dialect nothing",
        "check --set nothing=1",
        "check --profile nothing",
        "explain E9999",
        "build",
        "build -d sqlite --plain",
        "build -d sqlite --run-date 2024-02-30",
        "run",
        "run --run-date 2024-03-01T10:00:00+08:00",
        "run --run-date 2024-03-02 --until 2024-03-01",
        "run --run-date 2024-03-01 --select cpoy",
        "rewind --from 2024-03-01",
        "test -k nothing",
    ] {
        assert_eq!(call(&project, line).status, Some(2), "{line}");
    }
    assert_eq!(etlc_tests::files_under(project.root()).len(), 1);
}

#[test]
fn completions_know_the_commands() {
    call(&Project::empty(), "completions bash").succeeds().says("--run-date");
}

#[test]
fn sqlite_cannot_have_a_column_named_true() {
    let project = Project::new(&COPY.replace("name", "True"));
    call(&project, "check -d sqlite").exits(1).says("`true` or `false` as a name");
    call(&project, "check -d postgres").succeeds();
}
