//! The change set: one join of the batch with the target, which keeps only the keys that differ.

use super::{B, Batch, C, Facts, Job, Survey, T, items, names};
use crate::ir::{JoinKind, Type};
use crate::lower::column;
use crate::plan::Rows;
use crate::sql::{
    self, Expr, Ident, Item, NULL, Query, Select, Source, TRUE, TableRef, all, any, case, flag, int, text,
};

pub const ACTION: Ident = Ident::plain("etlc_action");
pub const ROW_ID: Ident = Ident::plain("etlc_row");

/// What a staged row asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
    /// Only columns differ that are set where the row stands: in a history, those of `overwrite`.
    Overwrite,
    /// An earlier attempt changed the key, and this batch does not name it.
    Undo,
    /// Only the columns that the compiler writes differ.
    Relink,
}

impl Verb {
    pub fn word(self) -> Expr {
        text(match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Overwrite => "overwrite",
            Self::Undo => "undo",
            Self::Relink => "relink",
        })
    }
}

/// The condition that the row under the alias `C` asks for one of these.
pub fn asks(verbs: &[Verb]) -> Expr {
    if verbs.is_empty() { !TRUE } else { C.col(&ACTION).among(verbs.iter().map(|verb| verb.word())) }
}

pub struct Diff {
    /// The rows to compare with, under the alias `T`, and which of them count.
    pub old: (Source, Expr),
    /// Whether a key's row differs from the batch's.
    pub is_changed: Expr,
    /// Whether it needs an overwrite, if it is not changed.
    pub is_overwritten: Expr,
    pub removes_missing: bool,
    /// What is kept of the old row, beside its id.
    pub kept: Vec<Item>,
    /// What is worked out for a key in the batch.
    pub derived: Vec<Item>,
    /// The old rows of keys whose earlier attempt is undone unless the batch names them.
    pub undone: Expr,
}

pub struct Changes {
    pub stage: Ident,
    pub columns: Vec<Ident>,
}

impl Changes {
    /// The target's rows that the changes with these verbs name.
    pub fn rows(&self, filter: Expr, on: Vec<Ident>) -> Rows {
        Rows::Staged { stage: self.stage.clone(), filter, on, row_id: self.columns.contains(&ROW_ID).then_some(ROW_ID) }
    }

    pub fn source(&self) -> Source {
        Source::stage(&self.stage, &C)
    }
}

impl Job<'_, '_> {
    /// Guards the batch of a strategy that compares keys.
    pub fn guard_keyed_batch(&mut self, batch: &Batch) {
        self.guard_keys(batch);
        let survey = self.survey_batch(batch);
        self.conclude("Refuse rows that cannot be loaded.", survey);
    }

    pub fn stage_changes(&mut self, batch: &Batch, diff: Diff) -> Changes {
        let (old, counts) = diff.old;
        let engine = self.setting.engine;
        let joins_fully = diff.removes_missing && engine.has_full_join;
        let is_missing = if joins_fully { self.is_absent(&B) } else { !TRUE };
        let (is_new, deletes, is_live) = (self.is_absent(&T), is_missing.clone().or(batch.deletes()), self.is_live(&T));
        let action = case(
            [(deletes.clone(), Verb::Delete.word()), (is_new.clone(), Verb::Insert.word())],
            if diff.is_overwritten.is_false() {
                Verb::Update.word()
            } else {
                case([(diff.is_changed.clone(), Verb::Update.word())], Verb::Overwrite.word())
            },
        );
        let differs = any([is_new.clone(), diff.is_changed, diff.is_overwritten]);
        let matters = match (batch.deletes().is_false(), is_live == TRUE) {
            (true, true) => is_missing.or(differs),
            _ => any([deletes.and(!is_new).and(is_live.clone()), all([!is_missing, !batch.deletes(), differs])]),
        };

        // Without an index, the engine reads less if it is told which keys a small batch has.
        let is_narrowed = !self.load.is_full && engine.scans_columns;
        let mut row_id = self.row_id().filter(|_| matches!(old.rows, sql::Rows::Table(TableRef::Stored(_))));
        let kept = |row_id: &Option<Expr>| {
            diff.kept.iter().cloned().chain(row_id.clone().map(|id| id.named(&ROW_ID))).collect::<Vec<_>>()
        };
        let kept_directly = kept(&row_id);
        let (compared, on) = if joins_fully || is_narrowed {
            let columns = self.table.columns.iter().map(|declared| Item::from(T.col(&column::name(declared))));
            let rows =
                old.clone().select(columns.chain(row_id.clone().map(|id| id.named(&ROW_ID)))).filter(counts.clone());
            let in_batch = |name: &Ident| T.col(name).within(batch.rows().select([B.col(name)]));
            let is_named = if is_narrowed { all(self.key().iter().map(in_batch)) } else { TRUE };
            row_id = row_id.map(|_| T.col(&ROW_ID));
            (Source::query(rows.filter(is_named), &T), TRUE)
        } else {
            (old.clone(), counts.clone())
        };
        let (key, values) = (self.key(), names(&self.values()));
        let mut row = vec![action.named(&ACTION)];
        row.extend(
            key.iter().map(|name| if joins_fully { B.col(name).or_else(T.col(name)) } else { B.col(name) }.named(name)),
        );
        row.extend(items(&values, &B).into_iter().chain(kept(&row_id)).chain(diff.derived.clone()));
        let kind = if joins_fully { JoinKind::Full } else { JoinKind::Left };
        let mut branches =
            vec![batch.rows().select(row).join_as(kind, compared, self.same_key(&T, &B).and(on)).filter(matters)];

        let nulls = |count: usize| vec![Item::from(NULL); count];
        let unnamed = |verb: Verb, kept: Vec<Item>, rows: Expr| -> Select {
            let row = [vec![verb.word().into()], items(&key, &T), nulls(values.len()), kept, nulls(diff.derived.len())];
            old.clone().select(row.concat()).filter(rows.and(!self.stage_has_key(&batch.stage, &B, &T, TRUE)))
        };
        if !diff.undone.is_false() {
            branches.push(unnamed(Verb::Undo, nulls(kept_directly.len()), diff.undone).group_by(self.key_of(&T)));
        }
        if diff.removes_missing && !joins_fully {
            branches.push(unnamed(Verb::Delete, kept_directly, counts.and(is_live)));
        }
        let query = Query::union(branches);
        let changes = Changes { stage: self.name("changes"), columns: query.columns() };
        self.stage("Find the keys that change.", &changes.stage, query, Vec::new());
        changes
    }

    /// A survey of the change set that refuses values that do not fit. Rows that do not change hold none.
    pub fn survey_changes(&self, changes: &Changes) -> Survey {
        let mut survey = self.survey("counts", changes.source());
        self.survey_values(&mut survey, !asks(&[Verb::Delete, Verb::Undo]));
        survey
    }

    /// Adds a fact that says whether the batch is empty, unless that is allowed.
    pub fn is_empty(&self, facts: &mut Facts, batch: &Batch) -> Expr {
        if self.output.allow_empty {
            !TRUE
        } else {
            facts.add("has_batch", Type::Int, flag(batch.rows().has(TRUE))).equals(int(0))
        }
    }
}
