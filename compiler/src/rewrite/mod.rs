//! Rewrites of a script's SQL tree, each of which makes up for one thing that an engine lacks.

mod collations;
mod descend;
mod having;
mod stage_copies;

use rustc_hash::FxHashMap;

use crate::ir::{Table, TableName};
use crate::write::Statements;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// A table's collation may ignore case, accents or trailing spaces.
    Collations,
    /// `having` cannot name a column that is grouped only as part of an expression.
    GroupsInHaving,
    /// A statement cannot name one temporary table twice.
    StageCopies,
}

/// The declared tables, by name.
pub type Declared<'a> = FxHashMap<&'a TableName, &'a Table>;

pub fn apply(rewrites: &[Rewrite], declared: &Declared, statements: &mut Statements) {
    for rewrite in rewrites {
        let each = statements.iter_mut().map(|(_, statement)| statement);
        match rewrite {
            Rewrite::Collations => each.for_each(|statement| collations::rewrite(statement, declared)),
            Rewrite::GroupsInHaving => each.for_each(having::rewrite),
            Rewrite::StageCopies => stage_copies::rewrite(statements),
        }
    }
}
