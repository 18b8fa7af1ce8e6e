//! The limit that a load which removes missing keys has by default.

use etlc_tests::engine;

use crate::play::Suite;

fn suite() -> Suite {
    let [all, many, half, few, one] =
        [300, 150, 149, 101, 1].map(|last| (1..=last).map(|id| format!("{id};")).collect::<String>());
    let text = format!(
        "source s.t full {{ id: int }}
        target t.now {{ id: int, key (id) }}
        target t.any like t.now {{}}
        target t.past {{ id: int, f: date, t: date, key (id), history (f, t) }}
        load now {{ from s.t into t.now strategy upsert {{ missing: delete }} }}
        load any {{ from s.t into t.any strategy upsert {{ missing: delete, max_removed: 100% }} }}
        load past {{ from s.t into t.past strategy history {{ missing: close }} }}

        test half_of_the_rows_or_a_hundred_may_go {{
          given s.t {{ {all} }} run now on 2024-05-01 run past on 2024-05-01 run any on 2024-05-01
          given s.t {{ {half} }}
          run now on 2024-05-02 refused ETL_TOO_MANY_REMOVED
          run past on 2024-05-02 refused ETL_TOO_MANY_REMOVED
          run any on 2024-05-02
          given s.t {{ {many} }} run now on 2024-05-02 run past on 2024-05-02
          given s.t {{ {few} }} run now on 2024-05-03
          given s.t {{ {one} }} run now on 2024-05-04
          expect t.now {{ 1 }}
        }}"
    );
    Suite::new(&text).unwrap()
}

#[test]
fn a_truncated_extract_is_refused_on_the_embedded_database() {
    suite().play_embedded().unwrap();
}

#[test]
#[ignore = "needs database engines"]
fn a_truncated_extract_is_refused() {
    engine::each(|engine| suite().play_on(engine, "").unwrap());
}
