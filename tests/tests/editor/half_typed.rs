//! Every prefix and every single-token deletion of the examples. A plain run takes a sample; `EXHAUSTIVE=1` takes them
//! all, and is best given a release build.

use etlc_grammar::{
    ast::{Decl, Span},
    lexer::Lexer,
    parse,
};
use etlc_tests::{Project, checkout, files_under};
use serde_json::Value;

use crate::{
    fixture::{Editor, list, span},
    structure::decode,
};

pub const REQUESTS: [&str; 13] = [
    "completion",
    "hover",
    "signatureHelp",
    "definition",
    "references",
    "documentHighlight",
    "codeAction",
    "documentSymbol",
    "semanticTokens/full",
    "foldingRange",
    "inlayHint",
    "codeLens",
    "formatting",
];

/// Each `.etl` file of each example, open in an editor.
fn examples() -> impl Iterator<Item = Editor> {
    let root = checkout().join("examples");
    let files = files_under(&root).into_iter().filter(|file| file.extension().is_some_and(|it| it == "etl"));
    files.map(move |file| {
        let example = file.ancestors().find(|folder| folder.parent() == Some(&root)).unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        Editor::of(Project::copy_of(example), file.strip_prefix(example).unwrap().to_str().unwrap(), &text)
    })
}

/// `sample` is a prime, so that it does not fall in step with the turns of the requests.
fn step(sample: usize) -> usize {
    if std::env::var_os("EXHAUSTIVE").is_some() { 1 } else { sample }
}

fn assert_ranges(editor: &Editor, uri: &str, answer: &Value) {
    match answer {
        Value::Array(items) => items.iter().for_each(|item| assert_ranges(editor, uri, item)),
        Value::Object(_) if answer["start"].is_object() && uri == editor.uri => drop(span(&editor.text, answer)),
        Value::Object(fields) => {
            let uri = answer["uri"].as_str().unwrap_or(uri);
            fields.iter().for_each(|(key, value)| {
                assert_ranges(editor, if key.starts_with("file:") { key } else { uri }, value)
            });
        }
        _ => {}
    }
}

/// Asks for the diagnostics, the outline and two further requests in turn. The declarations in `intact` must be in the
/// outline, and must have no errors if `are_sound`.
fn survives(editor: &mut Editor, text: &str, turn: usize, intact: &[Span], are_sound: bool) {
    let diagnostics = editor.set(text).diagnostics();
    for diagnostic in &diagnostics {
        let start = span(&editor.text, &diagnostic["range"]).start;
        let is_blameless = are_sound && intact.iter().any(|decl| decl.range().contains(&start));
        assert!(!is_blameless || diagnostic["severity"] != 1, "{diagnostic} in:\n{text}");
    }
    for method in [REQUESTS[turn % 3], REQUESTS[3 + turn % 10]] {
        let answer = editor.client.try_ask(&format!("textDocument/{method}"), editor.params(method));
        let answer = answer.unwrap_or_else(|error| panic!("{method}: {error} in:\n{text}"));
        assert_ranges(editor, &editor.uri, &answer);
        decode(&editor.text, &answer);
    }
    let outline = editor.ask("documentSymbol");
    let listed: Vec<_> = list(&outline).iter().map(|symbol| span(&editor.text, &symbol["range"])).collect();
    assert!(intact.iter().all(|decl| listed.contains(&decl.range())), "{text}");
}

fn spans(decls: &[Decl], is_intact: impl Fn(Span) -> bool) -> Vec<Span> {
    decls.iter().map(|decl| decl.span).filter(|span| is_intact(*span)).collect()
}

#[test]
fn every_prefix() {
    for mut editor in examples() {
        let (whole, decls) = (editor.text.clone(), parse(&editor.text).file.decls);
        for end in whole.char_indices().map(|(at, _)| at).step_by(step(53)) {
            let intact = spans(&decls, |span| span.range().end < end && whole[span.range()].ends_with('}'));
            survives(&mut editor, &format!("{}$0", &whole[..end]), end, &intact, false);
        }
    }
}

#[test]
fn every_single_token_deletion() {
    for mut editor in examples() {
        let (whole, decls) = (editor.text.clone(), parse(&editor.text).file.decls);
        for (turn, token) in Lexer::new(&whole).code().enumerate().step_by(step(11)) {
            let range = token.span.range();
            let text = format!("{}$0{}{}", &whole[..range.start], " ".repeat(range.len()), &whole[range.end..]);
            let intact =
                spans(&decls, |span| !span.range().contains(&range.start) && whole[span.range()].ends_with('}'));
            // A deletion that leaves valid syntax may well break a use elsewhere, and so does losing a name.
            let own = decls.iter().find(|decl| decl.span.range().contains(&range.start)).unwrap();
            let is_in_head = !whole[own.span.range().start..range.start].contains('{');
            let are_sound = !is_in_head && !parse(&text.replace("$0", "")).errors.is_empty();
            survives(&mut editor, &text, turn, &intact, are_sound);
        }
    }
}
