use etlc_tests::{Project, engine};

use crate::{COPY, call};

const TESTS: &str = "
source src.file full { id: int not null, file 'absent.csv' }
source src.query full { id: int not null, sql \"\"\"select id from src.t\"\"\" }
target dw.both { id: int not null, file 'out.csv' }
load both { from src.file f join src.query q on q.id = f.id into dw.both strategy replace }

test passes {
  given src.file (id) { 1; 2 }
  given src.query (id) { 2; 3 }
  run both on 2024-03-02
  run both on 2024-03-01 refused ETL_OUT_OF_ORDER
  expect dw.both (id) { 2 }
  verify dw.both
}
test \"differs <&>\" {
  given src.t (id, name) { 1, 'a'; 2, null }
  run copy on 2024-03-01
  expect dw.t (id, name) { 1, 'a'; 2, '' }
}
test is_not_refused {
  given src.t (id) { 1 }
  run copy on 2024-03-01 refused
}
test is_refused_otherwise {
  given src.t (id) { 1; 1 }
  run copy on 2024-03-01 refused ETL_NULL_KEY
}
";

fn project() -> Project {
    let project = Project::new(COPY);
    project.write("tests.etl", TESTS);
    project
}

fn reports_each_outcome(options: &str) {
    let project = project();
    call(&project, &format!("test --junit report.xml{options}"))
        .exits(1)
        .says("ok      passes")
        .says("at tests.etl:18: expect dw.t (id, name)")
        .says("  1, 'a'\n        - 2, ''\n        + 2, null")
        .says("expected a refusal, but it succeeded")
        .says("expected ETL_NULL_KEY, but it failed with: ETL_DUPLICATE_KEY")
        .says("3 of 4 tests failed");
    let report = project.read("report.xml");
    assert!(report.contains(r#"tests="4" failures="3""#) && report.contains("differs &lt;&amp;&gt;"), "{report}");
    assert_eq!(etlc_tests::files_under(project.root()).len(), 3, "a test wrote a file");
}

#[test]
fn each_outcome_is_reported() {
    reports_each_outcome("");
}

#[test]
fn a_filter_picks_tests_by_name() {
    call(&project(), "test -k PASS").succeeds().says("1 test passed");
}

#[test]
#[ignore = "needs database engines"]
fn real_tables_are_left_alone() {
    engine::each_of(&["postgres", "duckdb", "mysql", "mysql9", "mariadb"], |engine| {
        engine.query("create schema src; create table src.t (id int); insert into src.t values (7);").unwrap();
        let state = || {
            let tables = "select schema_name from information_schema.schemata where schema_name not like 'pg%' order by 1; \
                          select count(*) from information_schema.tables; select * from src.t;";
            engine.query(tables).unwrap()
        };
        let before = state();
        reports_each_outcome(&format!(" --db {}", engine.url()));
        assert_eq!(state(), before);
    });
}
