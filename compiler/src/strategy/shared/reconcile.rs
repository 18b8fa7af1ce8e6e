//! Makes the rows of some keys what they should be, writing only those that differ.

use super::{ACTION, B, C, Changes, Counts, Job, Numbers, ROW_ID, T, Verb, asks, differ, items, names, probe};
use crate::ir::Column;
use crate::lower::column;
use crate::lower::zipper::Zipper;
use crate::plan::Edit;
use crate::sql::{Expr, Ident, Item, NULL, Query, Select, Source, TRUE, all, any, case, int};

const NEW_END: Ident = Ident::plain("etlc_new_end");

pub struct Wanted<'a> {
    /// The rows that the keys should have.
    pub query: Query,
    pub comment: &'static str,
    /// A stage with each of the keys once, and the condition for those that count, under the alias `C`.
    pub keys: (Ident, Expr),
    /// Which of the keys' present rows they replace, under the alias `T`.
    pub replaces: Expr,
    /// A key may have any number of them.
    pub are_many: bool,
    /// The columns outside the key that they give values for, and those of them in which a difference matters.
    pub values: Vec<&'a Column>,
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

/// The rows that are there now, under the alias `T`.
struct Present {
    /// Where they are looked up, and which rows count there.
    source: Source,
    counts: Expr,
    /// All those of the keys, in a `select` that has no items yet.
    of_keys: Select,
    row_id: Option<Expr>,
}

impl<'a> Job<'_, 'a> {
    /// `copied` has the columns to look rows up by and the others, if the rows are to be staged.
    fn present(
        &mut self,
        (keys, is_counted): &(Ident, Expr),
        counts: Expr,
        copied: Option<(&[Ident], &[Ident])>,
    ) -> Present {
        let (source, row_id) = (self.target(&T), self.row_id());
        let same_key = self.same_key(&T, &C).and(counts.clone());
        let mut of_keys =
            Source::stage(keys, &C).select::<Item>([]).join(source.clone(), same_key).filter(is_counted.clone());
        let Some((identity, others)) = copied else { return Present { source, counts, of_keys, row_id } };
        of_keys.items = items(identity.iter().chain(others), &T);
        of_keys.items.extend(row_id.clone().map(|id| id.named(&ROW_ID)));
        let held = self.name("held");
        self.stage("", &held, of_keys, identity.to_vec());
        let source = Source::stage(&held, &T);
        Present {
            of_keys: source.clone().select::<Item>([]),
            source,
            counts: TRUE,
            row_id: row_id.map(|_| T.col(&ROW_ID)),
        }
    }

    /// The columns that say how a row stands to the others of its key.
    fn links(&self) -> Vec<&'a Column> {
        let of_history =
            self.table.history.iter().flat_map(|history| [Some(history.to), history.current, history.version]);
        of_history.chain([self.table.soft_delete]).flatten().map(|position| self.column(position)).collect()
    }

    pub fn reconcile(&mut self, wanted: Wanted<'a>, numbers: Option<&Numbers>) -> Reconciled {
        let mut identity = self.key();
        let zipper = Zipper::of(self.table);
        identity.extend(zipper.map(|zipper| column::name(zipper.from)));
        let (stage, columns) = (self.name("wanted"), wanted.query.columns());
        self.stage(wanted.comment, &stage, wanted.query, identity.clone());

        let links = self.links();
        let others: Vec<_> = columns.iter().filter(|name| !identity.contains(name)).cloned().collect();
        // The target's index finds a version by its end. By its start, each would be looked for among all of its key's.
        let seeks = wanted.are_many && self.setting.engine.has_indexes;
        let present = self.present(&wanted.keys, wanted.replaces, seeks.then_some((&identity, &others)));
        // So edits carry the old end under the column's name. A table that was taken over may lack one.
        let end = zipper.filter(|zipper| seeks && zipper.open_moment().is_some()).map(|zipper| column::name(zipper.to));
        let lacks_end = any(end.iter().map(|name| T.col(name).null()));
        let (is_new, is_changed, is_relinked) =
            (self.is_absent(&T), differ(&wanted.compared, &B, &T).or(lacks_end), differ(&links, &B, &T));
        let action = match links.is_empty() {
            true => case([(is_new.clone(), Verb::Insert.word())], Verb::Update.word()),
            false => case(
                [(is_new.clone(), Verb::Insert.word()), (is_changed.clone(), Verb::Update.word())],
                Verb::Relink.word(),
            ),
        };
        let staged_name = |name: &Ident| if end.as_ref() == Some(name) { NEW_END } else { name.clone() };
        let locators: Vec<_> = items(&end, &T).into_iter().chain(present.row_id.map(|id| id.named(&ROW_ID))).collect();
        let new = identity.iter().chain(&others).map(|name| B.col(name).named(&staged_name(name)));
        let row = [action.named(&ACTION)].into_iter().chain(new).chain(locators.clone());
        let same_row = all(identity.iter().map(|name| T.col(name).equals(B.col(name)))).and(present.counts);
        let differing = Source::stage(&stage, &B).select(row).left_join(present.source, same_row).filter(any([
            is_new,
            is_changed.clone(),
            is_relinked,
        ]));
        let row = [Item::from(Verb::Delete.word())]
            .into_iter()
            .chain(items(&identity, &T))
            .chain(others.iter().map(|_| NULL.into()))
            .chain(locators);
        let unwanted = Select { items: row.collect(), ..present.of_keys }
            .filter(!Source::stage(&stage, &B).has(probe(&identity, &B, &T)));
        let query = Query::union([differing, unwanted]);
        let changes = Changes { stage: self.name("edits"), columns: query.columns() };
        self.stage("", &changes.stage, query, Vec::new());

        let mut facts = self.facts("edit_counts");
        let inserted = facts.count("inserts", asks(&[Verb::Insert]));
        let updated = facts.count("updates", asks(&[Verb::Update, Verb::Relink]));
        let deleted = facts.count("deletes", asks(&[Verb::Delete]));
        self.learn_from("", facts, changes.source(), TRUE);

        let rows = |verb: Verb| {
            let end = end.iter().filter(|_| verb == Verb::Relink);
            changes.rows(asks(&[verb]), identity.iter().chain(end).cloned().collect())
        };
        let assignments = |columns: &[&Column]| {
            let set = |declared: &&Column| {
                let name = column::name(declared);
                let value = column::write(declared, C.col(&staged_name(&name)));
                (name, value)
            };
            columns.iter().map(set).collect()
        };
        let mut edits = vec![("remove the rows that should not be there", Edit::Delete(rows(Verb::Delete)))];
        if !links.is_empty() {
            let what = if self.table.history.is_some() {
                "move the ends of versions"
            } else {
                "set or clear the deletion flags"
            };
            edits.push((what, Edit::Update(rows(Verb::Relink), assignments(&links))));
        }
        if !is_changed.is_false() {
            edits.push((
                "correct the values",
                Edit::Update(rows(Verb::Update), assignments(&[wanted.values, links].concat())),
            ));
        }
        let given = columns.iter().map(|name| (name.clone(), C.col(&staged_name(name))));
        let number = numbers.map(|numbers| {
            let next = numbers.next(identity.iter().map(|name| C.col(name)).collect());
            (
                numbers.column.clone(),
                if columns.contains(&numbers.column) { C.col(&numbers.column).or_else(next) } else { next },
            )
        });
        let mapped = names(&self.mapped(|_| true));
        let own = number.into_iter().chain(given.filter(|(name, _)| !mapped.contains(name))).collect();
        edits.push(("add the missing rows", self.insertion(&changes.stage, asks(&[Verb::Insert]), own)));
        let edits = edits.into_iter().map(|(what, edit)| (format!("{}: {what}.", wanted.occasion), edit)).collect();
        Reconciled { wanted: stage, counts: Counts { inserted, updated, deleted }, edits }
    }

    /// Adds the edits to the plan. `other_inserts` more rows take surrogates.
    pub fn write_reconciled(
        &mut self,
        reconciled: Reconciled,
        numbers: Option<&Numbers>,
        other_inserts: Option<Expr>,
    ) -> Counts {
        let others = Counts { inserted: other_inserts.unwrap_or(int(0)), ..Counts::none() };
        self.use_numbers(numbers, reconciled.counts.clone().plus(others).inserted);
        for (comment, edit) in reconciled.edits {
            self.write(comment, edit);
        }
        reconciled.counts
    }
}
