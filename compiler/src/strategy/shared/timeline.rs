//! From points in time to versions: the one rule behind late snapshots and events.
//!
//! A *point* says that from its time on a key has some values, or is deleted. A point starts a version unless it
//! equals the one before it in the tracked columns.

use super::{Target, V};
use crate::ir::{ColumnRole, Type};
use crate::sql::{
    Aggregate, Expr, Field, Ident, Item, Op, Order, Query, TRUE, Window, any, call, case, flag, int, when,
};
use crate::storage::{ATTEMPT, DELETED};
use crate::value::{column, convert::ordered, zipper::Zipper};

/// The alias of points.
pub const P: Ident = Ident::plain("p");
pub const PLACE: Field = Field::plain("etlc_place", Type::BigInt);

pub struct Points {
    /// The key, the values, `time`, `DELETED`, `ATTEMPT`, and whatever `precedence` names.
    pub query: Query,
    pub time: Field,
    /// Some have no time. They come first, by `ATTEMPT`.
    pub may_be_untimed: bool,
    /// Orders the points of one key and time, the winner first.
    pub precedence: Vec<Order>,
    /// Points that are versions of their own, even if nothing differs.
    pub is_settled: Expr,
}

impl Points {
    /// The order of one key's points.
    pub fn order(&self, direction: fn(Expr) -> Order) -> Vec<Order> {
        match self.may_be_untimed {
            false => vec![direction(P.col(&self.time))],
            true => vec![direction(ordered(P.col(&self.time), self.time.ty)).nullable(), direction(P.col(ATTEMPT))],
        }
    }
}

/// The key and the values.
pub fn columns(target: &Target) -> Vec<Field> {
    target.key.iter().cloned().chain(target.values().iter().map(Field::from)).collect()
}

/// One branch of a query of points. `values` is `None` for a delete.
pub fn point(target: &Target, alias: &Ident, values: Option<Vec<Item>>, time: Item, deleted: Expr) -> Vec<Item> {
    let nulls = || target.values().iter().map(|declared| column::null(declared).named(declared)).collect();
    [alias.items(&target.key), values.unwrap_or_else(nulls), vec![time, deleted.named(DELETED)]].concat()
}

/// The points that start a version or end one, with the values that the version keeps.
pub fn boundaries(target: &Target, points: Points) -> Query {
    const STARTS: Field = Field::plain("etlc_starts", Type::Int);
    const VERSION: Field = Field::plain("etlc_version", Type::BigInt);
    let mut columns = [columns(target), vec![points.time.clone(), DELETED]].concat();
    columns.extend(points.may_be_untimed.then_some(ATTEMPT));
    let with = |extra: Vec<Item>| [P.items(&columns), extra].concat();
    let key_and = |more: &Field| P.cols(target.key.iter().chain([more]));
    let (in_order, last_first) =
        (Window::new(P.cols(&target.key), points.order(Expr::ascending)), points.order(Expr::descending));

    let place = Aggregate::RowNumber.over([], Window::new(key_and(&points.time), points.precedence));
    let query = points.query.pipe("etlc_points", &P, with(vec![place.named(PLACE)]), TRUE);
    let wins =
        any([P.col(PLACE).equals(int(1))].into_iter().chain(points.may_be_untimed.then(|| P.col(&points.time).null())));

    let before = |column: Field| Aggregate::Lag.over([P.col(column)], in_order.clone());
    let tracked = target.with_role(ColumnRole::Tracked).into_iter().map(|declared| {
        let pair = [P.col(declared), before(declared.into())].map(|value| column::comparable(declared, value));
        call(Op::Differs(column::staged_type(declared)), pair)
    });
    let comes_or_goes = before(DELETED).or_else(int(1)).unequal(P.col(DELETED));
    let starts = flag(any([comes_or_goes, points.is_settled].into_iter().chain(tracked)));
    let mut query = query.pipe("etlc_placed", &P, with(vec![starts.named(STARTS)]), wins);

    let overwritten: Vec<_> = target.with_role(ColumnRole::Overwrite).iter().map(Field::from).collect();
    if !overwritten.is_empty() {
        // Such a column holds the value of the version's last point.
        let version = Aggregate::Sum.over([P.col(STARTS)], Window { rows: Some((None, Some(0))), ..in_order });
        let starts = STARTS;
        let current = columns.iter().chain([&starts]).map(|column| match overwritten.contains(column) {
            true => Aggregate::FirstValue
                .over([P.col(column)], Window::new(key_and(&VERSION), last_first.clone()))
                .named(column),
            false => P.col(column).into(),
        });
        query = query.pipe("etlc_ungrouped", &P, with(vec![P.col(STARTS).into(), version.named(VERSION)]), TRUE);
        query = query.pipe("etlc_grouped", &P, current.collect(), TRUE);
    }
    query.pipe("etlc_marked", &P, with(Vec::new()), P.col(STARTS).equals(int(1)))
}

/// The rows of a history table that the points give. They take the place of each key's versions for which
/// `is_replaced` is true, under the alias `V`.
pub fn versions(target: &Target, zipper: Zipper, points: Points, is_replaced: Expr) -> Query {
    let (columns, time, end) = (columns(target), points.time.clone(), Field::plain("etlc_end", points.time.ty));
    let in_order = Window::new(P.cols(&target.key), vec![P.col(&time).ascending()]);
    let mut spans = P.items(columns.iter().chain([&time, &DELETED]));
    spans.push(Aggregate::Lead.over([P.col(&time)], in_order.clone()).named(&end));

    let mut row = P.items(&columns);
    row.extend([
        zipper.stored_start(P.col(&time)).named(zipper.from),
        zipper.stored_end_or_open(P.col(&end)).named(zipper.to),
    ]);
    if let [Some((flag, yes)), Some((_, no))] =
        [true, false].map(|value| target.set_flag(zipper.history.current, value))
    {
        row.push(case([(P.col(&end).null(), yes)], no).named(flag));
    }
    let spans = boundaries(target, points).pipe("etlc_boundaries", &P, spans, TRUE);
    let versions = spans.pipe("etlc_spans", &P, row, P.col(DELETED).equals(int(0)));
    match zipper.history.version {
        Some(version) => numbered(target, versions, target.column(version).into(), in_order, is_replaced),
        None => versions,
    }
}

/// Adds the versions' numbers, which go on from the versions that stay, or that `cleanup` has removed.
fn numbered(target: &Target, mut versions: Query, column: Field, in_order: Window, is_replaced: Expr) -> Query {
    const BASE: Field = Field::plain("etlc_base", Type::BigInt);
    let row = P.items(versions.columns());
    let with = |extra: Vec<Item>| [row.clone(), extra].concat();
    versions.branches[0].items.push(Aggregate::RowNumber.over([], in_order).named(&column));
    let (place, stored) = (P.col(&column), V.col(&column));
    let number = |value: Expr, versions: Expr| target.rows(&V).aggregate(value, target.same_key(&V, &P).and(versions));
    // Finding it reads all of the key's versions, so only the first does.
    let base =
        Expr::Coalesce(vec![number(stored.clone().min(), is_replaced) - int(1), number(stored.max(), TRUE), int(0)]);
    let based = with(vec![place.clone().into(), when(place.clone().equals(int(1)), base).named(BASE)]);
    let base = Aggregate::Sum.over([P.col(BASE)], Window::new(P.cols(&target.key), Vec::new()));
    versions.pipe("etlc_versions", &P, based, TRUE).pipe(
        "etlc_based",
        &P,
        with(vec![(base + place).named(column)]),
        TRUE,
    )
}
