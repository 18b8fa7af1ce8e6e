//! Inserts new keys and updates changed ones.

use super::shared::{B, Batch, C, Changes, Counts, Diff, Job, T, Verb, asks, assignments, differ};
use crate::ir::{Column, ColumnRole, Mapping};
use crate::lower::column::stored_type;
use crate::plan::Edit;
use crate::sql::{Expr, Source, TRUE};

/// The columns that an update writes.
fn updated<'a>(job: &Job<'_, 'a>) -> Vec<&'a Column> {
    job.mapped(is_updated)
}

fn is_updated(mapping: &Mapping) -> bool {
    !matches!(mapping.role, ColumnRole::Key | ColumnRole::InsertOnly)
}

/// The columns that an update writes if only those of a fixed size differ, where that spares the row a move.
fn set_in_place<'a>(job: &Job<'_, 'a>) -> Vec<&'a Column> {
    let moves = |columns: &[&Column]| job.setting.engine.moves_rows_for(columns.iter().map(|&own| stored_type(own)));
    if !job.setting.engine.rewrites_columns {
        return Vec::new();
    }
    let is_small = |mapping: &Mapping| stored_type(job.column(mapping.column)).has_fixed_size();
    let has_small = job.output.mappings.iter().any(|mapping| mapping.role == ColumnRole::Tracked && is_small(mapping));
    let few = job.mapped(|mapping| is_updated(mapping) && (mapping.role != ColumnRole::Tracked || is_small(mapping)));
    if has_small && !moves(&few) && moves(&updated(job)) { few } else { Vec::new() }
}

/// Compares the batch with the rows in `old` for which `counts` is true. A row that differs only in the columns
/// `in_place` asks for an overwrite.
pub fn find_changes(
    job: &mut Job,
    batch: Batch,
    (old, counts): (Source, Expr),
    delete_missing: bool,
    in_place: &[&Column],
) -> Changes {
    let batch = job.carry(batch, old.clone(), counts.clone().and(job.is_live(&T)));
    let (small, large): (Vec<_>, Vec<_>) = job
        .with_role(ColumnRole::Tracked)
        .into_iter()
        .partition(|tracked| in_place.iter().any(|own| own.name == tracked.name));
    let is_changed = differ(&large, &B, &T).or(!job.is_live(&T));
    let diff = Diff {
        old: (old, counts),
        is_changed,
        is_overwritten: differ(&small, &B, &T),
        removes_missing: delete_missing,
        kept: Vec::new(),
        derived: Vec::new(),
        undone: !TRUE,
    };
    job.stage_changes(&batch, diff)
}

pub fn load(job: &mut Job, batch: Batch, delete_missing: bool) -> Counts {
    job.guard_keyed_batch(&batch);
    let in_scope = job.joined_in_scope(&T);
    let old = (job.target(&T), in_scope.clone());
    let in_place = set_in_place(job);
    let changes = find_changes(job, batch.clone(), old, delete_missing, &in_place);

    let can_remove = delete_missing || job.output.deleted.is_some();
    let mut survey = job.survey_changes(&changes);
    let inserted = survey.facts.count("inserts", asks(&[Verb::Insert]));
    let updated_rows = survey
        .facts
        .count("updates", asks(if in_place.is_empty() { &[Verb::Update] } else { &[Verb::Update, Verb::Overwrite] }));
    let removed = survey.facts.count("deletes", if can_remove { asks(&[Verb::Delete]) } else { !TRUE });
    job.conclude("Count the changes, and refuse any that cannot be right.", survey);

    let mut facts = job.facts("sizes");
    let is_empty = if delete_missing { job.is_empty(&mut facts, &batch) } else { !TRUE };
    job.learn("", facts);
    job.guard_empty(is_empty, removed.clone(), "delete rows");
    if can_remove {
        job.guard_removed_keys(removed.clone(), in_scope.and(job.is_live(&T)), None);
    }

    let numbers = job.read_numbers();
    job.use_numbers(numbers.as_ref(), inserted.clone());
    let key = job.key();
    let rows = |verb: Verb| changes.rows(asks(&[verb]), key.clone());
    let mut counts = Counts { inserted, updated: updated_rows, ..Counts::none() };
    match job.set_flag(job.table.soft_delete, true) {
        _ if !can_remove => {}
        Some(flag) => {
            job.write("Flag the keys that are gone.", Edit::Update(rows(Verb::Delete), vec![flag]));
            counts = counts.plus(Counts { updated: removed, ..Counts::none() });
        }
        None => {
            job.write("Delete the keys that are gone.", Edit::Delete(rows(Verb::Delete)));
            counts.deleted = removed;
        }
    }
    if !in_place.is_empty() {
        job.write(
            "Update in place the keys whose text has not changed.",
            Edit::Update(rows(Verb::Overwrite), assignments(&in_place)),
        );
    }
    let mut values = assignments(&updated(job));
    values.extend(job.set_flag(job.table.soft_delete, false));
    if !values.is_empty() {
        job.write("Update the keys that changed.", Edit::Update(rows(Verb::Update), values));
    }
    let number = numbers.map(|numbers| (numbers.column.clone(), numbers.next(job.key_of(&C))));
    let insertion = job.insertion(&changes.stage, asks(&[Verb::Insert]), Vec::from_iter(number));
    job.write("Insert the new keys.", insertion);
    counts
}
