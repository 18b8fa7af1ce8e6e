//! Adds the batch, once.

use super::shared::run_log::{self, Clock};
use super::shared::swap::{self, Swap};
use super::shared::{B, Batch, Counts, Planner, R, T, Target, surrogate::Surrogates};
use crate::ir::{self, BinaryOp, ColumnId, ExprKind, Load, Output, Period, Program, Relation, Value};
use crate::plan::{Edit, Rule, Scan, Selection};
use crate::refusal::Code;
use crate::sql::{Op, Source, TRUE, int, text};
use crate::storage::log;
use crate::value::{self, column};

pub fn load<'a>(planner: &mut Planner<'a>, target: &Target<'a>, batch: &Batch) -> Counts {
    let size = swap::guard_batch(planner, target, batch, None);
    if !target.key.is_empty() {
        let taken = batch.rows().select(B.items(&target.key)).filter(target.rows(&T).has(target.same_key(&T, &B)));
        let mut scan = Scan::new(target.name("taken"), Source::query(taken, &B), &target.subject);
        let (offenders, example) = ("keys that the target already has", target.describe_key(&B));
        scan.forbid(Rule { code: Code::DuplicateKey, name: "taken_keys", is_broken: TRUE, offenders, example });
        planner.scan("Refuse keys that the target already has.", scan);
    }
    swap::write(planner, target, batch, size, Swap::default())
}

/// The partition column and its days after the run date, if they say which run added a row.
pub fn stamp(program: &Program, load: &Load, output: &Output) -> Option<(ColumnId, i64)> {
    let partition = program[output.table].partition?;
    let stamp = output.mappings.iter().find(|mapping| mapping.column == partition && mapping.is_stamp)?;
    Some((partition, days_after_run(program, load.query.as_ref()?, &stamp.value)?))
}

pub fn rewind(planner: &mut Planner, target: &Target) {
    let (partition, offset) = stamp(planner.program, target.load, target.output).expect("the load has a rewind");
    if Clock::of(target) == Clock::Time {
        let (mut facts, (runs, is_own)) = (target.facts("log"), run_log::own_runs(planner, target));
        let is_earlier =
            R.col(log::RUN_DATE).equals(value::run_date()).and(R.col(log::RUN_TIME).below(value::run_time()));
        let earlier = facts.count("earlier_runs", is_earlier.and(R.col(log::INSERTED).above(int(0))));
        planner.aggregate("A partition can only be removed whole.", facts, runs, is_own);
        let cause = "an earlier run that day added rows to the same partition; rewind from the start of the day";
        planner.refuse(target, Code::BadRunDate, earlier.above(int(0)), [text(cause)]);
    }
    Surrogates::retire(planner, target);
    let first = if offset == 0 { value::run_date() } else { value::run_date().apply(Op::ShiftDays(offset)) };
    let is_rewound = T.col(target.column(partition)).at_least(column::stage(target.column(partition), first));
    let rows = Selection::Where(is_rewound.and(target.scope.clone()));
    planner.write(target, "Remove the rows that the runs added.", Edit::Delete(rows));
}

/// How many days a stamp is after the run date, if that is all that it is.
fn days_after_run(program: &Program, query: &ir::Query, stamp: &ir::Expr) -> Option<i64> {
    match &stamp.kind {
        ExprKind::RunDate | ExprKind::RunTime => Some(0),
        ExprKind::Cast(inner) => days_after_run(program, query, inner),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), operands) => match operands[1].kind {
            ExprKind::Literal(Value::Int(days)) => days_after_run(program, query, &operands[0])?
                .checked_add(if *op == BinaryOp::Add { days } else { -days }),
            _ => None,
        },
        ExprKind::Column(..) => column_days(program, query, stamp),
        _ => None,
    }
}

fn column_days(program: &Program, query: &ir::Query, stamp: &ir::Expr) -> Option<i64> {
    let ExprKind::Column(id, position) = stamp.kind else {
        return days_after_run(program, query, stamp).filter(|_| stamp.is_constant());
    };
    let input = query.inputs.iter().find(|input| input.id == id)?;
    match (input.relation, &input.period) {
        (Relation::Table(table), Period::Changes) if program[table].partition == Some(position) => Some(0),
        (Relation::Table(table), Period::AsOf(moment))
            if program[table].partition == Some(position) && moment.is_constant() =>
        {
            days_after_run(program, query, moment)
        }
        (Relation::View(view), _) => {
            let mut offsets = program[view]
                .branches
                .iter()
                .map(|branch| column_days(program, &branch.query, &branch.values[position]));
            let first = offsets.next()??;
            offsets.all(|offset| offset == Some(first)).then_some(first)
        }
        _ => None,
    }
}
