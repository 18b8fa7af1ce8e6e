use std::fs;

use etlc_tests::{
    Project,
    lsp::{Client, uri},
};
use serde_json::{Value, json};

use crate::fixture::{Editor, TABLES, each, list};

const LOAD: &str = "load l { from crm.feed f into dw.plain strategy append }";

fn wait_for(client: &mut Client, uri: &str, count: usize) -> Vec<Value> {
    client.diagnostics_when(uri, |published| list(&published["diagnostics"]).len() == count)
}

impl Editor {
    fn saw(&mut self, paths: &[&str]) {
        let changes: Vec<_> = paths.iter().map(|path| json!({ "uri": self.uri_of(path), "type": 2 })).collect();
        self.client.notify("workspace/didChangeWatchedFiles", json!({ "changes": changes }));
    }

    fn wait_for(&mut self, count: usize) -> Vec<Value> {
        wait_for(&mut self.client, &self.uri, count)
    }
}

#[test]
fn positions_are_right_with_chinese_emoji_and_crlf() {
    let mut editor = Editor::new(
        "-- 客户\r\nload l {\r\n  from crm.feed f where '😀客' = f.nmae\r\n  into dw.plain strategy append }",
    );
    let found = editor.diagnostics();
    let range = json!({ "start": { "line": 2, "character": 34 }, "end": { "line": 2, "character": 38 } });
    assert_eq!((found.len(), &found[0]["range"]), (1, &range));
    editor.client.change(&editor.uri, 7, Some(range), "name");
    assert_eq!(editor.client.diagnostics_when(&editor.uri, |it| it["version"] == 7), [Value::Null; 0]);
}

#[test]
fn they_are_those_of_the_command_line() {
    let mut editor = Editor::new(
        "load l { from crm.feed f into dw.zipper strategy replace map { id = f.name } }\ntarget dw.plain { a: int, }\nview",
    );
    let found = editor.diagnostics();
    let report = editor.project.write("main.etl", &editor.text).etlc(&["check", "--format", "json"]).exits(1);
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let expected: Vec<_> = list(&report).iter().filter(|it| it["file"] == "main.etl").cloned().collect();
    assert!(found.len() >= 3);
    assert_eq!(each(&found, "code"), each(&expected, "code"));
    let related: Vec<_> =
        found.iter().flat_map(|it| list(&it["relatedInformation"])).map(|it| editor.show(&it["location"])).collect();
    assert!(related.iter().any(|place| place.starts_with("tables.etl: target «dw.zipper»")), "{related:?}");
}

#[test]
fn an_unsaved_edit_shows_and_clears_in_other_files() {
    let project = Project::empty();
    project.write("tables.etl", TABLES).write("deep/load.etl", format!("\u{feff}{LOAD}"));
    let mut editor = Editor::of(project, "tables.etl", &TABLES.replace("crm.feed", "crm.gone"));
    let other = editor.uri_of("deep/load.etl");
    let found = wait_for(&mut editor.client, &other, 1);
    assert_eq!(found[0]["range"]["start"], json!({ "line": 0, "character": 14 }));
    editor.client.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri } }));
    wait_for(&mut editor.client, &other, 0);
}

#[test]
fn they_follow_the_disk() {
    let mut editor = Editor::new(LOAD);
    assert_eq!(
        editor.client.asked("client/registerCapability")["registrations"][0]["method"],
        "workspace/didChangeWatchedFiles"
    );
    editor.wait_for(0);
    editor.project.write("tables.etl", TABLES.replace("crm.feed", "crm.food"));
    editor.saw(&["tables.etl"]);
    editor.wait_for(1);
    editor.project.write("more/feed.etl", "source crm.feed full { id: int, name: text, broken: }");
    editor.saw(&["more/feed.etl"]);
    editor.wait_for(0);
    let (before, after) = (editor.uri_of("more/feed.etl"), editor.uri_of("moved/feed.etl"));
    wait_for(&mut editor.client, &before, 1);
    fs::rename(editor.project.path("more"), editor.project.path("moved")).unwrap();
    editor.saw(&["more", "moved"]);
    wait_for(&mut editor.client, &before, 0);
    wait_for(&mut editor.client, &after, 1);
    fs::remove_dir_all(editor.project.path("moved")).unwrap();
    editor.saw(&["moved"]);
    editor.wait_for(1);
    wait_for(&mut editor.client, &after, 0);
}

#[test]
fn they_follow_the_disk_for_a_client_that_does_not_watch_it() {
    let project = Project::new(LOAD);
    let (mut client, main) = (Client::start_with(project.root(), json!({})), uri(&project.path("main.etl")));
    wait_for(&mut client, &main, 2);
    project.write("tables.etl", TABLES);
    wait_for(&mut client, &main, 0);
}

#[test]
fn the_dialects_of_the_settings_are_checked() {
    let mut editor = Editor::new(&format!("target dw.t {{ {}: int }}", "c".repeat(70)));
    editor.wait_for(0);
    editor.project.write("etl.toml", "dialects = ['postgres']");
    editor.saw(&["etl.toml"]);
    assert!(each(&editor.wait_for(1), "message")[0].contains("postgres"));
    assert_eq!(editor.set("target dw.t { c: int }").diagnostics().len(), 0);
}

#[test]
fn a_slip_in_the_settings_does_not_show_a_password() {
    let mut editor = Editor::new(LOAD);
    editor.project.write("etl.toml", "[profiles]\ndev = 'postgres://me:hunter2@host/d'");
    editor.saw(&["etl.toml"]);
    let settings = editor.uri_of("etl.toml");
    let found = &wait_for(&mut editor.client, &settings, 1)[0];
    assert_eq!(found["range"]["start"], json!({ "line": 1, "character": 6 }));
    assert_eq!(found["message"], "invalid type: string, expected a table of settings");
}

#[test]
fn a_file_that_cannot_be_used_says_why() {
    let mut editor = Editor::new(LOAD);
    editor.project.write("etl.toml", "\ndialects = ['nosuch']").write("old.etl", b"-- \xb9\xfa");
    editor.saw(&["etl.toml", "old.etl"]);
    let (settings, old) = (editor.uri_of("etl.toml"), editor.uri_of("old.etl"));
    assert_eq!(wait_for(&mut editor.client, &settings, 1)[0]["range"]["start"]["line"], 1);
    assert!(each(&wait_for(&mut editor.client, &old, 1), "message")[0].contains("UTF-8"));
    editor.project.write("etl.toml", "[params]\nabsent = 1");
    editor.saw(&["etl.toml"]);
    editor.client.diagnostics_when(&settings, |it| {
        it["diagnostics"][0]["message"].as_str().is_some_and(|it| it.contains("absent"))
    });
    editor.project.write("etl.toml", "").write("old.etl", "");
    editor.saw(&["etl.toml", "old.etl"]);
    wait_for(&mut editor.client, &settings, 0);
    wait_for(&mut editor.client, &old, 0);
}

#[test]
fn projects_in_one_folder_are_kept_apart() {
    let project = Project::empty();
    project.write("a/etl.toml", "").write("a/t.etl", TABLES).write("b/etl.toml", "").write("b/t.etl", TABLES);
    project.write("a/.hidden/t.etl", TABLES);
    let mut editor = Editor::of(project, "a/客 户/main.etl", LOAD);
    assert_eq!(editor.diagnostics().len(), 0);
    editor.client.open("untitled:1", LOAD);
    wait_for(&mut editor.client, "untitled:1", 2);
}
