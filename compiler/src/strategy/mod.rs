//! From a load to its plan: one file a strategy, and under `shared` what several of them do. None knows an engine.

mod append;
mod cleanup;
mod events;
mod history;
mod preview;
mod replace;
mod replace_partition;
mod rerun;
mod ring;
mod shared;
mod splice;
mod undo;
mod upsert;
mod verify;

use std::sync::Arc;

use self::shared::run_log::{self, Past};
pub use self::shared::watermark::watermarked;
use self::shared::{Batch, Counts, Planner, Target, batch, inputs, missing, watermark};
pub use self::verify::verify;
use crate::ir::{Load, Program, Strategy};
use crate::plan::{Match, Plan, Step};
use crate::sql::TableDefinition;

pub fn load(program: &Program, load: &Load, run_log: &Arc<TableDefinition>) -> Plan {
    let mut planner = Planner::new(program, load, run_log);
    let targets = planner.targets();
    let runs = run(&mut planner, &targets);
    run_log::record(&mut planner, &targets, runs);
    planner.plan.unloads = crate::file::unload(targets.iter().map(|target| target.table));
    planner.finish()
}

/// The plan of a load, showing what it would write instead of writing it.
pub fn preview(program: &Program, load: &Load, run_log: &Arc<TableDefinition>) -> Plan {
    let mut planner = Planner::new(program, load, run_log);
    let targets = planner.targets();
    let runs = run(&mut planner, &targets);
    preview::of(planner.finish(), &targets, runs.into_iter().map(|(_, counts)| counts))
}

/// All of a run but its record.
fn run<'a>(planner: &mut Planner<'a>, targets: &[Target<'a>]) -> Vec<(Past, Counts)> {
    let pasts: Vec<_> = targets.iter().map(|target| run_log::read(planner, target)).collect();
    inputs::stage_files(planner);
    missing::guard(planner, targets);
    let watermarks = watermark::read(planner, targets);
    let batches = batch::map(planner, targets);
    let runs = targets.iter().zip(pasts).zip(batches).map(|((target, past), rows)| {
        inputs::guard_gaps(planner, target, &past);
        let batch = rows.map(|rows| batch::stage(planner, target, rows));
        let counts = write_target(planner, target, batch.as_ref(), &past);
        (past, counts)
    });
    let runs = runs.collect();
    planner.refuse_missing_inputs();
    planner.plan.writes.extend(watermarks);
    runs
}

fn write_target<'a>(planner: &mut Planner<'a>, target: &Target<'a>, batch: Option<&Batch>, past: &Past) -> Counts {
    let (strategy, batch) = (&target.output.strategy, || batch.expect("only `cleanup` has no batch"));
    if strategy.kind().compares() || target.table.surrogate.is_some() && target.load.query.is_some() {
        match_keys(planner, target);
    }
    match *strategy {
        _ if target.output.effective.is_some() => events::load(planner, target, batch(), past),
        Strategy::Replace => replace::load(planner, target, batch()),
        Strategy::Append => append::load(planner, target, batch()),
        Strategy::ReplacePartition { dates_from_batch: false } => replace_partition::load(planner, target, batch()),
        Strategy::ReplacePartition { dates_from_batch: true } => {
            replace_partition::load_dates(planner, target, batch())
        }
        Strategy::Upsert { delete_missing, undo: false } => upsert::load(planner, target, batch(), delete_missing),
        Strategy::Upsert { delete_missing, undo: true } => undo::load(planner, target, batch(), delete_missing, past),
        Strategy::History { close_missing, .. } => history::load(planner, target, batch(), close_missing, past),
        Strategy::Cleanup { retain } => cleanup::load(planner, target, retain),
        Strategy::Ring { retain, bucket } => ring::load(planner, target, batch(), retain, bucket),
    }
}

fn match_keys(planner: &mut Planner, Target { load, output, scope, .. }: &Target) {
    let is_delta = output.strategy.kind().compares() && !load.is_full;
    let searches_batch = load.is_partitioned || matches!(output.strategy, Strategy::Upsert { undo: true, .. });
    planner.step("", Step::Match(Match { is_delta, searches_batch, scope: scope.clone() }));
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
pub fn rewind(program: &Program, load: &Load, run_log: &Arc<TableDefinition>) -> Plan {
    let mut planner = Planner::new(program, load, run_log);
    let targets = planner.targets();
    targets.iter().for_each(|target| rewind_target(&mut planner, target));
    watermark::forget(&mut planner, &targets);
    run_log::forget(&mut planner, &targets);
    planner.finish()
}

fn rewind_target(planner: &mut Planner, target: &Target) {
    match target.output.strategy {
        _ if target.output.effective.is_some() => {
            match_keys(planner, target);
            events::rewind(planner, target);
        }
        Strategy::Upsert { undo: true, .. } => {
            match_keys(planner, target);
            undo::rewind(planner, target);
        }
        Strategy::Replace | Strategy::Cleanup { .. } | Strategy::Upsert { undo: false, .. } => {}
        Strategy::Append => append::rewind(planner, target),
        Strategy::ReplacePartition { dates_from_batch } => replace_partition::rewind(planner, target, dates_from_batch),
        Strategy::Ring { .. } => replace_partition::rewind(planner, target, false),
        Strategy::History { .. } => history::rewind(planner, target),
    }
}
