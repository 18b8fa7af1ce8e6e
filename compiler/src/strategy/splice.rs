//! Reruns and late snapshots: the batch takes the place of whatever a history says from the run until the next one.

use super::history::Moment;
use super::shared::{
    C, Changes, Job, Numbers, P, Points, Reconciled, T, V, Verb, Wanted, asks, items, names, stored_items,
};
use crate::sql::{Expr, Ident, Item, Query, Select, Source, TRUE, flag, int};
use crate::storage::{AT, ATTEMPT};

const OLD: Ident = Ident::plain("etlc_old");

pub fn reconcile(job: &mut Job, changes: &Changes, moment: &Moment, numbers: Option<&Numbers>) -> Reconciled {
    let Moment { zipper, at, until, is_redo } = moment;
    let values = job.values();
    let is_replaced = |alias: &Ident| zipper.reaches(alias, at.clone());
    let row = items(&job.key(), &T)
        .into_iter()
        .chain(stored_items(&values, &T))
        .chain([zipper.stored_from(&T).into(), zipper.stored_to(&T).into()]);
    let old = changes
        .source()
        .select::<Item>(row)
        .join(job.target(&T), job.same_key(&T, &C).and(is_replaced(&T)))
        .filter(is_redo.clone());

    // Where a version ends as another starts, the start wins.
    let ranked = |mut point: Vec<Item>, rank: i64| {
        point.extend(until.as_ref().map(|_| int(rank).named(&ATTEMPT)));
        point
    };
    let of_old = |point: Vec<Item>, rank: i64, filter: Expr| -> Select {
        Source::named(&OLD, &T).select(ranked(point, rank)).filter(filter)
    };
    let of_changes = |point: Vec<Item>, rank: i64, filter: Expr| {
        changes.source().select(ranked(point, rank)).filter(is_redo.clone().and(filter))
    };
    let version_from = |start: Expr| job.point(&T, Some(items(&names(&values), &T)), start, int(0));
    let batch = job.point(&C, Some(items(&names(&values), &C)), at.clone(), flag(asks(&[Verb::Delete])));
    let is_later = until.as_ref().map_or(!TRUE, |until| zipper.starts_from(&T, until.clone()));
    let mut points = vec![
        of_changes(batch, 1, !asks(&[Verb::Undo])),
        of_old(version_from(zipper.start(&T)), 1, zipper.starts_before(&T, at.clone()).or(is_later)),
    ];
    if let Some(until) = until {
        let is_late = until.clone().not_null();
        let goes_on =
            is_late.clone().and(zipper.starts_before(&T, until.clone())).and(zipper.outlasts(&T, until.clone()));
        points.extend([
            of_old(version_from(until.clone()), 1, goes_on),
            of_old(
                job.point(&T, None, zipper.end(&T), int(1)),
                0,
                zipper.is_closed(&T).and(zipper.outlasts(&T, until.clone())),
            ),
            of_changes(job.point(&C, None, until.clone(), int(1)), 0, is_late),
        ]);
    }
    let points = Points {
        query: Query::from(old).then(&OLD, Query::union(points)),
        precedence: Vec::from_iter(until.as_ref().map(|_| P.col(&ATTEMPT).descending())),
        is_settled: until.as_ref().map_or(!TRUE, |until| P.col(&AT).above(until.clone())),
        untimed: None,
    };
    let (comment, occasion) = match until {
        Some(_) => (
            "On a rerun or a late snapshot, work out the changed keys' versions anew. Otherwise these stay empty.",
            "On a rerun or a late snapshot",
        ),
        None => {
            ("On a rerun, work out the changed keys' last versions anew. Otherwise these stay empty.", "On a rerun")
        }
    };
    let wanted = Wanted {
        query: job.versions(*zipper, points, is_replaced(&V)),
        comment,
        keys: (changes.stage.clone(), is_redo.clone()),
        replaces: is_replaced(&T),
        are_many: until.is_some(),
        values,
        compared: job.repeatable_values(),
        occasion,
    };
    job.reconcile(wanted, numbers)
}
