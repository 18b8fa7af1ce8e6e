//! Reads a source from where earlier runs stopped.

use std::sync::Arc;

use super::{Clock, Facts, Planner, R, T};
use crate::ir::{Load, Program, Strategy, TableId, Type, Value};
use crate::lower::{column, convert};
use crate::plan::{Edit, Rows, Write};
use crate::sql::{Expr, Ident, Op, Query, Select, Source, all, int, text};
use crate::storage::{self, log};

const S: Ident = Ident::plain("s");

/// The sources that a load reads from their watermarks on.
pub fn watermarked(program: &Program, load: &Load) -> Vec<TableId> {
    let is_cumulative = load.outputs.iter().all(|output| {
        matches!(output.strategy, Strategy::Upsert { .. } | Strategy::History { .. } | Strategy::Cleanup { .. })
    });
    let mut tables: Vec<_> = super::inputs::reads(program, load.query.as_ref()).iter().map(|read| read.table).collect();
    tables.retain(|&table| is_cumulative && program[table].watermark.is_some());
    tables.sort();
    tables.dedup();
    tables
}

impl Planner<'_> {
    /// If any target takes a second run on one day for a rerun, it must be given all of that day's rows again.
    fn watermark_run(&self) -> Expr {
        let mut clocks = self.load.outputs.iter().map(|output| Clock::of(self.setting.program, self.load, output));
        clocks.find(|clock| *clock == Clock::Date).unwrap_or(Clock::Time).this_run_time()
    }

    /// Returns the write that moves the watermarks on, which must come after those of the targets.
    pub fn read_watermarks(&mut self) -> Option<Write> {
        let program = self.setting.program;
        let sources = watermarked(program, self.load);
        if sources.is_empty() {
            return None;
        }
        let marks = Arc::new(storage::watermarks(&self.setting.run_log.name));
        let load = text(storage::logged_name(&self.load.name));
        let mut starts = Facts::new(Ident::plain("etlc_watermarks"));
        let mut ends = Facts::new(Ident::plain("etlc_seen"));
        let mut rows = Vec::new();
        for (index, id) in sources.into_iter().enumerate() {
            let table = &program[id];
            let watermark = table.watermark.as_ref().expect("only tables with a watermark are listed");
            let declared = &table.columns[watermark.column];
            let source = text(storage::logged_table_name(&table.name));
            let is_number = declared.ty.is_integer();
            let (kept, kept_type, earliest) = match is_number {
                true => (log::GREATEST_NUMBER, Type::BigInt, int(-i64::MAX)),
                false => (
                    log::GREATEST_TIME,
                    Type::Timestamp,
                    convert::literal(&Value::Date(jiff::civil::date(1, 1, 1)), Type::Timestamp),
                ),
            };
            let ty = if is_number { kept_type } else { declared.ty };
            let is_earlier = all([
                R.col(&log::LOAD).equals(load.clone()),
                R.col(&log::SOURCE).equals(source.clone()),
                R.col(&log::RUN_TIME).below(self.watermark_run()),
            ]);
            let greatest = R.col(&kept).apply(Op::Max);
            let start = match (watermark.lookback, ty) {
                (0, _) => greatest,
                (lookback, Type::BigInt) => greatest - int(lookback),
                (days, Type::Date) => greatest.apply(Op::ShiftSeconds(-days.saturating_mul(86_400))),
                (seconds, _) => greatest.apply(Op::ShiftSeconds(-seconds)),
            };
            let start =
                Source::table(&marks.name, &R).aggregate(start, is_earlier).or_else(earliest).convert(kept_type, ty);
            self.lower.watermarks.insert(id, starts.add(&format!("start_{}", index + 1), ty, start));

            let seen = column::read(declared, S.col(&column::name(declared))).apply(Op::Max).convert(ty, kept_type);
            let seen = self.lower.table(id, &S).aggregate(seen, self.lower.since_watermark(id, &S));
            let seen = ends.add(&format!("greatest_{}", index + 1), kept_type, seen);
            let unset = |ty| convert::literal(&Value::Null, ty);
            let [time, number] = if is_number { [unset(Type::Timestamp), seen] } else { [seen, unset(Type::BigInt)] };
            let values = [load.clone(), source, self.watermark_run(), time, number];
            rows.push(Select::values(
                values.into_iter().zip(&marks.columns).map(|(value, column)| value.named(&column.name)),
            ));
        }
        self.learn("Start from the greatest value that earlier runs saw, less the lookback.", starts);
        // Taken before the batch, so that a row which arrives meanwhile is read again and not lost.
        self.learn("", ends);
        let rows = Query::union(rows);
        let edit = Edit::Insert { columns: rows.columns(), rows };
        Some(Write { table: marks, edits: vec![("Keep the new watermark.".to_owned(), edit)] })
    }

    pub fn forget_watermarks(&mut self) {
        if !watermarked(self.setting.program, self.load).is_empty() {
            let marks = Arc::new(storage::watermarks(&self.setting.run_log.name));
            let is_own = T.col(&log::LOAD).equals(text(storage::logged_name(&self.load.name)));
            let is_rewound = T.col(&log::RUN_TIME).at_least(self.watermark_run());
            self.edit(&marks, "Forget the watermarks.", Edit::Delete(Rows::Where(is_own.and(is_rewound))));
        }
    }
}
