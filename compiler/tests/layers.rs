//! The compiler's modules import each other in one direction, and what plans a load knows no engine.

// The compiler reads no files; this test reads the compiler's.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fs;
use std::path::{Path, PathBuf};

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// The text of a module's file, or of all those in its folder.
fn text_of(module: &Path) -> String {
    match fs::read_dir(module) {
        Ok(entries) => entries.map(|entry| text_of(&entry.unwrap().path())).collect(),
        Err(_) if module.extension().is_some_and(|extension| extension != "rs") => String::new(),
        Err(_) => fs::read_to_string(module.with_extension("rs")).unwrap(),
    }
}

/// The modules that follow `crate::`, alone or in braces.
fn imports(text: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let mut found = Vec::new();
    for (at, _) in text.match_indices("crate::") {
        let is_comment = text[..at].rsplit('\n').next().unwrap().contains("//");
        let (path, mut depth) = (&text[at + "crate::".len()..], 0);
        found.extend((!is_comment).then(|| word(path)));
        for (position, mark) in path.char_indices().take_while(|_| path.starts_with('{')) {
            depth += i32::from(mark == '{') - i32::from(mark == '}');
            match (depth, mark) {
                (0, _) => break,
                (1, '{' | ',') => found.push(word(&path[position + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|module| !module.is_empty());
    found
}

#[test]
fn a_module_imports_only_those_above_it() {
    let root = text_of(&source("lib"));
    let order: Vec<_> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    assert!(order.len() > 15, "{order:?}");
    for (position, module) in order.iter().enumerate() {
        let text = text_of(&source(module));
        let mut below: Vec<_> = imports(&text).into_iter().filter(|used| !order[..=position].contains(used)).collect();
        below.dedup();
        assert!(below.is_empty(), "{module} imports {below:?}");
    }
    assert!(imports(&text_of(&source("backend"))).contains(&"strategy"));
}

#[test]
fn no_strategy_names_an_engine_and_no_dialect_a_strategy() {
    let text = text_of(&source("strategy")).to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).collect();
    let mut names = etlc_compiler::dialect::names().chain(["postgresql", "mariadb"]);
    assert_eq!(names.find(|name| words.contains(name)), None);
    for module in ["dialect", "pass", "print", "write"] {
        let text = text_of(&source(module));
        assert!(!imports(&text).contains(&"strategy") && !text.contains("Strategy"), "{module}");
    }
}
