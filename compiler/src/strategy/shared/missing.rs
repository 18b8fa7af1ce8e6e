//! Refuses to load while a full input has not arrived, wherever it is read.

use rustc_hash::FxHashSet;

use super::{Planner, R, Target};
use crate::ir::{
    self, ExprKind, Input, JoinKind, Load, Mode, Period, Program, Query, Relation, Role, Strategy, TableId, Type,
    ViewId,
};
use crate::plan::Facts;
use crate::refusal::Code;
use crate::sql::{Expr, FALSE, Guard, Ident, Source, TRUE, all, flag, int, text};
use crate::storage::{log, logged_name, logged_table_name};
use crate::value::convert;

const S: Ident = Ident::plain("s");

/// How a load uses a table. Of several uses, the last here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Use {
    /// The batch is made of its rows.
    From,
    /// It is one branch of a union, or in a subquery.
    Part,
    /// It is joined, or a check reads it.
    Lookup,
}

struct Uses<'a> {
    program: &'a Program,
    found: Vec<(TableId, &'a Period, Use)>,
    seen: FxHashSet<(ViewId, Use)>,
}

impl<'a> Uses<'a> {
    fn of(program: &'a Program, load: &'a Load) -> Vec<(TableId, &'a Period, Use)> {
        let mut uses = Self { program, found: Vec::new(), seen: FxHashSet::default() };
        load.query.iter().for_each(|query| uses.query(query, Use::From));
        for output in &load.outputs {
            output.row_values().for_each(|value| uses.subqueries(value, Use::Part));
            output.checks.iter().for_each(|check| uses.subqueries(&check.condition, Use::Lookup));
        }
        uses.found.retain(|(table, ..)| load.outputs.iter().all(|output| output.table != *table));
        uses.found
    }

    fn query(&mut self, query: &'a Query, outer: Use) {
        for Input { relation, period, join, .. } in &query.inputs {
            let own = if join.is_some() { Use::Lookup } else { outer };
            match *relation {
                Relation::Table(table) => {
                    match self.found.iter_mut().find(|(other, days, _)| *other == table && *days == period) {
                        Some((.., known)) => *known = own.max(*known),
                        None => self.found.push((table, period, own)),
                    }
                }
                Relation::View(view) if self.seen.insert((view, own)) => {
                    let branches = &self.program[view].branches;
                    let own = if branches.len() > 1 { own.max(Use::Part) } else { own };
                    for branch in branches {
                        self.query(&branch.query, own);
                        branch.values.iter().for_each(|value| self.subqueries(value, own));
                    }
                }
                Relation::View(_) => {}
            }
        }
        query.expressions().for_each(|value| self.subqueries(value, outer));
    }

    fn subqueries(&mut self, value: &'a ir::Expr, outer: Use) {
        value.walk(&mut |part| {
            if let ExprKind::Exists(query) = &part.kind {
                self.query(query, outer.max(Use::Part));
            }
        });
    }
}

/// An input that may leave the batch empty is refused only after [`Code::EmptySource`], which says more.
pub fn guard(planner: &mut Planner, targets: &[Target]) {
    let (program, load) = (planner.program, planner.load);
    let (mut facts, mut refusals) = (Facts::new(Ident::plain("etlc_inputs")), Vec::new());
    for (id, period, used) in Uses::of(program, load) {
        let table = &program[id];
        let is_dated = table.history.is_none() && *period != Period::All && period.is_constant();
        let is_daily = table.partition.is_some() || table.file.as_ref().is_some_and(|file| file.is_dated());
        let (used, advice) = match used {
            _ if *period == Period::Changes => (Use::Lookup, ""),
            _ if table.mode != Mode::Full || table.optional => continue,
            Use::From if load.outputs.iter().all(|output| output.allow_empty) => continue,
            Use::From if !is_daily && refuses_empty_batch(load) => continue,
            _ => (used, "; if it may be empty, declare it optional"),
        };
        let rows = if is_dated { planner.lower.period(table, &S, period) } else { TRUE };
        let mut is_there = planner.lower.table(id, &S).has(rows).or(was_loaded(planner, id, period));
        if used == Use::From && !is_daily {
            is_there = is_there.or(all(targets.iter().map(|target| !target.rows(&super::T).has(target.scope.clone()))));
        }
        let is_there = facts.add(&format!("has_rows_{}", refusals.len() + 1), Type::Int, flag(is_there));
        let when = if is_dated { " for the date that is read" } else { "" };
        let cause = [text(format!("{} has no rows{when}{advice}", table.name))];
        refusals.push((used, Guard::new(Code::MissingInput, &program.subject(load), is_there.equals(int(0)), cause)));
    }
    planner.compute("Find out whether each input has arrived.", facts);
    for (used, guard) in refusals {
        if used == Use::Lookup { planner.plan.steps.guard(guard) } else { planner.after_empty_batch.push(guard) }
    }
}

/// Whether an empty `from` table leaves a batch that is refused unless the target is empty too.
fn refuses_empty_batch(load: &Load) -> bool {
    let is_plain = load.query.as_ref().is_some_and(|query| {
        let is_table = matches!(query.inputs[0].relation, Relation::Table(_));
        is_table
            && !query.aggregates
            && query.inputs.iter().all(|input| !matches!(input.join, Some((JoinKind::Full, _))))
    });
    is_plain
        && load.outputs.iter().all(|output| {
            let removes = matches!(
                output.strategy,
                Strategy::Replace
                    | Strategy::Upsert { delete_missing: true, .. }
                    | Strategy::History { close_missing: true, .. }
            );
            removes && !output.allow_empty
        })
}

/// The condition that the input is a target which a load has left as it is, even if that is empty.
fn was_loaded(planner: &mut Planner, id: TableId, period: &Period) -> Expr {
    let (program, table) = (planner.program, &planner.program[id]);
    if table.role != Role::Target || *period == Period::Changes {
        return FALSE;
    }
    let writes = |load: &&Load| load.query.is_some() && load.outputs.iter().any(|output| output.table == id);
    let writers = planner.load.after.iter().map(|&load| &program[load]).filter(writes);
    let is_of_day = match period {
        Period::AsOf(day) if table.history.is_none() && day.is_constant() => {
            R.col(log::RUN_DATE).equals(convert::widen(planner.lower.expr(day), day.ty, Type::Date))
        }
        _ => TRUE,
    };
    let is_run = all([
        R.col(log::LOAD).among(writers.map(|load| text(logged_name(&load.name)))),
        R.col(log::TARGET).equals(text(logged_table_name(&table.name))),
        is_of_day,
    ]);
    if is_run.is_false() { FALSE } else { Source::table(&planner.run_log.name, &R).has(is_run) }
}
