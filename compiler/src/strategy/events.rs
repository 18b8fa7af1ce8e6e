//! `effective`: each row is an event at its own time.
//!
//! A companion table keeps every event. A run replays those of the keys that it touches, so the target depends only on
//! the set of events, and not on the order in which they came.

use std::sync::Arc;

use super::shared::{B, Batch, C, Counts, E, Job, P, Past, Points, T, Wanted, items, names, stored_items};
use crate::ir::{self, Type, Value};
use crate::lower::zipper::Zipper;
use crate::lower::{column, convert};
use crate::plan::{Edit, Rows};
use crate::sql::{
    Expr, Ident, Item, Op, Query, Select, Source, TRUE, TableDefinition, Window, call_over, case, count_rows, int,
};
use crate::storage::{self, AT, ATTEMPT, DELETED, RUN};

pub fn load(job: &mut Job, batch: &Batch, past: &Past) -> Counts {
    let events = Arc::new(storage::events(job.table, job.load, job.output));
    job.guard_keys(batch);
    let mut survey = job.survey_batch(batch);
    job.survey_values(&mut survey, !batch.deletes());
    job.conclude("Refuse rows that cannot be loaded.", survey);

    let (keys, key) = (job.name("touched"), job.key());
    let touched = batch.rows().select(job.key_of(&B)).distinct();
    job.stage("The keys that the batch has events for.", &keys, touched, key);
    let deleted = if batch.has(&DELETED) { B.col(&DELETED) } else { int(0) };
    let mut event = job.point(&B, Some(items(&names(&job.values()), &B)), B.col(&AT), deleted);
    event.extend(items(&latest(job), &B));
    event.extend([job.clock().this_run_time().named(&RUN), past.number.clone().named(&ATTEMPT)]);
    let arrived = Query::union([batch.rows().select(event)].into_iter().chain(adopted(job, &keys, &events)));
    let (arrivals, columns) = (job.name("arrivals"), arrived.columns());
    job.stage(
        "The new events. For a key that has had none, the target's own rows count as events too.",
        &arrivals,
        arrived,
        Vec::new(),
    );

    let new = Source::stage(&arrivals, &C).select(items(&columns, &C));
    job.edit(&events, "Keep the events.", Edit::Insert { columns: columns.clone(), rows: new.clone().into() });
    let known = Query::union([kept(job, &keys, &events, &columns), new]);
    replay(job, known, keys, job.output.max_removed.is_some())
}

pub fn rewind(job: &mut Job) {
    let events = Arc::new(storage::events(job.table, job.load, job.output));
    let from = job.clock().this_run_time();
    let (keys, key) = (job.name("touched"), job.key());
    let touched =
        Source::table(&events.name, &E).select(job.key_of(&E)).filter(E.col(&RUN).at_least(from.clone())).distinct();
    job.stage("The keys that the runs brought events for.", &keys, touched, key);
    let columns: Vec<_> = events.columns.iter().map(|column| column.name.clone()).collect();
    let remaining = kept(job, &keys, &events, &columns).filter(E.col(&RUN).null().or(E.col(&RUN).below(from.clone())));
    replay(job, remaining.into(), keys, false);
    job.edit(&events, "Forget the events.", Edit::Delete(Rows::Where(T.col(&RUN).at_least(from))));
}

fn latest(job: &Job) -> Vec<Ident> {
    (0..job.output.latest.len()).map(storage::latest).collect()
}

fn effective<'a>(job: &Job<'_, 'a>) -> &'a ir::Expr {
    job.output.effective.as_ref().expect("only loads with `effective` have events")
}

fn kept(job: &Job, keys: &Ident, events: &TableDefinition, columns: &[Ident]) -> Select {
    Source::stage(keys, &C).select(items(columns, &E)).join(Source::table(&events.name, &E), job.same_key(&E, &C))
}

/// The target's rows as events of no run, for the keys that have had none.
fn adopted(job: &Job, keys: &Ident, events: &TableDefinition) -> Vec<Select> {
    let null = |ty: Type| convert::literal(&Value::Null, ty);
    let event = |has_values: bool, at: Expr, attempt: i64, filter: Expr| {
        let values = has_values.then(|| stored_items(&job.values(), &T));
        let mut event = job.point(&T, values, at, int((!has_values).into()));
        event.extend(job.output.latest.iter().map(|value| Item::from(null(value.ty))));
        event.extend([null(Type::Timestamp).into(), int(attempt).into()]);
        let is_new = !Source::table(&events.name, &E).has(job.same_key(&E, &C));
        Source::stage(keys, &C).select(event).join(job.target(&T), job.same_key(&T, &C)).filter(is_new.and(filter))
    };
    if let Some(zipper) = Zipper::of(job.table) {
        return vec![event(true, zipper.start(&T), 1, TRUE), event(false, zipper.end(&T), 0, zipper.is_closed(&T))];
    }
    // A row knows its time only if a column holds it; without one it is older than any event.
    let time = effective(job);
    let holder = job
        .mapped(|mapping| mapping.value == *time)
        .into_iter()
        .find(|declared| convert::working_type(declared.ty) == convert::working_type(time.ty));
    let at = holder.map_or(null(time.ty), |declared| column::read(declared, T.col(&column::name(declared))));
    if job.table.soft_delete.is_none() {
        return vec![event(true, at, 0, TRUE)];
    }
    let is_live = job.is_live(&T);
    vec![event(true, case([(is_live.clone(), at.clone())], null(time.ty)), 0, TRUE), event(false, at, 1, !is_live)]
}

/// Writes what these events make of the keys in the stage `keys`.
fn replay(job: &mut Job, events: Query, keys: Ident, limits_removals: bool) -> Counts {
    let zipper = Zipper::of(job.table);
    let mut precedence = job.latest_first(&P);
    precedence.extend([P.col(&RUN).descending().nullable(), P.col(&ATTEMPT).descending()]);
    let points =
        Points { query: events, precedence, is_settled: !TRUE, untimed: zipper.is_none().then_some(effective(job).ty) };
    let wanted = Wanted {
        query: match zipper {
            Some(zipper) => job.versions(zipper, points, TRUE),
            None => last_states(job, points),
        },
        comment: "Replay those keys' events, and find where the target differs.",
        keys: (keys.clone(), TRUE),
        replaces: TRUE,
        are_many: zipper.is_some(),
        values: job.values(),
        compared: job.repeatable_values(),
        occasion: "Write the target",
    };
    let numbers = job.read_numbers();
    let reconciled = job.reconcile(wanted, numbers.as_ref());
    if limits_removals {
        let is_live = |job: &Job, alias: &Ident| zipper.map_or(job.is_live(alias), |zipper| zipper.is_open(alias));
        let stays = job.stage_has_key(&reconciled.wanted, &B, &T, is_live(job, &B));
        let gone = Source::stage(&keys, &C)
            .select([count_rows()])
            .join(job.target(&T), job.same_key(&T, &C))
            .filter(is_live(job, &T).and(!stays));
        let live = job.in_scope(&T).and(is_live(job, &T));
        let mut facts = job.facts("sizes");
        let removed = facts.add("deletes", Type::BigInt, crate::sql::scalar(gone));
        job.learn("Count the keys that go.", facts);
        job.guard_removed_keys(removed, live, None);
    }
    job.write_reconciled(reconciled, numbers.as_ref(), None)
}

/// Each key's last version, unless it has ended and the table has no flag to say so.
fn last_states(job: &Job, points: Points) -> Query {
    const BOUNDARIES: Ident = Ident::plain("etlc_boundaries");
    const STATES: Ident = Ident::plain("etlc_states");
    const PLACE: Ident = Ident::plain("etlc_place");
    const ENDED: Ident = Ident::plain("etlc_ended");
    let columns: Vec<_> = job.key().into_iter().chain(names(&job.values())).collect();
    let last_first = Window::new(job.key_of(&P), Points::order(points.untimed, Expr::descending));
    let mut states = items(columns.iter().chain([&DELETED]), &P);
    states.push(call_over(Op::RowNumber, [], last_first).named(&PLACE));

    // Deletes never follow each other, so a version in second place has ended unless another is first.
    let mut row = items(&columns, &P);
    let mut is_last = P.col(&PLACE).equals(int(1));
    if let [Some((flag, set)), Some((_, unset))] = [true, false].map(|value| job.set_flag(job.table.soft_delete, value))
    {
        let last_first = Window::new(job.key_of(&P), Points::order(points.untimed, Expr::descending));
        states.push(call_over(Op::FirstValue, [P.col(&DELETED)], last_first).named(&ENDED));
        is_last = P.col(&PLACE).equals(P.col(&ENDED) + int(1));
        row.push(case([(P.col(&ENDED).equals(int(1)), set)], unset).named(&flag));
    }
    job.boundaries(points)
        .then(&BOUNDARIES, Source::named(&BOUNDARIES, &P).select(states))
        .then(&STATES, Source::named(&STATES, &P).select(row).filter(is_last.and(P.col(&DELETED).equals(int(0)))))
}
