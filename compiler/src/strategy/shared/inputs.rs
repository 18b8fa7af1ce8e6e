//! Guards on what a load reads: inputs that have not arrived, and days that would be skipped.

use rustc_hash::FxHashSet;

use super::{Facts, Job, Past, Planner, show};
use crate::file;
use crate::ir::{self, Input, Mode, Period, Program, Relation, TableId, Type, ViewId};
use crate::lower::{self, column, is_constant};
use crate::sql::{Ident, Op, TRUE, flag, int, text};

const S: Ident = Ident::plain("s");

/// A table that a query reads, itself or through views.
pub struct Read<'a> {
    pub table: TableId,
    pub input: &'a Input,
    /// It, or a view that reads it, is joined.
    pub is_joined: bool,
}

pub fn reads<'a>(program: &'a Program, query: Option<&'a ir::Query>) -> Vec<Read<'a>> {
    let mut found: Vec<Read> = Vec::new();
    let mut seen = FxHashSet::<(ViewId, bool)>::default();
    let mut pending = Vec::from_iter(query.map(|query| (query, false)));
    while let Some((query, is_in_join)) = pending.pop() {
        for input in &query.inputs {
            let is_joined = is_in_join || input.join.is_some();
            match input.relation {
                Relation::Table(table) => {
                    match found.iter_mut().find(|read| read.table == table && read.input.period == input.period) {
                        Some(read) => read.is_joined |= is_joined,
                        None => found.push(Read { table, input, is_joined }),
                    }
                }
                Relation::View(view) if seen.insert((view, is_joined)) => {
                    pending.extend(program[view].branches.iter().rev().map(|branch| (&branch.query, is_joined)));
                }
                Relation::View(_) => {}
            }
        }
    }
    found
}

impl Planner<'_> {
    pub fn read_files(&mut self) {
        let program = self.setting.program;
        for &id in &self.load.reads {
            let number = self.lower.staged.len() + 1;
            if let Some((stage, steps)) = file::stage(&self.load.name.text, &program[id], number, self.setting.files) {
                self.lower.staged.insert(id, stage);
                self.plan.steps.extend(steps);
            }
        }
    }

    pub fn guard_inputs(&mut self) {
        let program = self.setting.program;
        let mut facts = Facts::new(Ident::plain("etlc_inputs"));
        let mut refusals = Vec::new();
        for Read { table: id, input, is_joined } in reads(program, self.load.query.as_ref()) {
            let table = &program[id];
            let is_own = self.load.outputs.iter().any(|output| output.table == id);
            if is_own || !(input.period == Period::Changes || is_joined && table.mode == Mode::Full && !table.optional)
            {
                continue;
            }
            let is_dated = table.history.is_none()
                && match &input.period {
                    Period::All => false,
                    Period::AsOf(moment) => is_constant(moment),
                    Period::Between(days) => days.iter().all(is_constant),
                    Period::Changes => true,
                };
            let rows = if is_dated { self.lower.period(table, &S, &input.period) } else { TRUE };
            let has_rows = flag(self.lower.table(id, &S).has(rows));
            let has_rows = facts.add(&format!("has_rows_{}", refusals.len() + 1), Type::Int, has_rows);
            let when = if is_dated { " for the date that is read" } else { "" };
            let advice = if input.period == Period::Changes { "" } else { "; if it may be empty, declare it optional" };
            refusals.push((has_rows.equals(int(0)), format!("{} has no rows{when}{advice}", table.name)));
        }
        self.learn("Refuse to load while an input has not arrived.", facts);
        for (condition, cause) in refusals {
            self.refuse_load("ETL_MISSING_INPUT", condition, [text(cause)]);
        }
    }
}

impl Job<'_, '_> {
    pub fn guard_gaps(&mut self, past: &Past) {
        let is_cumulative = matches!(self.output.strategy, ir::Strategy::Upsert { .. } | ir::Strategy::History { .. });
        let Some(last) = past.last.clone().filter(|_| is_cumulative && !self.output.allow_gaps) else { return };
        let last_date = last.convert(self.clock().ty(), Type::Date);
        let program = self.setting.program;
        let run_date = ir::Expr { kind: ir::ExprKind::RunDate, ty: Type::Date };
        let mut facts = self.facts("gaps");
        let mut refusals = Vec::new();
        for Read { table: id, input, .. } in reads(program, self.load.query.as_ref()) {
            let table = &program[id];
            let is_own = self.load.outputs.iter().any(|output| output.table == id);
            let stage = || self.name(&format!("unread{}", refusals.len() + 1));
            if let Some((steps, first)) = file::skipped(table, stage, &last_date, self.setting.files) {
                self.plan.steps.extend(steps);
                let cause = [
                    text("the file "),
                    first.clone(),
                    text(" is of a date that no run has loaded; load that date first, or set allow_gaps"),
                ];
                refusals.push((first.not_null(), cause));
                continue;
            }
            let Some(day) = table.partition.filter(|_| table.history.is_none() && !is_own) else { continue };
            let date_read = match &input.period {
                Period::Changes => &run_date,
                Period::AsOf(moment) if table.mode == Mode::Incremental && is_constant(moment) => moment,
                _ => continue,
            };
            let day = &table.columns[day];
            self.lower.run_date = last_date.clone();
            let read_last = self.lower.stored_day(day, date_read);
            self.lower.run_date = lower::run_date();
            let stored = S.col(&column::name(day));
            let is_skipped =
                stored.clone().above(read_last).and(stored.clone().below(self.lower.stored_day(day, date_read)));
            let first = self.lower.table(id, &S).aggregate(stored.apply(Op::Min), is_skipped);
            let ty = column::staged_type(day);
            let first = facts.add(&format!("skipped_{}", refusals.len() + 1), ty, first);
            let cause = [
                text(format!("{} has rows for ", table.name)),
                show(first.clone(), ty),
                text(", which no run has loaded; load that date first, or set allow_gaps"),
            ];
            refusals.push((first.not_null(), cause));
        }
        self.learn("Refuse to skip a date that has rows.", facts);
        for (condition, cause) in refusals {
            self.refuse("ETL_GAP", condition, cause);
        }
    }
}
