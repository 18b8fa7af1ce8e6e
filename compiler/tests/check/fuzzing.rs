//! Mutated projects never panic the checker, and one that passes has no trace of a mistake.
//!
//! `ETLC_FUZZ_ROUNDS` and `ETLC_FUZZ_SEED` make a longer or another run.

use std::{env, panic};

use etlc_compiler::check::Session;

use crate::{mistakes::FILES, source, with_deep_stack};

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// The declarations of a file that have no mistake, and a few that have.
fn sample(text: &str, random: &mut fastrand::Rng) -> String {
    let is_kept = |line: &&str| !line.starts_with("--") && (!line.contains(" -- ") || random.u8(..40) == 0);
    text.lines().filter(is_kept).map(|line| line.split(" -- ").next().unwrap()).flat_map(|line| [line, "\n"]).collect()
}

fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let is_word = |own: char| own.is_alphanumeric() || own == '_';
    let mut tokens: Vec<&str> = Vec::new();
    for piece in text.split_inclusive(|own| !is_word(own)) {
        let (word, rest) = piece.split_at(piece.trim_end_matches(|own| !is_word(own)).len());
        tokens.extend([word, rest].into_iter().filter(|token| !token.is_empty()));
    }
    let words: Vec<_> = (0..tokens.len()).filter(|&position| tokens[position].starts_with(is_word)).collect();
    for _ in 0..random.usize(1..4) {
        let (here, there) = (words[random.usize(..words.len())], words[random.usize(..words.len())]);
        match random.u8(..8) {
            0 => tokens[random.usize(here.saturating_sub(2)..=here)] = "",
            1 => {
                tokens[here] =
                    ["null", "0", "''", "()", "@run_date", "99999999999999999999", "\"\"", "客"][random.usize(..8)]
            }
            _ => tokens[here] = tokens[there],
        }
    }
    tokens.concat()
}

fn exercise(session: &mut Session, text: &str) {
    let file = session.set_file(source("main.etl", text));
    for diagnostic in session.check().to_vec() {
        let edits = diagnostic.fixes.iter().flat_map(|fix| &fix.edits);
        for span in diagnostic.related.iter().chain(edits).map(|(span, _)| span).chain([&diagnostic.span]) {
            assert!(session.source(span.file).text.get(span.local().range()).is_some(), "{diagnostic:?}");
        }
    }
    session.inspect(file, etlc_grammar::ast::Span::new(0, text.len()));
    session.with_program(
        |_| true,
        |program| {
            let parts = format!("{:?} {:?} {:?}", program.tables, program.views, program.loads);
            assert!(!parts.contains("ty: Error") && program.loads.iter().all(|load| !load.outputs.is_empty()));
        },
    );
}

#[test]
fn mutated_projects_are_checked_soundly() {
    with_deep_stack(|| {
        let mut random = fastrand::Rng::with_seed(setting("ETLC_FUZZ_SEED", 1));
        let mut session = Session::new(&[]);
        for _ in 0..setting("ETLC_FUZZ_ROUNDS", 300) {
            let text = mutate(&sample(FILES[random.usize(..FILES.len())].1, &mut random), &mut random);
            let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| exercise(&mut session, &text)));
            assert!(outcome.is_ok(), "in:\n{text}");
        }
    });
}
