use serde_json::json;

use crate::fixture::{Editor, each, list};

/// Applies the action whose title starts so, after which the project must be free of errors.
#[track_caller]
fn applied(text: &str, title: &str) -> Editor {
    let mut editor = Editor::new(text);
    let actions = editor.ask("codeAction");
    let action = list(&actions).iter().find(|action| action["title"].as_str().unwrap().starts_with(title));
    editor.apply(&action.unwrap_or_else(|| panic!("{:?}", each(list(&actions), "title")))["edit"]);
    assert_eq!(each(&editor.diagnostics(), "message"), [""; 0], "{}", editor.text);
    editor
}

#[test]
fn the_misspelt_name() {
    assert!(
        applied("load l { from crm.fe$0d into dw.plain strategy append }", "Change to")
            .text
            .contains("from crm.feed into")
    );
    assert!(
        applied("load l { from crm.feed where n$0mae = '' into dw.plain strategy append }", "Change to")
            .text
            .contains("where name =")
    );
}

#[test]
fn the_missing_mappings() {
    let editor =
        applied("load l {\n  from crm.feed\n  into dw.zip$0per\n  strategy history\n}", "Add the missing mappings");
    assert!(editor.text.contains("  map {\n    region = "), "{}", editor.text);
}

#[test]
fn the_missing_key_and_history_columns() {
    let editor = applied("load l { from crm.feed into dw.plain strategy hist$0ory }", "Add a key and history columns");
    assert!(editor.project.read("tables.etl").contains("history (valid_from, valid_to)\n  key (id)"));
}

#[test]
fn the_strategy_that_fits() {
    assert!(
        applied("load l { from crm.feed into dw.keyed strategy rep$0lace }", "Use").text.contains("strategy upsert }")
    );
}

#[test]
fn the_choice_of_missing() {
    for choice in ["keep", "delete"] {
        let editor = applied(
            "load l { from crm.customers into dw.keyed strategy up$0sert }",
            &format!("Add `missing: {choice}"),
        );
        assert!(editor.text.contains(&format!("upsert {{ missing: {choice} }}")));
    }
}

#[test]
fn a_slip_in_the_syntax() {
    assert!(
        applied("load l { from crm.feed where id =$0= 1 into dw.plain strategy append }", "Write")
            .text
            .contains("id = 1")
    );
}

#[test]
fn writing_out_the_implicit_mappings() {
    let editor = applied("load l {\n  from crm.feed f\n  into dw.$0plain\n  strategy append\n}", "Write out");
    assert!(editor.text.ends_with("  map {\n    id = f.id\n    name = f.name\n  }\n}"));
}

#[test]
fn a_lens_shows_the_script_that_build_writes() {
    let mut editor = Editor::new("load l { from crm.feed into dw.keyed strategy upsert }");
    assert_eq!(editor.ask("codeLens")[0]["command"]["title"], "Show SQL (sqlite)");
    editor
        .project
        .write("etl.toml", "dialects = ['postgres', 'duckdb']\nruns_table = 'ops.runs'\n[schemas]\ndw = 'dev'");
    editor.client.notify(
        "workspace/didChangeWatchedFiles",
        json!({ "changes": [{ "uri": editor.uri_of("etl.toml"), "type": 1 }] }),
    );
    editor.project.write("main.etl", &editor.text).etlc(&["build"]).succeeds();
    let lenses = editor.ask("codeLens");
    assert_eq!(list(&lenses).len(), 2);
    for (lens, dialect) in list(&lenses).iter().zip(["postgres", "duckdb"]) {
        editor.client.ask("workspace/executeCommand", lens["command"].clone());
        let shown = editor.client.asked("window/showDocument");
        assert_eq!(
            editor.text_of(shown["uri"].as_str().unwrap()),
            editor.project.read(format!("build/{dialect}/loads/l.sql"))
        );
    }
    editor.set("load l { from nowhere into dw.keyed strategy upsert }");
    let refusal = editor.client.try_ask("workspace/executeCommand", lenses[0]["command"].clone()).unwrap_err();
    assert!(refusal["message"].as_str().unwrap().contains("errors"));
}
