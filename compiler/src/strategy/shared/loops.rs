//! Keeps joins linear on an engine that [loops on guesses](crate::dialect::Engine::loops_on_guesses).
//!
//! A full batch is joined without any loop. A delta needs loops, to find its keys in the target's index; so all that
//! it joins has an index on the key, and no condition on a part of that key is there for the planner to prefer.

use super::Job;
use crate::ir::Strategy;
use crate::plan::Action;
use crate::sql::{Expr, Ident, Query, TRUE, flag, int};

impl Job<'_, '_> {
    fn compares_keys(&self) -> bool {
        matches!(self.output.strategy, Strategy::Upsert { .. } | Strategy::History { .. })
    }

    /// Whether its joins may be loops, which must then find their rows by an index.
    pub fn has_loops(&self) -> bool {
        self.setting.engine.loops_on_guesses && self.compares_keys() && !self.load.is_full
    }

    /// Plans a strategy, after the user's own query has been staged.
    pub fn with_linear_joins<T>(&mut self, plan: impl FnOnce(&mut Self) -> T) -> T {
        let has_joins = self.compares_keys() || self.table.surrogate.is_some();
        if !self.setting.engine.loops_on_guesses || !has_joins || self.has_loops() {
            return plan(self);
        }
        self.step("", Action::Loops(false));
        let planned = plan(self);
        // Writes find each row by its id.
        self.step("", Action::Loops(true));
        planned
    }

    /// Whether a batch must be a table: a view has no index, and shows the planner its conditions and constants.
    pub fn loops_need_table(&self, rows: &Query) -> bool {
        let (select, key) = (&rows.branches[0], self.key());
        let has_plain_keys = select
            .items
            .iter()
            .all(|item| matches!(item.value, Expr::Column(..)) || item.column().is_none_or(|name| !key.contains(name)));
        let is_searched =
            self.load.is_partitioned || matches!(self.output.strategy, Strategy::Upsert { undo: true, .. });
        self.has_loops() && (is_searched || select.filter != TRUE || !has_plain_keys)
    }

    /// The condition that a row is this load's own, where the target is joined to the batch.
    pub fn joined_in_scope(&mut self, alias: &Ident) -> Expr {
        let in_scope = self.in_scope(alias);
        if self.has_loops() && in_scope != TRUE { flag(in_scope).unequal(int(0)) } else { in_scope }
    }
}
