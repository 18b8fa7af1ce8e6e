//! What a run does, apart from how an engine writes tables: first it stages and guards, then it writes.

use std::sync::Arc;

use crate::ir::TableName;
use crate::sql::{Expr, Guard, Ident, Query, Stage, TableDefinition};

/// The alias of the stage that a [`Rows::Staged`] reads.
pub const STAGED: Ident = Ident::plain("c");

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub locks: Vec<TableName>,
    pub uses_time_zone: bool,
    /// They change nothing that outlasts the run.
    pub steps: Vec<Step>,
    /// At most one for each table. The run log's comes last.
    pub writes: Vec<Write>,
    /// The written tables in which each partition that loses rows also gains some.
    pub refilled: Vec<TableName>,
    /// They follow the writes, and copy targets to files.
    pub unloads: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// `None` if it belongs to the step before.
    pub comment: Option<String>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Stage(Stage),
    Transfer(crate::sql::Transfer),
    Facts(Ident, Query),
    Refuse(Vec<Guard>),
    /// Whether the joins that follow may be loops.
    Loops(bool),
    Show(&'static str, Query),
}

/// All that a run does to one table.
///
/// No row is touched by two edits, nor twice by one; so they can be made in the order given, or all at once. They read
/// only stages and facts, never a table that is written.
#[derive(Clone, Debug)]
pub struct Write {
    pub table: Arc<TableDefinition>,
    /// Each under its comment, which is empty if it belongs to the edit before.
    pub edits: Vec<(String, Edit)>,
}

#[derive(Clone, Debug)]
pub enum Edit {
    Insert {
        columns: Vec<Ident>,
        rows: Query,
    },
    /// The values may name [`STAGED`], but not the table's own columns.
    Update(Rows, Vec<(Ident, Expr)>),
    Delete(Rows),
}

#[derive(Clone, Debug)]
pub enum Rows {
    /// A condition on the table, under the alias [`crate::sql::TARGET`].
    Where(Expr),
    /// Those that a stage names.
    Staged {
        stage: Ident,
        /// Picks the staged rows that count.
        filter: Expr,
        /// Columns that the table and the stage have in common, and that are never NULL. Unless the engine writes in
        /// place, they identify a row: they are the same for all edits of a write, and none changes them.
        on: Vec<Ident>,
        /// The staged column that has the row's id, where the engine has them.
        row_id: Option<Ident>,
    },
}
