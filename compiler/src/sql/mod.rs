//! A small SQL tree that knows no dialect, and the one printer.

mod alteration;
mod expr;
mod name;
mod op;
mod print;
mod query;
mod rewriting;
mod statement;
mod transfer;
mod walk;

pub use self::{
    alteration::*, expr::*, name::*, op::*, print::*, query::*, rewriting::*, statement::*, transfer::*, walk::*,
};
