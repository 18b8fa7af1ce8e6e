//! Greenplum 7 is PostgreSQL 12 with its rows spread over segments, so it is spelt by [`super::postgres`].

use super::{Engine, postgres};
use crate::sql::{Ident, Printer};

pub const ENGINE: Engine = Engine {
    name: "greenplum",
    only_checked: Some("run on PostgreSQL, less their `distributed` clauses"),
    distributes_rows: true,
    // Each segment counts its own `ctid`s, and rows that are found by their key need not move between segments.
    row_id: None,
    screens_keys: None,
    // It has loops turned off.
    loops_on_guesses: false,
    ..postgres::ENGINE
};

/// Keeps the rows of one key on one segment, in the target and in the stages that are joined to it.
pub fn distribute(p: &mut Printer, key: &[Ident]) {
    p.line().word(if key.is_empty() { "distributed randomly" } else { "distributed by (" });
    for (position, column) in key.iter().enumerate() {
        p.ident(column).word(if position + 1 < key.len() { ", " } else { ")" });
    }
}
