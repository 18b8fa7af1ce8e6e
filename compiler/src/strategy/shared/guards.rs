//! Guards on the batch's values, and on how much a run removes.

use std::ops::Add;

use super::{B, Batch, Facts, Job, Offenders, T, items, show};
use crate::ir::{Column, Mapping, Type, Value};
use crate::lower::zipper::Zipper;
use crate::lower::{self, column};
use crate::sql::{Expr, Ident, Op, Query, Source, TRUE, concat, count_rows, flag, int, text};
use crate::storage::AT;

const PROBLEM: Ident = Ident::plain("etlc_problem");

/// Aggregates over one scan of some rows, and the refusals that follow from them.
pub struct Survey {
    pub facts: Facts,
    source: Source,
    /// What is wrong with a row's values. The facts read it as `PROBLEM`.
    problem: Option<Expr>,
    refusals: Vec<(&'static str, Offenders, String)>,
}

impl Survey {
    pub fn forbid(
        &mut self,
        code: &'static str,
        name: &str,
        condition: Expr,
        example: Option<Expr>,
        what: impl Into<String>,
    ) {
        if !condition.is_false() {
            self.refusals.push((code, self.facts.offenders(name, condition, example), what.into()));
        }
    }
}

impl Job<'_, '_> {
    pub fn survey(&self, purpose: &str, source: Source) -> Survey {
        Survey { facts: self.facts(purpose), source, problem: None, refusals: Vec::new() }
    }

    pub fn conclude(&mut self, comment: &str, mut survey: Survey) {
        if let Some(problem) = survey.problem {
            let (alias, mut named) = (survey.source.alias.clone(), Vec::new());
            for item in &mut survey.facts.items {
                item.value.walk(&mut |part: &mut Expr| match part {
                    Expr::Column(own, name) if *own == alias && *name != PROBLEM && !named.contains(name) => {
                        named.push(name.clone());
                    }
                    _ => {}
                });
            }
            let marked = items(&named, &alias).into_iter().chain([problem.named(&PROBLEM)]);
            survey.source = Source::query(survey.source.select(marked), &alias);
        }
        self.learn_from(comment, survey.facts, survey.source, TRUE);
        for (code, offenders, what) in survey.refusals {
            self.refuse(code, offenders.exist(), offenders.describe(what));
        }
    }

    /// A survey of the batch that refuses rows outside the scope, and rows that fail a check.
    pub fn survey_batch(&mut self, batch: &Batch) -> Survey {
        let mut survey = self.survey("batch_facts", batch.rows());
        if self.output.scope.is_some() {
            let is_outside = flag(self.in_scope(&B)).equals(int(0));
            survey.forbid(
                "ETL_OUT_OF_SCOPE",
                "out_of_scope",
                is_outside,
                self.key_text(&B),
                "rows outside the load's scope",
            );
        }
        let (output, table) = (self.output, self.table);
        for (index, check) in output.checks.iter().enumerate() {
            let fails = (!batch.deletes()).and(!self.lower.over_target(&check.condition, table, &B));
            let what = format!("rows that fail the check {}", check.name);
            survey.forbid("ETL_CHECK_FAILED", &format!("failures_{}", index + 1), fails, self.key_text(&B), what);
        }
        survey
    }

    /// Adds the refusal of values that do not fit, among the surveyed rows for which `is_written` is true.
    pub fn survey_values(&self, survey: &mut Survey, is_written: Expr) {
        let alias = survey.source.alias.clone();
        let mut problems = Vec::new();
        for mapping in &self.output.mappings {
            let declared = self.column(mapping.column);
            let value = alias.col(&column::name(declared));
            let is_key = self.table.key.contains(&mapping.column);
            if declared.not_null && !is_key {
                problems.push((value.clone().null(), text(format!("NULL in {}, which is not null", declared.name))));
            }
            let misfit = self.misfit(declared, mapping, value);
            if !misfit.is_false() {
                problems.push((misfit, text(format!("a value of {} that is no {}", declared.name, declared.ty))));
            }
        }
        if let Some(open) =
            Zipper::of(self.table).and_then(|zipper| zipper.open_moment()).filter(|_| self.output.effective.is_some())
        {
            problems.push((alias.col(&AT).at_least(open), text("an event time that is not before the open value")));
        }
        if problems.is_empty() {
            return;
        }
        survey.problem = Some(crate::sql::when(is_written, Expr::Case(problems, None)));
        let place = self.key_text(&alias).into_iter().flat_map(|key| [text(" at "), key]);
        let example = concat([alias.col(&PROBLEM)].into_iter().chain(place));
        survey.forbid(
            "ETL_BAD_VALUE",
            "bad_values",
            alias.col(&PROBLEM).not_null(),
            Some(example),
            "rows with a value that does not fit",
        );
    }

    /// The condition that a staged value does not fit its column; false if the types rule that out.
    fn misfit(&self, declared: &Column, mapping: &Mapping, value: Expr) -> Expr {
        let is_loose = self.setting.engine.is_loosely_typed;
        let may_overflow = is_loose || whole_digits(mapping.value.ty) > whole_digits(declared.ty);
        let outside = |least: Expr, most: Expr| value.clone().below(least).or(value.clone().above(most));
        match declared.ty {
            _ if declared.storage.is_some() => !TRUE,
            Type::Varchar(length) | Type::Char(length) => value.apply(Op::Length).above(int(length.into())),
            Type::SmallInt if may_overflow => outside(int(i16::MIN.into()), int(i16::MAX.into())),
            Type::Int if may_overflow => outside(int(i32::MIN.into()), int(i32::MAX.into())),
            Type::BigInt if is_loose => outside(int(i64::MIN), int(i64::MAX)),
            Type::Decimal { precision, scale } => {
                let nines = |count: u8| "9".repeat(count.into());
                let most = if scale == 0 {
                    nines(precision)
                } else {
                    format!("0{}.{}", nines(precision - scale), nines(scale))
                };
                let most = if precision > scale { most.trim_start_matches('0') } else { &most };
                let [least, most] =
                    [format!("-{most}"), most.to_owned()].map(|digits| Expr::Literal(Value::Number(digits.into())));
                let rounds_up = matches!(mapping.value.ty, Type::Decimal { scale: own, .. } if own > scale);
                let too_large = if may_overflow || rounds_up { outside(least, most) } else { !TRUE };
                too_large.or(if is_loose && precision > 15 { value.apply(Op::LosesDigits) } else { !TRUE })
            }
            Type::Date | Type::Timestamp if is_loose && lower::is_column(&mapping.value) => {
                !value.apply(Op::Resembles(declared.ty))
            }
            _ => !TRUE,
        }
    }

    /// `effect` says what the run would do to `rows` rows.
    pub fn guard_empty(&mut self, is_empty: Expr, rows: Expr, effect: &str) {
        if !self.output.allow_empty {
            let cause = [
                text(format!("the batch is empty, and would {effect}: ")),
                show(rows.clone(), Type::BigInt),
                text("; if that is right, set allow_empty"),
            ];
            self.refuse("ETL_EMPTY_SOURCE", is_empty.and(rows.above(int(0))), cause);
        }
    }

    /// Refuses to remove too many of the live rows: those of the target for which `is_live` is true under the alias
    /// `T`, and `others` more.
    pub fn guard_removed_keys(&mut self, removed: Expr, is_live: Expr, others: Option<Expr>) {
        /// Finding this many settles it for most deltas, whose cost then does not grow with the table.
        const ENOUGH: u64 = 100_000;
        let Some(limit) = self.output.max_removed else { return };
        let mut comment = "Refuse to remove too many keys.";
        let mut is_doubtful = removed.clone().above(int(0));
        if !self.load.is_full && self.setting.engine.has_indexes {
            let some = self
                .target(&T)
                .select([int(1).named(&Ident::plain("etlc_one"))])
                .filter(is_doubtful.and(is_live.clone()));
            let mut facts = self.facts("least");
            let least = facts.count("live_rows", TRUE);
            let some = Source::query(Query { limit: Some(ENOUGH), ..some.into() }, &T);
            self.learn_from(std::mem::take(&mut comment), facts, some, TRUE);
            is_doubtful = exceeds(removed.clone(), least, limit);
        }
        let mut facts = self.facts("live");
        let counted = self.target(&T).aggregate(count_rows(), is_doubtful.clone().and(is_live));
        let live = facts.add("live_rows", Type::BigInt, others.into_iter().fold(counted, Add::add));
        self.learn(comment, facts);
        self.guard_removed(is_doubtful, removed, live);
    }

    /// `live` need only be right if `is_doubtful` is true.
    pub fn guard_removed(&mut self, is_doubtful: Expr, removed: Expr, live: Expr) {
        if let Some(limit) = self.output.max_removed {
            let is_too_many = is_doubtful.and(exceeds(removed.clone(), live.clone(), limit));
            let ending = text(format!(" rows would go, and max_removed is {}%", f64::from(limit) / 100.0));
            self.refuse(
                "ETL_TOO_MANY_REMOVED",
                is_too_many,
                [show(removed, Type::BigInt), text(" of "), show(live, Type::BigInt), ending],
            );
        }
    }
}

/// The limit is in hundredths of a percent.
fn exceeds(part: Expr, whole: Expr, limit: u32) -> Expr {
    (part * int(10_000)).above(whole * int(limit.into()))
}

/// Orders number types by the size of what they hold: twice their digits, less one if they do not fill the last.
fn whole_digits(ty: Type) -> u8 {
    match ty {
        Type::SmallInt => 9,
        Type::Int => 19,
        Type::BigInt => 37,
        Type::Decimal { precision, scale } => 2 * (precision - scale),
        _ => u8::MAX,
    }
}
