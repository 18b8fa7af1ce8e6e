//! Tables from scripts and from live databases.

use std::fs;

use etlc_tests::{Project, engine};

use crate::{assert_has, fixture, holding, import};

#[test]
fn dumps_of_the_usual_engines_become_sources() {
    let text = import(&holding("t.sql", fs::read(fixture("vendors.sql")).unwrap()), &["t.sql"]);
    assert_has(
        &text,
        &[
            "--- 订单 source shop.orders full { --- The order's number id: decimal(20, 0) not null key: varchar(20) state: text not null changed: timestamp key (id) }",
            "source public.\"Lines\" full { order_id: bigint not null \"Line No\": int not null --- It's a note note: varchar(30) at: timestamptz tags: native 'text[]' key (\"Line No\", order_id) }",
            "source dbo.\"Order Details\" full { Id: int not null Text: text Price: decimal(19, 4) key (Id) }",
            "extra: native 'map<string,array<int>>' dt: date key (id) partition (dt) }",
        ],
    );
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let clean = fs::read_to_string(fixture("vendors.sql")).unwrap();
    let read = |script: &str| import(&holding("t.sql", script), &["t.sql"]);
    for variant in [clean.replace('\n', "\r"), clean.replace(' ', "\u{a0}"), format!("\u{feff}{clean}")] {
        assert_eq!(read(&variant), read(&clean));
    }
}

#[test]
fn oracles_date_keeps_its_time_of_day() {
    let script = r#"CREATE TABLE "HR"."STAFF" ("ID" NUMBER(6,0) NOT NULL ENABLE, "NAME" VARCHAR2(20 BYTE), "HIRED" DATE,
        CONSTRAINT "PK" PRIMARY KEY ("ID") USING INDEX PCTFREE 10 STORAGE(INITIAL 65536) ENABLE) SEGMENT CREATION IMMEDIATE;
        COMMENT ON TABLE "HR"."STAFF" IS '员工';"#;
    let expected =
        "--- 员工 source HR.STAFF full { ID: decimal(6, 0) not null NAME: varchar(20) HIRED: timestamp key (ID) }";
    assert_eq!(import(&holding("t.sql", script), &["t.sql"]), expected);
}

#[test]
fn only_whole_tables_are_read() {
    let script = "-- `a` is real\ncreate table a (x int);\ncreate table b as select 1 x;\ncreate temp table c (x int);\n\
                  create function f() returns int as $$ create table d (x int) $$ language sql;";
    let project = holding("t.sql", script);
    project.etlc(&["import", "t.sql", "--out", "out"]).says("t.sql, line 3: b is left out");
    assert_eq!(import(&project, &["t.sql"]), "source a full { x: int }");
    holding("t.sql", "\ncreate table a (x int").etlc(&["import", "t.sql"]).exits(1).says("t.sql, line 2");
}

#[test]
fn a_strategy_gives_each_table_a_target_and_a_load() {
    let script = "create table a.t (id int primary key, v text); create table b.t (id int primary key); create table b.u (id int primary key)";
    for (strategy, parts) in [
        (
            "history",
            [
                "target ods.a_t like a.t { valid_from: date valid_to: date history (valid_from, valid_to) }",
                "into ods.u strategy history { missing: close }",
            ],
        ),
        (
            "delete_insert",
            ["data_date: date key (id, data_date) partition (data_date)", "load b_t { from b.t into ods.b_t"],
        ),
        ("增量累全", ["source b.u incremental", "into ods.u strategy 增量累全"]),
    ] {
        let project = holding("t.sql", script);
        let text = import(&project, &["t.sql", "--strategy", strategy]);
        assert_has(&text, &parts);
        assert_eq!(import(&project, &["t.sql", "--strategy", strategy]), text);
    }
    let keyless = holding("t.sql", "create table t (id int)");
    keyless.etlc(&["import", "t.sql", "--strategy", "upsert"]).exits(1).says("t.sql, line 1").says("key");
    keyless.etlc(&["import", "t.sql", "--strategy", "upsirt"]).exits(1).says("`upsirt` is no strategy");
}

#[test]
#[ignore = "needs database engines"]
fn a_live_databases_tables_become_sources() {
    engine::each_of(&["sqlite", "postgres", "duckdb", "mysql", "mysql9", "mariadb"], |db| {
        let (schema, table) =
            if db.dialect() == "sqlite" { ("", "\"crm.people\"") } else { ("create schema crm;", "crm.people") };
        let columns = "org int not null, id bigint not null, paid decimal(9,2), born date, primary key (id, org)";
        db.query(&format!("{schema} create table {table} ({columns}); create table other (x int);")).unwrap();
        let text = import(&Project::empty(), &["--db", &db.url(), "--tables", "crm.*", "--strategy", "replace"]);
        assert_has(
            &text,
            &[
                "source crm.people full { org: int not null id: bigint not null paid: decimal(9, 2) born: date key (id, org) }",
                "load people { from crm.people into ods.people strategy replace }",
            ],
        );
        assert!(!text.contains("other"), "{text}");
    });
}
