//! What a load reads, and the guard against skipping a day of it.

use rustc_hash::FxHashSet;

use super::run_log::{Clock, Past};
use super::{Planner, Target};
use crate::file;
use crate::ir::{self, Input, Load, Mode, Period, Program, Relation, TableId, Type, ViewId};
use crate::refusal::Code;
use crate::sql::{Expr, Ident, text};
use crate::value::{self, column, convert::show};

const S: Ident = Ident::plain("s");

/// A table that a load's query reads, itself or through views.
pub struct TableInput<'a> {
    pub table: TableId,
    pub input: &'a Input,
}

/// Each table once for each period, without those in subqueries.
pub fn tables<'a>(program: &'a Program, load: &'a Load) -> Vec<TableInput<'a>> {
    let mut found: Vec<TableInput> = Vec::new();
    let mut seen = FxHashSet::<ViewId>::default();
    let mut pending = Vec::from_iter(&load.query);
    while let Some(query) = pending.pop() {
        for input in &query.inputs {
            match input.relation {
                Relation::Table(table)
                    if !found.iter().any(|read| read.table == table && read.input.period == input.period) =>
                {
                    found.push(TableInput { table, input });
                }
                Relation::View(view) if seen.insert(view) => {
                    pending.extend(program[view].branches.iter().rev().map(|branch| &branch.query))
                }
                _ => {}
            }
        }
    }
    found.retain(|read| load.outputs.iter().all(|output| output.table != read.table));
    found
}

pub fn stage_files(planner: &mut Planner) {
    for &id in &planner.load.reads {
        let number = planner.lower.staged.len() + 1;
        if let Some(stage) = file::stage(&mut planner.plan.steps, &planner.load.name.text, &planner.program[id], number)
        {
            planner.lower.staged.insert(id, stage);
        }
    }
}

pub fn guard_gaps(planner: &mut Planner, target: &Target, past: &Past) {
    const ADVICE: &str = "no run has loaded; load that date first, or set allow_gaps";
    let is_guarded = target.output.strategy.kind().compares() && !target.output.allow_gaps;
    let Some(last) = past.last.clone().filter(|_| is_guarded) else { return };
    let last_date = last.convert(Clock::of(target).ty(), Type::Date);
    let mut facts = target.facts("gaps");
    let mut refusals = Vec::new();
    for TableInput { table: id, input } in tables(planner.program, planner.load) {
        let (table, number) = (&planner.program[id], refusals.len() + 1);
        if let Some(first) =
            file::skipped(&mut planner.plan.steps, table, || target.name(&format!("unread{number}")), &last_date)
        {
            refusals.push((
                first.clone().not_null(),
                [text("the file "), first, text(format!(" is of a date that {ADVICE}"))],
            ));
        } else if let Some((first, ty)) = first_skipped(planner, id, &input.period, &last_date) {
            let first = facts.add(&format!("skipped_{number}"), ty, first);
            let cause =
                [text(format!("{} has rows for ", table.name)), show(first.clone()), text(format!(", which {ADVICE}"))];
            refusals.push((first.not_null(), cause));
        }
    }
    planner.compute("Refuse to skip a date that has rows.", facts);
    refusals.into_iter().for_each(|(condition, cause)| planner.refuse(target, Code::Gap, condition, cause));
}

/// The first partition between those that the last run read and this one reads, if the input is read a day at a time.
fn first_skipped(planner: &mut Planner, id: TableId, period: &Period, last_date: &Expr) -> Option<(Expr, Type)> {
    let (table, lower) = (&planner.program[id], &mut planner.lower);
    let day = &table.columns[table.partition.filter(|_| table.history.is_none())?];
    let date_read = match period {
        Period::Changes => &ir::Expr::RUN_DATE,
        Period::AsOf(moment) if table.mode == Mode::Incremental && moment.is_constant() => moment,
        _ => return None,
    };
    let [read_last, read_now] = [last_date.clone(), value::run_date()].map(|date| {
        lower.run_date = date;
        lower.stored_day(day, date_read)
    });
    let is_skipped = S.col(day).above(read_last).and(S.col(day).below(read_now));
    Some((lower.table(id, &S).aggregate(S.col(day).min(), is_skipped), column::staged_type(day)))
}
