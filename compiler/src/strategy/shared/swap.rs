//! Removes some of the target's rows, if any, and adds the whole batch.

use super::{B, Batch, Counts, Job, T, items};
use crate::ir::Type;
use crate::plan::{Edit, Rows};
use crate::sql::{Expr, Ident, Op, Source, TRUE, Window, call_over, flag, int};

pub struct Swap {
    /// The target's rows that go, under the alias `T`, and what to call them.
    pub old: Option<(Expr, &'static str)>,
    /// Those of them that the batch stands in for, if not all.
    pub replaced: Option<Expr>,
    /// The values of columns that the compiler writes.
    pub own: Vec<(Ident, Expr)>,
}

impl Job<'_, '_> {
    /// Guards a batch that is written whole, and counts its rows. `forbid` may add refusals.
    pub fn guard_whole_batch(&mut self, batch: &Batch, forbid: impl FnOnce(&Self, &mut super::Survey)) -> Expr {
        self.guard_keys(batch);
        let mut survey = self.survey_batch(batch);
        forbid(self, &mut survey);
        self.survey_values(&mut survey, TRUE);
        let size = survey.facts.count("batch_rows", TRUE);
        self.conclude("Count the batch, and refuse rows that cannot be loaded.", survey);
        size
    }

    pub fn swap(&mut self, batch: &Batch, size: Expr, mut swap: Swap) -> Counts {
        let old = swap.old.map(|(rows, what)| (rows.and(self.in_scope(&T)), what));
        let mut deleted = int(0);
        if let Some((rows, _)) = &old {
            let mut facts = self.facts("old");
            deleted = facts.count("old_rows", TRUE);
            let replaced = swap.replaced.filter(|_| self.output.max_removed.is_some());
            let replaced = replaced.map_or(deleted.clone(), |replaced| facts.count("replaced_rows", replaced));
            let target = self.target(&T);
            self.learn_from("Count the rows that go.", facts, target, rows.clone());
            self.guard_empty(size.clone().equals(int(0)), deleted.clone(), "remove rows");
            self.guard_removed(TRUE, replaced.clone() - size.clone(), replaced);
        }
        let stage = self.number_batch(batch, old.as_ref().map(|(rows, _)| rows.clone()), &mut swap.own);
        if let Some((rows, what)) = old {
            self.write(format!("Remove {what}."), Edit::Delete(Rows::Where(rows)));
        }
        let insertion = self.insertion(&stage, TRUE, swap.own);
        self.write("Add the batch.", insertion);
        Counts { inserted: size, updated: int(0), deleted }
    }

    /// Returns the stage to insert from. A key that replaces itself keeps its surrogate.
    fn number_batch(&mut self, batch: &Batch, old: Option<Expr>, own: &mut Vec<(Ident, Expr)>) -> Ident {
        let Some(numbers) = self.read_numbers() else { return batch.stage.clone() };
        let mut order = self.key_of(&B);
        if order.is_empty() {
            order.extend(
                self.mapped(|_| true)
                    .iter()
                    .find(|column| column.native.is_none())
                    .map(|column| B.col(&(&column.name).into())),
            );
        }
        let mut select = batch.rows().select(items(&batch.columns, &B));
        let number = match old.filter(|_| !self.table.key.is_empty()) {
            None => numbers.next(order),
            Some(old) => {
                let kept = T.col(&numbers.column);
                let held = self
                    .key_of(&T)
                    .into_iter()
                    .map(Into::into)
                    .chain([kept.clone().apply(Op::Min).named(&numbers.column)]);
                let held = self.target(&T).select::<crate::sql::Item>(held).filter(old).group_by(self.key_of(&T));
                select = select.left_join(Source::query(held, &T), self.same_key(&T, &B));
                let window =
                    Window::new(vec![flag(kept.clone().null())], order.into_iter().map(Expr::ascending).collect());
                kept.or_else(numbers.last.clone() + call_over(Op::RowNumber, [], window))
            }
        };
        select.items.push(number.named(&numbers.column));
        let stage = self.name("numbered");
        self.stage("Give each new row a surrogate.", &stage, select, Vec::new());
        let mut facts = self.facts("used");
        let used = facts.add("new_numbers", Type::BigInt, crate::sql::count_rows());
        self.learn_from("", facts, Source::stage(&stage, &B), B.col(&numbers.column).above(numbers.last.clone()));
        self.use_numbers(Some(&numbers), used);
        own.push((numbers.column.clone(), super::C.col(&numbers.column)));
        stage
    }
}
