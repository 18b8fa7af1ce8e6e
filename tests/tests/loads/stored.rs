//! Storage format 1. Databases that earlier versions wrote have these tables, so a change here needs a migration.

use etlc_tests::Project;

const PROJECT: &str = "
    source feed incremental { id: int, v: text, at: timestamp, day: date, watermark (at) }
    source days full { id: int, day: date }
    target dw.events { sk: bigint, id: int, v: text, key (id), surrogate (sk) }
    target dw.undone { id: int, v: text, key (id) }
    target dw.dated { id: int, day: date, partition (day) }
    load a { from feed f into dw.events strategy upsert { effective: f.at, latest: f.day } }
    load b { from feed f into dw.undone strategy upsert { undo: true } }
    load c { from days d into dw.dated strategy replace_partition { dates: batch } }";

#[test]
fn the_run_log_and_the_companion_tables_keep_their_names_and_columns() {
    let project = Project::new(PROJECT);
    project.etlc(&["build", "--dialect", "duckdb"]).succeeds();
    let schema = project.read("build/duckdb/schema.sql").replace('"', "");
    let tables = schema.split("create table if not exists ").skip(1).map(|rest| rest.split_once(';').unwrap().0);
    let tables: Vec<_> = tables.map(|table| table.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(tables.join("\n"), include_str!("stored.txt").trim_end());
}

#[test]
fn no_load_may_write_the_run_log() {
    for name in ["ETL_runs", "public.etl_runs"] {
        let load = format!("source s full {{ id: int }} load l {{ from s into {name} strategy replace }}");
        let project = Project::new(&format!("target {name} {{ id: int }}\n{load}"));
        project.etlc(&["build", "--dialect", "postgres"]).exits(1).says("is the name of the run log");
    }
}
