//! Zipper (SCD type 2) history.
//!
//! A run after the last one only closes open versions and adds new ones. A rerun or a late snapshot finds its changes
//! in the same way, and leaves the writing to [`super::splice`].

use super::shared::{B, Batch, C, Changes, Counts, Diff, Job, Past, R, T, V, Verb, asks, assignments, differ, show};
use super::splice;
use crate::dialect::Writing;
use crate::ir::{ColumnRole, Strategy, Type};
use crate::lower::zipper::Zipper;
use crate::lower::{column, convert};
use crate::plan::{Edit, Rows};
use crate::sql::{Expr, Op, Source, TRUE, case, count_rows, int, text};
use crate::storage::log;

/// Where a run stands in time.
pub struct Moment<'a> {
    pub zipper: Zipper<'a>,
    /// When its versions start.
    pub at: Expr,
    /// When its snapshot stops holding, if a later date can have been loaded; NULL if none has.
    pub until: Option<Expr>,
    /// It is not after the last run.
    pub is_redo: Expr,
}

pub fn load(job: &mut Job, batch: Batch, close_missing: bool, past: &Past) -> Counts {
    let moment = read_moment(job, past);
    let Moment { zipper, at, is_redo, .. } = &moment;
    job.guard_keyed_batch(&batch);

    // A partitioned batch replaces its first attempt, so what counts is how things stood just before it.
    let replaces_attempt = job.load.is_partitioned;
    let in_scope = job.joined_in_scope(&T);
    let held_before = in_scope.clone().and(zipper.starts_before(&T, at.clone())).and(zipper.reaches(&T, at.clone()));
    let holds =
        in_scope.clone().and(if moment.until.is_some() { zipper.holds_at(&T, at.clone()) } else { zipper.is_open(&T) });
    let live_before = if replaces_attempt { held_before } else { holds.clone() };
    let (target, source_batch) = (job.target(&T), batch.clone());
    let batch = job.carry(batch, target, live_before.clone());
    let changes = find_changes(job, &batch, &moment, holds, close_missing);

    let is_fresh = !is_redo.clone();
    let overwritten = job.with_role(ColumnRole::Overwrite);
    let can_remove = close_missing || job.output.deleted.is_some();
    let mut survey = job.survey_changes(&changes);
    let changed = survey.facts.count("changed_keys", TRUE);
    let inserted = survey.facts.count("inserts", is_fresh.clone().and(asks(&[Verb::Insert, Verb::Update])));
    let updated = survey.facts.count("updates", is_fresh.clone().and(!asks(&[Verb::Insert])));
    let was_live = if replaces_attempt { zipper.starts_before(&C, at.clone()) } else { TRUE };
    let removed = job
        .output
        .max_removed
        .filter(|_| can_remove)
        .map(|_| survey.facts.count("deletes", asks(&[Verb::Delete]).and(was_live)));
    let is_ahead = is_fresh.clone().and(zipper.starts_from(&C, at.clone()));
    survey.forbid(
        "ETL_OUT_OF_ORDER",
        "ahead",
        is_ahead,
        job.key_text(&C),
        "open versions that do not start before this run",
    );
    job.conclude("Count the changes, and refuse any that cannot be right.", survey);

    let mut facts = job.facts("sizes");
    let is_empty = if close_missing || replaces_attempt { job.is_empty(&mut facts, &source_batch) } else { !TRUE };
    let twice = changes
        .source()
        .select(job.key_of(&C))
        .filter(!asks(&[Verb::Insert]))
        .group_by(job.key_of(&C))
        .having(count_rows().above(int(1)));
    let example = job.key_text(&C).expect("a history has a key").apply(Op::Min);
    let twice = facts.add("twice_open", Type::Text, Source::query(twice, &C).aggregate(example, TRUE));
    let removed = removed.map(|removed| {
        if !replaces_attempt {
            return removed;
        }
        let stays_closed = match close_missing {
            true => !job.stage_has_key(&batch.stage, &B, &T, !batch.deletes()),
            false => job.stage_has_key(&batch.stage, &B, &T, batch.deletes()),
        };
        let closed = in_scope.and(is_redo.clone()).and(zipper.ends_at(&T, at.clone())).and(stays_closed);
        removed + facts.add("closed_again", Type::BigInt, job.target(&T).aggregate(count_rows(), closed))
    });
    job.learn("", facts);
    job.refuse(
        "ETL_DUPLICATE_KEY",
        twice.clone().not_null(),
        [text("the target has two versions at once for "), twice],
    );
    job.guard_empty(is_empty, changed, "close or undo versions");
    if let Some(removed) = removed {
        job.guard_removed_keys(removed, live_before, None);
    }

    let numbers = job.read_numbers();
    let spliced = splice::reconcile(job, &changes, &moment, numbers.as_ref());
    let spliced = job.write_reconciled(spliced, numbers.as_ref(), Some(inserted.clone()));

    let mut identity = job.key();
    let is_by_end = zipper.open_moment().is_some() && job.setting.engine.writing == Writing::InPlace;
    identity.push(column::name(if is_by_end { zipper.to } else { zipper.from }));
    let rows = |verbs: &[Verb]| changes.rows(is_fresh.clone().and(asks(verbs)), identity.clone());
    let mut closing = vec![(column::name(zipper.to), zipper.stored_end(at.clone()))];
    closing.extend(job.set_flag(zipper.history.current, false));
    job.write(
        "Close the versions of keys that changed or are gone.",
        Edit::Update(rows(&[Verb::Update, Verb::Delete]), closing),
    );
    if !overwritten.is_empty() {
        job.write(
            "Overwrite the columns that keep no history.",
            Edit::Update(rows(&[Verb::Overwrite]), assignments(&overwritten)),
        );
    }
    let mut own = vec![
        (column::name(zipper.from), zipper.stored_start(at.clone())),
        (column::name(zipper.to), zipper.stored_open()),
    ];
    own.extend(job.set_flag(zipper.history.current, true));
    own.extend(zipper.history.version.map(|version| job.column_name(version)).map(|name| (name.clone(), C.col(&name))));
    own.extend(numbers.map(|numbers| (numbers.column.clone(), numbers.next(job.key_of(&C)))));
    let insertion = job.insertion(&changes.stage, is_fresh.clone().and(asks(&[Verb::Insert, Verb::Update])), own);
    job.write("Open a version for each new or changed key.", insertion);
    Counts { inserted, updated, deleted: int(0) }.plus(spliced)
}

fn read_moment<'a>(job: &mut Job<'_, 'a>, past: &Past) -> Moment<'a> {
    let zipper = Zipper::of(job.table).expect("the strategy needs a history");
    let clock = job.clock();
    let as_moment = |run: Expr| run.convert(clock.ty(), zipper.moment_type());
    let this_run = as_moment(clock.this_run());
    let shown = show(clock.this_run(), clock.ty());
    let is_redo = past.is_redo.clone().expect("a history knows its last run");
    let mut facts = job.facts("first");
    let first_from = first_from(job, zipper);
    let at = match (first_from.clone(), past.is_first.clone()) {
        (Some(first_from), Some(is_first)) => {
            facts.add("starts_at", zipper.moment_type(), case([(is_first, first_from)], this_run.clone()))
        }
        _ => this_run.clone(),
    };
    job.learn("The versions of the very first run start at first_from.", facts);
    if let Some(first_from) = first_from {
        job.refuse("ETL_BAD_RUN_DATE", this_run.below(first_from), [shown, text(" is before first_from")]);
    }
    Moment { zipper, at, until: past.next.clone().map(as_moment), is_redo }
}

fn first_from(job: &Job, zipper: Zipper) -> Option<Expr> {
    let Strategy::History { first_from: Some(value), .. } = &job.output.strategy else { return None };
    Some(convert::literal(value, zipper.moment_type()))
}

fn find_changes(job: &mut Job, batch: &Batch, moment: &Moment, holds: Expr, close_missing: bool) -> Changes {
    let Moment { zipper, at, is_redo, .. } = moment;
    let mut is_changed = differ(&job.with_role(ColumnRole::Tracked), &B, &T);
    let mut undone = !TRUE;
    if job.load.is_partitioned {
        let untracked = job.mapped(|mapping| mapping.role == ColumnRole::Untracked && !mapping.is_stamp);
        is_changed =
            is_changed.or(is_redo.clone().and(zipper.starts_at(&T, at.clone())).and(differ(&untracked, &B, &T)));
        if !close_missing {
            undone = job
                .joined_in_scope(&T)
                .and(is_redo.clone())
                .and(zipper.starts_at(&T, at.clone()).or(zipper.ends_at(&T, at.clone())));
        }
    }
    let kept = vec![zipper.stored_from(&T).into(), zipper.stored_to(&T).into()];
    let number = zipper.history.version.map(|version| {
        let name = job.column_name(version);
        let last = job.target(&V).aggregate(V.col(&name).apply(Op::Max), job.same_key(&V, &B));
        (Expr::Coalesce(vec![T.col(&name), last, int(0)]) + int(1)).named(&name)
    });
    let is_overwritten = differ(&job.with_role(ColumnRole::Overwrite), &B, &T);
    let old = (job.target(&T), holds);
    job.stage_changes(
        batch,
        Diff {
            old,
            is_changed,
            is_overwritten,
            removes_missing: close_missing,
            kept,
            derived: Vec::from_iter(number),
            undone,
        },
    )
}

pub fn rewind(job: &mut Job) {
    let zipper = Zipper::of(job.table).expect("the strategy needs a history");
    let clock = job.clock();
    let mut at = clock.this_run().convert(clock.ty(), zipper.moment_type());
    if let Some(first_from) = first_from(job, zipper) {
        let mut facts = job.facts("log");
        let stays = facts
            .count("kept_runs", clock.logged_run(&R).below(clock.this_run()).or(R.col(&log::NUMBER).equals(int(0))));
        let runs = facts.count("all_runs", TRUE);
        let (run_log, is_own) = (job.run_log(), job.is_own_run(&R));
        job.learn_from("The versions of the very first run start at first_from.", facts, run_log, is_own);
        at = case([(stays.equals(int(0)).and(runs.above(int(0))), first_from)], at);
    }
    job.retire_numbers();
    let in_scope = job.in_scope(&T);
    job.write(
        "Remove the versions that the runs opened.",
        Edit::Delete(Rows::Where(in_scope.clone().and(zipper.starts_from(&T, at.clone())))),
    );
    let was_closed = in_scope
        .and(zipper.starts_before(&T, at.clone()))
        .and(zipper.stored_to(&T).at_least(zipper.stored_end(at)))
        .and(zipper.is_closed(&T));
    let mut reopening = vec![(column::name(zipper.to), zipper.stored_open())];
    reopening.extend(job.set_flag(zipper.history.current, true));
    job.write("Reopen the versions that they closed.", Edit::Update(Rows::Where(was_closed), reopening));
}
