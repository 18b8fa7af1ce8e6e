//! Seeded mutations of valid and broken texts. `FUZZ_SECONDS=1200` runs for that long, from `FUZZ_SEED`.

use std::time::{Duration, Instant};

use etlc_grammar::{
    ast::Span,
    format,
    lexer::{Lexer, Token},
    parse,
};

use crate::{EVERYTHING, mistakes, shape};

const SPICE: [&str; 34] = [
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    " ",
    ",",
    ";",
    "{",
    "}",
    "(",
    ")",
    "'",
    "\"",
    "\"\"\"",
    "/*",
    " /* c */ ",
    " /* a\nb */",
    " -- c\n",
    "\n--- doc\n",
    "-",
    ".",
    ":",
    "=",
    "@",
    "，",
    "😀",
    "\0",
    "\u{feff}",
    "`",
    "\u{3000}",
    "）",
    "（",
    "｝",
    "‘x’",
];

fn comments(text: &str) -> Vec<&str> {
    Lexer::new(text).filter(|token| token.is_comment()).map(|token| token.text(text).trim_end()).collect()
}

/// Gives whether the text was free of mistakes.
fn holds_up(text: &str) -> bool {
    let parsed = parse(text);
    let spans = parsed.errors.iter().flat_map(|error| {
        [Some(error.span), error.related.as_ref().map(|it| it.0), error.fix.as_ref().map(|it| it.0)]
            .into_iter()
            .flatten()
    });
    let tree = format!("{:?}", parsed.file);
    let in_tree = tree.split("Span { start: ").skip(1).map(|rest| {
        let (start, end) = rest.split_once(" }").unwrap().0.split_once(", end: ").unwrap();
        Span::new(start.parse().unwrap(), end.parse().unwrap())
    });
    spans.chain(in_tree).for_each(|span| assert!(text.get(span.range()).is_some(), "{span:?}"));
    let Ok(tidy) = format(text) else {
        assert!(!parsed.errors.is_empty());
        return false;
    };
    assert_eq!(shape(&tidy), shape(text), "formatted:\n{tidy}");
    assert_eq!(comments(&tidy), comments(text));
    assert_eq!(format(&tidy).unwrap(), tidy);
    true
}

fn checked(text: &str) -> bool {
    std::panic::catch_unwind(|| holds_up(text)).unwrap_or_else(|_| panic!("failed on {text:?}"))
}

fn mutate(text: &str, words: &[&str], rng: &mut fastrand::Rng) -> String {
    let tokens: Vec<Token> = Lexer::new(text).collect();
    let Some(token) = rng.choice(&tokens) else { return text.into() };
    let (start, end) = (token.span.start as usize, token.span.end as usize);
    let (range, new) = match rng.u8(..8) {
        0 => (start..end, ""),
        1 => (start..end, words[rng.usize(..words.len())]),
        2 => (start..start, words[rng.usize(..words.len())]),
        3 => (text[..start].trim_end().len()..start, if rng.bool() { "" } else { " " }),
        _ => (end..end, SPICE[rng.usize(..SPICE.len())]),
    };
    format!("{}{new}{}", &text[..range.start], &text[range.end..])
}

#[test]
fn mutations() {
    let number = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let deadline = Instant::now() + Duration::from_secs(number("FUZZ_SECONDS").unwrap_or(0));
    let mut rng = fastrand::Rng::with_seed(number("FUZZ_SEED").unwrap_or(1));
    let words: Vec<&str> = Lexer::new(EVERYTHING).code().map(|token| token.text(EVERYTHING)).collect();
    let decls = parse(EVERYTHING).file.decls;
    let valid = decls.windows(2).map(|two| &EVERYTHING[two[0].span.to(two[1].span).range()]);
    let seeds: Vec<&str> = valid.clone().chain(valid).chain(mistakes::cases().map(|(_, text, _)| text)).collect();
    let (mut runs, mut valid_runs) = (0, 0);
    while runs < 3000 || Instant::now() < deadline {
        let mut text = seeds[rng.usize(..seeds.len())].to_owned();
        // Most mutations that break a valid text are undone, so that the formatter meets many at once.
        let mut is_valid = parse(&text).errors.is_empty();
        for _ in 0..rng.usize(1..16) {
            let mutant = mutate(&text, &words, &mut rng);
            let stays_valid = checked(&mutant);
            (runs, valid_runs) = (runs + 1, valid_runs + usize::from(stays_valid));
            if stays_valid || !is_valid || rng.u8(..10) == 0 {
                (text, is_valid) = (mutant, stays_valid);
            }
        }
    }
    println!("{runs} texts, {valid_runs} of them valid");
    assert!(valid_runs > runs / 20);
}

#[test]
fn a_missing_token_leaves_the_other_declarations() {
    let decls = parse(EVERYTHING).file.decls;
    for three in decls.windows(3) {
        let text = &EVERYTHING[three[0].span.to(three[2].span).range()];
        let whole = parse(text).file.decls;
        for token in Lexer::new(text).code().filter(|token| whole[1].span.range().contains(&token.span.range().start)) {
            let mut broken = text.to_owned();
            broken.replace_range(token.span.range(), &" ".repeat(token.span.range().len()));
            let parsed = parse(&broken);
            assert!(parsed.file.decls.iter().any(|decl| decl.kind == whole[2].kind), "{broken}");
            assert!(parsed.errors.len() <= 2, "{broken}\n{:?}", parsed.errors);
        }
    }
}
