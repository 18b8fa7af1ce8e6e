//! Writes targets to their files. This is a run's last step before it commits, so a file that cannot be written
//! refuses the run, and a rerun mends a run that was killed in between.

use super::{Job, steps};
use crate::dialect::files::{FileOp, Files, template};
use crate::ir::{Column, FileFormat, Name, Table, Type};
use crate::lower::{self, column, convert};
use crate::plan::{Action, Step};
use crate::sql::{Expr, Ident, Op, Order, Query, Source, Stage, TARGET, TRUE, Transfer, Unload};

/// The steps that unload those of the tables that have a file. All are drafted before any is published.
pub fn unload<'a>(tables: impl Iterator<Item = &'a Table>, files: Option<&'static dyn Files>) -> Vec<Step> {
    let jobs: Vec<_> = tables
        .filter(|table| table.file.is_some())
        .zip(1..)
        .filter_map(|(table, number)| Job::new(table, number, files))
        .collect();
    let drafts =
        jobs.iter().flat_map(|job| steps(format!("Unload {} to {}.", job.table.name, job.file.pattern()), job.draft()));
    drafts
        .chain(jobs.iter().map(|job| Step { comment: None, action: Action::Transfer(Transfer::Publish(job.path())) }))
        .collect()
}

impl Job<'_> {
    fn draft(&self) -> [Action; 2] {
        let table = self.table;
        let stored = |position: usize| TARGET.col(&column::name(&table.columns[position]));
        // Quoted, so that the header is spelt as the declaration is.
        let columns: Vec<_> =
            table.columns.iter().map(|declared| Ident::User(Name { quoted: true, ..declared.name.clone() })).collect();
        let items = columns
            .iter()
            .enumerate()
            .map(|(position, name)| self.field(&table.columns[position], stored(position)).named(name));
        let is_of_the_day = match table.partition.filter(|_| self.file.is_dated()) {
            Some(day) => stored(day).equals(column::stage(&table.columns[day], lower::run_date())),
            None => TRUE,
        };
        let order = |&position: &usize| -> Order {
            let is_text = table.columns[position].ty.is_text();
            (if is_text { stored(position).apply(Op::OrderedText) } else { stored(position) }).ascending()
        };
        let order_by = table.key.iter().chain(table.history.iter().map(|history| &history.from)).map(order).collect();
        let query =
            Query { order_by, ..Source::table(&table.name, &TARGET).select(items).filter(is_of_the_day).into() };
        let rows = self.name("");
        let (path, file, delimiter, encoding) = (self.path(), self.file.clone(), self.delimiter(), self.encoding());
        let unload = Unload { rows: rows.clone(), columns, path, file, delimiter, encoding };
        [
            Action::Stage(Stage { is_view: true, ..Stage::new(&rows, query) }),
            Action::Transfer(Transfer::Draft(Box::new(unload))),
        ]
    }

    fn field(&self, declared: &Column, stored: Expr) -> Expr {
        match (self.file.format, declared.ty) {
            (FileFormat::Parquet, _) => stored,
            (_, Type::Double) => self.call(FileOp::ExactDouble, [stored]),
            (_, Type::Native) => template("cast({0} as text)", [stored]),
            _ => convert::cast(column::comparable(declared, stored), column::staged_type(declared), Type::Text),
        }
    }
}
