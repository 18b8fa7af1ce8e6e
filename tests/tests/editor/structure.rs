//! Symbols, semantic tokens, folding and inlay hints.

use etlc_tests::lsp::{Client, offset};
use serde_json::{Value, json};

use crate::fixture::{Editor, each, list};

const TEXT: &str = "\
-- one
-- two
target t {
  id:   bigint
  名:   text default '😀'
  dt:   date
  partition (dt)
}
view v { from crm.feed select { id, twice = id * 2 } }
load l {
  from v
  into t
  strategy append { allow_empty: true }
}
";

#[test]
fn the_outline() {
    let outline = Editor::new(TEXT).ask("documentSymbol");
    let line = |it: &Value| {
        format!(
            "{} {}: {}",
            it["detail"].as_str().unwrap(),
            it["name"].as_str().unwrap(),
            each(list(&it["children"]), "name").join(" ")
        )
    };
    assert_eq!(
        list(&outline).iter().map(line).collect::<Vec<_>>(),
        ["target t: id 名 dt", "view v: id twice", "load l: t"]
    );
}

#[test]
fn workspace_symbols() {
    let mut editor = Editor::new(TEXT);
    let found = editor.client.ask("workspace/symbol", json!({ "query": "DWp" }));
    assert_eq!(each(list(&found), "name"), ["dw.plain", "dw.zipper"]);
    assert!(editor.show(&found[0]["location"]).starts_with("tables.etl: target «dw.plain»"));
}

#[test]
fn folding() {
    let ranges = Editor::new(TEXT).ask("foldingRange");
    let lines: Vec<_> =
        list(&ranges).iter().map(|it| (it["startLine"].as_u64().unwrap(), it["endLine"].as_u64().unwrap())).collect();
    assert_eq!(lines, [(0, 1), (2, 6), (9, 12)]);
}

#[test]
fn inlay_hints() {
    let mut editor = Editor::new(TEXT);
    let hints = editor.ask("inlayHint");
    let mut text = editor.text.clone();
    let mut hints: Vec<_> = list(&hints)
        .iter()
        .map(|it| (offset(&text, &it["position"]).unwrap(), it["label"].as_str().unwrap()))
        .collect();
    hints.sort();
    hints.into_iter().rev().for_each(|(at, label)| text.insert_str(at, &format!("«{label}»")));
    assert!(text.contains("select { id«: bigint», twice«: bigint» = id * 2 }"), "{text}");
    assert!(text.contains("into t«id = v.id, dt = @run_date, 名 = default»"), "{text}");
}

/// Each token with the index of its type.
pub fn decode<'t>(text: &'t str, tokens: &Value) -> Vec<(&'t str, usize)> {
    let numbers: Vec<u64> = list(&tokens["data"]).iter().map(|number| number.as_u64().unwrap()).collect();
    let (mut line, mut column) = (0, 0);
    let token = |token: &[u64]| {
        (line, column) = (line + token[0], token[1] + if token[0] == 0 { column } else { 0 });
        let at = |character| offset(text, &json!({ "line": line, "character": character })).unwrap();
        (&text[at(column)..at(column + token[2])], token[3] as usize)
    };
    numbers.chunks(5).map(token).collect()
}

#[test]
fn semantic_tokens() {
    let capabilities = Client::spawn().ask("initialize", json!({ "capabilities": {} }));
    let legend = &capabilities["capabilities"]["semanticTokensProvider"]["legend"]["tokenTypes"];
    let mut editor = Editor::new(
        "/* a\r\n😀 */ load l { from crm.feed f where trim(f.op) = '客' or @zone > 1 into dw.keyed strategy upsert { undo: true } }",
    );
    let tokens = editor.ask("semanticTokens/full");
    let named: Vec<_> = decode(&editor.text, &tokens)
        .into_iter()
        .map(|(text, kind)| format!("{text}:{}", legend[kind].as_str().unwrap()))
        .collect();
    let expected = "/* a:comment 😀 */:comment load:keyword l:method from:keyword crm:struct feed:struct f:variable where:keyword \
        trim:function f:variable op:property '客':string or:keyword zone:parameter 1:number into:keyword dw:struct keyed:struct \
        strategy:keyword upsert:enumMember undo:macro true:keyword";
    assert_eq!(named.join(" "), expected);
    assert_eq!(editor.ask("semanticTokens/range"), tokens);
}
