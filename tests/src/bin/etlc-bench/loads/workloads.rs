//! The loads that are timed.

use super::feeds::{Day, Shape};

pub struct Workload {
    pub name: &'static str,
    /// What the second day brings.
    pub feed: Day,
    /// The source's and the target's own columns and properties. `KEY` stands for the key, and `TEXTS` for all text.
    source: &'static str,
    target: &'static str,
    /// What stands between `from` and `into`.
    joins: &'static str,
    strategy: &'static str,
    /// It is timed in every shape.
    pub is_main: bool,
}

const KEY: &str = "key (KEY)";
const ZIPPER: &str = "f: date, t: date, key (KEY), history (f, t)";
const DIMENSION: &str = "sk: bigint, f: date, t: date, c: bool, n: int, key (KEY), surrogate (sk), history (f, t) { current: c, version: n }";
const DATED: &str = "dt: date, partition (dt)";
const BY_DAY: &str = "day: date, partition (day)";
const CLEANUP: &str = "cleanup { retain: 1 day }";

const fn full(name: &'static str, target: &'static str, strategy: &'static str) -> Workload {
    Workload { name, feed: Day::Full, source: "", target, joins: "", strategy, is_main: false }
}

const fn delta(name: &'static str, target: &'static str, strategy: &'static str) -> Workload {
    Workload { feed: Day::Delta, ..full(name, target, strategy) }
}

const fn joined(name: &'static str, joins: &'static str) -> Workload {
    Workload { joins, ..full(name, "", "replace map { v2 = r.v3 }") }
}

pub const WORKLOADS: &[Workload] = &[
    Workload { is_main: true, ..full("history, full", ZIPPER, "history { missing: close }") },
    Workload { is_main: true, ..delta("history, delta", ZIPPER, "history") },
    Workload { is_main: true, ..full("upsert, full", KEY, "upsert { missing: delete }") },
    Workload { is_main: true, ..delta("upsert, delta", KEY, "upsert") },
    Workload { source: BY_DAY, ..full("partitioned history, full", ZIPPER, "history { missing: close }") },
    Workload { source: BY_DAY, ..delta("partitioned history, delta", ZIPPER, "history") },
    full("dimension, full", DIMENSION, "history { missing: close, overwrite: (v1), max_removed: 10% }"),
    delta("dimension, delta", DIMENSION, "history { deleted: s.score < 0, overwrite: (v1), max_removed: 10% }"),
    delta("latest and carry, delta", ZIPPER, "history { latest: s.score, carry: (TEXTS), deleted: s.score < 0 }"),
    delta("history of events, delta", ZIPPER, "history { effective: @run_date }"),
    delta("upsert of events, delta", KEY, "upsert { effective: @run_date }"),
    delta("upsert with undo, delta", KEY, "upsert { undo: true }"),
    Workload { source: "day: date, watermark (day)", ..delta("watermark, delta", KEY, "upsert") },
    full("soft delete, full", "gone: bool, key (KEY), soft_delete (gone)", "upsert { missing: delete }"),
    full("upsert of some columns, full", KEY, "upsert { missing: keep, only: (score, v1), ignore: (v1) }"),
    full("scope and check, full", KEY, "upsert { missing: delete, scope: id >= 0 } check sane: score >= 0"),
    full("replace", KEY, "replace"),
    delta("append, delta", DATED, "append"),
    full("replace_partition", DATED, "replace_partition"),
    delta("dates of the batch, delta", "partition (born)", "replace_partition { dates: batch }"),
    full("ring", "dt: date, slot: int, partition (dt)", "ring { retain: 1 day, bucket: slot }"),
    full("cleanup", DATED, CLEANUP),
    joined("join with an or", "left join FEED r on r.id = s.id and (r.score > 9 or s.v1 is null)"),
    joined("NULL-safe join", "join FEED r on r.id is not distinct from s.id"),
    joined("full join", "full join FEED r on r.id = s.id and r.score > 9"),
    Workload { joins: "where exists (from FEED r where r.id = s.id + 1)", ..full("exists", "", "replace") },
];

impl Workload {
    /// Whether the load `filled` must give it rows first.
    pub fn is_filled(&self) -> bool {
        self.strategy == CLEANUP
    }

    pub fn refuses_reruns(&self) -> bool {
        self.strategy == "append"
    }

    /// Each day has a feed of its own, and so a project of its own.
    pub fn project(&self, shape: Shape, day: Day) -> String {
        let Self { source, target, joins, strategy, .. } = self;
        let (columns, mode) = (shape.columns(), if self.feed == Day::Full { "full" } else { "incremental" });
        let query = match self.is_filled() {
            true => "load filled { from FEED s into timed strategy replace_partition } load timed {".to_owned(),
            false => format!("load timed {{ from FEED s {joins}"),
        };
        let text = format!(
            "source FEED {mode} {{ {columns}, {source} }}
            target timed {{ {columns}, {target} }}
            {query} into timed strategy {strategy} }}"
        );
        text.replace("FEED", day.table()).replace("KEY", shape.key()).replace("TEXTS", &shape.texts().join(", "))
    }
}
