//! An `upsert` that keeps what its latest run overwrote, so that this run can be replaced or taken back.

use std::sync::Arc;

use super::shared::reconcile::{Reconciled, Wanted, reconcile};
use super::shared::run_log::{self, Past};
use super::shared::{B, Batch, C, Counts, E, Planner, R, T, Target, changes, guards, surrogate::Surrogates};
use super::upsert;
use crate::ir::{Column, ColumnRole, Type, Value};
use crate::plan::{Action, Edit, Selection, action_in};
use crate::refusal::Code;
use crate::sql::{
    Expr, Field, Ident, Item, Query, Select, Source, TRUE, TableDefinition, case, count_rows, flag, int, text,
};
use crate::storage::{self, EXISTED, RUN, log};
use crate::value::{self, column, convert::show};

/// 1 if this attempt changes the key, and 0 if only the one before did.
const CHANGED: Field = Field::plain("etlc_changed", Type::Int);

pub fn load<'a>(
    planner: &mut Planner<'a>,
    target: &Target<'a>,
    batch: &Batch,
    delete_missing: bool,
    past: &Past,
) -> Counts {
    let saved = Arc::new(storage::undo(target.table, target.load));
    let saved_rows = || Source::table(&saved.name, &E);
    let is_rerun =
        flag(past.last.clone().expect("an upsert knows its last run").equals(value::run_time())).equals(int(1));
    let is_lost = is_rerun.clone().and(is_unsaved(planner, target, &saved, value::run_time()));
    let cause =
        "what this run's first attempt overwrote is no longer kept, so it cannot be replaced; use a later run time";
    planner.refuse(target, Code::OutOfOrder, is_lost, [text(cause)]);
    changes::guard_batch(planner, target, batch);

    let (before, columns) = (target.name("before"), &target.table.columns);
    let row = column::staged_items(&Vec::from_iter(columns), &T);
    let compared = match delete_missing {
        true => target.rows(&T).select(row),
        false => batch.rows().select(row).join(target.rows(&T), target.same_key(&T, &B)),
    };
    let is_untouched = target.scope.clone().and(!saved_rows().has(target.same_key(&E, &T).and(is_rerun.clone())));
    let is_restored = is_rerun.clone().and(E.col(EXISTED).equals(int(1)));
    let rows = Query::union([
        compared.filter(is_untouched.clone()),
        saved_rows().select(E.items(columns)).filter(is_restored.clone()),
    ]);
    planner.stage("The rows as they were before this run's first attempt.", &before, rows, &target.key);
    let old = changes::old(target, Source::stage(&before, &T), TRUE);
    let (changes, scan, removed) = upsert::diff(planner, target, batch, old, delete_missing);
    planner.scan("Count the changes, and refuse any that cannot be right.", scan);

    let keys = stage_touched(planner, target, &changes, saved_rows(), &is_rerun);
    let with_old = |row: Vec<Item>| {
        Source::stage(&changes, &C).select(row).left_join(Source::stage(&before, &T), target.same_key(&T, &C))
    };
    let stays = if target.table.soft_delete.is_some() { TRUE } else { !action_in(&[Action::Delete]) };
    let unchanged =
        Source::stage(&keys, &C).select(T.items(columns)).join(Source::stage(&before, &T), target.same_key(&T, &C));
    let wanted = Query::union([
        with_old(new_row(target)).filter(stays),
        unchanged.filter(is_rerun.and(C.col(CHANGED).equals(int(0)))),
    ]);
    let (reconciled, surrogates) = restore(planner, target, wanted, keys, target.repeatable_values());

    let mut facts = target.facts("sizes");
    let (is_empty, Counts { inserted, updated, deleted }) =
        (guards::is_empty(&mut facts, target, batch), reconciled.counts.clone());
    planner.compute("", facts);
    guards::empty_batch(planner, target, is_empty, inserted.clone() + updated + deleted, "delete rows or undo changes");
    let come_back = saved_rows().aggregate(count_rows(), is_restored.and(target.is_live(&E)));
    guards::removed_keys(planner, target, removed, is_untouched.and(target.is_live(&T)), Some(come_back));

    let run = value::run_time().named(RUN);
    let old_row = columns
        .iter()
        .map(Field::from)
        .map(|column| if target.key.contains(&column) { C } else { T }.col(column).into());
    let overwritten = with_old(old_row.chain([flag(!target.is_absent(&T)).named(EXISTED), run.clone()]).collect());
    planner.plan.edit(
        &saved,
        "Keep what this run overwrites, in place of what the last one did.",
        Edit::Delete(Selection::Where(TRUE)),
    );
    [overwritten, Select::values([run])]
        .into_iter()
        .for_each(|rows| planner.plan.edit(&saved, "", Edit::Insert(rows.into())));
    surrogates.iter().for_each(|surrogates| surrogates.spend(planner, target, inserted.clone()));
    reconciled.write(planner, target)
}

fn stage_touched(planner: &mut Planner, target: &Target, changes: &Ident, saved: Source, is_rerun: &Expr) -> Ident {
    let with_key =
        |alias: &Ident, is_changed: Expr| alias.items(&target.key).into_iter().chain([is_changed.named(CHANGED)]);
    let undone = saved.select(with_key(&E, int(0))).filter(is_rerun.clone().and(E.col(EXISTED).not_null()));
    let touched = Source::query(Query::union([Source::stage(changes, &C).select(with_key(&C, int(1))), undone]), &C);
    let (keys, touched) =
        (target.name("touched"), touched.select(with_key(&C, C.col(CHANGED).max())).group_by(C.cols(&target.key)));
    planner.stage("The keys that this attempt or the one before changes.", &keys, touched, &[]);
    keys
}

pub fn rewind(planner: &mut Planner, target: &Target) {
    let saved = Arc::new(storage::undo(target.table, target.load));
    let (mut facts, (runs, is_own)) = (target.facts("log"), run_log::own_runs(planner, target));
    let first = facts.add("first_rewound", Type::Timestamp, R.col(log::RUN_TIME).min());
    planner.aggregate(
        "Find the first run to take back.",
        facts,
        runs,
        is_own.and(R.col(log::RUN_TIME).at_least(value::run_time())),
    );
    let is_lost = first.clone().not_null().and(is_unsaved(planner, target, &saved, first.clone()));
    let cause = [
        text("only the latest run can be taken back, and what the run of "),
        show(first),
        text(" overwrote is not kept"),
    ];
    planner.refuse(target, Code::OutOfOrder, is_lost, cause);

    let is_rewound = |alias: &Ident| alias.col(RUN).at_least(value::run_time());
    let rows = |row: Vec<Item>, condition: Expr| {
        Source::table(&saved.name, &E).select(row).filter(is_rewound(&E).and(condition))
    };
    let keys = target.name("touched");
    planner.stage("The keys that the run changed.", &keys, rows(E.items(&target.key), E.col(EXISTED).not_null()), &[]);
    let restored = rows(E.items(&target.table.columns), E.col(EXISTED).equals(int(1)));
    let (reconciled, surrogates) = restore(planner, target, restored.into(), keys, target.values());
    surrogates.iter().for_each(|surrogates| surrogates.spend(planner, target, reconciled.counts.inserted.clone()));
    reconciled.write(planner, target);
    planner.plan.edit(&saved, "Forget what the run overwrote.", Edit::Delete(Selection::Where(is_rewound(&T))));
}

/// The condition that what a run overwrote is not kept.
fn is_unsaved(planner: &mut Planner, target: &Target, saved: &TableDefinition, run: Expr) -> Expr {
    let mut facts = target.facts("saved");
    let saved_run = facts.add("saved_run", Type::Timestamp, E.col(RUN).max());
    planner.aggregate("Find the run that can be undone.", facts, Source::table(&saved.name, &E), TRUE);
    saved_run.clone().null().or(saved_run.unequal(run))
}

fn restore(
    planner: &mut Planner,
    target: &Target,
    rows: Query,
    keys: Ident,
    compared: Vec<&Column>,
) -> (Reconciled, Option<Surrogates>) {
    let comment = "The rows that those keys should have, and how the target differs from them.";
    let wanted = Wanted { rows, comment, keys: (keys, TRUE), replaces: TRUE, compared, occasion: "Write the target" };
    let surrogates = Surrogates::read(planner, target);
    (reconcile(planner, target, wanted, surrogates.as_ref()), surrogates)
}

/// A whole row after a change `C` to the old row `T`.
fn new_row(target: &Target) -> Vec<Item> {
    let (inserts, deletes) = (action_in(&[Action::Insert]), action_in(&[Action::Delete]));
    let value = |(position, declared): (usize, &Column)| {
        let (new, old) = (C.col(declared), T.col(declared));
        match target.output.mappings.iter().find(|mapping| mapping.column == position).map(|mapping| mapping.role) {
            Some(ColumnRole::Key) => new,
            Some(ColumnRole::InsertOnly) => case([(inserts.clone(), new)], old),
            Some(_) if target.table.soft_delete.is_some() => case([(deletes.clone(), old)], new),
            Some(_) => new,
            None if target.table.soft_delete == Some(position) => {
                let [set, unset] = [true, false].map(|value| column::literal(declared, &Value::Bool(value)));
                case([(deletes.clone(), set)], unset)
            }
            None => {
                let default = target.defaults.iter().find(|(column, _)| *column == declared.into());
                case(default.map(|(_, default)| (inserts.clone(), default.clone())), old)
            }
        }
        .named(declared)
    };
    target.table.columns.iter().enumerate().map(value).collect()
}
