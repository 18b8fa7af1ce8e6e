//! From points in time to versions: the one rule behind reruns, late snapshots and events.
//!
//! A *point* says that from `AT` on a key has some values, or is deleted. A point starts a version unless it equals
//! the one before it in the tracked columns.

use super::{Job, V, items, names};
use crate::ir::{ColumnRole, Type};
use crate::lower::zipper::Zipper;
use crate::lower::{column, ordered};
use crate::sql::{
    Expr, Ident, Item, Op, Order, Query, Source, TRUE, Window, any, call, call_over, case, flag, int, when,
};
use crate::storage::{AT, ATTEMPT, DELETED};

/// The alias of points.
pub const P: Ident = Ident::plain("p");
const STARTS: Ident = Ident::plain("etlc_starts");

pub struct Points {
    /// The key, the values, `AT`, `DELETED`, `ATTEMPT`, and whatever `precedence` names.
    pub query: Query,
    /// Orders the points of one key and time, the winner first. Empty if there are never two.
    pub precedence: Vec<Order>,
    /// Points that are versions of their own, even if nothing differs.
    pub is_settled: Expr,
    /// `None` if `AT` is never NULL; else its type. Points without a time come first, by `ATTEMPT`.
    pub untimed: Option<Type>,
}

impl Points {
    /// The order of one key's points.
    pub fn order(untimed: Option<Type>, direction: fn(Expr) -> Order) -> Vec<Order> {
        match untimed {
            None => vec![direction(P.col(&AT))],
            Some(ty) => vec![direction(ordered(P.col(&AT), ty)).nullable(), direction(P.col(&ATTEMPT))],
        }
    }
}

impl Job<'_, '_> {
    /// The points that start a version or end one, with the values that the version keeps.
    pub fn boundaries(&self, points: Points) -> Query {
        const PLACE: Ident = Ident::plain("etlc_place");
        const RUN: Ident = Ident::plain("etlc_version");
        let mut columns: Vec<_> = self.key().into_iter().chain(names(&self.values())).chain([AT, DELETED]).collect();
        columns.extend(points.untimed.map(|_| ATTEMPT));
        let step = |query: Query, name: &'static str, items: Vec<Item>, filter: Expr| {
            query.then(&Ident::plain(name), Source::named(&Ident::plain(name), &P).select(items).filter(filter))
        };
        let with = |extra: Vec<Item>| items(&columns, &P).into_iter().chain(extra).collect::<Vec<_>>();
        let in_order = Window::new(self.key_of(&P), Points::order(points.untimed, Expr::ascending));

        let (mut query, mut name, mut wins) = (points.query, "etlc_points", TRUE);
        if !points.precedence.is_empty() {
            let one_time = self.key_of(&P).into_iter().chain([P.col(&AT)]).collect();
            let place = call_over(Op::RowNumber, [], Window::new(one_time, points.precedence));
            (query, name) = (step(query, name, with(vec![place.named(&PLACE)]), TRUE), "etlc_placed");
            wins = P.col(&PLACE).equals(int(1)).or(points.untimed.map_or(!TRUE, |_| P.col(&AT).null()));
        }

        let before = |name: &Ident| call_over(Op::Lag, [P.col(name)], in_order.clone());
        let tracked = self.with_role(ColumnRole::Tracked).into_iter().map(|declared| {
            let name = column::name(declared);
            let pair = [P.col(&name), before(&name)].map(|value| column::comparable(declared, value));
            call(Op::Differs(column::staged_type(declared)), pair)
        });
        let turns = before(&DELETED).or_else(int(1)).unequal(P.col(&DELETED));
        let starts = flag(any([turns, points.is_settled].into_iter().chain(tracked)));
        (query, name) = (step(query, name, with(vec![starts.named(&STARTS)]), wins), "etlc_marked");

        let overwritten = names(&self.with_role(ColumnRole::Overwrite));
        if !overwritten.is_empty() {
            // Such a column holds the value of the version's last point.
            let run = call_over(Op::Sum, [P.col(&STARTS)], Window { rows: Some((None, Some(0))), ..in_order });
            query = step(query, name, with(vec![P.col(&STARTS).into(), run.named(&RUN)]), TRUE);
            let version = self.key_of(&P).into_iter().chain([P.col(&RUN)]).collect();
            let last_first = Window::new(version, Points::order(points.untimed, Expr::descending));
            let current = columns.iter().map(|name| match overwritten.contains(name) {
                true => call_over(Op::FirstValue, [P.col(name)], last_first.clone()).named(name),
                false => P.col(name).into(),
            });
            (query, name) = (
                step(query, "etlc_grouped", current.chain([P.col(&STARTS).into()]).collect(), TRUE),
                "etlc_overwritten",
            );
        }
        step(query, name, with(Vec::new()), P.col(&STARTS).equals(int(1)))
    }

    /// The rows of a history table that the points give. They take the place of each key's versions for which
    /// `is_replaced` is true, under the alias `V`.
    pub fn versions(&self, zipper: Zipper, points: Points, is_replaced: Expr) -> Query {
        const BOUNDARIES: Ident = Ident::plain("etlc_boundaries");
        const SPANS: Ident = Ident::plain("etlc_spans");
        const END: Ident = Ident::plain("etlc_end");
        let columns: Vec<_> = self.key().into_iter().chain(names(&self.values())).collect();
        let in_order = Window::new(self.key_of(&P), vec![P.col(&AT).ascending()]);
        let mut spans = items(columns.iter().chain([&AT, &DELETED]), &P);
        spans.push(call_over(Op::Lead, [P.col(&AT)], in_order.clone()).named(&END));

        let mut row = items(&columns, &P);
        row.push(zipper.stored_start(P.col(&AT)).named(&column::name(zipper.from)));
        row.push(zipper.stored_end_or_open(P.col(&END)).named(&column::name(zipper.to)));
        if let [Some((name, yes)), Some((_, no))] =
            [true, false].map(|value| self.set_flag(zipper.history.current, value))
        {
            row.push(case([(P.col(&END).null(), yes)], no).named(&name));
        }
        let spans = self.boundaries(points).then(&BOUNDARIES, Source::named(&BOUNDARIES, &P).select(spans));
        let versions = Source::named(&SPANS, &P).select(row).filter(P.col(&DELETED).equals(int(0)));
        match zipper.history.version {
            Some(version) => {
                self.numbered(spans.then(&SPANS, versions), self.column_name(version), in_order, is_replaced)
            }
            None => spans.then(&SPANS, versions),
        }
    }

    /// Adds the versions' numbers, which go on from the versions that stay, or that `cleanup` has removed.
    fn numbered(&self, mut versions: Query, name: Ident, in_order: Window, is_replaced: Expr) -> Query {
        const VERSIONS: Ident = Ident::plain("etlc_versions");
        const BASED: Ident = Ident::plain("etlc_based");
        const BASE: Ident = Ident::plain("etlc_base");
        let row = items(&versions.columns(), &P);
        let with = |extra: Vec<Item>| [row.clone(), extra].concat();
        versions.branches[0].items.push(call_over(Op::RowNumber, [], in_order).named(&name));
        let (place, stored) = (P.col(&name), V.col(&name));
        let number = |op: Op, versions: Expr| {
            self.target(&V).aggregate(stored.clone().apply(op), self.same_key(&V, &P).and(versions))
        };
        // Finding it reads all of the key's versions, so only the first does.
        let base = Expr::Coalesce(vec![number(Op::Min, is_replaced) - int(1), number(Op::Max, TRUE), int(0)]);
        let based = with(vec![place.clone().into(), when(place.clone().equals(int(1)), base).named(&BASE)]);
        let base = call_over(Op::Sum, [P.col(&BASE)], Window::new(self.key_of(&P), Vec::new()));
        versions
            .then(&VERSIONS, Source::named(&VERSIONS, &P).select(based))
            .then(&BASED, Source::named(&BASED, &P).select(with(vec![(base + place).named(&name)])))
    }

    /// One branch of a query of points. `values` is `None` for a delete.
    pub fn point(&self, alias: &Ident, values: Option<Vec<Item>>, at: Expr, deleted: Expr) -> Vec<Item> {
        let nulls =
            || self.values().iter().map(|declared| column::null(declared).named(&column::name(declared))).collect();
        let mut point = items(&self.key(), alias);
        point.extend(values.unwrap_or_else(nulls));
        point.extend([at.named(&AT), deleted.named(&DELETED)]);
        point
    }
}
