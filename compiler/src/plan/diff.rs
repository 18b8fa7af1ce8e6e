//! The change set: new rows beside the old ones that have their key, as far as they differ.

use super::{B, C, T};
use crate::ir::{JoinKind, Type};
use crate::sql::{Expr, Field, Form, Ident, Item, Join, NULL, Query, Select, Source, Stage, TRUE, all, case, text};

/// The column of a change set that has its [`Action`].
pub const ACTION: Field = Field::plain("etlc_action", Type::Text);
/// The column that has the old row's address, if a pass asks for it.
pub const ADDRESS: Field = Field::plain("etlc_row", Type::Native);

/// What a row of a change set asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Insert,
    Update,
    Delete,
    /// Only columns differ that keep no history.
    Overwrite,
    /// Only columns differ that the compiler writes.
    Adjust,
    /// The rest are for a history's rerun. The version that the first attempt opened gets other values.
    Correct,
    /// That version goes.
    Withdraw,
    /// The version that the first attempt closed holds again.
    Reopen,
    /// Both of those.
    Revert,
}

impl Action {
    pub fn word(self) -> Expr {
        text(match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Overwrite => "overwrite",
            Self::Adjust => "adjust",
            Self::Correct => "correct",
            Self::Withdraw => "withdraw",
            Self::Reopen => "reopen",
            Self::Revert => "revert",
        })
    }
}

/// The condition that the row under the alias [`C`] has one of these actions.
pub fn action_in(actions: &[Action]) -> Expr {
    C.col(ACTION).among(actions.iter().map(|action| action.word()))
}

/// New rows have the alias [`B`], and old ones [`T`].
#[derive(Clone, Debug)]
pub struct Diff {
    /// Of the change set. Its columns are [`ACTION`], the key, `of_new` and `of_old`.
    pub name: Ident,
    /// A stage in which the key is unique and never NULL.
    pub new: Source,
    pub old: Old,
    pub key: Vec<Field>,
    /// Further tables for `action` and `of_new` to read. They add no rows.
    pub lookups: Vec<Join>,
    /// Whether a new row goes into the change set, and its action then.
    pub differs: Expr,
    pub action: Vec<(Expr, Action)>,
    /// For the old rows that no new one matches: which of them go in, and their action.
    pub missing: Option<(Expr, Vec<(Expr, Action)>)>,
    /// NULL where there is no such row.
    pub of_new: Vec<Item>,
    pub of_old: Vec<Item>,
    /// Further old rows. The columns that they leave out are NULL.
    pub more: Option<Select>,
    /// The new rows have few of the old ones' keys.
    pub is_delta: bool,
    pub tuning: Tuning,
}

#[derive(Clone, Debug)]
pub struct Old {
    pub source: Source,
    pub columns: Vec<Field>,
    /// Which of its rows count.
    pub filter: Expr,
    /// If only some keys count: a `select` from a stage of them, and the condition that joins it to the rows.
    pub keys: Option<(Select, Expr)>,
}

/// Only passes set this.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// A second pass over both sides finds the missing rows, in place of a full join.
    pub avoids_full_join: bool,
    /// The old rows are filtered in a subquery before the join.
    pub filters_first: bool,
    /// The stage of the old rows, if there is one, has an index.
    pub indexes_old_rows: bool,
    /// The hidden column that says where an old row is kept, to be staged as [`ADDRESS`].
    pub address: Option<Field>,
}

impl Diff {
    /// One in which every new row differs, and which has no action yet.
    pub fn new(name: Ident, new: Source, old: Old, key: Vec<Field>) -> Self {
        Self {
            name,
            new,
            old,
            key,
            lookups: Vec::new(),
            differs: TRUE,
            action: Vec::new(),
            missing: None,
            of_new: Vec::new(),
            of_old: Vec::new(),
            more: None,
            is_delta: false,
            tuning: Tuning::default(),
        }
    }

    pub(super) fn stages(mut self) -> Vec<Stage> {
        let mut stages = Vec::new();
        let joins_fully = !self.tuning.avoids_full_join && self.missing.is_some();
        let Old { mut source, columns, mut filter, keys } = self.old;
        let mut address = self.tuning.address.map(|hidden| T.col(hidden).named(ADDRESS));
        self.more.iter_mut().for_each(|more| more.items.extend(address.clone()));
        if keys.is_some() || joins_fully || self.tuning.filters_first {
            let items = [T.items(&columns), Vec::from_iter(address.clone())].concat();
            source = match keys {
                // The table's index may find a key's rows, but not one of them among many.
                Some((keys, on)) => {
                    let name = self.name.renamed([self.name.text(), "_old"].concat());
                    let form = if self.tuning.indexes_old_rows { Form::Indexed } else { Form::Table };
                    stages.push(Stage {
                        form,
                        ..Stage::keyed(&name, Select { items, ..keys }.join(source, on.and(filter)), self.key.clone())
                    });
                    Source::stage(&name, &T)
                }
                None => Source::query(source.select(items).filter(filter), &T),
            };
            (filter, address) = (TRUE, address.map(|_| T.col(ADDRESS).into()));
        }
        self.of_old.extend(address);

        let same_key =
            |one: &Ident, other: &Ident| all(self.key.iter().map(|part| one.col(part).equals(other.col(part))));
        let (mut action, mut differs, mut key) = (self.action, self.differs, B.items(&self.key));
        if let Some((counts, own)) = self.missing.take_if(|_| joins_fully) {
            let is_missing = B.col(&self.key[0]).null();
            action.splice(0..0, own.into_iter().map(|(when, action)| (is_missing.clone().and(when), action)));
            differs = match counts.is_true() {
                true => is_missing.or(differs),
                false => is_missing.clone().and(counts).or((!is_missing).and(differs)),
            };
            key = self.key.iter().map(|part| B.col(part).or_else(T.col(part)).named(part)).collect();
        }
        let row = [vec![first_action(action)], key, self.of_new, self.of_old.clone()].concat();
        let kind = if joins_fully { JoinKind::Full } else { JoinKind::Left };
        let mut matched =
            self.new.clone().select(row).join_as(kind, source.clone(), same_key(&T, &B).and(filter.clone()));
        matched.joins.extend(self.lookups);
        let mut query = Query::from(matched.filter(differs));

        let missing = self.missing.map(|(counts, action)| {
            let row = [vec![first_action(action)], T.items(&self.key), self.of_old].concat();
            source.select(row).filter(all([filter, counts, !self.new.has(same_key(&B, &T))]))
        });
        let columns = query.columns();
        for mut select in missing.into_iter().chain(self.more) {
            let own = |column| select.items.iter().find(|item| item.column() == Some(column));
            select.items =
                columns.iter().map(|column| own(column).map_or(NULL, |item| item.value.clone()).into()).collect();
            query.branches.push(select);
        }
        stages.push(Stage::new(&self.name, query));
        stages
    }
}

/// The first action whose condition is true. The last condition is.
pub fn first_action(actions: Vec<(Expr, Action)>) -> Item {
    case(actions.into_iter().map(|(when, action)| (when, action.word())), NULL).named(ACTION)
}
