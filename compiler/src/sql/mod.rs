//! A small SQL tree that knows no dialect, and the one printer.

mod expr;
mod name;
mod op;
mod print;
mod query;
mod statement;

pub use self::{expr::*, name::*, op::*, print::*, query::*, statement::*};
