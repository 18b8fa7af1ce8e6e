//! Makes the rows of some keys what they should be, writing only those that differ.

use super::{B, C, Counts, Planner, T, Target, changes, surrogate::Surrogates};
use crate::ir::Column;
use crate::plan::{Action, Diff, Edit, Old, Staged, Step, action_in, same_names};
use crate::sql::{Expr, Field, Ident, Item, Query, Source, TRUE, any};
use crate::value::{column::differ, zipper::Zipper};

pub struct Wanted<'a> {
    /// The rows that the keys should have.
    pub rows: Query,
    pub comment: &'static str,
    /// A stage with each of the keys once, and the condition for those that count, under the alias `C`.
    pub keys: (Ident, Expr),
    /// Which of the keys' present rows they replace, under the alias `T`.
    pub replaces: Expr,
    /// The columns outside the key in which a difference matters.
    pub compared: Vec<&'a Column>,
    /// Starts the comment of each edit.
    pub occasion: &'static str,
}

/// The edits are staged and counted, but not yet added to the plan.
pub struct Reconciled {
    /// The stage of the rows that the keys should have.
    pub wanted: Ident,
    pub counts: Counts,
    edits: Vec<(String, Edit)>,
}

impl Reconciled {
    pub fn write(self, planner: &mut Planner, target: &Target) -> Counts {
        self.edits.into_iter().for_each(|(comment, edit)| planner.write(target, comment, edit));
        self.counts
    }
}

pub fn reconcile(
    planner: &mut Planner,
    target: &Target,
    wanted: Wanted,
    surrogates: Option<&Surrogates>,
) -> Reconciled {
    let (zipper, managed) = (Zipper::of(target.table), managed_columns(target));
    let identity: Vec<_> = target.key.iter().cloned().chain(zipper.map(|zipper| zipper.from.into())).collect();
    let (stage, columns, name) = (target.name("wanted"), wanted.rows.columns(), target.name("edits"));
    planner.stage(wanted.comment, &stage, wanted.rows, &identity);

    // The target's index finds a version by its end. A table that was taken over may lack one.
    let end = zipper.filter(|zipper| zipper.open_moment().is_some()).map(|zipper| Field::from(zipper.to));
    let old_end = end.clone().map(|end| (end.clone(), Field { name: Ident::plain("etlc_old_end"), ..end }));
    let is_changed = differ(&wanted.compared, &B, &T).or(any(end.iter().map(|end| T.col(end).null())));
    let keys = Source::stage(&wanted.keys.0, &C).select::<Item>([]).filter(wanted.keys.1);
    let old = Old {
        source: target.rows(&T),
        columns: columns.clone(),
        filter: wanted.replaces,
        keys: Some((keys, target.same_key(&T, &C))),
    };
    let diff = Diff {
        differs: any([target.is_absent(&T), is_changed.clone(), differ(&managed, &B, &T)]),
        action: vec![
            (target.is_absent(&T), Action::Insert),
            (if managed.is_empty() { TRUE } else { is_changed.clone() }, Action::Update),
            (TRUE, Action::Adjust),
        ],
        missing: Some((TRUE, vec![(TRUE, Action::Delete)])),
        of_new: B.items(columns.iter().filter(|column| !identity.contains(column))),
        of_old: old_end.iter().map(|(end, staged)| T.col(end).named(staged)).collect(),
        ..Diff::new(name.clone(), Source::stage(&stage, &B), old, identity.clone())
    };
    planner.step("", Step::Diff(Box::new(diff)));
    let mut facts = target.facts("edit_counts");
    let inserted = facts.count("inserts", action_in(&[Action::Insert]));
    let updated = facts.count("updates", action_in(&[Action::Update, Action::Adjust]));
    let deleted = facts.count("deletes", action_in(&[Action::Delete]));
    planner.aggregate("", facts, Source::stage(&name, &C), TRUE);

    let rows = |action: Action| Staged::new(&name, action_in(&[action]), &identity);
    let mut edits = vec![("remove the rows that should not be there", Edit::Delete(rows(Action::Delete).into()))];
    if !managed.is_empty() {
        let locator =
            old_end.map(|(end, staged)| same_names(&identity).into_iter().chain([(end, C.col(staged))]).collect());
        let what = if zipper.is_some() { "move the ends of versions" } else { "set or clear the deletion flags" };
        edits.push((
            what,
            Edit::Update(Staged { locator, ..rows(Action::Adjust) }.into(), changes::assignments(&managed)),
        ));
    }
    if !is_changed.is_false() {
        let values = changes::assignments(&[target.values(), managed].concat());
        edits.push(("correct the values", Edit::Update(rows(Action::Update).into(), values)));
    }
    let number = surrogates.map(|surrogates| surrogates.next(C.cols(&identity)));
    let number = number.map(|(column, next)| {
        (column.clone(), if columns.contains(&column) { C.col(column).or_else(next) } else { next })
    });
    let own = number.into_iter().chain(same_names(&columns)).collect();
    edits.push(("add the missing rows", target.insertion(&name, action_in(&[Action::Insert]), own)));
    let edits = edits.into_iter().map(|(what, edit)| (format!("{}: {what}.", wanted.occasion), edit)).collect();
    Reconciled { wanted: stage, counts: Counts { inserted, updated, deleted }, edits }
}

/// The columns that say how a row stands to the others of its key.
fn managed_columns<'a>(target: &Target<'a>) -> Vec<&'a Column> {
    let of_history =
        target.table.history.iter().flat_map(|history| [Some(history.to), history.current, history.version]);
    of_history.chain([target.table.soft_delete]).flatten().map(|position| target.column(position)).collect()
}
