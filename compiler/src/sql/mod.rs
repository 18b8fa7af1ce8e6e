//! A small, typed SQL tree that knows no engine.

mod alteration;
mod call;
mod expr;
mod name;
mod query;
mod rewriting;
mod statement;
mod transfer;
mod walk;

pub use self::{alteration::*, call::*, expr::*, name::*, query::*, rewriting::*, statement::*, transfer::*, walk::*};
