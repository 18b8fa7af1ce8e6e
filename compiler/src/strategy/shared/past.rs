//! The run log: what earlier runs mean for this one, and the record of this one.

use super::{Counts, Facts, Job, Planner, R, T, show};
use crate::ir::{Load, Output, Program, Strategy, Type};
use crate::lower::zipper::Zipper;
use crate::lower::{self, convert};
use crate::plan::{Edit, Rows};
use crate::sql::{Expr, Ident, Op, Query, Select, Source, TRUE, any, case, flag, int, text, when};
use crate::storage::{self, log};

const MOMENT: Ident = Ident::plain("moment");

/// How a target knows its runs apart: by date or by time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Date,
    Time,
}

pub struct Past {
    /// This run's number in the log.
    pub number: Expr,
    /// The latest earlier run, where the order of runs matters.
    pub last: Option<Expr>,
    /// For a history: whether this run is not after that one.
    pub is_redo: Option<Expr>,
    /// The first run after this one, where a late one is allowed.
    pub next: Option<Expr>,
    /// Whether no date before this one has been loaded, where that matters.
    pub is_first: Option<Expr>,
    /// A stage with the dates of a table that is being taken over, to be logged as runs.
    adopted: Option<Ident>,
}

impl Clock {
    pub fn of(program: &Program, load: &Load, output: &Output) -> Self {
        let is_by_date = match output.strategy {
            Strategy::History { .. } => {
                Zipper::of(&program[output.table]).is_some_and(|zipper| zipper.moment_type() == Type::Date)
            }
            Strategy::Append => load.is_partitioned,
            _ => false,
        };
        if is_by_date { Self::Date } else { Self::Time }
    }

    pub fn ty(self) -> Type {
        if self == Self::Date { Type::Date } else { Type::Timestamp }
    }

    pub fn this_run(self) -> Expr {
        if self == Self::Date { lower::run_date() } else { lower::run_time() }
    }

    /// This run as companion tables record it.
    pub fn this_run_time(self) -> Expr {
        self.this_run().convert(self.ty(), Type::Timestamp)
    }

    pub fn logged_run(self, alias: &Ident) -> Expr {
        alias.col(&if self == Self::Date { log::RUN_DATE } else { log::RUN_TIME })
    }
}

impl Job<'_, '_> {
    pub fn clock(&self) -> Clock {
        Clock::of(self.setting.program, self.load, self.output)
    }

    pub fn run_log(&self) -> Source {
        Source::table(&self.setting.run_log.name, &R)
    }

    fn identity(&self) -> [Expr; 2] {
        [text(storage::logged_name(&self.load.name)), text(storage::logged_table_name(&self.table.name))]
    }

    /// The condition that a row of the log is about this load and target.
    pub fn is_own_run(&self, alias: &Ident) -> Expr {
        let [load, target] = self.identity();
        alias.col(&log::LOAD).equals(load).and(alias.col(&log::TARGET).equals(target))
    }

    /// A snapshot of every key on one date can be spliced in at any time.
    pub fn takes_late_snapshots(&self) -> bool {
        matches!(self.output.strategy, Strategy::History { close_missing: true, .. })
            && self.load.is_partitioned
            && self.output.mappings.iter().all(|mapping| !mapping.carry)
    }

    pub fn read_past(&mut self) -> Past {
        let (clock, strategy) = (self.clock(), &self.output.strategy);
        let logged = clock.logged_run(&R);
        let mut facts = self.facts("log");
        let number =
            facts.add("this_number", Type::BigInt, R.col(&log::NUMBER).apply(Op::Max).or_else(int(0)) + int(1));
        let is_ordered = matches!(strategy, Strategy::Replace | Strategy::Upsert { .. } | Strategy::History { .. });
        let last = (is_ordered && self.output.effective.is_none())
            .then(|| facts.add("last_run", clock.ty(), logged.clone().apply(Op::Max)));
        let added_rows = logged.equals(clock.this_run()).and(R.col(&log::INSERTED).above(int(0)));
        let repeats = (*strategy == Strategy::Append).then(|| facts.count("repeats", added_rows));
        let (run_log, is_own) = (self.run_log(), self.is_own_run(&R));
        let comment = format!("Look up the earlier runs into {}.", self.table.name);
        self.learn_from(comment, facts, run_log, is_own);

        let this_run = show(clock.this_run(), clock.ty());
        if let Some(repeats) = repeats {
            let cause = [text("the run of "), this_run.clone(), text(" has already added its rows")];
            self.refuse("ETL_ALREADY_LOADED", repeats.above(int(0)), cause);
        }
        if let Some((zipper, open)) = Zipper::of(self.table).and_then(|zipper| Some((zipper, zipper.open_moment()?))) {
            let is_too_late = clock.this_run().convert(clock.ty(), zipper.moment_type()).at_least(open);
            self.refuse(
                "ETL_BAD_RUN_DATE",
                is_too_late,
                [this_run.clone(), text(" is not before the end of open versions")],
            );
        }
        let mut past = Past { number, last, is_redo: None, next: None, is_first: None, adopted: None };
        if let (Some(zipper), Some(last)) = (Zipper::of(self.table), past.last.clone()) {
            self.adopt_dates(zipper, last, &mut past);
        }
        if let Some(last) = past.last.clone().filter(|_| past.next.is_none()) {
            let cause =
                [this_run, text(" is before the last run, "), show(last.clone(), clock.ty()), text("; rewind first")];
            self.refuse("ETL_OUT_OF_ORDER", clock.this_run().below(last), cause);
        }
        past
    }

    /// Until the log has a run, the dates in a history table count as runs.
    fn adopt_dates(&mut self, zipper: Zipper, last_logged: Expr, past: &mut Past) {
        const D: Ident = Ident::plain("d");
        let clock = self.clock();
        let comment = "With no run logged, the dates that the table already has count as runs.";
        let unlogged = last_logged.clone().null().and(self.in_scope(&T));
        let as_run = |moment: Expr| convert::cast(moment, zipper.moment_type(), clock.ty());
        let (start, end) = (as_run(zipper.start(&T)), as_run(zipper.end(&T)));
        let has_first_from = matches!(self.output.strategy, Strategy::History { first_from: Some(_), .. });
        let mut facts = self.facts("past");
        let mut note_last = |facts: &mut Facts, last: Expr| {
            past.last = Some(facts.add("last_run", clock.ty(), last.clone()));
            past.is_redo = Some(facts.add("is_redo", Type::Int, flag(clock.this_run().at_most(last))).equals(int(1)));
        };
        if !self.takes_late_snapshots() && !has_first_from {
            let latest = case([(zipper.is_closed(&T), end)], start).apply(Op::Max);
            let last = last_logged.or_else(self.target(&T).aggregate(latest, unlogged));
            note_last(&mut facts, D.col(&MOMENT));
            return self.learn_from(comment, facts, Source::query(Select::values([last.named(&MOMENT)]), &D), TRUE);
        }

        // Splicing can merge these dates out of the table, so they go into the log.
        let adopted = self.name("adopted");
        let starts = self.target(&T).select([start.named(&MOMENT)]).filter(unlogged.clone());
        let ends = self.target(&T).select([end]).filter(unlogged.and(zipper.is_closed(&T)));
        let dates = Source::query(Query::union([starts, ends]), &D).select([D.col(&MOMENT)]).distinct();
        self.stage(comment, &adopted, dates, Vec::new());
        let logged = self
            .run_log()
            .select([clock.logged_run(&R).named(&MOMENT), R.col(&log::NUMBER).into()])
            .filter(self.is_own_run(&R));
        let runs =
            Source::query(Query::union([logged, Source::stage(&adopted, &D).select([D.col(&MOMENT), int(0)])]), &R);
        let run = R.col(&MOMENT);
        note_last(&mut facts, run.clone().apply(Op::Max));
        if self.takes_late_snapshots() {
            past.next = Some(facts.add(
                "next_run",
                clock.ty(),
                when(run.clone().above(clock.this_run()), run.clone()).apply(Op::Min),
            ));
        }
        if has_first_from {
            let is_earlier = run.below(clock.this_run()).or(R.col(&log::NUMBER).equals(int(0)));
            past.is_first = Some(facts.count("earlier_runs", is_earlier).equals(int(0)));
        }
        self.learn_from("", facts, runs, TRUE);
        past.adopted = Some(adopted);
    }

    fn log_row(&self, number: Expr, [date, time]: [Expr; 2], counts: Counts) -> Select {
        let rest = [number, date, time, lower::now(), counts.inserted, counts.updated, counts.deleted];
        let values = self.identity().into_iter().chain(rest);
        Select::values(values.zip(&self.setting.run_log.columns).map(|(value, column)| value.named(&column.name)))
    }
}

impl Planner<'_> {
    pub fn record(&mut self, runs: Vec<(Past, Counts)>) {
        let mut rows = Vec::new();
        for (position, (past, counts)) in runs.into_iter().enumerate() {
            let job = self.job(position);
            rows.push(job.log_row(past.number, [lower::run_date(), lower::run_time()], counts));
            if let Some(adopted) = past.adopted {
                let moment = [Type::Date, Type::Timestamp].map(|ty| R.col(&MOMENT).convert(job.clock().ty(), ty));
                rows.push(Select {
                    from: Some(Source::stage(&adopted, &R)),
                    ..job.log_row(int(0), moment, Counts::none())
                });
            }
        }
        let rows = Query::union(rows);
        self.edit(&self.setting.run_log, "Record the run.", Edit::Insert { columns: rows.columns(), rows });
    }

    pub fn forget_runs(&mut self) {
        let forgotten = (0..self.load.outputs.len()).map(|position| {
            let job = self.job(position);
            job.is_own_run(&T).and(job.clock().logged_run(&T).at_least(job.clock().this_run()))
        });
        let forgotten = any(forgotten);
        self.edit(&self.setting.run_log, "Forget the runs.", Edit::Delete(Rows::Where(forgotten)));
    }
}
