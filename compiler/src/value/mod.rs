//! Columns' values in SQL: their forms, their conversions, and the dates of a history.

pub mod column;
pub mod convert;
pub mod zipper;

use crate::ir::Type;
use crate::sql::{Expr, Field, Ident, fact};

/// The facts that every load starts with.
pub const RUN: Ident = Ident::plain("etlc_run");
pub const RUN_DATE: Field = Field::plain("run_date", Type::Date);
pub const RUN_TIME: Field = Field::plain("run_time", Type::Timestamp);
pub const NOW: Field = Field::plain("started_at", Type::Timestamp);

pub fn run_date() -> Expr {
    fact(&RUN, RUN_DATE)
}

pub fn run_time() -> Expr {
    fact(&RUN, RUN_TIME)
}

pub fn now() -> Expr {
    fact(&RUN, NOW)
}
