use etlc_tests::{Outcome, Project, etlc};

use crate::{COPY, call};

const SETTINGS: &str = "\u{feff}dialects = ['duckdb']\r
out = 'sql'\r
runs_table = 'dw.runs'\r
params = { region = 'us' }\r
[profiles.dev]\r
schemas = { DW = 'dw_dev' }\r
params = { region = 'test' }\r
";

fn project() -> Project {
    let project = Project::empty();
    project.write("etl.toml", SETTINGS);
    project.write(
        "models/main.etl",
        COPY.replace("replace", "replace map { name = @region }") + "param region: text = 'eu'",
    );
    project
}

#[test]
fn options_go_over_profiles_and_profiles_over_the_file() {
    let project = project();
    for (line, expected) in [
        ("build", ["'us'", r#""dw"."t""#, r#""dw"."runs""#]),
        ("build --profile dev", ["'test'", r#""dw_dev"."t""#, r#""dw_dev"."runs""#]),
        ("build --profile dev --set Region=cn --schema dw=mine", ["'cn'", r#""mine"."t""#, r#""mine"."runs""#]),
    ] {
        call(&project, line).succeeds();
        let script = project.read("sql/duckdb/loads/copy.sql");
        assert!(expected.iter().all(|text| script.contains(text)), "{line}:\n{script}");
    }
}

#[test]
fn the_project_is_found_from_a_folder_within_it() {
    let project = project();
    Outcome::of(etlc().current_dir(project.path("models")).arg("build")).succeeds();
    assert!(project.path("sql/duckdb/schema.sql").exists());
}

#[test]
fn a_schema_that_would_miss_or_clash_is_refused() {
    call(&project(), "check --schema wd=dw_dev").exits(2).says("`wd`");
    call(&project(), "check --schema dw=src").exits(2).says("src.t");
}

#[test]
fn mistakes_in_the_file_are_located_without_quoting_it() {
    for (text, cause) in [
        ("\ndailects = []", "etl.toml:2: unknown field `dailects`"),
        ("[profiles.a]\nouts = ''", "etl.toml:2: unknown field `outs`"),
        ("dialect = 'postgress'", "there is no dialect `postgress`"),
        ("db = 'postgres://me:hunter2@host", "etl.toml:1"),
    ] {
        let outcome = call(project().write("etl.toml", text), "check").exits(1).says(cause);
        assert!(!outcome.text().contains("hunter2"));
    }
}
