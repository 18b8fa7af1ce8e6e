//! Surrogate keys. A counter beside the target remembers the numbers of rows that are gone.

use std::sync::Arc;

use super::{E, Planner, T, Target};
use crate::ir::Type;
use crate::plan::{Edit, Selection};
use crate::sql::{Aggregate, Expr, Field, Query, Select, Source, TRUE, Window, int};
use crate::storage::{self, LAST_NUMBER};

pub struct Surrogates {
    pub column: Field,
    /// The greatest one that was ever used.
    pub last: Expr,
}

impl Surrogates {
    /// `None` if the target has none.
    pub fn read(planner: &mut Planner, target: &Target) -> Option<Self> {
        let column = Field::from(target.column(target.table.surrogate?));
        let counted = Source::table(&storage::surrogate_counter(target.table).name, &E).select([E.col(LAST_NUMBER)]);
        let used = Query::union([counted, target.rows(&T).select([T.col(&column).max()])]);
        let mut facts = target.facts("numbers");
        let last = facts.add("last_used", Type::BigInt, E.col(LAST_NUMBER).max().or_else(int(0)));
        planner.aggregate("Find the greatest surrogate that was ever used.", facts, Source::query(used, &E), TRUE);
        Some(Self { column, last })
    }

    /// A new one for each row of a query.
    pub fn next(&self, order: Vec<Expr>) -> (Field, Expr) {
        let window = Window::new(Vec::new(), order.into_iter().map(Expr::ascending).collect());
        (self.column.clone(), self.last.clone() + Aggregate::RowNumber.over([], window))
    }

    /// Records that `count` more are used. Call it before the target is written.
    pub fn spend(&self, planner: &mut Planner, target: &Target, count: Expr) {
        let counter = Arc::new(storage::surrogate_counter(target.table));
        let last = if count == int(0) { self.last.clone() } else { self.last.clone() + count };
        planner.plan.edit(&counter, "Remember the greatest surrogate.", Edit::Delete(Selection::Where(TRUE)));
        planner.plan.edit(&counter, "", Edit::Insert(Select::values([last.named(LAST_NUMBER)]).into()));
    }

    /// For a script that only removes rows: their numbers must not come back.
    pub fn retire(planner: &mut Planner, target: &Target) {
        Self::read(planner, target).into_iter().for_each(|surrogates| surrogates.spend(planner, target, int(0)));
    }
}
