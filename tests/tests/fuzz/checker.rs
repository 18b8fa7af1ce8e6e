//! Mutated projects never panic the checker. One that passes has no trace of a mistake, compiles, and runs on SQLite.

use std::path::Path;

use etlc::db::{Access, Address};
use etlc_compiler::{
    backend::{Backend, Options, RunDate},
    check::{self, Session},
    diagnostic::Diagnostic,
    dialect,
    ir::{LoadId, Program, Role, TableId},
    manifest::Manifest,
};
use etlc_grammar::{
    ast::{DeclKind, Span},
    lexer::{Lexer, Token},
};
use fastrand::Rng;

use crate::{fuzz, mutation, programs, source, texts_under};

/// Leaves out most tests and loads, which nothing else needs, and most lines that are marked as mistakes.
fn sample(text: &str, random: &mut Rng) -> String {
    let decls = etlc_grammar::parse(text).file.decls;
    let loads = decls.iter().filter(|decl| matches!(decl.kind, DeclKind::Load(_))).count();
    let has_tests = random.u8(..8) == 0;
    let is_marked = |line: &str| line.rsplit_once(" -- ").is_some_and(|(_, mark)| mark.starts_with(['E', 'W']));
    let kept = decls.iter().filter(|decl| match decl.kind {
        DeclKind::Test(_) => has_tests,
        DeclKind::Load(_) => has_tests || random.usize(..loads) < 3,
        _ => true,
    });
    let whole_lines = |span: Span| {
        &text[span.range().start..text[span.range().end..].find('\n').map_or(text.len(), |end| span.range().end + end)]
    };
    let lines: Vec<_> = kept.flat_map(|decl| whole_lines(decl.span).lines()).collect();
    lines.into_iter().filter(|line| !is_marked(line) || random.u8(..40) == 0).flat_map(|line| [line, "\n"]).collect()
}

fn compile(program: &Program, random: &mut Rng) {
    let parts = format!("{:?} {:?} {:?}", program.tables, program.views, program.loads);
    assert!(!parts.contains("ty: Error") && program.loads.iter().all(|load| !load.outputs.is_empty()));
    let backend = Backend::new(program, random.choice(dialect::ALL).unwrap(), &Options::default());
    if !backend.check().is_empty() {
        return;
    }
    let mut scripts = vec![backend.schema()];
    // A session keeps the place of a table that is gone, and is never asked for this script.
    scripts.extend(program.tables.iter().all(|table| !table.columns.is_empty()).then(|| backend.sources()));
    for load in (0..program.loads.len() as u32).map(LoadId) {
        scripts.extend([backend.load(load)].into_iter().chain(backend.rewind(load)));
    }
    let targets = (0..program.tables.len() as u32).map(TableId).filter(|id| program[*id].role == Role::Target);
    scripts.extend(random.choice(targets.collect::<Vec<_>>()).map(|target| backend.verify(target)));
    assert!(
        scripts.iter().all(|script| !script.to_string().is_empty())
            && !Manifest::new(&backend, Vec::new()).to_json().is_empty()
    );
}

/// Each load runs on empty tables, or is refused. SQL that the user wrote may well be wrong, so the program has none.
fn run(program: &Program) {
    let options = Options { run_date: RunDate::Fixed("2024-03-01".into()), plain: true, ..Options::default() };
    let backend = Backend::new(program, dialect::find("sqlite").unwrap(), &options);
    if !backend.check().is_empty() || program.tables.iter().any(|table| table.file.is_some()) {
        return;
    }
    let mut database = Address::Sqlite(None).connect(Path::new(""), Access::Write).unwrap();
    let loads = (0..program.loads.len() as u32).map(|load| backend.load(LoadId(load)));
    for script in [backend.sources(), backend.schema()].into_iter().chain(loads) {
        if let Err(said) = database.query(&script.to_string()) {
            assert!(said.contains("ETL_"), "{said}");
        }
        database.reset().unwrap();
    }
}

/// Gives whether the text was free of mistakes.
fn exercise(session: &mut Session, text: &str, random: &mut Rng) -> bool {
    let file = session.set_file(source("main.etl", text));
    let diagnostics = session.check().to_vec();
    for diagnostic in &diagnostics {
        let edits = diagnostic.fixes.iter().flat_map(|fix| &fix.edits);
        for span in diagnostic.related.iter().chain(edits).map(|(span, _)| span).chain([&diagnostic.span]) {
            assert!(session.source(span.file).text.get(span.local().range()).is_some(), "{diagnostic:?}");
        }
    }
    let is_raw = |token: Token| ["sql", "ddl", "native", "function"].contains(&&*token.text(text).to_lowercase());
    match random.u8(..16) {
        turn if turn == 0 || session.is_sound() => {
            let summary = |all: &[Diagnostic]| all.iter().map(|it| (it.code, it.message.clone())).collect::<Vec<_>>();
            let fresh = check::check(vec![source("main.etl", text)], &[]);
            assert_eq!(
                summary(&fresh.diagnostics),
                summary(&diagnostics),
                "an edit must give what a fresh check gives"
            );
            fresh.program.iter().filter(|_| !Lexer::new(text).any(is_raw)).for_each(run);
        }
        1..4 => _ = session.inspect(file, Span::new(0, text.len())),
        _ => {}
    }
    session.with_program(|_| true, |program| compile(program, random));
    session.is_sound()
}

#[test]
fn mutated_projects_are_checked_soundly() {
    let seeds = [programs(), texts_under(&["compiler/tests"])];
    fuzz(16, |random, tally| {
        let mut session = Session::new(&[]);
        let (kind, donor) = (usize::from(random.u8(..6) == 0), random.choice(&seeds[0]).unwrap());
        let mut text = loop {
            let text = sample(random.choice(&seeds[kind]).unwrap(), random);
            session.set_file(source("main.etl", &text));
            session.check();
            if kind == 1 || session.is_sound() {
                break text;
            }
        };
        for _ in 0..16 {
            let mutants = (0..5).map(|_| mutation::of_meaning(&text, donor, random));
            let mutant = mutants
                .enumerate()
                .find(|(tries, it)| *tries == 4 || etlc_grammar::parse(it).errors.is_empty())
                .unwrap()
                .1;
            let is_sound =
                tally.try_input("checker.etl", mutant.as_bytes(), || exercise(&mut session, &mutant, random));
            if is_sound || random.u8(..30) == 0 {
                text = mutant;
            }
        }
    });
}
