//! The dialects that no server is to be had for. With `ETLC_CHECK_ALL=1` the whole corpus is checked, not a sample.

use std::{collections::BTreeMap, env, fs, process::Command};

use etlc_compiler::{
    backend::{Backend, Script, StatementKind},
    dialect,
    ir::{LoadId, Name, Role, TableId},
    selftest::Selftest,
};
use etlc_tests::{Outcome, Project, checkout, engine, files_under};
use serde_json::json;

use crate::play::Suite;

const PARSED: [&str; 3] = ["snowflake", "sqlserver", "oracle"];

/// The files of the corpus, by name, and the program of each.
fn corpus(sample: &str) -> Vec<(String, Suite)> {
    let everything = env::var("ETLC_CHECK_ALL").ok().map(|_| String::new());
    let word = env::var("ETLC_CORPUS").ok().or(everything).unwrap_or(sample.into());
    let files = files_under(&checkout().join("tests/corpus")).into_iter().map(|file| file.display().to_string());
    let files = files.filter(|file| file.ends_with(".etl") && file.contains(&word));
    let suites: Vec<_> =
        files.map(|file| (file.clone(), Suite::new(&fs::read_to_string(file).unwrap()).unwrap())).collect();
    assert!(!suites.is_empty(), "no file of the corpus has {word:?} in its path");
    suites
}

/// Whether the dialect compiles the file. Those that it refuses are listed here, so that none goes unnoticed.
fn compiles(backend: &Backend, file: &str) -> bool {
    const REFUSED: &[(&str, &str)] = &[("oracle", "text/names.etl"), ("bigquery", "text/names.etl")];
    let (dialect, problems) = (backend.dialect.name(), backend.check());
    let is_listed = REFUSED.iter().any(|(own, name)| *own == dialect && file.ends_with(name));
    assert_eq!(!problems.is_empty(), is_listed, "{dialect} on {file}: {problems:?}");
    problems.is_empty()
}

fn scripts(backend: &Backend) -> Vec<Script> {
    let program = backend.program;
    let loads = (0..).map(LoadId).take(program.loads.len());
    let targets = (0..).map(TableId).take(program.tables.len()).filter(|&id| program[id].role == Role::Target);
    let mut scripts = vec![backend.schema(), backend.sources()];
    scripts.extend(loads.flat_map(|id| [Some(backend.load(id)), backend.rewind(id)]).flatten());
    scripts.extend(targets.map(|id| backend.verify(id)));
    scripts
}

/// What `tests/checkers/parse.py` finds in each statement.
fn faults(dialect: &str, statements: &[&str]) -> Vec<Vec<String>> {
    let mut python = Command::new(engine::program("sql-checkers-python"));
    python.arg(checkout().join("tests/checkers/parse.py"));
    let outcome =
        Outcome::with_input(&mut python, &json!({ "dialect": dialect, "statements": statements }).to_string());
    serde_json::from_str(&outcome.succeeds().stdout).unwrap()
}

/// Statements that differ only in their names, strings and numbers have one shape.
fn shape(sql: &str) -> String {
    let mut closing = None;
    let is_dynamic = sql.contains("q'{");
    let outside = sql.chars().filter(|&character| {
        closing = match (closing, character) {
            (Some(quote), _) => Some(quote).filter(|_| quote != character),
            (None, '"') => Some('"'),
            (None, '\'') if !is_dynamic => Some('\''),
            (None, '[') if !is_dynamic => Some(']'),
            (None, _) => None,
        };
        closing.is_none() && !character.is_whitespace() && !character.is_ascii_digit()
    });
    outside.collect()
}

/// For each case of the standard library, the statement that works it out. Some are more than a dialect can do.
fn function_statements(dialect: &str) -> Vec<String> {
    let cases = include_str!("../functions/cases.txt").lines().filter(|line| !line.starts_with('#'));
    let statements = cases.filter_map(|line| line.split_once(" => ")).filter_map(|(expression, _)| {
        let load =
            format!("load l {{ from src.t into dw.t strategy append map {{ v = cast({expression} as text) }} }}");
        let text = format!("{} target dw.t {{ v: text }} {load}", include_str!("../functions/sample.etl"));
        let suite = Suite::new(&text).unwrap();
        let backend = suite.backend(dialect);
        let statements = backend.check().is_empty().then(|| backend.load(LoadId(0)).statements)?;
        statements.into_iter().map(|statement| statement.text).find(|text| text.contains("etlc_batch"))
    });
    statements.collect()
}

#[test]
#[ignore = "needs sqlfluff"]
fn sqlfluff_parses_the_corpus() {
    let (corpus, functions) = (corpus("short/changes"), "the standard library or the selftest".to_owned());
    let mut report = String::new();
    for dialect in PARSED {
        let mut shapes = BTreeMap::new();
        for (file, suite) in &corpus {
            let backend = suite.backend(dialect);
            let scripts = if compiles(&backend, file) { scripts(&backend) } else { Vec::new() };
            let statements = scripts.into_iter().flat_map(|script| script.statements);
            for statement in statements.filter(|statement| statement.kind != StatementKind::Client) {
                shapes.entry(shape(&statement.text)).or_insert((file, statement.text));
            }
        }
        if env::var("ETLC_CHECK_ALL").is_ok() {
            let selftest = Selftest::new(dialect::find(dialect).unwrap(), &[Name::bare("s")], true).script();
            shapes.extend(selftest.statements.into_iter().map(|own| (shape(&own.text), (&functions, own.text))));
            shapes.extend(function_statements(dialect).into_iter().map(|text| (shape(&text), (&functions, text))));
        }
        let statements: Vec<_> = shapes.values().map(|(_, text)| text.as_str()).collect();
        println!("{dialect}: {} statements", statements.len());
        for ((file, text), found) in shapes.values().zip(faults(dialect, &statements)) {
            if !found.is_empty() {
                report += &format!("{dialect}, {file}: {found:?}\n{text}\n\n");
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
#[ignore = "needs sqlfluff"]
fn sqlfluff_and_the_added_checks_find_faults() {
    let faulty = [
        ("snowflake", &["select 1 frm t where", "select instr(t.a, 'x') from t"][..]),
        (
            "sqlserver",
            &[
                "select t.a::int from t",
                "select (t.a > 1) as b from t",
                "select 1 from t where t.flag",
                "select length(t.a) from t",
                "select count(case when exists (select 1 from u) then 1 end) from t",
                "exec (N'create schema schema schema')",
            ],
        ),
        (
            "oracle",
            &[
                "select 1",
                "select t.a from t limit 1",
                "select t.a from u as t",
                "select (t.a > 1) as b from t",
                "merge into u t using v c on t.a = c.a when matched then update set b = c.b",
                "begin execute immediate q'{select 1 from u as t}'; end",
            ],
        ),
    ];
    for (dialect, statements) in faulty {
        for (statement, found) in statements.iter().zip(faults(dialect, statements)) {
            assert!(!found.is_empty(), "{dialect} took: {statement}");
        }
    }
}

#[test]
#[ignore = "needs ZetaSQL"]
fn zetasql_gives_the_rows_of_the_corpus() {
    let engine = engine::start("zetasql");
    let mut report = String::new();
    for (file, suite) in corpus("short/changes") {
        if compiles(&suite.backend("bigquery"), &file) {
            report.extend(suite.play_on(&*engine, "").err().map(|failure| format!("{file}: {failure}\n\n")));
        }
    }
    assert!(report.is_empty(), "{report}");
}

/// The first run is held up just before its transaction, while a second runs from start to end.
#[test]
#[ignore = "needs ZetaSQL"]
fn zetasql_refuses_a_run_that_another_has_overtaken() {
    let suite =
        Suite::new("source s.t full { id: int } target d.t { id: int } load l { from s.t into d.t strategy append }");
    let suite = suite.unwrap();
    let (backend, engine) = (suite.backend("bigquery"), engine::start("zetasql"));
    let run = |script: &str| engine.run(script, Some("2024-03-01"));
    run(&format!("{}{}{} insert into s.t (id) select 1", backend.sources(), backend.schema(), backend.schema()))
        .succeeds();

    let load = backend.load(LoadId(0)).to_string();
    let transaction = &load[load.find("begin transaction;").unwrap()..load.find("drop table").unwrap()];
    run(&load.replace(transaction, &transaction.repeat(2))).exits(1).says("another run has written it");
    assert_eq!(engine.query("select count(*) from d.t").unwrap(), [[Some("1".to_owned())]]);
}

#[test]
#[ignore = "goes with the checkers"]
fn sqlfluff_and_zetasql_skip_only_the_listed_files() {
    for (file, suite) in corpus("") {
        for dialect in PARSED.into_iter().chain(["bigquery"]) {
            let backend = suite.backend(dialect);
            assert!(!compiles(&backend, &file) || scripts(&backend).len() > 2);
        }
    }
}

fn built(project: &str, dialect: &str) -> Outcome {
    let project = Project::new(project);
    let mut outcome = project.etlc(&["build", "--dialect", dialect, "--out", "out"]);
    if outcome.is_success() {
        outcome.stdout =
            ["schema.sql", "loads/l.sql"].map(|file| project.read(format!("out/{dialect}/{file}"))).concat();
    }
    outcome
}

#[test]
fn no_client_takes_text_for_a_command() {
    const TEXT: &str = "&x $(x) $$ <% x %> \\ }' q\n/\nGO\n:quit\n!exit\n.\n#x";
    let (doc, literal) = (TEXT.replace('\n', "\n--- "), TEXT.replace('\'', "''"));
    let project = format!(
        "source s.t full {{ id: int }}\n--- {doc}\ntarget d.t {{\n--- {doc}\nid: int, v: text default '{literal}', key (id) }}
         \n--- {doc}\nload l {{ from s.t into d.t strategy replace check c: v <> '{literal}' }}"
    );
    let count = |dialect: &str, test: fn(&str) -> bool| {
        built(&project, dialect).succeeds().stdout.lines().filter(|line| test(line.trim())).count()
    };
    assert_eq!(count("sqlserver", |line| line.contains("$(") && !line.contains("N'$(run_date)'")), 0);
    assert_eq!(count("sqlserver", |line| line.eq_ignore_ascii_case("go") || line.starts_with(":q")), 2);
    assert_eq!(count("snowflake", |line| ["&x", "<%"].iter().any(|mark| line.contains(mark)) || line == "!exit"), 0);
    assert_eq!(count("bigquery", |line| line == "GO"), 0);

    let oracle = built(&project, "oracle").succeeds().stdout;
    let (mut substitutes, mut previous) = (true, "");
    for line in oracle.lines().map(str::trim).filter(|line| !line.is_empty()) {
        substitutes = line.starts_with("-- Load") || line == "set define on" || substitutes && line != "set define off";
        assert!(!(substitutes && line.contains("&x")), "{line}");
        assert!(line != "." && !line.starts_with('#') && (line != "/" || previous == "end;"), "{previous}\n{line}");
        previous = line;
    }
}

#[test]
fn what_an_engine_cannot_do_is_an_error() {
    let mapped = |value: &str| {
        format!(
            "source s.t full {{ a: decimal(30,8), u: uuid, x: double, s: text }} target d.t {{ v: text }}
             load l {{ from s.t into d.t strategy replace map {{ v = cast({value} as text) }} }}"
        )
    };
    let raw = |sql: &str| {
        format!(
            "source s.t full {{ v: text, sql \"\"\"{sql}\"\"\" }} target d.t {{ v: text }} load l {{ from s.t into d.t strategy replace }}"
        )
    };
    let targets = |each: fn(usize) -> String| (0..17).map(each).collect::<String>();
    let many = format!(
        "source s.t full {{ v: int }} {} load l {{ from s.t {} }}",
        targets(|n| format!("target d.t{n} {{ v: int }}\n")),
        targets(|n| format!("into d.t{n} strategy replace\n"))
    );
    for (dialect, project, cause) in [
        ("sqlserver", mapped("a * a"), "more than 38 digits"),
        ("sqlserver", mapped("u < u"), "sort UUIDs"),
        ("sqlserver", mapped("max(exists (from s.t o where o.a = t.a))"), "inside an aggregate"),
        ("sqlserver", mapped("count(*) over (order by s)"), "rows between"),
        ("sqlserver", mapped(&format!("{}s{}", "case when a > 0 then ".repeat(11), " end".repeat(11))), "10 deep"),
        ("sqlserver", raw("select '$(x)' as v"), "take it for a variable"),
        ("sqlserver", raw("select 'a\nGO\n' as v"), "would obey it"),
        ("oracle", raw("select 4\n/\n2 as v from dual"), "would obey it"),
        ("oracle", raw(&format!("select '{}' as v from dual", "x".repeat(2500))), "2499 bytes"),
        ("oracle", many, "16 private temporary tables"),
        ("oracle", "target d.t { v: varchar(4001) }".to_owned(), "4000 characters"),
        ("snowflake", mapped("a * a"), "12 places"),
        ("snowflake", mapped("x"), "write a double"),
        ("bigquery", "target d.t { \"a.b\": int }".to_owned(), "in a name"),
    ] {
        built(&project, dialect).exits(1).says("E0803").says(cause);
    }
}
