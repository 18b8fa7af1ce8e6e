//! The parts that strategies are made of.

mod batch;
mod diff;
mod guards;
mod inputs;
mod job;
mod keys;
mod latest;
mod loops;
mod past;
mod planner;
mod reconcile;
mod surrogate;
mod swap;
mod tally;
mod timeline;
mod watermark;

pub use self::{
    batch::*, diff::*, guards::Survey, job::*, past::*, planner::*, reconcile::*, surrogate::Numbers, swap::*,
    tally::*, timeline::*, watermark::watermarked,
};
use crate::sql::Ident;

/// The batch, or other new rows.
pub const B: Ident = Ident::plain("b");
/// A stage of changes.
pub const C: Ident = crate::plan::STAGED;
/// A companion table.
pub const E: Ident = Ident::plain("e");
/// The run log.
pub const R: Ident = Ident::plain("r");
/// The target.
pub const T: Ident = crate::sql::TARGET;
/// The target's versions, where `T` is taken.
pub const V: Ident = Ident::plain("v");
