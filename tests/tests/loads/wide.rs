//! Tables with more columns than MySQL takes windows in one `select`, or SQLite levels in one expression.

use etlc_tests::engine;

use crate::play::Suite;

const COLUMNS: usize = 140;

fn suite() -> Suite {
    let each = |part: fn(usize) -> String| (1..=COLUMNS).map(part).collect::<Vec<_>>().join(", ");
    let (names, ones, nulls) = (each(|n| format!("c{n}")), each(|_| "1".into()), each(|_| "null".into()));
    let declared = each(|n| format!("c{n}: int"));
    let text = format!(
        "source s.rows incremental {{ id: int, day: date, {declared} }}
        target t.patched like s.rows {{ key (id) }}
        target t.past {{ id: int, {declared}, f: date, t: date, key (id), history (f, t) }}
        load patched {{ from s.rows r into t.patched strategy upsert {{ latest: r.day, carry: ({names}) }} }}
        load past {{ from s.rows r into t.past strategy history {{ effective: r.day }} }}

        test all_columns_count {{
          given s.rows (id, day, {names}) {{ 1, 2024-04-01, {ones}; 1, 2024-04-02, {ones}; 1, 2024-04-03, {nulls} }}
          run patched on 2024-05-01
          run past on 2024-05-01
          expect t.patched (id, day, {names}) {{ 1, 2024-04-03, {ones} }}
          expect t.past (id, f, t, {names}) {{ 1, 2024-04-01, 2024-04-03, {ones}; 1, 2024-04-03, open, {nulls} }}
        }}"
    );
    Suite::new(&text).unwrap()
}

#[test]
fn wide_tables_load_on_the_embedded_database() {
    suite().play_embedded().unwrap();
}

#[test]
#[ignore = "needs database engines"]
fn wide_tables_load() {
    let suite = suite();
    engine::each(|engine| suite.play_on(engine, "").unwrap());
}
