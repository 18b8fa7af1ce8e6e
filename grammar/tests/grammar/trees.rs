use etlc_grammar::{RESERVED, ast::*, lexer::Lexer, parse, quote_name};

use crate::{EVERYTHING, shape};

fn expression(text: &str) -> String {
    shape(&format!("param p: int = {text}"))
}

#[test]
fn operators_bind_as_in_sql() {
    for (bare, bracketed) in [
        ("a or b and not c = d", "a or (b and (not (c = d)))"),
        ("a - b - c * d % e", "(a - b) - ((c * d) % e)"),
        ("-a * b || c + d", "((-a) * b) || (c + d)"),
        ("a = b is not null", "(a = b) is not null"),
        ("a + 1 between b and c + 1 and d", "((a + 1) between b and (c + 1)) and d"),
        ("not a in (1) or b || c like d", "(not (a in (1))) or ((b || c) like d)"),
        ("a is distinct from b + 1 and c != d", "(a is distinct from (b + 1)) and (c <> d)"),
    ] {
        assert_eq!(expression(bare), expression(bracketed), "{bare}");
    }
    assert_ne!(expression("a - b - c"), expression("a - (b - c)"));
}

#[test]
fn a_bom_crlf_and_capitals_change_nothing() {
    assert_eq!(shape(&format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"))), shape(EVERYTHING));
    assert_eq!(shape(&EVERYTHING.to_uppercase()), shape(EVERYTHING));
}

#[test]
fn comments_and_any_space_can_come_between_tokens() {
    let text = "source s full { a : decimal ( 1 , 2 ) stored as int not null default - 1 , key ( a ) , \
                b : timestamp ( 3 ) with time zone } \
                load l { from s x where left ( a , 1 ) / 2 = 3 or not b into t strategy u { v : 7 days , w : 1 } }";
    for space in ["/* '\n-- */", " -- /* \"\r", "\u{a0}", "\u{3000}\t", "/**//***/ "] {
        // Glued to a `/`, a comment would make `//`.
        let spaced = text.replace("/ ", "/\t ").replace(' ', space);
        assert_eq!(shape(&spaced), shape(text), "{space:?}");
    }
}

#[test]
fn the_grammar_and_the_lexer_agree_on_letters_and_spaces() {
    for c in ('\0'..'\u{400}').chain('\u{2000}'..'\u{2070}').chain(['\u{3000}', '客', '，', '\u{feff}', '😀']) {
        let parses = |text: String| parse(&text).errors.is_empty();
        let is_space = Lexer::new(&format!(" {c}")).next().is_none();
        let is_letter = Lexer::new(&format!("a{c}b")).count() == 1 && !"'\"".contains(c);
        assert_eq!(parses(format!("param{c}p: int")), is_space, "{c:?}");
        assert_eq!(parses(format!("param a{c}b: int")), is_letter, "{c:?}");
    }
}

#[test]
fn any_word_names_a_column() {
    let others = ["key", "default", "stored", "optional", "date", "source", "load", "precision", "escape", "sql"];
    for word in RESERVED.into_iter().chain(others) {
        let text = format!(
            "target t {{\n a: int default 1\n {word}: int\n key ({word})\n}}\n\
             load l {{ from s.{word} o into t strategy upsert {{ track: (o.{word}) }} map {{\n a = o.{word}\n {word} = {}\n}} }}",
            quote_name(word)
        );
        assert_eq!(shape(&text).matches(&format!("text: \"{word}\"")).count(), 7, "{word}");
        let is_refused = !parse(&format!("load l {{ from s {word} into t }}")).errors.is_empty();
        assert_eq!(is_refused, RESERVED.contains(&word) && !["changes", "distinct"].contains(&word), "{word}");
    }
}

#[test]
fn names_strings_and_docs_are_read_exactly() {
    let text = "---- a rule\n--- One.\n---\n--- Two.\ntarget \"a.\"\"b\".c { --- Doc\n x: text default 'it''s\r\n\\' -- no\n y: int }";
    let decl = parse(text).file.decls.remove(0);
    let DeclKind::Table(table) = decl.kind else { panic!() };
    assert_eq!(decl.doc.as_deref(), Some("One.\n\nTwo."));
    assert_eq!(table.name.parts.iter().map(|it| it.text.as_str()).collect::<Vec<_>>(), ["a.\"b", "c"]);
    assert_eq!(table.columns.iter().map(|it| it.doc.as_deref()).collect::<Vec<_>>(), [Some("Doc"), None]);
    assert_eq!(table.columns[0].default.as_ref().unwrap().kind, ExprKind::String("it's\n\\".into()));
    assert_eq!(&text[table.columns[1].span.range()], "y: int");
}

#[test]
fn a_large_file_is_the_sum_of_its_declarations() {
    let decoy = format!("/*\n{}*/\n", "source hidden full { a: int }\n".repeat(3000));
    let part = format!("{}{decoy}load broken {{ from }}\n", EVERYTHING.repeat(20));
    let parsed = parse(&part.repeat(3));
    assert_eq!(parsed.errors.len(), 3);
    let alone = parse(EVERYTHING).file.decls;
    assert_eq!(parsed.file.decls.len(), 3 * (20 * alone.len() + 1));
    assert_eq!(parsed.file.decls.iter().filter(|decl| decl.doc.is_some()).count(), 60);
}
