//! `docs --xlsx`, and the way back.

use std::{collections::BTreeMap, fs, path::Path};

use calamine::{Data, Reader, Xlsx};
use etlc_tests::{Project, checkout, files_under};

/// Each script's lines. Those that create tables are sorted, since files give the tables their order.
fn scripts(project: &Project, folder: &str) -> BTreeMap<String, Vec<String>> {
    let out = format!("{folder}.sql");
    project.etlc(&["build", folder, "--dialect", "duckdb", "--out", &out]).succeeds();
    let read = |file: &Path| {
        let name = file.strip_prefix(project.path(&out)).unwrap().to_string_lossy().into_owned();
        let mut lines: Vec<_> = fs::read_to_string(file).unwrap().lines().map(str::to_owned).collect();
        if name.ends_with("schema.sql") || name.ends_with("sources.sql") {
            lines.retain(|line| !line.is_empty());
            lines.sort();
        }
        (name, lines)
    };
    let files = files_under(&project.path(&out));
    files
        .iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "sql"))
        .map(|file| read(file))
        .collect()
}

/// Takes the project in `a` through a workbook twice, once with each language's headers.
fn assert_round_trip(project: &Project, name: &Path) {
    let expected = scripts(project, "a");
    for (from, to, language) in [("a", "b", &[][..]), ("b", "c", &["--chinese"])] {
        let book = format!("{from}.xlsx");
        project.etlc(&[&["docs", from, "--xlsx", &book], language].concat()).succeeds();
        let outcome = project.etlc(&["import", &book, "--out", to]);
        assert!(outcome.is_success(), "{}: {}", name.display(), outcome.text());
        let found = scripts(project, to);
        assert!(found.keys().eq(expected.keys()), "{}: other scripts in {to}", name.display());
        for ((script, found), expected) in found.iter().zip(expected.values()) {
            let difference = found.iter().zip(expected).find(|(found, expected)| found != expected);
            assert!(found == expected, "{}: {script} of {to} differs: {difference:#?}", name.display());
        }
    }
}

#[test]
fn every_example_gives_the_same_sql_after_a_workbook() {
    let examples = fs::read_dir(checkout().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    for example in examples.filter(|path| path.is_dir()) {
        let project = Project::empty();
        let files = files_under(&example);
        let sources: Vec<_> =
            files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "etl")).collect();
        for (number, file) in sources.iter().enumerate() {
            project.write(format!("a/{number}.etl"), fs::read(file).unwrap());
        }
        if !sources.is_empty() {
            assert_round_trip(&project, &example);
        }
    }
}

#[test]
fn so_does_every_project_of_the_corpus() {
    let corpus = files_under(&checkout().join("tests/corpus"));
    for file in corpus.iter().filter(|file| file.extension().is_some_and(|extension| extension == "etl")) {
        assert_round_trip(Project::empty().write("a/main.etl", fs::read(file).unwrap()), file);
    }
}

#[test]
fn names_that_look_like_formulas_stay_text() {
    let project = Project::empty();
    project.write("a/main.etl", crate::site::ODD_NAMES);
    assert_round_trip(&project, Path::new("odd names"));
    let mut book: Xlsx<_> = calamine::open_workbook(project.path("a.xlsx")).unwrap();
    let cells = book.worksheet_range("Mappings").unwrap();
    for text in ["\"=1+1\"", "\"<b>\"", "=1+1"] {
        assert!(cells.cells().any(|cell| *cell.2 == Data::String(text.into())), "{text}");
    }
    for sheet in book.sheet_names() {
        assert!(book.worksheet_formula(&sheet).unwrap().is_empty());
    }
}

#[test]
fn an_export_replaces_only_an_export() {
    let project = Project::new(crate::site::ODD_NAMES);
    project.etlc(&["docs", "--xlsx", "m.xlsx"]).succeeds();
    project.etlc(&["docs", "--xlsx", "m.xlsx"]).succeeds();
    project.etlc(&["import", "--template", "mine.xlsx"]).succeeds();
    project.etlc(&["docs", "--xlsx", "mine.xlsx"]).exits(1).says("--force");
}
