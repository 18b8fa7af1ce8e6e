//! The parts that strategies are made of.

pub mod batch;
pub mod changes;
pub mod guards;
pub mod inputs;
pub mod latest;
pub mod missing;
mod planner;
pub mod reconcile;
pub mod run_log;
pub mod surrogate;
pub mod swap;
mod target;
pub mod timeline;
pub mod watermark;

pub use self::{batch::Batch, planner::Planner, run_log::Counts, target::Target};
pub use crate::plan::{B, C, T};
use crate::sql::Ident;

/// A companion table.
pub const E: Ident = Ident::plain("e");
/// The run log.
pub const R: Ident = Ident::plain("r");
/// The target's versions, where `T` is taken.
pub const V: Ident = Ident::plain("v");
