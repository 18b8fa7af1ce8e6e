use serde_json::json;

use crate::fixture::{Editor, list};

#[test]
fn definitions() {
    let mut editor = Editor::new("");
    for (text, expected) in [
        (
            "load l { from crm.fe$0ed }",
            "tables.etl: source «crm.feed» incremental { id: bigint, name: text, op: text }",
        ),
        ("load l { from crm.customers c where '😀' = c.name$0 }", "tables.etl: «name»: text"),
        ("load l { from crm.feed 客 where $0客.id = 1 }", "main.etl: load l { from crm.feed «客» where 客.id = 1 }"),
        ("target t like crm.customers\r\nload l { from t where $0id > 0 }", "tables.etl: «id»: bigint not null"),
        ("load l { from crm.feed where @$0zone = '' }", "tables.etl: param «zone»: text = 'eu'"),
        ("load l { into dw.plain }\ntest t { run $0l on 2024-03-01 }", "main.etl: load «l» { into dw.plain }"),
    ] {
        let location = editor.set(text).ask("definition");
        assert_eq!(editor.show(&location), expected);
    }
}

#[test]
fn definitions_lead_into_the_standard_library() {
    let mut editor =
        Editor::new("load l { from crm.feed into dw.keyed strategy update$0_insert map { name = upper(name) } }");
    let preset = editor.ask("definition");
    assert_eq!(editor.show(&preset), "presets.etl: strategy «update_insert» = upsert { missing: keep }");
    let function = editor.set(&editor.text.replace("upper", "up$0per")).ask("definition");
    assert!(editor.show(&function).starts_with("text.etl: function «upper»("));

    let uri = function["uri"].as_str().unwrap();
    editor.client.open(uri, &editor.text_of(uri));
    let there = json!({ "textDocument": { "uri": uri }, "position": function["range"]["start"] });
    assert!(editor.client.ask("textDocument/hover", there)["contents"]["value"].as_str().unwrap().contains("upper("));
}

#[test]
fn references_cross_files_and_include_implicit_mappings() {
    let mut editor = Editor::new(
        "load a { from crm.feed f where f.$0name <> '' into dw.keyed strategy upsert map { name = 'x' } }\n\
         load b { from crm.feed into dw.plain strategy append }\n\
         view v { from crm.customers select { name } }",
    );
    let found = editor.ask("references");
    let mut found: Vec<_> = list(&found).iter().map(|location| editor.show(location)).collect();
    found.sort();
    let expected = [
        "main.etl: load a { from crm.feed f where f.«name» <> '' into dw.keyed strategy upsert map { name = 'x' } }",
        "main.etl: load b { from crm.feed into «dw.plain» strategy append }",
        "tables.etl: source crm.feed incremental { id: bigint, «name»: text, op: text }",
    ];
    assert_eq!(found, expected);
    let highlights = editor.set(&editor.text.replace("f.name", "$0f.name")).ask("documentHighlight");
    assert_eq!(list(&highlights).len(), 2);
}
