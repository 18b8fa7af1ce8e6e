//! Adds the batch, once.

use super::shared::{B, Batch, Counts, Job, R, Swap, T};
use crate::ir::{self, BinaryOp, ExprKind, Period, Relation, Type, Value};
use crate::lower::{self, column};
use crate::plan::{Edit, Rows};
use crate::sql::{Op, Source, TRUE, int, text};
use crate::storage::log;

pub fn load(job: &mut Job, batch: &Batch) -> Counts {
    let size = job.guard_whole_batch(batch, |_, _| {});
    if !job.table.key.is_empty() {
        let taken = batch.rows().select(job.key_of(&B)).filter(job.target(&T).has(job.same_key(&T, &B)));
        let mut survey = job.survey("taken", Source::query(taken, &B));
        survey.forbid("ETL_DUPLICATE_KEY", "taken_keys", TRUE, job.key_text(&B), "keys that the target already has");
        job.conclude("Refuse keys that the target already has.", survey);
    }
    job.swap(batch, size, Swap { old: None, replaced: None, own: Vec::new() })
}

/// Only a partition column that follows the run date tells which run added a row.
pub fn rewind(job: &mut Job) -> Option<()> {
    let partition = job.table.partition.filter(|_| !job.output.is_shared || job.output.scope.is_some())?;
    let stamp = job.output.mappings.iter().find(|mapping| mapping.column == partition && mapping.is_stamp)?;
    let offset = days_after_run(job, &stamp.value)?;

    let clock = job.clock();
    if clock.ty() != Type::Date {
        let mut facts = job.facts("log");
        let is_earlier =
            R.col(&log::RUN_DATE).equals(lower::run_date()).and(R.col(&log::RUN_TIME).below(lower::run_time()));
        let earlier = facts.count("earlier_runs", is_earlier.and(R.col(&log::INSERTED).above(int(0))));
        let (run_log, is_own) = (job.run_log(), job.is_own_run(&R));
        job.learn_from("A partition can only be removed whole.", facts, run_log, is_own);
        let cause = "an earlier run that day added rows to the same partition; rewind from the start of the day";
        job.refuse("ETL_BAD_RUN_DATE", earlier.above(int(0)), [text(cause)]);
    }
    job.retire_numbers();
    let first = if offset == 0 { lower::run_date() } else { lower::run_date().apply(Op::ShiftDays(offset)) };
    let is_rewound = T.col(&job.column_name(partition)).at_least(column::stage(job.column(partition), first));
    let rows = Rows::Where(is_rewound.and(job.in_scope(&T)));
    job.write("Remove the rows that the runs added.", Edit::Delete(rows));
    Some(())
}

/// How many days a stamp is after the run date, if that is all that it is.
fn days_after_run(job: &Job, stamp: &ir::Expr) -> Option<i64> {
    match &stamp.kind {
        ExprKind::RunDate | ExprKind::RunTime => Some(0),
        ExprKind::Cast(inner) => days_after_run(job, inner),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), operands) => match operands[1].kind {
            ExprKind::Literal(Value::Int(days)) => {
                days_after_run(job, &operands[0])?.checked_add(if *op == BinaryOp::Add { days } else { -days })
            }
            _ => None,
        },
        ExprKind::Column(..) => column_days(job, job.load.query.as_ref()?, stamp),
        _ => None,
    }
}

fn column_days(job: &Job, query: &ir::Query, stamp: &ir::Expr) -> Option<i64> {
    let ExprKind::Column(id, position) = stamp.kind else {
        return days_after_run(job, stamp).filter(|_| lower::is_constant(stamp));
    };
    let input = query.inputs.iter().find(|input| input.id == id)?;
    let program = job.setting.program;
    match (input.relation, &input.period) {
        (Relation::Table(table), Period::Changes) if program[table].partition == Some(position) => Some(0),
        (Relation::Table(table), Period::AsOf(moment))
            if program[table].partition == Some(position) && lower::is_constant(moment) =>
        {
            days_after_run(job, moment)
        }
        (Relation::View(view), _) => {
            let mut offsets =
                program[view].branches.iter().map(|branch| column_days(job, &branch.query, &branch.values[position]));
            let first = offsets.next()??;
            offsets.all(|offset| offset == Some(first)).then_some(first)
        }
        _ => None,
    }
}
