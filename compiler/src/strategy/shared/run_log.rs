//! The run log: what earlier runs mean for this one, and the record of this one.

use super::{Planner, R, T, Target};
use crate::ir::{Strategy, Type};
use crate::plan::{Edit, Selection};
use crate::refusal::Code;
use crate::sql::{Expr, Field, Ident, Query, Select, Source, TRUE, any, case, int, text, when};
use crate::storage::{self, log};
use crate::value::convert::{self, show};
use crate::value::{self, zipper::Zipper};

/// How a target knows its runs apart: by date or by time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Date,
    Time,
}

pub struct Past {
    /// This run's number in the log.
    pub number: Expr,
    /// The latest earlier run, where the order of runs matters. It is NULL before the first.
    pub last: Option<Expr>,
    /// The first run after this one, where a late one is allowed.
    pub next: Option<Expr>,
    /// Whether no date before this one has been loaded, where that matters.
    pub is_first: Option<Expr>,
    /// A stage with the dates of a table that is being taken over, to be logged as runs.
    adopted: Option<Ident>,
}

/// How many rows a run writes to its target.
#[derive(Clone)]
pub struct Counts {
    pub inserted: Expr,
    pub updated: Expr,
    pub deleted: Expr,
}

impl Counts {
    pub const NONE: Self = Self { inserted: int(0), updated: int(0), deleted: int(0) };

    pub fn plus(self, other: Self) -> Self {
        let add = |a: Expr, b: Expr| {
            [a, b].into_iter().filter(|count| *count != int(0)).reduce(|a, b| a + b).unwrap_or(int(0))
        };
        Self {
            inserted: add(self.inserted, other.inserted),
            updated: add(self.updated, other.updated),
            deleted: add(self.deleted, other.deleted),
        }
    }
}

impl Clock {
    pub fn of(target: &Target) -> Self {
        let is_by_date = match target.output.strategy {
            Strategy::History { .. } => {
                Zipper::of(target.table).is_some_and(|zipper| zipper.moment_type() == Type::Date)
            }
            Strategy::Append => target.load.is_partitioned,
            _ => false,
        };
        if is_by_date { Self::Date } else { Self::Time }
    }

    pub fn ty(self) -> Type {
        if self == Self::Date { Type::Date } else { Type::Timestamp }
    }

    pub fn this_run(self) -> Expr {
        if self == Self::Date { value::run_date() } else { value::run_time() }
    }

    /// This run as companion tables record it.
    pub fn this_run_time(self) -> Expr {
        self.this_run().convert(self.ty(), Type::Timestamp)
    }

    pub fn logged_run(self, alias: &Ident) -> Expr {
        alias.col(if self == Self::Date { log::RUN_DATE } else { log::RUN_TIME })
    }

    fn moment(self) -> Field {
        Field::plain("moment", self.ty())
    }
}

/// The log under the alias `R`, and the condition that a row is about this load and target.
pub fn own_runs(planner: &Planner, target: &Target) -> (Source, Expr) {
    (Source::table(&planner.run_log.name, &R), is_own(target, &R))
}

fn identity(target: &Target) -> [Expr; 2] {
    [text(storage::logged_name(&target.load.name)), text(storage::logged_table_name(&target.table.name))]
}

fn is_own(target: &Target, alias: &Ident) -> Expr {
    let [load, table] = identity(target);
    alias.col(log::LOAD).equals(load).and(alias.col(log::TARGET).equals(table))
}

/// Looks the earlier runs up, and refuses a run that may not follow them.
pub fn read(planner: &mut Planner, target: &Target) -> Past {
    let (clock, strategy, zipper) = (Clock::of(target), &target.output.strategy, Zipper::of(target.table));
    let mut facts = target.facts("log");
    let number = facts.add("this_number", Type::BigInt, R.col(log::NUMBER).max().or_else(int(0)) + int(1));
    let is_ordered =
        (*strategy == Strategy::Replace || strategy.kind().compares()) && target.output.effective.is_none();
    let last = is_ordered.then(|| facts.add("last_run", clock.ty(), clock.logged_run(&R).max()));
    let added_rows = clock.logged_run(&R).equals(clock.this_run()).and(R.col(log::INSERTED).above(int(0)));
    let repeats = (*strategy == Strategy::Append).then(|| facts.count("repeats", added_rows));
    let (runs, is_own) = own_runs(planner, target);
    planner.aggregate(format!("Look up the earlier runs into {}.", target.table.name), facts, runs, is_own);

    let mut past = Past { number, last, next: None, is_first: None, adopted: None };
    if let Some((zipper, last)) = zipper.zip(past.last.clone()) {
        adopt_dates(planner, target, zipper, last, &mut past);
    }
    let this_run = show(clock.this_run());
    if let Some(repeats) = repeats {
        let cause = [text("the run of "), this_run.clone(), text(" has already added its rows")];
        planner.refuse(target, Code::AlreadyLoaded, repeats.above(int(0)), cause);
    }
    if let Some((zipper, open)) = zipper.zip(zipper.and_then(|zipper| zipper.open_moment())) {
        let is_too_late = clock.this_run().convert(clock.ty(), zipper.moment_type()).at_least(open);
        planner.refuse(
            target,
            Code::BadRunDate,
            is_too_late,
            [text("the run date is not before the end of open versions")],
        );
    }
    if let Some(last) = past.last.clone().filter(|_| past.next.is_none()) {
        let cause = [this_run, text(" is before the last run, "), show(last.clone()), text("; rewind first")];
        planner.refuse(target, Code::OutOfOrder, clock.this_run().below(last), cause);
    }
    past
}

/// Until the log has a run, the dates in a history table count as runs.
fn adopt_dates(planner: &mut Planner, target: &Target, zipper: Zipper, last_logged: Expr, past: &mut Past) {
    const COMMENT: &str = "With no run logged, the dates that the table already has count as runs.";
    let (clock, mut facts) = (Clock::of(target), target.facts("past"));
    let unlogged = last_logged.clone().null().and(target.scope.clone());
    let [start, end] =
        [zipper.start(&T), zipper.end(&T)].map(|moment| convert::widen(moment, zipper.moment_type(), clock.ty()));
    // A snapshot of every key on one date can be spliced in at any time.
    let takes_late_snapshots = matches!(target.output.strategy, Strategy::History { close_missing: true, .. })
        && target.load.is_partitioned
        && target.output.mappings.iter().all(|mapping| !mapping.carry);
    let has_first_from = matches!(target.output.strategy, Strategy::History { first_from: Some(_), .. });
    if !takes_late_snapshots && !has_first_from {
        let latest = case([(zipper.is_closed(&T), end)], start).max();
        past.last = Some(facts.add("last_run", clock.ty(), last_logged.or_else(latest)));
        return planner.aggregate(COMMENT, facts, target.rows(&T), unlogged);
    }

    // Splicing can merge these dates out of the table, so they go into the log.
    let (adopted, run) = (target.name("adopted"), R.col(clock.moment()));
    let starts = target.rows(&T).select([start.named(clock.moment())]).filter(unlogged.clone());
    let ends = target.rows(&T).select([end]).filter(unlogged.and(zipper.is_closed(&T)));
    planner.stage(
        COMMENT,
        &adopted,
        Source::query(Query::union([starts, ends]), &R).select([run.clone()]).distinct(),
        &[],
    );
    past.last = Some(facts.add("last_run", clock.ty(), run.clone().max()));
    let later = when(run.clone().above(clock.this_run()), run.clone());
    past.next = takes_late_snapshots.then(|| facts.add("next_run", clock.ty(), later.min()));
    let is_earlier = run.clone().below(clock.this_run()).or(R.col(log::NUMBER).equals(int(0)));
    past.is_first = has_first_from.then(|| facts.count("earlier_runs", is_earlier).equals(int(0)));
    let (runs, is_own) = own_runs(planner, target);
    let logged = runs.select([clock.logged_run(&R).named(clock.moment()), R.col(log::NUMBER).into()]).filter(is_own);
    let runs = Query::union([logged, Source::stage(&adopted, &R).select([run, int(0)])]);
    planner.aggregate("", facts, Source::query(runs, &R), TRUE);
    past.adopted = Some(adopted);
}

pub fn record(planner: &mut Planner, targets: &[Target], runs: Vec<(Past, Counts)>) {
    let mut rows = Vec::new();
    for (target, (past, counts)) in targets.iter().zip(runs) {
        let row = |number: Expr, [date, time]: [Expr; 2], counts: Counts| {
            let rest = [number, date, time, value::now(), counts.inserted, counts.updated, counts.deleted];
            let values = identity(target).into_iter().chain(rest);
            Select::values(values.zip(&planner.run_log.columns).map(|(value, column)| value.named(column)))
        };
        rows.push(row(past.number, [value::run_date(), value::run_time()], counts));
        if let Some(adopted) = past.adopted {
            let clock = Clock::of(target);
            let moment = [Type::Date, Type::Timestamp].map(|ty| R.col(clock.moment()).convert(clock.ty(), ty));
            rows.push(Select { from: Some(Source::stage(&adopted, &R)), ..row(int(0), moment, Counts::NONE) });
        }
    }
    planner.plan.edit(planner.run_log, "Record the run.", Edit::Insert(Query::union(rows)));
}

pub fn forget(planner: &mut Planner, targets: &[Target]) {
    let is_rewound = |target: &Target| {
        is_own(target, &T).and(Clock::of(target).logged_run(&T).at_least(Clock::of(target).this_run()))
    };
    planner.plan.edit(
        planner.run_log,
        "Forget the runs.",
        Edit::Delete(Selection::Where(any(targets.iter().map(is_rewound)))),
    );
}
