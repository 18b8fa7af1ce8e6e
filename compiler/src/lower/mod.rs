//! Turns the IR's queries and expressions into SQL that gives one result on every engine.

mod arithmetic;
mod changes;
pub mod column;
pub mod convert;
mod exists;
mod expr;
mod full_join;
mod outer_join;
mod query;
pub mod zipper;

use rustc_hash::FxHashMap;

pub use self::expr::{is_column, is_constant, ordered};
use crate::dialect::Engine;
use crate::ir::{self, InputId, Program, Relation, Table, Type, ViewId};
use crate::sql::{Expr, Fact, Ident, Query};

/// The facts that every script starts with.
pub const RUN: Ident = Ident::plain("etlc_run");
pub const RUN_DATE: Ident = Ident::plain("run_date");
pub const RUN_TIME: Ident = Ident::plain("run_time");
pub const NOW: Ident = Ident::plain("started_at");

pub fn run_date() -> Expr {
    run_fact(RUN_DATE, Type::Date)
}

pub fn run_time() -> Expr {
    run_fact(RUN_TIME, Type::Timestamp)
}

pub fn now() -> Expr {
    run_fact(NOW, Type::Timestamp)
}

fn run_fact(name: Ident, ty: Type) -> Expr {
    Expr::Fact(Box::new(Fact { group: RUN, name, ty }))
}

pub struct Lowerer<'a> {
    pub program: &'a Program,
    pub engine: &'static Engine,
    /// What `@run_date` stands for.
    pub run_date: Expr,
    /// For each table with a watermark, the least value that this run reads.
    pub watermarks: FxHashMap<ir::TableId, Expr>,
    /// Sources whose rows an earlier step has staged.
    pub staged: FxHashMap<ir::TableId, Ident>,
    /// Steps that must come before the next one, since what was lowered for it reads them.
    pub needed_steps: Vec<crate::plan::Step>,
    /// How many stages were made for `exists`.
    sought: usize,
    is_in_exists: bool,
    /// For each table that is read for its changes, the last day before the run's.
    earlier_days: FxHashMap<ir::TableId, Expr>,
    /// An expression has had the type `timestamptz`.
    pub saw_time_zone: bool,
    /// The places that the number being lowered must have room for, since it shares a type with others.
    places: Option<u8>,
    inputs: FxHashMap<InputId, Binding>,
    /// The table that `check` and `scope` speak of, and the alias of rows that have its columns.
    target: Option<(&'a Table, Ident)>,
    /// The views that were read since `with_views`, each after those that it reads.
    views: Vec<(ViewId, Query)>,
    /// What queries have grouped by, which must look the same wherever it stands.
    groups: Vec<Expr>,
}

/// Where the columns of an input are found.
#[derive(Clone)]
struct Binding {
    alias: Ident,
    relation: Relation,
    /// A rewritten full join has renamed them: see [`full_join::flat_name`].
    is_flattened: bool,
}

impl<'a> Lowerer<'a> {
    pub fn new(program: &'a Program, engine: &'static Engine) -> Self {
        Self {
            program,
            engine,
            run_date: run_date(),
            watermarks: FxHashMap::default(),
            staged: FxHashMap::default(),
            needed_steps: Vec::new(),
            sought: 0,
            is_in_exists: false,
            earlier_days: FxHashMap::default(),
            saw_time_zone: false,
            places: None,
            inputs: FxHashMap::default(),
            target: None,
            views: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// A `check` or a `scope`, over rows that have the table's columns in their stored form.
    pub fn over_target(&mut self, condition: &ir::Expr, table: &'a Table, alias: &Ident) -> Expr {
        self.target = Some((table, alias.clone()));
        self.expr(condition)
    }
}
