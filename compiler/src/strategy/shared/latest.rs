//! `latest` and `carry`: one row for each key, and NULLs that mean "as before".

use super::{B, Batch, Job, T, items, names};
use crate::ir::Type;
use crate::lower::{column, convert, ordered};
use crate::sql::{Expr, Ident, Item, Op, Order, Query, Source, TRUE, Window, any, call, call_over, flag, int, when};
use crate::storage::{self, AT, DELETED};

const MAPPED: Ident = Ident::plain("etlc_mapped");
const RANKED: Ident = Ident::plain("etlc_ranked");
const RANK: Ident = Ident::plain("etlc_rank");
/// How often the batch deletes the key.
const DELETES: Ident = Ident::plain("etlc_deletes");
/// 1 if a value would be carried from one of two rows that `latest` cannot order.
pub const TIED: Ident = Ident::plain("etlc_tied");

impl Job<'_, '_> {
    /// The order of rows for one key, the winner first.
    pub fn latest_first(&self, alias: &Ident) -> Vec<Order> {
        let values = self.output.latest.iter().enumerate();
        values
            .map(|(position, value)| ordered(alias.col(&storage::latest(position)), value.ty).descending().nullable())
            .collect()
    }

    /// Keeps each key's winners. Those that are equal become one row, and the key guard refuses any others.
    pub(super) fn keep_latest(&self, mut rows: Query) -> Query {
        let is_event = self.output.effective.is_some();
        if self.output.latest.is_empty() {
            rows.branches[0].distinct |= is_event;
            return rows;
        }
        let mut columns = rows.columns();
        let mut group = self.key_of(&B);
        group.extend(is_event.then(|| B.col(&AT)));
        let mut ranked = items(&columns, &B);
        ranked.push(call_over(Op::Rank, [], Window::new(group, self.latest_first(&B))).named(&RANK));
        let mut query = rows.then(&MAPPED, Source::named(&MAPPED, &B).select(ranked));
        if !is_event {
            columns.truncate(columns.len() - self.output.latest.len());
        }
        let mut winners = RANKED;
        if self.output.mappings.iter().any(|mapping| mapping.carry) {
            (query, winners) = self.carry_within_batch(query, &mut columns);
        }
        query.then(
            &winners,
            Source::named(&winners, &B).select(items(&columns, &B)).filter(B.col(&RANK).equals(int(1))).distinct(),
        )
    }

    /// Gives a winner's NULLs the last value that the key's earlier rows have had since it was last deleted.
    fn carry_within_batch(&self, mut query: Query, columns: &mut Vec<Ident>) -> (Query, Ident) {
        const SINCE: Ident = Ident::plain("etlc_since_delete");
        const FOUND: Ident = Ident::plain("etlc_found");
        const LATER_DELETES: Ident = Ident::plain("etlc_later_deletes");
        let (rank, key) = (B.col(&RANK), self.key_of(&B));
        let of_key = Window::new(key.clone(), Vec::new());
        let of_rank = Window::new([key.clone(), vec![rank.clone()]].concat(), Vec::new());
        let up_to_rank = Window::new(key, vec![rank.clone().ascending()]);
        let count =
            |condition: &Expr, rows: &Window| call_over(Op::Count, [when(condition.clone(), int(1))], rows.clone());
        let (mut step, mut is_carried_from) = (RANKED, rank.clone().above(int(1)));
        if self.output.deleted.is_some() {
            let deletes = B.col(&DELETED).equals(int(1));
            let mut marked = items(columns.iter().chain([&RANK]), &B);
            marked
                .extend([count(&deletes, &of_key).named(&DELETES), count(&deletes, &up_to_rank).named(&LATER_DELETES)]);
            (query, step) = (query.then(&RANKED, Source::named(&RANKED, &B).select(marked)), SINCE);
            is_carried_from = is_carried_from.and(B.col(&LATER_DELETES).equals(int(0)));
            columns.push(DELETES);
        }
        let mut filled = items(columns.iter().chain([&RANK]), &B);
        // An engine may read a key's rows again for each row's `min`, so only those that matter get that far.
        let (mut found, mut matters, mut ties) = (filled.clone(), vec![rank.equals(int(1))], Vec::new());
        for (position, declared) in self.mapped(|mapping| mapping.carry).into_iter().enumerate() {
            let (name, ty) = (column::name(declared), column::staged_type(declared));
            let has_value = is_carried_from.clone().and(B.col(&name).not_null());
            let is_last = count(&has_value, &up_to_rank).equals(count(&has_value, &of_rank));
            let gives = Ident::Plain(smol_str::format_smolstr!("etlc_gives_{}", position + 1));
            found.push(when(has_value, flag(is_last)).named(&gives));
            let gives = B.col(&gives).equals(int(1));
            let (value, is_tied) = sole_value(when(gives.clone(), B.col(&name)), ty, &of_key);
            matters.push(gives);
            ties.push(B.col(&name).null().and(is_tied));
            replace(&mut filled, &name, B.col(&name).or_else(value));
        }
        filled.push(flag(any(ties)).named(&TIED));
        columns.push(TIED);
        let query = query.then(&step, Source::named(&step, &B).select(found));
        (query.then(&FOUND, Source::named(&FOUND, &B).select(filled).filter(any(matters))), Ident::plain("etlc_filled"))
    }

    /// Gives the batch's NULLs the values of the rows in `before`, under the alias `T`, for which `is_live` is true.
    pub fn carry(&mut self, batch: Batch, before: Source, is_live: Expr) -> Batch {
        let carried = self.mapped(|mapping| mapping.carry);
        if carried.is_empty() {
            return batch;
        }
        // In the join, a condition on the batch alone would make some engines compare every pair of rows.
        let lives_on = !batch.deletes().or(!if batch.has(&DELETES) { B.col(&DELETES).equals(int(0)) } else { TRUE });
        let mut filled = items(&batch.columns, &B);
        for (declared, name) in carried.iter().zip(names(&carried)) {
            let held = column::stage_stored(declared, T.col(&name));
            replace(&mut filled, &name, B.col(&name).or_else(when(lives_on.clone(), held)));
        }
        let query = batch.rows().select(filled).left_join(before, self.same_key(&T, &B).and(is_live));
        let (stage, key) = (self.name("carried"), self.key());
        self.stage("A NULL in a carried column takes the key's live value.", &stage, query, key);
        Batch { stage, ..batch }
    }
}

/// The value that is not NULL among a window's rows, and the condition that there are several.
///
/// Aggregates can share the window, where an order for each column would have the rows sorted once for each.
fn sole_value(value: Expr, ty: Type, rows: &Window) -> (Expr, Expr) {
    let over = |op: Op, value: Expr| call_over(op, [value], rows.clone());
    let first = |tie_break: Option<Order>| {
        let order = [flag(value.clone().null()).ascending()].into_iter().chain(tie_break);
        call_over(Op::FirstValue, [value.clone()], Window::new(rows.partition_by.clone(), order.collect()))
    };
    match ty {
        Type::Native => (first(None), !TRUE),
        // Some engines have no `min` of these.
        Type::Uuid | Type::Binary => {
            let extremes = [Expr::ascending, Expr::descending].map(|direction| first(Some(direction(value.clone()))));
            (extremes[0].clone(), call(Op::Differs(ty), extremes))
        }
        Type::Bool => {
            let (number, is_tied) = sole_value(convert::cast(value, ty, Type::Int), Type::Int, rows);
            (number.equals(int(1)), is_tied)
        }
        _ => {
            let [least, most] = [Op::Min, Op::Max].map(|op| over(op, ordered(value.clone(), ty)));
            (over(Op::Min, value), least.unequal(most))
        }
    }
}

fn replace(items: &mut [Item], name: &Ident, value: Expr) {
    if let Some(item) = items.iter_mut().find(|item| item.column() == Some(name)) {
        *item = value.named(name);
    }
}
