//! Random typed expressions give the same values on every engine as on SQLite.
//!
//! `ETLC_RANDOM_SEED` and `ETLC_RANDOM_COUNT` make another or a longer run.

use std::{env, sync::OnceLock};

use etlc_tests::engine;

use crate::{Sample, Values};

const ROWS: &str = "
source src.t full {
  id: int, i: int, k: smallint, n: decimal(8,2), m: decimal(6,3), x: double, s: text, w: varchar(9), d: date, ts: timestamp
  b: bool, stored_day: date stored as 'yyyymmdd', stored_flag: bool stored as 'Y/N'
}
test rows {
  given src.t {
    1, 7, 2, 10.25, 0.005, 0.5, 'Abc', 'abc', 2024-02-29, 2024-02-29 00:00:00, true, 2024-02-29, false
    2, -7, -3, -0.35, -2.5, -1.25, 'a ', 'a', 2023-12-31, 2023-12-31 23:59:59.5, false, 2024-01-01, true
    3, 0, 0, 0, 1, 0, '', ' ', 1969-01-31, 1999-12-31 12:00:00.000001, null, 1970-01-01, true
    4, null, null, null, null, null, null, null, null, null, null, null, null
    5, 100, 1, 999.99, 7.125, 3, '仓%_\\é', 'B''', 2024-03-31, 2024-03-01 10:30:00, true, null, null
  }
}";

/// For each type, its leaves and then the forms that give it, in which a capital letter stands for an operand's type.
/// Numbers stay small, and doubles are rounded before they are compared, so that no engine overflows or loses digits.
#[rustfmt::skip]
const GRAMMAR: [(char, &[&str], &[&str]); 7] = [
    ('I', &["i", "k", "id", "0", "1", "-2", "3"], &[
        "I + I", "I - I", "I * I % 100", "I % I", "- I", "abs(I)", "sign(N)", "div(I, I)", "length(S)", "strpos(S, S)",
        "(D - D) % 100", "day(D)", "month(D)", "week(D)", "day_of_week(D)", "hour(T)", "second(T)", "cast(N as int)",
        "cast(B as int)", "cast(cast(I as text) as int)", "seconds_between(T, T) % 100",
    ]),
    ('N', &["n", "m", "0.5", "-1.25", "2.0"], &[
        "N + N", "N - I", "round(N * N, 2) % 100", "N % N", "- N", "abs(N)", "round(N, 1)", "round(N)", "floor(N)", "ceil(N)",
        "trunc(N)", "cast(N as decimal(10,1))", "cast(X as decimal(12,3))", "coalesce(N, I)", "if(B, I, N)",
    ]),
    ('X', &["x", "1.5e0"], &[
        "round(I / I, 4)", "round(N / N, 3)", "round(X + N, 3)", "round(X * I, 2)", "round(X)", "floor(X)", "ceil(X)", "- X",
        "abs(X)", "round(sqrt(X), 4)", "cast(N as double)", "coalesce(X, I)",
    ]),
    ('S', &["s", "w", "'a'", "'A'", "''", "' '", "'%b_'"], &[
        "S || S", "trim(S)", "rtrim(S)", "left(S, I)", "right(S, I)", "substr(S, I)", "substr(S, I, I)", "replace(S, S, 'x')",
        "lpad(S, I % 9, S)", "rpad(S, I % 9, S)", "concat(S, S)", "concat_ws('-', S, S)", "split_part(S, S, I)",
        "cast(I as text)", "cast(N as text)", "cast(X as text)", "cast(D as text)", "cast(T as text)", "cast(B as text)",
        "format_date(D, 'dd/mm/yyyy')",
    ]),
    ('D', &["d", "stored_day", "@run_date", "date '2024-01-31'"], &[
        "D + I", "D - I", "add_months(D, I)", "month_end(D)", "month_start(D)", "week_start(D)", "cast(T as date)",
        "cast(cast(D as text) as date)",
    ]),
    ('T', &["ts", "@run_time", "timestamp '2024-02-29 00:00:00'"], &[
        "add_seconds(T, I)", "add_hours(T, I)", "cast(D as timestamp)", "coalesce(T, D)", "cast(cast(T as text) as timestamp)",
    ]),
    ('B', &["b", "stored_flag", "true", "false"], &[
        "B and B", "B or B", "not B", "S like S", "contains(S, S)", "ends_with(S, S)", "I = N", "N < X", "D <= T",
        "A = A", "A <> A", "A < A", "A >= A", "A is null", "A is distinct from A", "A in (A, A)", "A not in (A, null)",
        "A between A and A",
    ]),
];

/// These give any type, which `A` stands for.
const GENERIC: [&str; 6] = [
    "coalesce(A, A)",
    "nullif(A, A)",
    "case when B then A else A end",
    "case when B then A end",
    "greatest(A, A)",
    "least(A, A)",
];

fn expression(ty: char, depth: u32, random: &mut fastrand::Rng) -> String {
    let (_, leaves, forms) = GRAMMAR.into_iter().find(|(own, ..)| *own == ty).unwrap();
    if depth == 0 || random.u8(..6) == 0 {
        return random.choice(leaves).unwrap().to_string();
    }
    let (form, any) = match random.u8(..5) {
        0 => (random.choice(GENERIC).unwrap(), ty),
        _ => (*random.choice(forms).unwrap(), random.choice(GRAMMAR).unwrap().0),
    };
    let filled = form.chars().map(|own| match own {
        'A' => expression(any, depth - 1, random),
        'B'..='Z' => expression(own, depth - 1, random),
        _ => own.to_string(),
    });
    format!("({})", filled.collect::<String>())
}

#[test]
#[ignore = "needs database engines"]
fn random_expressions_agree() {
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let mut random = fastrand::Rng::with_seed(setting("ETLC_RANDOM_SEED", 1));
    let expressions: Vec<_> = (0..setting("ETLC_RANDOM_COUNT", 300))
        .map(|_| expression(random.choice(GRAMMAR).unwrap().0, random.u32(1..=3), &mut random))
        .collect();
    let expressions: Vec<_> = expressions.iter().map(String::as_str).collect();

    // SQLite is always at hand, so an engine that is tested alone is compared with something.
    let reference: OnceLock<Vec<Values>> = OnceLock::new();
    engine::each(|engine| {
        let expected =
            reference.get_or_init(|| Sample { text: ROWS, engine: &*engine::start("sqlite") }.evaluate(&expressions));
        let found = Sample { text: ROWS, engine }.evaluate(&expressions);
        let wrong = expressions
            .iter()
            .zip(expected.iter().zip(&found))
            .filter(|(_, (expected, found))| expected != found || found.is_err());
        let wrong: Vec<_> = wrong
            .map(|(expression, (expected, found))| format!("{expression}\n  sqlite: {expected:?}\n  here:   {found:?}"))
            .collect();
        assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    });
}
