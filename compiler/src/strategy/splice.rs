//! Late snapshots and their reruns: the batch takes the place of whatever a history says from the run until the next.

use super::history::Moment;
use super::shared::reconcile::{self, Reconciled, Wanted};
use super::shared::timeline::{self, P, Points};
use super::shared::{C, Planner, T, Target, V, surrogate::Surrogates};
use crate::plan::{Action, action_in};
use crate::sql::{Expr, Ident, Item, Query, Source, TRUE, flag, int};
use crate::storage::{ATTEMPT, event_time};
use crate::value::column::staged_items;

/// `None` if the load takes no late snapshots.
pub fn reconcile(
    planner: &mut Planner,
    target: &Target,
    changes: &Ident,
    moment: &Moment,
    surrogates: Option<&Surrogates>,
) -> Option<Reconciled> {
    const OLD: Ident = Ident::plain("etlc_old");
    let (Moment { zipper, at, is_redo, .. }, until) = (moment, moment.until.as_ref()?);
    let (values, time) = (target.values(), event_time(zipper.moment_type()));
    let is_replaced = |alias: &Ident| zipper.reaches(alias, at.clone());
    let row = [T.items(&target.key), staged_items(&values, &T), T.items([zipper.from, zipper.to])].concat();
    let old =
        Source::stage(changes, &C).select(row).join(target.rows(&T), target.same_key(&T, &C).and(is_replaced(&T)));

    // Where a version ends as another starts, the start wins.
    let point = |alias: &Ident, has_values: bool, moment: Expr, deleted: Expr| -> Vec<Item> {
        let point =
            timeline::point(target, alias, has_values.then(|| alias.items(&values)), moment.named(&time), deleted);
        [point, vec![int(has_values.into()).named(ATTEMPT)]].concat()
    };
    let of_old = |point: Vec<Item>, filter: Expr| Source::named(&OLD, &T).select(point).filter(filter);
    let of_changes =
        |point: Vec<Item>, filter: Expr| Source::stage(changes, &C).select(point).filter(is_redo.clone().and(filter));
    let (is_late, outlasts) = (until.clone().not_null(), zipper.outlasts(&T, until.clone()));
    let stays = zipper.starts_before(&T, at.clone()).or(zipper.starts_from(&T, until.clone()));
    let goes_on = is_late.clone().and(zipper.starts_before(&T, until.clone())).and(outlasts.clone());
    let points = [
        of_changes(point(&C, true, at.clone(), flag(action_in(&[Action::Delete]))), TRUE),
        of_old(point(&T, true, zipper.start(&T), int(0)), stays),
        of_old(point(&T, true, until.clone(), int(0)), goes_on),
        of_old(point(&T, false, zipper.end(&T), int(1)), zipper.is_closed(&T).and(outlasts)),
        of_changes(point(&C, false, until.clone(), int(1)), is_late),
    ];
    let points = Points {
        query: Query::from(old.filter(is_redo.clone())).then(&OLD, Query::union(points)),
        may_be_untimed: false,
        precedence: vec![P.col(ATTEMPT).descending()],
        is_settled: P.col(&time).above(until.clone()),
        time,
    };
    let wanted = Wanted {
        rows: timeline::versions(target, *zipper, points, is_replaced(&V)),
        comment: "Only on a rerun or a late snapshot: work out the changed keys' versions anew. Otherwise these stay empty.",
        keys: (changes.clone(), is_redo.clone()),
        replaces: is_replaced(&T),
        compared: target.repeatable_values(),
        occasion: "Only on a rerun or a late snapshot",
    };
    Some(reconcile::reconcile(planner, target, wanted, surrogates))
}
