use std::sync::Arc;

use super::{Expr, Fact, Ident, Query, Source};
use crate::ir::{TableName, Type};

/// The alias of the table that an `update` or a `delete` changes.
pub const TARGET: Ident = Ident::plain("t");

/// One action. A dialect may need several of its own statements for it, or none.
#[derive(Clone, Debug)]
pub enum Statement {
    Begin(Session),
    Stage(Stage),
    Transfer(super::Transfer),
    /// Names the columns of a query's one row, for [`super::Fact`]s to read.
    Facts(Ident, Query),
    /// Sets a variable to each column of a query's one row.
    Variables(Vec<Fact>, Query),
    /// Starts the transaction, where `Begin` has not.
    BeginWrites,
    /// Fails with the message of the first guard whose condition is true.
    Refuse(Vec<Guard>),
    /// Whether the joins that follow may be loops.
    Loops(bool),
    Insert {
        table: TableName,
        columns: Vec<Ident>,
        rows: Query,
    },
    Update(Change, Vec<(Ident, Expr)>),
    Delete(Change),
    Merge(super::Merge),
    Overwrite(super::Overwrite),
    /// Makes an ordinary table of a query's rows, in the place of any that has its name.
    Scratch(TableName, Query),
    /// If it exists.
    DropScratch(TableName),
    /// Rows for the caller, under a label.
    Show(&'static str, Query),
    End {
        commit: bool,
        temporary: Vec<(Ident, Temporary)>,
    },
    CreateSchema(Vec<Ident>),
    CreateTable(Arc<TableDefinition>),
    Alter(TableName, super::Alteration),
}

#[derive(Clone, Debug, Default)]
pub struct Session {
    /// The tables that no other run may write meanwhile, in a fixed order.
    pub locks: Vec<TableName>,
    pub writes: bool,
    pub creates_tables: bool,
    /// A `timestamptz` may be read, converted or written.
    pub uses_time_zone: bool,
    /// Those that the script will set.
    pub variables: Vec<Fact>,
}

impl Session {
    /// Whether the script needs the client's run date. Only known where facts are variables.
    pub fn takes_date(&self, run_date: &crate::script::RunDate) -> bool {
        *run_date == crate::script::RunDate::Client && self.variables.iter().any(|fact| fact.group == crate::lower::RUN)
    }
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub name: Ident,
    pub query: Query,
    /// It may be worked out anew by each statement that reads it.
    pub is_view: bool,
    /// The columns by which later statements look its rows up.
    pub lookup: Vec<Ident>,
    /// Their staged types, for an engine that must know them to make an index.
    pub lookup_types: Vec<Type>,
    /// Even an engine that can hash them may look them up one by one.
    pub is_looped_over: bool,
}

impl Stage {
    pub fn new(name: &Ident, query: impl Into<Query>) -> Self {
        Self {
            name: name.clone(),
            query: query.into(),
            is_view: false,
            lookup: Vec::new(),
            lookup_types: Vec::new(),
            is_looped_over: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporary {
    Table,
    View,
    Facts,
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub condition: Expr,
    /// Never NULL while the condition is true.
    pub message: Expr,
}

/// Rows of a table, which has the alias [`TARGET`].
#[derive(Clone, Debug)]
pub struct Change {
    pub table: TableName,
    /// Staged rows, and how they find the table's.
    pub using: Option<Using>,
    pub filter: Expr,
}

#[derive(Clone, Debug)]
pub struct Using {
    pub source: Source,
    /// Values of the table, and the staged values that they equal.
    pub on: Vec<(Expr, Expr)>,
    /// An update had better delete the rows and insert them again.
    pub moves_rows: bool,
}

impl Change {
    /// All that a row of the table, with its staged row, must meet.
    pub fn condition(&self) -> Expr {
        super::all(self.using.iter().map(Using::condition).chain([self.filter.clone()]))
    }

    /// The same as a condition on the table alone.
    pub fn unjoined(&self) -> Expr {
        self.using.as_ref().map_or_else(|| self.filter.clone(), |using| using.source.clone().has(self.condition()))
    }
}

impl Using {
    pub fn condition(&self) -> Expr {
        super::all(self.on.iter().map(|(stored, staged)| stored.clone().equals(staged.clone())))
    }
}

#[derive(Clone, Debug)]
pub struct TableDefinition {
    pub name: TableName,
    pub doc: Option<Arc<str>>,
    pub columns: Vec<ColumnDefinition>,
    pub indexes: Vec<Index>,
    /// The columns that name an entity, which may have several rows.
    pub key: Vec<Ident>,
    /// The date column by which loads replace its rows.
    pub partition: Option<Ident>,
    /// Loads that may run at once share it, and this column says whose a row is.
    pub owner: Option<Ident>,
    /// Loads update its rows in place.
    pub is_updated: bool,
    /// A user's text for the end of `create table`.
    pub suffix: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: Ident,
    pub doc: Option<Arc<str>>,
    /// As it is stored.
    pub ty: Type,
    pub native: Option<Arc<str>>,
    pub not_null: bool,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Index {
    /// Distinct within the table's schema.
    pub name: Ident,
    pub columns: Vec<Ident>,
}

impl ColumnDefinition {
    pub fn new(name: Ident, ty: Type) -> Self {
        Self { name, doc: None, ty, native: None, not_null: false, default: None }
    }
}

impl TableDefinition {
    pub fn new(name: TableName, columns: Vec<ColumnDefinition>, indexes: Vec<Index>) -> Self {
        Self {
            name,
            doc: None,
            columns,
            indexes,
            key: Vec::new(),
            partition: None,
            owner: None,
            is_updated: false,
            suffix: None,
        }
    }

    /// The column that sets its files apart, on an engine that keeps tables as files.
    pub fn partitioned_by(&self) -> Option<&Ident> {
        self.owner.as_ref().or(self.partition.as_ref())
    }
}
