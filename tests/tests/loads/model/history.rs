//! Histories and events: the table is worked out from nothing, in time order, whatever order the runs came in.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::DateTime;

use super::{
    rows::{Key, SourceRow, TargetRow},
    shape::{FIRST_FROM, Family, Role, Shape},
    state::State,
};

impl State<'_> {
    pub fn check_history_order(&mut self, run: DateTime) {
        let (shape, late) = (self.shape, self.is_late(run));
        self.refuse_if(late && !(shape.partitioned && shape.removes_missing && !shape.carry), "ETL_OUT_OF_ORDER");
        self.tracked_only |= late || shape.role == Role::Overwritten && self.runs.contains_key(&run);
    }

    pub fn replay_history(&mut self) {
        let shape = self.shape;
        let keys: BTreeSet<Key> = self.runs.values().flatten().flatten().map(|row| row.key).collect();
        self.rows.clear();
        for key in keys {
            let mut versions = Vec::new();
            for (index, (&run, attempts)) in self.runs.iter().enumerate() {
                let from = if index == 0 && shape.first_from { FIRST_FROM.into() } else { run };
                for batch in attempts {
                    let live = versions.last().copied().filter(TargetRow::is_live).unwrap_or_default();
                    match batch.iter().find(|row| row.key == key) {
                        Some(row) if !row.deleted => {
                            let values = row.values.carried(live.values, shape);
                            set(shape, &mut versions, TargetRow { values, from, ..TargetRow::new(row, run) });
                        }
                        None if !shape.removes_missing => {}
                        _ => end(&mut versions, from),
                    }
                }
            }
            self.rows.extend(versions);
        }
    }

    pub fn replay_events(&mut self) {
        let shape = self.shape;
        self.tracked_only |= shape.role == Role::Overwritten || shape.is_upsert() && shape.role == Role::Ignored;
        let mut events: BTreeMap<Key, BTreeMap<DateTime, SourceRow>> = BTreeMap::new();
        for event in self.runs.values().flatten().flatten() {
            let held = events.entry(event.key).or_default().entry(event.at.unwrap_or_default()).or_insert(*event);
            if event.seq >= held.seq {
                *held = *event;
            }
        }
        self.rows.clear();
        for events in events.into_values() {
            let mut versions = Vec::new();
            for (from, event) in events {
                if event.deleted {
                    end(&mut versions, from);
                } else {
                    set(shape, &mut versions, TargetRow { from, ..TargetRow::new(&event, from) });
                }
            }
            if shape.family == Family::EventHistory {
                self.rows.extend(versions);
            } else if let Some(last) = versions.pop().filter(|last| last.is_live() || shape.soft_delete) {
                self.rows.push(TargetRow { gone: !last.is_live(), ..last });
            }
        }
    }
}

/// From `new.from` on, the key has the values of `new`.
fn set(shape: &Shape, versions: &mut Vec<TargetRow>, new: TargetRow) {
    let equal = |old: &TargetRow| old.values.tracked(shape) == new.values.tracked(shape);
    if !versions.last().is_some_and(|old| old.is_live() && equal(old)) {
        end(versions, new.from);
    }
    match versions.last_mut() {
        Some(old) if equal(old) && old.until.is_none_or(|until| until == new.from) => {
            old.until = None;
            if shape.role == Role::Overwritten {
                old.values.b = new.values.b;
            }
        }
        _ => versions.push(TargetRow { version: versions.len() + 1, ..new }),
    }
}

/// From `at` on, the key does not exist.
fn end(versions: &mut Vec<TargetRow>, at: DateTime) {
    versions.pop_if(|last| last.from == at);
    if let Some(last) = versions.last_mut() {
        last.until = last.until.or(Some(at));
    }
}
