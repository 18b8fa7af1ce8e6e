//! Visits, and may change, the parts of an expression or a query.

use super::{Expr, Query, Rows, Select, Source, Statement};

/// A part is visited after the parts within it, so what a visitor puts in its place is not visited.
pub trait Visitor {
    fn expr(&mut self, _: &mut Expr) {}

    fn source(&mut self, _: &mut Source) {}

    /// Unlike the others, before its parts.
    fn enter_select(&mut self, _: &mut Select) {}

    fn enters_subqueries(&self) -> bool {
        true
    }
}

impl<F: FnMut(&mut Expr)> Visitor for F {
    fn expr(&mut self, expr: &mut Expr) {
        self(expr);
    }
}

impl Expr {
    pub fn walk(&mut self, visitor: &mut dyn Visitor) {
        match self {
            Self::Column(..)
            | Self::Own(_)
            | Self::Literal(_)
            | Self::Fact(_)
            | Self::RunParameter
            | Self::RowId(_) => {}
            Self::Not(inner) | Self::Negate(inner) | Self::IsNull(inner) => inner.walk(visitor),
            Self::Binary(_, operands) => walk_all(operands.iter_mut(), visitor),
            Self::All(parts) | Self::Any(parts) | Self::Concat(parts) | Self::Coalesce(parts) => {
                walk_all(parts, visitor);
            }
            Self::In(value, list) => walk_all([&mut **value].into_iter().chain(list), visitor),
            Self::InQuery(value, query) => {
                value.walk(visitor);
                walk_subquery(query, visitor);
            }
            Self::Case(branches, otherwise) => {
                let parts = branches.iter_mut().flat_map(|(condition, value)| [condition, value]);
                walk_all(parts.chain(otherwise.as_deref_mut()), visitor);
            }
            Self::Call(call) => {
                walk_all(&mut call.arguments, visitor);
                if let Some(window) = &mut call.over {
                    let orders = window.order_by.iter_mut().map(|order| &mut order.value);
                    walk_all(window.partition_by.iter_mut().chain(orders), visitor);
                }
            }
            Self::Exists(query) | Self::Scalar(query) => walk_subquery(query, visitor),
        }
        visitor.expr(self);
    }
}

impl Query {
    pub fn walk(&mut self, visitor: &mut dyn Visitor) {
        self.with.iter_mut().for_each(|(_, step)| step.walk(visitor));
        self.branches.iter_mut().for_each(|branch| branch.walk(visitor));
        walk_all(self.order_by.iter_mut().map(|order| &mut order.value), visitor);
    }
}

impl Select {
    pub fn walk(&mut self, visitor: &mut dyn Visitor) {
        visitor.enter_select(self);
        self.from.iter_mut().for_each(|source| source.walk(visitor));
        for join in &mut self.joins {
            join.source.walk(visitor);
            join.on.walk(visitor);
        }
        let items = self.items.iter_mut().map(|item| &mut item.value);
        walk_all(items.chain([&mut self.filter, &mut self.having]).chain(&mut self.group_by), visitor);
    }
}

impl Source {
    pub fn walk(&mut self, visitor: &mut dyn Visitor) {
        match &mut self.rows {
            Rows::Table(_) => {}
            Rows::Query(query) => walk_subquery(query, visitor),
            Rows::Raw(raw) => walk_all(&mut raw.1, visitor),
            Rows::Function(call) => call.walk(visitor),
        }
        visitor.source(self);
    }
}

impl Statement {
    /// Visits what it reads; not the table that it writes.
    pub fn walk(&mut self, visitor: &mut dyn Visitor) {
        match self {
            Self::Stage(stage) => stage.query.walk(visitor),
            Self::Overwrite(overwrite) => overwrite.rows.walk(visitor),
            Self::Facts(_, query) | Self::Scratch(_, query) | Self::Show(_, query) => query.walk(visitor),
            Self::Insert { rows, .. } => rows.walk(visitor),
            Self::Refuse(guards) => {
                walk_all(guards.iter_mut().flat_map(|guard| [&mut guard.condition, &mut guard.message]), visitor);
            }
            Self::Merge(merge) => merge.source.walk(visitor),
            Self::Update(change, _) | Self::Delete(change) => {
                change.using.iter_mut().for_each(|using| using.source.walk(visitor));
                change.filter.walk(visitor);
            }
            _ => {}
        }
        if let Self::Update(_, assignments) = self {
            walk_all(assignments.iter_mut().map(|(_, value)| value), visitor);
        }
    }
}

fn walk_all<'e>(exprs: impl IntoIterator<Item = &'e mut Expr>, visitor: &mut dyn Visitor) {
    exprs.into_iter().for_each(|expr| expr.walk(visitor));
}

fn walk_subquery(query: &mut Query, visitor: &mut dyn Visitor) {
    if visitor.enters_subqueries() {
        query.walk(visitor);
    }
}
