//! An `upsert` that keeps what its latest run overwrote, so that this run can be replaced or taken back.

use std::sync::Arc;

use super::shared::{
    B, Batch, C, Counts, E, Job, Past, R, T, Verb, Wanted, asks, items, names, probe, show, stored_items,
};
use super::upsert;
use crate::ir::{Column, ColumnRole, Type};
use crate::lower::{self, column};
use crate::plan::{Edit, Rows};
use crate::sql::{
    Expr, Ident, Item, Op, Query, Select, Source, TRUE, TableDefinition, case, count_rows, flag, int, text,
};
use crate::storage::{self, EXISTED, RUN, log};

/// 1 if this attempt changes the key, and 0 if only the one before did.
const CHANGED: Ident = Ident::plain("etlc_changed");

pub fn load(job: &mut Job, batch: Batch, delete_missing: bool, past: &Past) -> Counts {
    let saved = Arc::new(storage::undo(job.table, job.load));
    let columns: Vec<_> = job.table.columns.iter().collect();
    let is_rerun =
        flag(past.last.clone().expect("an upsert knows its last run").equals(lower::run_time())).equals(int(1));
    let saved_run = read_saved_run(job, &saved);
    let cause = text(
        "what this run's first attempt overwrote is no longer kept, so it cannot be replaced; use a later run time",
    );
    job.refuse(
        "ETL_OUT_OF_ORDER",
        is_rerun.clone().and(saved_run.clone().null().or(saved_run.unequal(lower::run_time()))),
        [cause],
    );
    job.guard_keyed_batch(&batch);

    let undone = || Source::table(&saved.name, &E);
    let is_undone = is_rerun.clone().and(E.col(&EXISTED).not_null());
    let compared = match delete_missing {
        true => job.target(&T).select(stored_items(&columns, &T)),
        false => batch.rows().select(stored_items(&columns, &T)).join(job.target(&T), job.same_key(&T, &B)),
    };
    let is_untouched = job.joined_in_scope(&T).and(!undone().has(job.same_key(&E, &T).and(is_rerun.clone())));
    let untouched = compared.filter(is_untouched.clone());
    let restored =
        undone().select(items(&names(&columns), &E)).filter(is_rerun.clone().and(E.col(&EXISTED).equals(int(1))));
    let (before, key) = (job.name("before"), job.key());
    job.stage(
        "The rows as they were before this run's first attempt.",
        &before,
        Query::union([untouched, restored]),
        key.clone(),
    );

    let changes = upsert::find_changes(job, batch.clone(), (Source::stage(&before, &T), TRUE), delete_missing, &[]);
    let mut survey = job.survey_changes(&changes);
    let removed = survey.facts.count("deletes", asks(&[Verb::Delete]));
    job.conclude("Count the changes, and refuse any that cannot be right.", survey);

    let keys = job.name("touched");
    let marked =
        |alias: &Ident, is_changed: i64| items(&key, alias).into_iter().chain([int(is_changed).named(&CHANGED)]);
    let touched =
        Query::union([changes.source().select(marked(&C, 1)), undone().select(marked(&E, 0)).filter(is_undone)]);
    let row = items(&key, &C).into_iter().chain([C.col(&CHANGED).apply(Op::Max).named(&CHANGED)]);
    let touched = Source::query(touched, &C).select(row).group_by(job.key_of(&C));
    job.stage("The keys that this attempt or the one before changes.", &keys, touched, Vec::new());
    let changed_with_old =
        |row: Vec<Item>| changes.source().select(row).left_join(Source::stage(&before, &T), probe(&key, &T, &C));
    let stays = if job.table.soft_delete.is_some() { TRUE } else { !asks(&[Verb::Delete]) };
    let changed = changed_with_old(new_row(job)).filter(stays);
    let unchanged = Source::stage(&keys, &C)
        .select(items(&names(&columns), &T))
        .join(Source::stage(&before, &T), probe(&key, &T, &C))
        .filter(is_rerun.clone().and(C.col(&CHANGED).equals(int(0))));
    let numbers = job.read_numbers();
    let reconciled = job.reconcile(wanted(job, Query::union([changed, unchanged]), keys), numbers.as_ref());

    let mut facts = job.facts("sizes");
    let is_empty = job.is_empty(&mut facts, &batch);
    job.learn("", facts);
    let Counts { inserted, updated, deleted } = reconciled.counts.clone();
    job.guard_empty(is_empty, inserted + updated + deleted, "delete rows or undo changes");
    let comes_back = is_rerun.and(E.col(&EXISTED).equals(int(1))).and(job.is_live(&E));
    job.guard_removed_keys(
        removed,
        is_untouched.and(job.is_live(&T)),
        Some(undone().aggregate(count_rows(), comes_back)),
    );

    let old_row = columns
        .iter()
        .map(|declared| column::name(declared))
        .map(|name| if key.contains(&name) { C } else { T }.col(&name).into());
    let old_row = old_row.chain([flag(!job.is_absent(&T)).named(&EXISTED), lower::run_time().named(&RUN)]).collect();
    let overwritten = Query::from(changed_with_old(old_row));
    job.edit(
        &saved,
        "Keep what this run overwrites, in place of what the last one did.",
        Edit::Delete(Rows::Where(TRUE)),
    );
    job.edit(&saved, "", Edit::Insert { columns: overwritten.columns(), rows: overwritten });
    job.edit(
        &saved,
        "",
        Edit::Insert { columns: vec![RUN], rows: Select::values([lower::run_time().named(&RUN)]).into() },
    );
    job.write_reconciled(reconciled, numbers.as_ref(), None)
}

pub fn rewind(job: &mut Job) {
    let saved = Arc::new(storage::undo(job.table, job.load));
    let saved_run = read_saved_run(job, &saved);
    let mut facts = job.facts("log");
    let first = facts.add("first_rewound", Type::Timestamp, R.col(&log::RUN_TIME).apply(Op::Min));
    let (run_log, is_rewound) =
        (job.run_log(), job.is_own_run(&R).and(R.col(&log::RUN_TIME).at_least(lower::run_time())));
    job.learn_from("", facts, run_log, is_rewound);
    let cause = [
        text("only the latest run can be taken back, and what the run of "),
        show(first.clone(), Type::Timestamp),
        text(" overwrote is not kept"),
    ];
    job.refuse(
        "ETL_OUT_OF_ORDER",
        first.clone().not_null().and(saved_run.clone().null().or(saved_run.unequal(first))),
        cause,
    );

    let is_rewound = |alias: &Ident| alias.col(&RUN).at_least(lower::run_time());
    let rows = |names: &[Ident], condition: Expr| {
        Source::table(&saved.name, &E).select(items(names, &E)).filter(is_rewound(&E).and(condition))
    };
    let keys = job.name("touched");
    let touched = rows(&job.key(), E.col(&EXISTED).not_null());
    job.stage("The keys that the run changed.", &keys, touched, Vec::new());
    let restored = rows(&names(&job.table.columns.iter().collect::<Vec<_>>()), E.col(&EXISTED).equals(int(1)));
    let numbers = job.read_numbers();
    let wanted = wanted(job, restored.into(), keys);
    let reconciled = job.reconcile(Wanted { compared: wanted.values.clone(), ..wanted }, numbers.as_ref());
    job.write_reconciled(reconciled, numbers.as_ref(), None);
    job.edit(&saved, "Forget what the run overwrote.", Edit::Delete(Rows::Where(is_rewound(&T))));
}

/// The run whose overwritten rows are kept.
fn read_saved_run(job: &mut Job, saved: &TableDefinition) -> Expr {
    let mut facts = job.facts("saved");
    let run = facts.add("saved_run", Type::Timestamp, E.col(&RUN).apply(Op::Max));
    job.learn_from("Find the run that can be undone.", facts, Source::table(&saved.name, &E), TRUE);
    run
}

fn wanted<'a>(job: &Job<'_, 'a>, query: Query, keys: Ident) -> Wanted<'a> {
    let comment = "The rows that those keys should have, and how the target differs from them.";
    Wanted {
        query,
        comment,
        keys: (keys, TRUE),
        replaces: TRUE,
        are_many: false,
        values: job.values(),
        compared: job.repeatable_values(),
        occasion: "Write the target",
    }
}

/// A whole row after a change `C` to the old row `T`.
fn new_row(job: &mut Job) -> Vec<Item> {
    let (table, output) = (job.table, job.output);
    let value = |job: &mut Job, position: usize, declared: &Column| {
        let (new, old) = (C.col(&column::name(declared)), T.col(&column::name(declared)));
        match output.mappings.iter().find(|mapping| mapping.column == position).map(|mapping| mapping.role) {
            Some(ColumnRole::Key) => new,
            Some(ColumnRole::InsertOnly) => case([(asks(&[Verb::Insert]), new)], old),
            Some(_) if table.soft_delete.is_some() => case([(asks(&[Verb::Delete]), old)], new),
            Some(_) => new,
            None if table.soft_delete == Some(position) => {
                let [set, unset] = [true, false].map(|value| column::literal(declared, &crate::ir::Value::Bool(value)));
                case([(asks(&[Verb::Delete]), set)], unset)
            }
            None => case(job.default_of(declared).map(|default| (asks(&[Verb::Insert]), default)), old),
        }
    };
    table
        .columns
        .iter()
        .enumerate()
        .map(|(position, declared)| value(job, position, declared).named(&column::name(declared)))
        .collect()
}
