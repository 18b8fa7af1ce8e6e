//! Every stored value is the exact one, or the run is refused.

use etlc_tests::engine::{self, Engine};
use fastrand::Rng;

use crate::play::{Built, Suite, verdict};

const LOCAL: &[&str] = &["sqlite", "postgres", "duckdb", "duckdb2", "mysql", "mysql9", "mariadb"];

/// `units` of the last place, in digits.
fn decimal(units: i128, scale: u32) -> String {
    let (sign, unit) = (if units < 0 { "-" } else { "" }, 10_i128.pow(scale));
    format!("{sign}{}.{:0width$}", units.abs() / unit, units.abs() % unit, width = scale.max(1) as usize)
}

fn rounded(numerator: i128, denominator: i128) -> i128 {
    (2 * numerator.abs() + denominator.abs()) / (2 * denominator.abs()) * numerator.signum() * denominator.signum()
}

/// Rows of operands with up to `digits` digits, many of which come out at exactly a half.
fn arithmetic(seed: u64, digits: u32) -> Suite {
    let rng = &mut Rng::with_seed(seed);
    let [a_scale, b_scale, scale] = [[2, 0, 2], [6, 6, 2], [2, 4, 8], [0, 0, 4]][seed as usize % 4];
    let (mut given, mut expected) = (String::new(), String::new());
    for id in 0..40 {
        let most = 10_i128.pow(rng.u32(1..=digits));
        let a = rng.i128(-most + 1..most);
        let b = [2, -8, 40, 200_000, 3, 7, 10_i128.pow(b_scale) * 2, rng.i128(1..1000)][rng.usize(..8)];
        let quotient = rounded(a * 10_i128.pow(b_scale + scale), b * 10_i128.pow(a_scale));
        let product = rounded(a * b * 10_i128.pow(scale), 10_i128.pow(a_scale + b_scale));
        if digits <= 15 && (quotient * b).abs().max(product.abs()) >= 10_i128.pow(14) {
            continue;
        }
        given += &format!("{id}, {}, {}\n", decimal(a, a_scale), decimal(b, b_scale));
        expected += &format!("{id}, {}, {}\n", decimal(quotient, scale), decimal(product, scale));
    }
    let text = format!(
        "source s.t full {{ id: int, a: decimal(20, {a_scale}), b: decimal(14, {b_scale}) }}
        target t.t {{ id: int, q: decimal(36, {scale}), p: decimal(36, {scale}) }}
        load l {{ from s.t into t.t strategy replace map {{ q = a / b, p = a * b }} }}
        test seed_{seed} {{ given s.t {{ {given} }} run l on 2024-05-01 expect t.t {{ {expected} }} }}"
    );
    Suite::new(&text).unwrap()
}

#[test]
fn quotients_and_products_are_exact_on_the_embedded_database() {
    (0..24).for_each(|seed| arithmetic(seed, 12).play_embedded().unwrap());
}

#[test]
#[ignore = "needs database engines"]
fn quotients_and_products_are_exact() {
    engine::each(|engine| {
        let digits = if engine.dialect() == "sqlite" { 12 } else { 20 };
        (0..4).for_each(|seed| arithmetic(seed, digits).play_on(engine, "").unwrap());
    });
}

/// Loads `s.t`, which has a key `id` and these rows in SQL, into a column `v`. Gives the values, or the refusal.
fn load(engine: &dyn Engine, declarations: &str, ty: &str, value: &str, rows: &str) -> Result<Vec<String>, String> {
    let text = format!(
        "{declarations} target t.t {{ id: int, v: {ty}, key (id) }}
        load l {{ from s.t s into t.t strategy replace map {{ v = {value} }} }}"
    );
    let suite = Suite::new(&text).unwrap();
    engine.reset();
    let built = Built::new(&suite, engine).unwrap();
    for script in ["sources.sql", "schema.sql"] {
        verdict(engine.run(&built.script(script), None)).unwrap();
    }
    let name = |table: &str| if engine.dialect() == "sqlite" { format!("\"{table}\"") } else { table.to_owned() };
    engine.query(&format!("insert into {} values {rows};", name("s.t"))).unwrap();
    verdict(engine.run(&built.script("loads/l.sql"), Some("2024-05-01")))?;
    let rows = engine.query(&format!("select v from {} order by id;", name("t.t"))).unwrap();
    Ok(rows.into_iter().map(|row| row[0].clone().unwrap_or("NULL".into())).collect())
}

#[test]
#[ignore = "needs database engines"]
fn loosely_typed_values_are_right_or_refused() {
    let cases = [
        ("int", "int", "s.a", "1.5", Err("a = 1.5, which is no int, at id = 7")),
        ("bool", "bool", "s.a", "'true'", Err("which is no bool")),
        ("date", "date", "s.a", "'2024-02-30'", Err("which is no date")),
        ("decimal(20,0)", "decimal(20,0)", "s.a", "10000000000000000001", Err("at most 15 digits")),
        ("decimal(10,2)", "decimal(10,2)", "s.a", "1.234", Err("which is no decimal(10,2)")),
        ("text", "decimal(20,0)", "cast(s.a as decimal(20,0))", "'10000000000000000001'", Err("column v at id = 7")),
        ("decimal(20,2)", "decimal(30,4)", "s.a * s.a", "12345678.91", Err("past the 15 digits")),
        ("decimal(20,2)", "decimal(30,12)", "s.a / 3", "1000000", Err("past the 15 digits")),
        ("decimal(30,18)", "decimal(38,18)", "s.a + 1000000", "0.000000000001", Err("past the 15 digits")),
        ("bigint", "decimal(20,0)", "s.a", "9007199254740993", Err("past the 15 digits")),
        ("date", "date", "s.a + 1", "'9999-12-31'", Err("the years 1 to 9999")),
        ("date", "date", "s.a - 1", "'0001-01-01'", Err("the years 1 to 9999")),
        ("date", "date", "add_months(s.a, 1)", "'9999-12-31'", Err("the years 1 to 9999")),
        ("date", "date", "s.a + 1", "null", Ok("NULL")),
        ("timestamp", "timestamp", "s.a", "'2024-03-01T09:00:00.500'", Ok("2024-03-01 09:00:00.5")),
        ("timestamp", "bool", "s.a = '2024-03-01 09:00:00'", "'2024-03-01T09:00'", Ok("1")),
        ("timestamptz", "timestamptz", "s.a", "'2024-03-01T09:00:00+02:00'", Ok("2024-03-01 07:00:00")),
        ("text", "decimal(10,2)", "cast(s.a as decimal(10,2))", "'0.33333333333333333333'", Ok("0.33")),
        ("decimal(38,18)", "text", "cast(s.a * 3 as text)", "0.1", Ok("0.300000000000000000")),
    ];
    engine::each_of(&["sqlite"], |engine| {
        for (from, to, value, stored, expected) in cases {
            let source = format!("source s.t full {{ id: int, a: {from}, key (id) }}");
            match (load(engine, &source, to, value, &format!("(7, {stored})")), expected) {
                (Ok(values), Ok(wanted)) => assert_eq!(values, [wanted], "{value} of {stored}"),
                (Err(said), Err(words)) => assert!(said.contains("ETL_BAD_VALUE") && said.contains(words), "{said}"),
                (outcome, _) => panic!("{value} of {stored}: {outcome:?}"),
            }
        }
    });
}

#[test]
#[ignore = "needs database engines"]
fn a_failed_cast_names_the_load_the_column_the_key_and_the_value() {
    engine::each_of(LOCAL, |engine| {
        for (ty, bad) in [("int", "n/a"), ("int", "99999999999"), ("date", "2023-02-29"), ("decimal(4,2)", "99.995")] {
            let (source, cast) = ("source s.t full { id: int, a: text }", format!("cast(s.a as {ty})"));
            let said = load(engine, source, ty, &cast, &format!("(7, '{bad}')")).unwrap_err();
            assert!(said.contains(&format!("ETL_BAD_VALUE: load l, column v at id = 7: {bad} is no {ty}")), "{said}");
        }
    });
}

#[test]
#[ignore = "needs database engines"]
fn an_argument_is_worked_out_once() {
    const DECLARATIONS: &str = "source s.t full { id: int }
        function chance() -> double { default: 'random()', mysql: 'rand()', sqlite: 'random() / 1e19' }
        function spelt(x: double) -> int { default: 'case when {x} = {x} then 1 else 0 end' }
        function expanded(x: double) -> int = case when x = x then 1 else 0 end";
    engine::each_of(LOCAL, |engine| {
        for value in ["spelt(chance())", "expanded(chance())", "spelt(chance() + s.id)"] {
            assert_eq!(load(engine, DECLARATIONS, "int", value, "(1), (2)").unwrap(), ["1", "1"], "{value}");
        }
        let values = load(engine, DECLARATIONS, "decimal(12,9)", "chance()", "(1), (2), (3)").unwrap();
        assert!(values[0] != values[1] || values[0] != values[2], "each row has its own: {values:?}");
    });
}

#[test]
#[ignore = "needs database engines"]
fn rows_are_grouped_by_a_function_without_arguments() {
    let text = "function chance() -> double { default: 'random()', mysql: 'rand()' }
        source s.t full { id: int } target t.t { n: bigint }
        load l { from s.t group by chance() into t.t strategy replace map { n = count() } }
        test each_row_is_a_group { given s.t { 1; 2 } run l on 2024-05-01 expect t.t { 1; 1 } }";
    engine::each_of(LOCAL, |engine| Suite::new(text).unwrap().play_on(engine, "").unwrap());
}

/// Forty views, each of which names the one before it several times.
fn chain(value: &str) -> Suite {
    let views = (1..=40).map(|n| format!("view v{n} {{ from v{} a select {{ v = {value} }} }}\n", n - 1));
    let text = format!(
        "source s.t full {{ v: decimal(12,2) }} view v0 {{ from s.t select {{ v }} }} {}
        target t.t {{ v: decimal(12,2) }} load l {{ from v40 into t.t strategy replace }}
        test a_chain {{ given s.t {{ 1.25 }} run l on 2024-05-01 expect t.t {{ 41.25 }} }}",
        views.collect::<String>()
    );
    Suite::new(&text).unwrap()
}

/// With its views copied into each other, either would not fit into any memory.
#[test]
#[ignore = "needs database engines"]
fn a_chain_of_views_stays_linear() {
    engine::each_of(LOCAL, |engine| {
        for value in [
            "cast(a.v * 1.0 + 1 as decimal(12,2))",
            "cast(case when a.v > 0 then a.v + 1 else a.v end as decimal(12,2))",
        ] {
            chain(value).play_on(engine, "").unwrap();
        }
    });
}
