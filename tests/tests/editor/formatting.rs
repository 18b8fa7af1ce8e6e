use etlc_tests::{Outcome, Project, checkout, etlc, files_under};

use crate::fixture::{Editor, edited};

const UNTIDY: &str = "-- 客户😀\r\nTARGET t{\r\na:int, -- why\r\nlonger:text}\r\n\r\nparam p: int = 1\r\n";
const TIDY: &str = "-- 客户😀\r\ntarget t {\r\n  a:      int -- why\r\n  longer: text\r\n}\r\n\r\nparam p: int = 1\r\n";
const BROKEN: &str = "target   u { a: }";

#[test]
fn in_the_editor() {
    let mut editor = Editor::new(UNTIDY);
    assert_eq!(edited(UNTIDY, &editor.ask("formatting")), TIDY);
    assert_eq!(editor.set(TIDY).ask("formatting"), serde_json::json!([]));
    assert!(editor.set(BROKEN).ask("formatting").is_null());
}

#[test]
fn check_changes_nothing() {
    let project = Project::new(UNTIDY);
    assert_eq!(project.etlc(&["fmt", "--check"]).exits(1).stdout, "main.etl\n");
    assert_eq!(project.read("main.etl"), UNTIDY);
    project.etlc(&["fmt"]).succeeds().says("1 of 1 file changed");
    assert_eq!(project.read("main.etl"), TIDY);
    project.etlc(&["fmt", "--check"]).succeeds();
}

#[test]
fn a_broken_file_is_left_alone_and_the_others_are_formatted() {
    let project = Project::new(UNTIDY);
    project.write("broken.etl", BROKEN).write("old.etl", b"\xff").write("unnamed.etl", UNTIDY);
    project
        .etlc(&["fmt", "main.etl", "broken.etl", "old.etl"])
        .exits(1)
        .says("broken.etl:1")
        .says("expected a type")
        .says("UTF-8");
    assert_eq!(["main.etl", "broken.etl", "unnamed.etl"].map(|file| project.read(file)), [TIDY, BROKEN, UNTIDY]);
    project.etlc(&["fmt", "absent.etl"]).exits(2);
}

#[test]
fn standard_input() {
    assert_eq!(Outcome::with_input(etlc().args(["fmt", "-"]), UNTIDY).succeeds().stdout, TIDY);
    assert_eq!(Outcome::with_input(etlc().args(["fmt", "-"]), BROKEN).exits(1).stdout, "");
}

#[test]
fn the_compiled_sql_stays_the_same() {
    let examples = std::fs::read_dir(checkout().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    for example in examples.filter(|path| path.is_dir()) {
        let project = Project::copy_of(&example);
        for file in
            files_under(project.root()).into_iter().filter(|file| file.extension().is_some_and(|it| it == "etl"))
        {
            project.write(&file, project.read(&file).replace(" {\n", "\n\n{\n").replace("\n  into ", "\n\n\nINTO   "));
        }
        let build = || {
            project.etlc(&["build", "--dialect", "postgres", "--out", "out"]).succeeds();
            let scripts = files_under(&project.path("out"))
                .into_iter()
                .filter(|file| file.extension().is_some_and(|it| it == "sql"));
            scripts.map(|file| project.read(file)).collect::<Vec<_>>()
        };
        let before = build();
        assert_ne!(project.etlc(&["fmt"]).succeeds().stdout, "");
        assert!(!before.is_empty() && before == build(), "{}", example.display());
    }
}
