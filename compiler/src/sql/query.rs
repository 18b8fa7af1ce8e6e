use super::{Expr, Ident, Order, TRUE, TableRef, int};
use crate::ir::TableName;

/// Only a statement's outermost query has `with`, since some engines allow it nowhere else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub with: Vec<(Ident, Query)>,
    /// Joined by `union all`.
    pub branches: Vec<Select>,
    pub order_by: Vec<Order>,
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    pub distinct: bool,
    pub items: Vec<Item>,
    pub from: Option<Source>,
    pub joins: Vec<Join>,
    pub filter: Expr,
    pub group_by: Vec<Expr>,
    pub having: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub value: Expr,
    pub name: Option<Ident>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub rows: Rows,
    pub alias: Ident,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rows {
    Table(TableRef),
    Query(Box<Query>),
    /// A spelling that gives rows.
    Function(Box<Expr>),
    /// A user's SQL, with `{run_date}` and `{run_time}` in it, and the values of those two.
    Raw(Box<(std::sync::Arc<str>, [Expr; 2])>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: crate::ir::JoinKind,
    pub source: Source,
    pub on: Expr,
}

impl Expr {
    pub fn named(self, name: &Ident) -> Item {
        Item { value: self, name: Some(name.clone()) }
    }
}

impl From<Expr> for Item {
    fn from(value: Expr) -> Self {
        Self { value, name: None }
    }
}

impl Item {
    /// The name of the column that it makes.
    pub fn column(&self) -> Option<&Ident> {
        match (&self.name, &self.value) {
            (Some(name), _) | (None, Expr::Column(_, name)) => Some(name),
            _ => None,
        }
    }
}

impl Source {
    pub fn table(name: &TableName, alias: &Ident) -> Self {
        Self { rows: Rows::Table(TableRef::Stored(name.clone())), alias: alias.clone() }
    }

    pub fn stage(name: &Ident, alias: &Ident) -> Self {
        Self { rows: Rows::Table(TableRef::Stage(name.clone())), alias: alias.clone() }
    }

    pub fn named(name: &Ident, alias: &Ident) -> Self {
        Self { rows: Rows::Table(TableRef::Named(name.clone())), alias: alias.clone() }
    }

    pub fn query(query: impl Into<Query>, alias: &Ident) -> Self {
        Self { rows: Rows::Query(Box::new(query.into())), alias: alias.clone() }
    }

    pub fn select<I: Into<Item>>(self, items: impl IntoIterator<Item = I>) -> Select {
        Select { from: Some(self), ..Select::values(items) }
    }

    /// Whether it has a row for which the condition is true.
    pub fn has(self, condition: Expr) -> Expr {
        super::exists(self.select([int(1)]).filter(condition))
    }

    /// One aggregate over the rows for which the condition is true.
    pub fn aggregate(self, value: Expr, condition: Expr) -> Expr {
        super::scalar(self.select([value]).filter(condition))
    }
}

impl Select {
    /// One row that is read from no table.
    pub fn values<I: Into<Item>>(items: impl IntoIterator<Item = I>) -> Self {
        let items = items.into_iter().map(Into::into).collect();
        Self { distinct: false, items, from: None, joins: Vec::new(), filter: TRUE, group_by: Vec::new(), having: TRUE }
    }

    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: self.filter.and(condition), ..self }
    }

    pub fn join_as(mut self, kind: crate::ir::JoinKind, source: Source, on: Expr) -> Self {
        self.joins.push(Join { kind, source, on });
        self
    }

    pub fn join(self, source: Source, on: Expr) -> Self {
        self.join_as(crate::ir::JoinKind::Inner, source, on)
    }

    pub fn left_join(self, source: Source, on: Expr) -> Self {
        self.join_as(crate::ir::JoinKind::Left, source, on)
    }

    pub fn group_by(self, group_by: Vec<Expr>) -> Self {
        Self { group_by, ..self }
    }

    pub fn having(self, condition: Expr) -> Self {
        Self { having: self.having.and(condition), ..self }
    }

    pub fn distinct(self) -> Self {
        Self { distinct: true, ..self }
    }
}

impl From<Select> for Query {
    fn from(select: Select) -> Self {
        Self::union([select])
    }
}

impl Query {
    pub fn union(branches: impl IntoIterator<Item = Select>) -> Self {
        Self { branches: branches.into_iter().collect(), ..Self::default() }
    }

    /// Makes this query a named step, and goes on with one that reads it.
    pub fn then(mut self, name: &Ident, next: impl Into<Query>) -> Self {
        let mut with = std::mem::take(&mut self.with);
        let next = next.into();
        with.push((name.clone(), self));
        with.extend(next.with);
        Self { with, ..next }
    }

    /// The names of the columns that it makes.
    pub fn columns(&self) -> Vec<Ident> {
        self.branches[0].items.iter().filter_map(Item::column).cloned().collect()
    }
}
