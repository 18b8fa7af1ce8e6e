//! The rows of the run date, or of each date in the batch, become the batch.

use std::sync::Arc;

use super::shared::{B, Batch, C, Counts, E, Job, R, Swap, T};
use crate::ir::Column;
use crate::lower::{self, column};
use crate::plan::{Edit, Rows};
use crate::sql::{Expr, Ident, Source, flag, int};
use crate::storage::{self, RUN, log};

pub fn partition<'a>(job: &Job<'_, 'a>) -> &'a Column {
    job.column(job.table.partition.expect("the strategy needs a partition"))
}

/// The condition that a row is in the run date's partition.
pub fn is_of_run_date(job: &Job, alias: &Ident) -> Expr {
    let day = partition(job);
    alias.col(&column::name(day)).equals(column::stage(day, lower::run_date()))
}

/// Guards and counts a batch that must lie in the run date's partition.
pub fn guard_one_date(job: &mut Job, batch: &Batch) -> Expr {
    job.guard_whole_batch(batch, |job, survey| {
        let day = partition(job);
        let is_stray = flag(is_of_run_date(job, &B)).equals(int(0));
        let example = column::describe(day, B.col(&column::name(day)));
        survey.forbid(
            "ETL_OUT_OF_SCOPE",
            "strays",
            is_stray,
            Some(example),
            format!("rows whose {} is not the run date", day.name),
        );
    })
}

pub fn load(job: &mut Job, batch: &Batch, dates_from_batch: bool) -> Counts {
    if dates_from_batch || !job.output.allow_empty {
        let table = job.table.name.clone();
        job.plan.refilled.push(table);
    }
    if !dates_from_batch {
        let size = guard_one_date(job, batch);
        let old = Some((is_of_run_date(job, &T), "the run date's rows"));
        return job.swap(batch, size, Swap { old, replaced: None, own: Vec::new() });
    }
    let day = column::name(partition(job));
    let size = job.guard_whole_batch(batch, |job, survey| {
        survey.forbid(
            "ETL_BAD_VALUE",
            "undated",
            B.col(&day).null(),
            job.key_text(&B),
            format!("rows whose {} is NULL", day.text()),
        );
    });
    let dates = job.name("dates");
    job.stage("The dates that the batch replaces.", &dates, batch.rows().select([B.col(&day)]).distinct(), Vec::new());
    let written = Arc::new(storage::written_dates(job.table, job.load));
    let rows = Source::stage(&dates, &C).select([C.col(&day).into(), lower::run_time().named(&RUN)]).into();
    job.edit(&written, "Note the dates, for a rewind.", Edit::Insert { columns: vec![day.clone(), RUN], rows });
    let old = Some((is_listed(&dates, &day), "the rows of those dates"));
    job.swap(batch, size, Swap { old, replaced: None, own: Vec::new() })
}

pub fn rewind(job: &mut Job, dates_from_batch: bool) {
    let declared = partition(job);
    let day = column::name(declared);
    let written = Arc::new(storage::written_dates(job.table, job.load));
    let rewound = if dates_from_batch {
        Source::table(&written.name, &E).select([E.col(&day)]).filter(E.col(&RUN).at_least(lower::run_time()))
    } else {
        let dates = job.run_log().select([column::stage(declared, R.col(&log::RUN_DATE)).named(&day)]);
        dates.filter(job.is_own_run(&R).and(R.col(&log::RUN_TIME).at_least(lower::run_time())))
    };
    let dates = job.name("dates");
    job.stage("The dates that the runs wrote.", &dates, rewound.distinct(), Vec::new());
    job.retire_numbers();
    let rows = Rows::Where(is_listed(&dates, &day).and(job.in_scope(&T)));
    job.write("Remove the rows of those dates.", Edit::Delete(rows));
    if dates_from_batch {
        job.edit(&written, "Forget the dates.", Edit::Delete(Rows::Where(T.col(&RUN).at_least(lower::run_time()))));
    }
}

fn is_listed(dates: &Ident, day: &Ident) -> Expr {
    T.col(day).within(Source::stage(dates, &C).select([C.col(day)]))
}
