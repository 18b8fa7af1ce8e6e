//! A session says what a fresh check would, whatever the edits were.

use etlc_compiler::{
    check::{self, Origin, Session},
    diagnostic::Diagnostic,
};

use crate::{mistakes::FILES, source};

fn sorted(diagnostics: &[Diagnostic]) -> Vec<String> {
    // Which member of a circle reports it depends on where the check enters the circle.
    let shown = |it: &Diagnostic| if matches!(it.code, "E0112" | "E0602") { it.code.into() } else { format!("{it:?}") };
    let mut all: Vec<String> = diagnostics.iter().map(shown).collect();
    all.sort();
    all
}

#[test]
fn edits_give_the_diagnostics_of_a_fresh_check() {
    let mut random = fastrand::Rng::with_seed(7);
    for (name, text) in FILES {
        let original: Vec<String> = text
            .lines()
            .collect::<Vec<_>>()
            .split_inclusive(|line| !line.starts_with(' ') && !line.ends_with('{'))
            .map(|lines| lines.join("\n"))
            .collect();
        let (mut texts, mut session) = (original.clone(), Session::new(&[]));
        let files = |texts: &[String]| {
            texts.iter().enumerate().map(|(n, text)| source(&format!("{n}.etl"), text)).collect::<Vec<_>>()
        };
        for step in 0..12 {
            for _ in 0..3 {
                // The first declarations are those that the others use.
                let position = random.usize(..texts.len()).min(random.usize(..texts.len()));
                texts[position] = match random.u8(..5) {
                    0 => String::new(),
                    1 => original[random.usize(..original.len())].clone(),
                    2 => texts[position].replace("int", "text"),
                    _ => original[position].clone(),
                };
            }
            for file in files(&texts) {
                session.set_file(file);
            }
            let (kept, fresh) = (sorted(session.check()), sorted(&check::check(files(&texts), &[]).diagnostics));
            let difference = kept.iter().zip(&fresh).find(|(kept, fresh)| kept != fresh);
            assert_eq!((difference, kept.len()), (None, fresh.len()), "{name}, step {step}");
        }
    }
}

#[test]
fn an_inspection_links_names_to_their_declarations_despite_mistakes() {
    let tables = "source s full { id: int, name: text } target t like s { n: int default 0, lost: int }";
    let load = "load l { from s x into t strategy append map { name = upper(x.NAME) } }";
    let mut session = Session::new(&[]);
    session.set_file(source("tables.etl", tables));
    let file = session.set_file(source("load.etl", load));
    assert_eq!(session.check().len(), 1);

    let inspection = session.inspect(file, etlc_grammar::ast::Span::new(0, load.len()));
    let links = inspection.occurrences.iter().map(|it| {
        let declaring = session.source(it.definition.file);
        format!(
            "{} {}:{}",
            &load[it.span.local().range()],
            declaring.path,
            &declaring.text[it.definition.local().range()]
        )
    });
    let expected = "l load.etl:l, s tables.etl:s, x load.etl:x, t tables.etl:t, name tables.etl:name, \
                    upper stdlib/text.etl:upper, x load.etl:x, NAME tables.etl:name";
    assert_eq!(links.collect::<Vec<_>>().join(", "), expected);
    let origins = &inspection.intos[0].origins[..];
    assert!(matches!(
        origins,
        [Origin::Input { column: 0, .. }, Origin::Explicit(_), Origin::Default, Origin::Unmapped]
    ));

    session.remove_file("tables.etl");
    assert_eq!(session.check().len(), 2);
}
