use std::mem;

use super::zipper::Zipper;
use super::{Binding, Lowerer, column, convert, is_constant};
use crate::check::digits;
use crate::ir::{self, Input, JoinKind, Period, Relation, Table, TableId, Type, ViewId};
use crate::sql::{self, Expr, Ident, Item, Op, Query, Rows, Select, Source, TRUE, all, int};

impl Lowerer<'_> {
    /// A query's clauses, without `distinct`. The caller adds the items.
    pub fn query(&mut self, query: &ir::Query) -> Select {
        // A full join keeps the rows that its condition rejects, so each input must be filtered before it.
        let filters_first = query.inputs.iter().any(|input| matches!(input.join, Some((JoinKind::Full, _))));
        let mut select = Select::values::<Item>([]);
        for (position, input) in query.inputs.iter().enumerate() {
            let (source, rows) = self.input(input, filters_first);
            select = match &input.join {
                None => Select { from: Some(source), ..select }.filter(rows),
                Some((JoinKind::Full, on)) if !self.has_native_full_join(input, on) => {
                    self.full_join(select, &query.inputs[..position], input, source, on)
                }
                Some((JoinKind::Left, on)) => {
                    let on = self.expr(on).and(rows);
                    self.left_join(select, source, on)
                }
                Some((kind, on)) => select.join_as(*kind, source, self.expr(on).and(rows)),
            };
        }
        select = select.filter(query.filter.as_ref().map_or(TRUE, |filter| self.filter(filter)));
        // SQL takes a constant in `group by` for a position, or refuses it.
        let groups = query.group_by.iter().filter(|group| !is_constant(group));
        select.group_by = groups.map(|group| self.stored_or_plain(group)).collect();
        self.groups.extend_from_slice(&select.group_by);
        if select.group_by.is_empty() && !query.group_by.is_empty() {
            select = select.having(sql::count_rows().above(int(0)));
        }
        select.having(query.having.as_ref().map_or(TRUE, |having| self.expr(having)))
    }

    /// Puts the views that were read so far in front of a statement's query.
    pub fn with_views(&mut self, query: impl Into<Query>) -> Query {
        let mut query = query.into();
        let views =
            mem::take(&mut self.views).into_iter().map(|(id, view)| (Ident::from(&self.program[id].name), view));
        query.with.splice(0..0, views);
        query
    }

    /// What an input reads, and the condition that its rows meet.
    pub fn input(&mut self, input: &Input, filters_first: bool) -> (Source, Expr) {
        let alias = Ident::from(&input.alias);
        self.inputs.insert(input.id, Binding { alias: alias.clone(), relation: input.relation, is_flattened: false });
        let id = match input.relation {
            Relation::View(view) => return (self.view(view, &alias), TRUE),
            Relation::Table(id) if input.period == Period::Changes => return (self.changes(id, input), TRUE),
            Relation::Table(id) => id,
        };
        let table = &self.program[id];
        let rows = all([
            self.period(table, &alias, &input.period),
            live(table, input, &alias),
            self.since_watermark(id, &alias),
        ]);
        let source = self.table(id, &alias);
        let names_other_inputs = matches!(&input.period, Period::AsOf(moment) if !is_constant(moment));
        if !filters_first || rows == TRUE || names_other_inputs {
            return (source, rows);
        }
        let columns = table.columns.iter().map(|declared| alias.col(&column::name(declared)));
        (Source::query(source.select(columns).filter(rows), &alias), TRUE)
    }

    /// All rows of a table.
    pub fn table(&self, id: TableId, alias: &Ident) -> Source {
        let table = &self.program[id];
        if let Some(stage) = self.staged.get(&id) {
            return Source::stage(stage, alias);
        }
        match ir::RawSql::pick(&table.sql, self.engine.name) {
            Some(raw) => {
                let rows = Rows::Raw(Box::new((raw.text.clone(), [super::run_date(), super::run_time()])));
                Source { rows, alias: alias.clone() }
            }
            None => Source::table(&table.name, alias),
        }
    }

    /// The condition that a row belongs to the days that are read.
    pub fn period(&mut self, table: &Table, alias: &Ident, period: &Period) -> Expr {
        let partition = table.partition.map(|position| &table.columns[position]);
        match (period, Zipper::of(table), partition) {
            (Period::AsOf(at), Some(zipper), _) => zipper.holds_at(alias, zipper.as_of(self.expr(at), at.ty)),
            (Period::Between(days), Some(zipper), _) => {
                let first = convert::cast(self.expr(&days[0]), days[0].ty, zipper.moment_type());
                zipper.overlaps(alias, first, zipper.as_of(self.expr(&days[1]), days[1].ty))
            }
            (Period::AsOf(at), None, Some(day)) => {
                let (stored, value) = (alias.col(&column::name(day)), self.stored_day(day, at));
                if is_constant(at) { self.on_day(stored, value) } else { stored.equals(value) }
            }
            (Period::Between(days), None, Some(day)) => {
                let stored = alias.col(&column::name(day));
                stored
                    .clone()
                    .at_least(self.stored_day(day, &days[0]))
                    .and(stored.at_most(self.stored_day(day, &days[1])))
            }
            (Period::Changes, _, Some(day)) => {
                alias.col(&column::name(day)).equals(column::stage(day, self.run_date.clone()))
            }
            _ => TRUE,
        }
    }

    /// The condition that a row is of one partition, in a form that leaves a join to find its rows by their keys.
    pub(super) fn on_day(&self, stored: Expr, day: Expr) -> Expr {
        match self.engine.joins_by_any_index {
            // For the few rows that it expects outside an `exists`, even a range would do.
            true if self.is_in_exists && self.engine.indexes_only_joins => stored.apply(Op::Probe).equals(day),
            true => stored.clone().at_least(day.clone()).and(stored.at_most(day)),
            false => stored.equals(day),
        }
    }

    pub fn stored_day(&mut self, partition: &ir::Column, moment: &ir::Expr) -> Expr {
        column::stage(partition, convert::cast(self.expr(moment), moment.ty, Type::Date))
    }

    pub fn since_watermark(&self, id: TableId, alias: &Ident) -> Expr {
        let table = &self.program[id];
        let (Some(watermark), Some(least)) = (&table.watermark, self.watermarks.get(&id)) else { return TRUE };
        let declared = &table.columns[watermark.column];
        let stored = alias.col(&column::name(declared));
        stored.clone().at_least(column::stage(declared, least.clone())).or(stored.null())
    }

    fn view(&mut self, id: ViewId, alias: &Ident) -> Source {
        let view = &self.program[id];
        if !self.views.iter().any(|(read, _)| *read == id) {
            let outer = mem::take(&mut self.inputs);
            let branches = view.branches.iter().map(|branch| {
                let select = self.query(&branch.query);
                let items = branch.values.iter().zip(&view.columns);
                let items = items.map(|(value, declared)| {
                    self.places = digits(declared.ty).filter(|_| self.engine.drops_places).map(|(_, places)| places);
                    let item = self.expr(value).named(&column::name(declared));
                    self.places = None;
                    item
                });
                let items = items.collect();
                Select { items, distinct: branch.query.distinct, ..select }
            });
            let query = Query::union(branches);
            self.inputs = outer;
            self.views.push((id, query));
        }
        Source::named(&Ident::from(&view.name), alias)
    }
}

/// The condition that a row is not soft-deleted, unless the input asks for those too.
pub fn live(table: &Table, input: &Input, alias: &Ident) -> Expr {
    match table.soft_delete.filter(|_| !input.with_deleted).map(|position| &table.columns[position]) {
        Some(flag) => column::is_unset(flag, alias.col(&column::name(flag))),
        None => TRUE,
    }
}
