//! From a load to its plan: one file a strategy, and under `shared` what several of them do. None names a dialect.

mod append;
mod cleanup;
mod events;
mod history;
mod preview;
mod replace;
mod replace_partition;
mod ring;
mod shared;
mod splice;
mod undo;
mod upsert;
mod verify;

pub use self::shared::{ACTION, Setting, watermarked};
use self::shared::{Counts, Job, Planner};
pub use self::verify::verify;
use crate::ir::{Load, Program, Strategy};
use crate::plan::Plan;

pub fn load(setting: &Setting, load: &Load) -> Plan {
    let mut planner = Planner::new(setting, load);
    let runs = prepare(&mut planner);
    planner.record(runs);
    planner.plan.unloads =
        crate::file::unload(load.outputs.iter().map(|output| &setting.program[output.table]), setting.files);
    planner.finish()
}

/// The plan of a load, showing what it would write instead of writing it.
pub fn preview(setting: &Setting, load: &Load) -> Plan {
    let mut planner = Planner::new(setting, load);
    let runs = prepare(&mut planner);
    preview::of(planner.finish(), setting.program, load, runs.into_iter().map(|(_, counts)| counts))
}

fn prepare(planner: &mut Planner) -> Vec<(shared::Past, Counts)> {
    planner.read_run_date();
    let outputs = 0..planner.load.outputs.len();
    let pasts: Vec<_> = outputs.clone().map(|position| planner.job(position).read_past()).collect();
    planner.read_files();
    planner.guard_inputs();
    let watermarks = planner.read_watermarks();
    let batches = planner.batch_queries();
    let runs = outputs.zip(pasts).zip(batches).map(|((position, past), rows)| {
        let job = &mut planner.job(position);
        job.guard_gaps(&past);
        let batch = rows.map(|rows| job.stage_batch(rows));
        let counts = job.with_linear_joins(|job| match (&job.output.strategy, batch) {
            (Strategy::Cleanup { retain }, _) => cleanup::load(job, *retain),
            (_, None) => unreachable!("only `cleanup` has no batch"),
            (_, Some(batch)) if job.output.effective.is_some() => events::load(job, &batch, &past),
            (Strategy::Replace, Some(batch)) => replace::load(job, &batch),
            (Strategy::Append, Some(batch)) => append::load(job, &batch),
            (Strategy::ReplacePartition { dates_from_batch }, Some(batch)) => {
                replace_partition::load(job, &batch, *dates_from_batch)
            }
            (Strategy::Ring { retain, bucket }, Some(batch)) => ring::load(job, &batch, *retain, *bucket),
            (Strategy::Upsert { delete_missing, undo: false }, Some(batch)) => {
                upsert::load(job, batch, *delete_missing)
            }
            (Strategy::Upsert { delete_missing, undo: true }, Some(batch)) => {
                undo::load(job, batch, *delete_missing, &past)
            }
            (Strategy::History { close_missing, .. }, Some(batch)) => history::load(job, batch, *close_missing, &past),
        });
        (past, counts)
    });
    let runs = runs.collect();
    planner.plan.writes.extend(watermarks);
    runs
}

/// Whether the rows that the load's runs wrote can be told from others.
pub fn has_rewind(program: &Program, load: &Load) -> bool {
    load.outputs.iter().all(|output| {
        let owns_its_rows = !output.is_shared || output.scope.is_some();
        match output.strategy {
            _ if output.effective.is_some() => owns_its_rows,
            Strategy::Append => owns_its_rows && append::stamp(program, load, output).is_some(),
            _ => true,
        }
    })
}

/// Only for a load that [`has_rewind`].
pub fn rewind(setting: &Setting, load: &Load) -> Plan {
    let mut planner = Planner::new(setting, load);
    planner.read_run_date();
    for position in 0..load.outputs.len() {
        rewind_target(&mut planner.job(position));
    }
    planner.forget_watermarks();
    planner.forget_runs();
    planner.finish()
}

fn rewind_target(job: &mut Job) {
    match job.output.strategy {
        _ if job.output.effective.is_some() => job.with_linear_joins(events::rewind),
        Strategy::Replace | Strategy::Cleanup { .. } | Strategy::Upsert { undo: false, .. } => {}
        Strategy::Append => append::rewind(job),
        Strategy::ReplacePartition { dates_from_batch } => replace_partition::rewind(job, dates_from_batch),
        Strategy::Ring { .. } => replace_partition::rewind(job, false),
        Strategy::Upsert { undo: true, .. } => job.with_linear_joins(undo::rewind),
        Strategy::History { .. } => history::rewind(job),
    }
}
