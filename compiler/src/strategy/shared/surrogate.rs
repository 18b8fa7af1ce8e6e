//! Surrogate keys. A counter beside the target remembers the numbers of rows that are gone.

use std::sync::Arc;

use super::{E, Job, T};
use crate::ir::Type;
use crate::plan::{Edit, Rows};
use crate::sql::{Expr, Ident, Op, Query, Select, Source, TRUE, Window, call_over, int};
use crate::storage::{self, LAST_NUMBER};

/// Gives out numbers.
pub struct Numbers {
    pub column: Ident,
    /// The greatest one that was ever used.
    pub last: Expr,
}

impl Numbers {
    /// A new number for each row of a query.
    pub fn next(&self, order: Vec<Expr>) -> Expr {
        let window = Window::new(Vec::new(), order.into_iter().map(Expr::ascending).collect());
        self.last.clone() + call_over(Op::RowNumber, [], window)
    }
}

impl Job<'_, '_> {
    pub fn read_numbers(&mut self) -> Option<Numbers> {
        let column = self.column_name(self.table.surrogate?);
        let counted = Source::table(&storage::surrogate_counter(self.table).name, &E).select([E.col(&LAST_NUMBER)]);
        let used = Query::union([counted, self.target(&T).select([T.col(&column).apply(Op::Max)])]);
        let mut facts = self.facts("numbers");
        let last = facts.add("last_used", Type::BigInt, E.col(&LAST_NUMBER).apply(Op::Max).or_else(int(0)));
        self.learn_from("Find the greatest surrogate that was ever used.", facts, Source::query(used, &E), TRUE);
        Some(Numbers { column, last })
    }

    /// Records that `count` more numbers are used. Call it before the target is written.
    pub fn use_numbers(&mut self, numbers: Option<&Numbers>, count: Expr) {
        let Some(numbers) = numbers else { return };
        let counter = Arc::new(storage::surrogate_counter(self.table));
        let last = if count == int(0) { numbers.last.clone() } else { numbers.last.clone() + count };
        self.edit(&counter, "Remember the greatest surrogate.", Edit::Delete(Rows::Where(TRUE)));
        self.edit(
            &counter,
            "",
            Edit::Insert { columns: vec![LAST_NUMBER], rows: Select::values([last.named(&LAST_NUMBER)]).into() },
        );
    }

    /// For a script that only removes rows: their numbers must not come back.
    pub fn retire_numbers(&mut self) {
        let numbers = self.read_numbers();
        self.use_numbers(numbers.as_ref(), int(0));
    }
}
