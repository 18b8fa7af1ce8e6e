//! Removes what bears on no kept day.

use std::sync::Arc;

use super::shared::{Counts, E, Job, T, items, show};
use crate::ir::{Retention, Type};
use crate::lower::zipper::Zipper;
use crate::lower::{self, column, convert};
use crate::plan::{Edit, Rows};
use crate::sql::{Expr, Op, Source, TRUE, int, text};
use crate::storage::{self, AT};

pub fn load(job: &mut Job, retain: Retention) -> Counts {
    let tomorrow = lower::now().convert(Type::Timestamp, Type::Date).apply(Op::ShiftDays(1));
    let cause =
        [show(lower::run_date(), Type::Date), text(" is after tomorrow, and would remove rows that are still kept")];
    job.refuse("ETL_BAD_RUN_DATE", lower::run_date().above(tomorrow), cause);

    let first_kept = match retain {
        Retention::Days(days) => lower::run_date().apply(Op::ShiftDays(1 - i64::from(days))),
        Retention::Months(months) => {
            lower::run_date().apply(Op::MonthStart).apply(Op::ShiftMonths(1 - i64::from(months)))
        }
    };
    let mut facts = job.facts("kept");
    let first_kept = facts.add("first_day", Type::Date, first_kept);
    job.learn("Find the first day that is kept, and count the rows that bear on none.", facts);

    let zipper = Zipper::of(job.table);
    let is_expired = match zipper {
        Some(zipper) => {
            let first_moment = convert::cast(first_kept, Type::Date, zipper.moment_type());
            zipper.stored_to(&T).at_most(zipper.stored_end(first_moment)).and(zipper.is_closed(&T))
        }
        None => {
            let day = super::replace_partition::partition(job);
            T.col(&column::name(day)).below(column::stage(day, first_kept))
        }
    };
    let in_scope = job.in_scope(&T);
    let mut facts = job.facts("old");
    let expired = facts.count("expired_rows", is_expired.clone());
    let all_rows = facts.count("all_rows", TRUE);
    let target = job.target(&T);
    job.learn_from("", facts, target, in_scope.clone());
    if !job.output.allow_empty {
        let empties = expired.clone().above(int(0)).and(expired.clone().equals(all_rows.clone()));
        let cause = [
            text("it would remove every row: "),
            show(expired.clone(), Type::BigInt),
            text("; if that is right, set allow_empty"),
        ];
        job.refuse("ETL_EMPTY_SOURCE", empties, cause);
    }
    job.guard_removed(TRUE, expired.clone(), all_rows);

    let is_expired = is_expired.and(in_scope);
    job.retire_numbers();
    if let Some(zipper) = zipper {
        remove_events(job, zipper, &is_expired);
    }
    job.write("Remove them.", Edit::Delete(Rows::Where(is_expired)));
    Counts { deleted: expired, ..Counts::none() }
}

/// Removes the events before the end of a version that goes. The one at its end stays, as it bears on what follows.
fn remove_events(job: &mut Job, zipper: Zipper, is_expired: &Expr) {
    let (program, table, id) = (job.setting.program, job.table, job.output.table);
    let writers = program.loads.iter().flat_map(|load| load.outputs.iter().map(move |output| (load, output)));
    for (index, (load, output)) in
        writers.filter(|(_, output)| output.table == id && output.effective.is_some()).enumerate()
    {
        let events = Arc::new(storage::events(table, load, output));
        let on: Vec<_> = job.key().into_iter().chain([AT]).collect();
        let is_covered =
            job.target(&T).has(job.same_key(&T, &E).and(is_expired.clone()).and(E.col(&AT).below(zipper.end(&T))));
        let stage = job.name(&format!("old_events_{}", index + 1));
        let expired = Source::table(&events.name, &E).select(items(&on, &E)).filter(is_covered).distinct();
        job.stage(format!("Find the events of {} behind those rows.", load.name), &stage, expired, Vec::new());
        job.edit(&events, "Remove the events.", Edit::Delete(Rows::Staged { stage, filter: TRUE, on, row_id: None }));
    }
}
