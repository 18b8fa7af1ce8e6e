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

const URL: &str = "postgres://me:hunter2@host/d";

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
        ("\ndailects = []", "2:1: unknown field `dailects`"),
        ("[profiles.a]\nouts = ''", "2:1: unknown field `outs`"),
        ("\u{feff}dialect = 'postgress'", "1:11: there is no dialect `postgress`"),
        ("db = 'URL", "1:35: invalid literal string"),
        ("db = URL", "1:6: string values must be quoted"),
        ("db = 'URL'\ndb = 'URL'", "2:1: duplicate key"),
        ("db = ['URL']", "1:6: invalid type: sequence"),
        ("profiles.a = { db = 'URL', bd = 1 }", "1:53: unknown field `bd`"),
        ("password = 'hunter2'", "1:1: unknown field `password`"),
        ("'URL' = 1", "1:1: unknown field of this name"),
        ("plain = 'URL'", "1:9: invalid type: string, expected a boolean"),
        ("plain = 'a\", expected hunter2'", "1:9: invalid type: string, expected a boolean"),
        ("db = 20242024", "1:6: invalid type: integer, expected a string"),
        ("params = 'URL'", "1:10: invalid type: string"),
        ("[profiles]\n'生产' = 'URL'", "2:8: invalid type: string"),
        ("dialect = 'URL'", "1:11: there is no dialect of this name"),
        ("out = 'URL'", "1:7: `out` is a folder"),
        ("runs_table = 'host=h password=hunter2'", "1:14: this is not a name"),
        ("[schemas]\ndw = 'dev'\ndb = 'URL'", "3:6: this is not a name"),
    ] {
        let project = project();
        project.write("etl.toml", text.replace("URL", URL));
        for format in ["human", "json", "github", "sarif"] {
            let outcome = call(&project, &format!("check --format {format}")).exits(1);
            let said = outcome.says(&format!("etl.toml:{cause}")).text();
            assert!(!said.contains("hunter2") && !said.contains("20242024"), "{said}");
        }
    }
}

#[test]
fn a_setting_that_one_command_reads_is_not_quoted_either() {
    for (text, line, cause) in [
        ("[import.headers]\ndb = 'URL'", "import s.sql --out new", "[import]: invalid type: string"),
        ("[params]\ndb = 'URL'", "check", "no param `db`"),
        ("db = 'postgres:///dw&password=hunter2'", "verify", "must follow a `?`"),
    ] {
        let project = project();
        project.write("s.sql", "create table a (b int)").write("etl.toml", text.replace("URL", URL));
        let said = call(&project, line).says(cause).text();
        assert!(!said.contains("hunter2"), "{said}");
    }
}
