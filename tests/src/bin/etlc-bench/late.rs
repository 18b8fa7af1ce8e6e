//! What late events cost on PostgreSQL, beside an ordinary delta of the same size into a history of the same size.

use etlc_tests::{Project, engine};

use crate::loads::milliseconds;

const ROUNDS: usize = 3;

const PROJECT: &str = "
    source feed incremental { id: bigint, name: text, city: text, score: int, at: date }
    target plain { id: bigint, name: text, city: text, score: int, f: date, t: date, key (id), history (f, t) }
    target replayed { id: bigint, name: text, city: text, score: int, f: date, t: date, key (id), history (f, t) }
    load plain { from feed s into plain strategy history }
    load replayed { from feed s into replayed strategy history { effective: s.at } }";

/// Each key has three versions, and one key in a hundred gets an event that splits its first.
pub fn run(sizes: &[usize]) {
    let keys = sizes.first().copied().unwrap_or(1_000_000);
    let (engine, project) = (engine::start("postgres"), Project::new(PROJECT));
    project.etlc(&["build", "--dialect", "postgres"]).succeeds();
    let sql = |text: &str| engine.query(text).expect("the benchmark's own SQL runs");
    let script = |name: &str, date: &str| {
        let text = project.read(format!("build/postgres/{name}.sql"));
        milliseconds(|| drop(engine.run(&text, Some(date)).succeeds()))
    };
    script("sources", "");
    script("schema", "");
    script("loads/plain", "2024-01-31");
    let events = sql("select tablename from pg_tables where tablename like 'etlc_events%';")
        .remove(0)
        .remove(0)
        .expect("a name");
    sql(&format!(
        "insert into plain
           select i, 'name ' || i, 'city ' || i % 500, v, date '2024-01-01' + v * 10,
                  case when v < 2 then date '2024-01-11' + v * 10 else date '9999-12-31' end
           from generate_series(0, 2) v, generate_series(1, {keys}) i order by v, i;
         insert into replayed select * from plain;
         insert into {events} select id, name, city, score, f, 0, f, 1 from plain;
         vacuum analyze;"
    ));
    let mut rounds: Vec<[f64; 2]> = (0..ROUNDS)
        .map(|round| {
            sql(&format!(
                "truncate feed;
                 insert into feed select i, 'name ' || i, 'city ' || i % 500, 99, '2024-01-05'
                 from generate_series({round} * 30 + 1, {keys}, 100) i;
                 analyze feed;"
            ));
            ["loads/plain", "loads/replayed"].map(|load| {
                sql("checkpoint;");
                script(load, &format!("2024-02-0{}", round + 1))
            })
        })
        .collect();
    let versions = (3 * keys + ROUNDS * keys / 100).to_string();
    assert_eq!(sql("select count(*) from plain union select count(*) from replayed;"), [[Some(versions)]]);
    rounds.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
    let [plain, late] = rounds[ROUNDS / 2];
    println!(
        "{} rows into {} versions: delta {plain:.0} ms, late events {late:.0} ms, {:.1}x",
        keys / 100,
        3 * keys,
        late / plain
    );
}
