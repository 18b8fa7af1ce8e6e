//! Walks the tree from the top down.

use crate::sql::{Change, Expr, Query, Rows, Select, Source, Statement};

/// Each method goes on into the node's parts, unless it is overridden; `descend` then does that.
pub trait Descent: Sized {
    fn expr(&mut self, expr: &mut Expr) {
        expr.descend(self);
    }

    fn query(&mut self, query: &mut Query) {
        query.descend(self);
    }

    fn select(&mut self, select: &mut Select) {
        select.descend(self);
    }

    fn source(&mut self, source: &mut Source) {
        source.descend(self);
    }
}

impl Expr {
    pub fn descend(&mut self, visitor: &mut impl Descent) {
        match self {
            Self::Column(..)
            | Self::Own(_)
            | Self::Literal(_)
            | Self::Fact(_)
            | Self::RunParameter
            | Self::RowId(_) => {}
            Self::Not(inner) | Self::Negate(inner) | Self::IsNull(inner) => visitor.expr(inner),
            Self::Binary(_, operands) => each(operands.iter_mut(), visitor),
            Self::All(parts) | Self::Any(parts) | Self::Concat(parts) | Self::Coalesce(parts) => each(parts, visitor),
            Self::In(value, list) => each([&mut **value].into_iter().chain(list), visitor),
            Self::InQuery(value, query) => {
                visitor.expr(value);
                visitor.query(query);
            }
            Self::Case(branches, otherwise) => {
                each(branches.iter_mut().flat_map(|(when, then)| [when, then]), visitor);
                each(otherwise.as_deref_mut(), visitor);
            }
            Self::Call(call) => {
                each(&mut call.arguments, visitor);
                if let Some(window) = &mut call.over {
                    each(&mut window.partition_by, visitor);
                    each(window.order_by.iter_mut().map(|order| &mut order.value), visitor);
                }
            }
            Self::Exists(query) | Self::Scalar(query) => visitor.query(query),
        }
    }
}

impl Query {
    pub fn descend(&mut self, visitor: &mut impl Descent) {
        self.with.iter_mut().for_each(|(_, step)| visitor.query(step));
        self.branches.iter_mut().for_each(|branch| visitor.select(branch));
        each(self.order_by.iter_mut().map(|order| &mut order.value), visitor);
    }
}

impl Select {
    pub fn descend(&mut self, visitor: &mut impl Descent) {
        self.sources_mut().for_each(|source| visitor.source(source));
        self.descend_exprs(visitor);
    }

    /// Like `descend`, without the sources.
    pub fn descend_exprs(&mut self, visitor: &mut impl Descent) {
        each(self.joins.iter_mut().map(|join| &mut join.on), visitor);
        each(self.items.iter_mut().map(|item| &mut item.value), visitor);
        each([&mut self.filter, &mut self.having].into_iter().chain(&mut self.group_by), visitor);
    }

    pub fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        self.from.iter_mut().chain(self.joins.iter_mut().map(|join| &mut join.source))
    }
}

impl Source {
    pub fn descend(&mut self, visitor: &mut impl Descent) {
        match &mut self.rows {
            Rows::Table(_) => {}
            Rows::Query(query) => visitor.query(query),
            Rows::Function(call) => visitor.expr(call),
            Rows::Raw(raw) => each(&mut raw.1, visitor),
        }
    }
}

impl Change {
    fn descend(&mut self, visitor: &mut impl Descent) {
        if let Some(using) = &mut self.using {
            visitor.source(&mut using.source);
            each(using.on.iter_mut().flat_map(|(stored, staged)| [stored, staged]), visitor);
        }
        visitor.expr(&mut self.filter);
    }
}

impl Statement {
    /// Visits the queries and expressions that read rows.
    pub fn descend(&mut self, visitor: &mut impl Descent) {
        match self {
            Self::Stage(stage) => visitor.query(&mut stage.query),
            Self::Facts(_, query) | Self::Insert { rows: query, .. } | Self::Show(_, query) => visitor.query(query),
            Self::Refuse(guards) => {
                each(guards.iter_mut().flat_map(|guard| [&mut guard.condition, &mut guard.message]), visitor);
            }
            Self::Update(change, assignments) => {
                change.descend(visitor);
                each(assignments.iter_mut().map(|(_, value)| value), visitor);
            }
            Self::Delete(change) => change.descend(visitor),
            _ => {}
        }
    }
}

fn each<'e>(exprs: impl IntoIterator<Item = &'e mut Expr>, visitor: &mut impl Descent) {
    exprs.into_iter().for_each(|expr| visitor.expr(expr));
}
