//! The batch: the rows that reach one `into`, with the target's columns in their staged form.

use super::{B, Job, Planner};
use crate::ir::{self, ColumnRole, ExprKind, Period, Relation};
use crate::lower::{self, column, convert};
use crate::plan::Action;
use crate::sql::{Expr, Ident, Item, Query, Select, Source, Stage, TRUE, flag, int, when};
use crate::storage::{self, AT, DELETED};

const ROWS: Ident = Ident::plain("etlc_rows");

#[derive(Clone)]
pub struct Batch {
    pub stage: Ident,
    pub columns: Vec<Ident>,
}

impl Batch {
    pub fn rows(&self) -> Source {
        Source::stage(&self.stage, &B)
    }

    pub fn has(&self, column: &Ident) -> bool {
        self.columns.contains(column)
    }

    /// The condition that the row under the alias `B` deletes its key.
    pub fn deletes(&self) -> Expr {
        if self.has(&DELETED) { B.col(&DELETED).equals(int(1)) } else { !TRUE }
    }
}

impl Planner<'_> {
    /// For each `into`, the query of its rows.
    pub fn batch_queries(&mut self) -> Vec<Option<Query>> {
        let outputs = &self.load.outputs;
        let Some(query) = &self.load.query else { return outputs.iter().map(|_| None).collect() };
        let select = self.lower.query(query);
        if let [output] = &outputs[..]
            && (output.when.is_none() || !query.aggregates && !has_windows(output))
        {
            let select = select.filter(output.when.as_ref().map_or(TRUE, |when| self.lower.expr(when)));
            let select = Select { items: self.job(0).batch_items(), distinct: query.distinct, ..select };
            return vec![Some(self.lower.with_views(select))];
        }

        let mut shared: Vec<Item> = Vec::new();
        let mut share = |value: Expr| {
            let position = shared.iter().position(|item| item.value == value).unwrap_or_else(|| {
                shared.push(value.named(&Ident::Plain(format!("etlc_{}", shared.len() + 1).into())));
                shared.len() - 1
            });
            B.col(shared[position].name.as_ref().expect("it was just named"))
        };
        let mut batches = Vec::new();
        for (position, output) in outputs.iter().enumerate() {
            if matches!(output.strategy, ir::Strategy::Cleanup { .. }) {
                batches.push(None);
                continue;
            }
            let is_own = output.when.as_ref().map_or(TRUE, |when| self.lower.expr(when));
            let filter = if is_own == TRUE { TRUE } else { share(flag(is_own.clone())).equals(int(1)) };
            // A conversion must not fail over a row that goes elsewhere.
            let items = self
                .job(position)
                .batch_items()
                .into_iter()
                .map(|item| Item { value: share(only_when(is_own.clone(), item.value)), ..item });
            let select = Source::stage(&ROWS, &B).select(items).filter(filter);
            batches.push(Some(Select { distinct: query.distinct, ..select }.into()));
        }
        let rows = self.lower.with_views(Select { items: shared, ..select });
        self.stage("Read the inputs, once for all targets.", &ROWS, rows);
        batches
    }
}

impl Job<'_, '_> {
    fn batch_items(&mut self) -> Vec<Item> {
        let output = self.output;
        let deleted = output.deleted.as_ref().map(|deleted| flag(self.lower.expr(deleted)));
        let mut items = Vec::with_capacity(output.mappings.len());
        for mapping in &output.mappings {
            let declared = self.column(mapping.column);
            let value = convert::assign(self.lower.expr(&mapping.value), mapping.value.ty, declared.ty);
            let mut value = column::stage(declared, value);
            if let Some(deleted) = deleted.clone().filter(|_| mapping.role != ColumnRole::Key) {
                value = when(deleted.equals(int(0)), value);
            }
            items.push(value.named(&column::name(declared)));
        }
        items.extend(output.effective.as_ref().map(|effective| self.lower.expr(effective).named(&AT)));
        items.extend(deleted.map(|deleted| deleted.named(&DELETED)));
        for (position, value) in output.latest.iter().enumerate() {
            items.push(self.lower.expr(value).named(&storage::latest(position)));
        }
        items
    }

    pub fn stage_batch(&mut self, rows: Query) -> Batch {
        let is_view = self.is_cheap_to_reread() && !self.loops_need_table(&rows);
        let query = self.keep_latest(rows);
        let batch = Batch { stage: self.name("batch"), columns: query.columns() };
        let is_looked_up = matches!(self.output.strategy, ir::Strategy::Upsert { .. } | ir::Strategy::History { .. });
        let lookup = if is_looked_up { self.key() } else { Vec::new() };
        let stage = Stage { is_view, ..self.looked_up(Stage::new(&batch.stage, query), lookup) };
        let comment = format!("The batch for {}.", self.table.name);
        self.step(comment, Action::Stage(stage));
        batch
    }

    /// Reading one table again costs less than copying it, and must give the same keys.
    fn is_cheap_to_reread(&self) -> bool {
        let (program, output) = (self.setting.program, self.output);
        let Some(query) = &self.load.query else { return false };
        let is_plain_table = |input: &ir::Input| {
            matches!(input.relation, Relation::Table(table) if program[table].sql.is_empty())
                && input.period != Period::Changes
        };
        let may_vary =
            |expr: &ir::Expr| expr.contains(|part| matches!(part.kind, ExprKind::Call(_) | ExprKind::Exists(_)));
        let keys = output
            .mappings
            .iter()
            .filter(|mapping| self.table.key.contains(&mapping.column))
            .map(|mapping| &mapping.value);
        let is_simple = matches!(&query.inputs[..], [input] if is_plain_table(input))
            && !query.aggregates
            && !has_windows(output)
            && !query.expressions().chain(&output.when).chain(keys).any(may_vary)
            && self.load.outputs.iter().all(|output| !self.load.reads.contains(&output.table));
        self.setting.engine.rereads_sources
            && !query.distinct
            && output.latest.is_empty()
            && output.effective.is_none()
            && (is_simple || self.load.outputs.len() > 1)
    }
}

fn has_windows(output: &ir::Output) -> bool {
    let values = output.mappings.iter().map(|mapping| &mapping.value);
    let mut exprs = values.chain(&output.when).chain(&output.deleted).chain(&output.latest).chain(&output.effective);
    exprs.any(|expr| expr.contains(|part| matches!(&part.kind, ExprKind::Call(call) if call.over.is_some())))
}

fn only_when(condition: Expr, value: Expr) -> Expr {
    if matches!(value, Expr::Column(..) | Expr::Literal(_)) || value == lower::run_date() {
        value
    } else {
        when(condition, value)
    }
}
