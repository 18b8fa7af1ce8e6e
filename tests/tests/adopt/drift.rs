//! `etlc verify --db` on tables that differ from their declarations.

use etlc_tests::{Project, engine};

const DECLARED: &str = "
source dw.s full { id: int, wide: varchar(20), narrow: bigint }
target dw.\"Every Type\" {
  id: int not null, a: bool, b: smallint, c: bigint, d: decimal(9,2), e: double, f: text, g: varchar(5), h: char(2)
  i: date, j: timestamp, k: timestamptz, l: binary, m: uuid, n: json, o: date stored as int, \"P q\": int
  key (id)
}
target plain { x: int }";

#[test]
#[ignore = "needs database engines"]
fn differences_are_named_and_spellings_are_not() {
    engine::each_of(&["sqlite", "postgres", "duckdb", "mysql"], |db| {
        let project = Project::new(DECLARED);
        project.etlc(&["build", "--dialect", db.dialect()]).succeeds();
        for script in ["schema", "sources"] {
            db.run(&project.read(format!("build/{}/{script}.sql", db.dialect())), None).succeeds();
        }
        let verify = |text: &str| project.write("main.etl", text).etlc(&["verify", "--db", &db.url()]);
        verify(DECLARED).succeeds();
        verify(&DECLARED.replace("wide: varchar(20), narrow: bigint", "wide: text")).succeeds();
        let changed = DECLARED
            .replace("c: bigint", "c: int")
            .replace("b: smallint", "z: int")
            .replace("i: date", "i: date not null");
        verify(&(changed.replace("narrow: bigint", "absent: int") + " target dw.u { x: int }"))
            .exits(1)
            .says("column c is declared int, but is")
            .says("column z is declared, but missing in the database")
            .says("column b is in the database, but not declared")
            .says("column i is declared not null, but is nullable")
            .says("column absent is declared, but missing")
            .says("the table is not in the database");
    });
}
