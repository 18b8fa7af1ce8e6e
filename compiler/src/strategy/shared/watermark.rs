//! Reads a source from where earlier runs stopped.

use std::sync::Arc;

use super::{Planner, R, T, Target, inputs, run_log::Clock};
use crate::ir::{Load, Program, StrategyKind, TableId, Type, Value};
use crate::plan::{Edit, Facts, Selection, Write};
use crate::sql::{Expr, Ident, Op, Query, Select, Source, TRUE, all, case, int, text};
use crate::storage::{self, log};
use crate::value::{self, column, convert};

const S: Ident = Ident::plain("s");

/// The sources that a load reads from their watermarks on.
pub fn watermarked(program: &Program, load: &Load) -> Vec<TableId> {
    let mut kinds = load.outputs.iter().map(|output| output.strategy.kind());
    let is_cumulative = kinds.all(|kind| kind.compares() || kind == StrategyKind::Cleanup);
    let mut tables: Vec<_> = inputs::tables(program, load).iter().map(|input| input.table).collect();
    tables.retain(|&table| is_cumulative && program[table].watermark.is_some());
    tables.sort();
    tables.dedup();
    tables
}

/// If any target takes a second run on one day for a rerun, it must be given all of that day's rows again.
fn this_run(targets: &[Target]) -> Expr {
    targets.iter().map(Clock::of).find(|clock| *clock == Clock::Date).unwrap_or(Clock::Time).this_run_time()
}

/// A watermark goes no further than this, so that a row from the future hides nothing. A bare date stands for its end.
fn end_of_run() -> Expr {
    let is_bare_date = Expr::RunParameter.apply(Op::Length).at_most(int("2024-03-01".len() as i64));
    case([(is_bare_date, value::run_date().apply(Op::EndOfDay))], value::run_time())
}

/// Returns the write that moves the watermarks on, which must come after those of the targets.
pub fn read(planner: &mut Planner, targets: &[Target]) -> Option<Write> {
    let sources = Some(watermarked(planner.program, planner.load)).filter(|sources| !sources.is_empty())?;
    let marks = Arc::new(storage::watermarks(&planner.run_log.name));
    let (load, lower) = (text(storage::logged_name(&planner.load.name)), &mut planner.lower);
    let [mut starts, mut ends] = ["etlc_watermarks", "etlc_seen"].map(|name| Facts::new(Ident::plain(name)));
    let mut rows = Vec::new();
    for (id, number) in sources.into_iter().zip(1..) {
        let table = &planner.program[id];
        let watermark = table.watermark.as_ref().expect("only tables with a watermark are listed");
        let (declared, source) = (&table.columns[watermark.column], text(storage::logged_table_name(&table.name)));
        let first_day = convert::literal(&Value::Date(jiff::civil::date(1, 1, 1)), Type::Timestamp);
        let (kept, ty, earliest) = match declared.ty.is_integer() {
            true => (log::GREATEST_NUMBER, Type::BigInt, int(-i64::MAX)),
            false => (log::GREATEST_TIME, declared.ty, first_day),
        };
        let is_earlier = all([
            R.col(log::LOAD).equals(load.clone()),
            R.col(log::SOURCE).equals(source.clone()),
            R.col(log::RUN_TIME).below(this_run(targets)),
            // The log may have a watermark from a run that let a row from the future move it.
            if ty == Type::BigInt {
                TRUE
            } else {
                R.col(&kept).below(R.col(log::RUN_TIME).apply(Op::ShiftSeconds(86_400)))
            },
        ]);
        let start = match (R.col(&kept).max(), watermark.lookback, ty) {
            (greatest, 0, _) => greatest,
            (greatest, lookback, Type::BigInt) => greatest - int(lookback),
            (greatest, days, Type::Date) => greatest.apply(Op::ShiftSeconds(-days.saturating_mul(86_400))),
            (greatest, seconds, _) => greatest.apply(Op::ShiftSeconds(-seconds)),
        };
        let start = Source::table(&marks.name, &R).aggregate(start, is_earlier).or_else(earliest).convert(kept.ty, ty);
        lower.watermarks.insert(id, starts.add(&format!("start_{number}"), ty, start));

        let seen = column::read(declared, S.col(declared), &lower.site).max().convert(ty, kept.ty);
        let is_past = match declared.ty.is_integer() {
            true => TRUE,
            false => S
                .col(declared)
                .at_most(column::stage(declared, convert::widen(end_of_run(), Type::Timestamp, declared.ty))),
        };
        let seen = lower.table(id, &S).aggregate(seen, lower.since_watermark(id, &S).and(is_past));
        let seen = ends.add(&format!("greatest_{number}"), kept.ty, seen);
        let greatest = [log::GREATEST_TIME, log::GREATEST_NUMBER]
            .map(|own| if own == kept { seen.clone() } else { convert::null(own.ty) });
        let values = [load.clone(), source, this_run(targets)].into_iter().chain(greatest);
        rows.push(Select::values(values.zip(&marks.columns).map(|(value, column)| value.named(column))));
    }
    planner.compute("Start from the greatest value that earlier runs saw, less the lookback.", starts);
    // Taken before the batch, so that a row which arrives meanwhile is read again and not lost.
    planner.compute("", ends);
    Some(Write {
        table: marks,
        edits: vec![(Some("Keep the new watermark.".to_owned()), Edit::Insert(Query::union(rows)))],
    })
}

pub fn forget(planner: &mut Planner, targets: &[Target]) {
    if !watermarked(planner.program, planner.load).is_empty() {
        let marks = Arc::new(storage::watermarks(&planner.run_log.name));
        let is_own = T.col(log::LOAD).equals(text(storage::logged_name(&planner.load.name)));
        let is_rewound = is_own.and(T.col(log::RUN_TIME).at_least(this_run(targets)));
        planner.plan.edit(&marks, "Forget the watermarks.", Edit::Delete(Selection::Where(is_rewound)));
    }
}
