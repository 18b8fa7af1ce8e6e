//! A fixed number of buckets, each of which holds one period until its turn comes again.

use super::replace_partition::{guard_one_date, is_of_run_date, partition};
use super::shared::{Batch, Counts, Job, Swap, T, show};
use crate::ir::{ColumnId, Retention, Type, Value};
use crate::lower::{self, column};
use crate::sql::{Expr, Op, call, int, text};

pub fn load(job: &mut Job, batch: &Batch, retain: Retention, bucket: ColumnId) -> Counts {
    let today = lower::run_date();
    let (buckets, period, start, following) = match retain {
        Retention::Days(days) => {
            let epoch = Expr::Literal(Value::Date(jiff::civil::date(1970, 1, 1)));
            (days, call(Op::DaysBetween, [today.clone(), epoch]), today.clone(), today.apply(Op::ShiftDays(1)))
        }
        Retention::Months(months) => {
            let start = today.clone().apply(Op::MonthStart);
            (months, today.apply(Op::MonthNumber), start.clone(), start.apply(Op::ShiftMonths(1)))
        }
    };
    let modulo = |value: Expr| call(Op::Remainder(Type::BigInt), [value, int(buckets.into())]);
    let mut facts = job.facts("ring");
    // A remainder is negative before 1970.
    let slot = facts.add("bucket", Type::BigInt, modulo(modulo(period) + int(buckets.into())));
    job.learn("Find the run date's bucket, and refuse to overwrite a later period in it.", facts);

    let (declared, bucket) = (partition(job), job.column_name(bucket));
    let day = T.col(&column::name(declared));
    let in_bucket = T.col(&bucket).equals(slot.clone());
    let is_later =
        in_bucket.clone().and(day.clone().at_least(column::stage(declared, following))).and(job.in_scope(&T));
    let mut facts = job.facts("bucket");
    let ty = column::staged_type(declared);
    let later = facts.add("later_date", ty, day.clone().apply(Op::Max));
    let target = job.target(&T);
    job.learn_from("", facts, target, is_later);
    job.refuse(
        "ETL_OUT_OF_ORDER",
        later.clone().not_null(),
        [text("the run date's bucket already holds "), show(later, ty)],
    );

    let size = guard_one_date(job, batch);
    let is_expired = in_bucket.and(day.below(column::stage(declared, start)));
    let old = Some((is_expired.or(is_of_run_date(job, &T)), "the bucket's older periods and the run date's rows"));
    let replaced = Some(is_of_run_date(job, &T));
    job.swap(batch, size, Swap { old, replaced, own: vec![(bucket, slot)] })
}
