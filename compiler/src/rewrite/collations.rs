//! Makes text exact wherever a declared table's is read, but keeps the columns by which rows are looked up bare, so
//! that their indexes serve.

use std::mem;

use super::Declared;
use super::descend::Descent;
use crate::ir::{Storage, Table, Type};
use crate::sql::{Callee, Expr, Ident, NULL, Op, Operator, Query, Rows, Select, Source, Statement, TARGET, TableRef};

pub fn rewrite(statement: &mut Statement, declared: &Declared) {
    let mut exact = Exact { declared, scope: Vec::new() };
    if let Statement::Update(change, _) | Statement::Delete(change) = statement {
        let mut using = change.using.take();
        exact.scope.push((TARGET, declared.get(&change.table).copied()));
        for (stored, staged) in using.iter_mut().flat_map(|using| &mut using.on) {
            if exact.is_declared_text(stored) {
                wrap(staged, Op::Collated);
            }
        }
        statement.descend(&mut exact);
        if let Statement::Update(change, _) | Statement::Delete(change) = statement {
            change.using = using;
        }
    } else {
        statement.descend(&mut exact);
    }
}

struct Exact<'a> {
    declared: &'a Declared<'a>,
    /// The sources that a column may belong to, in the order in which they are joined.
    scope: Vec<(Ident, Option<&'a Table>)>,
}

impl Exact<'_> {
    fn enter(&mut self, source: &Source) {
        let table = match &source.rows {
            Rows::Table(TableRef::Stored(name)) => self.declared.get(name).copied(),
            _ => None,
        };
        self.scope.push((source.alias.clone(), table));
    }

    /// The place in the scope of a column's source.
    fn place(&self, expr: &Expr) -> Option<usize> {
        let Expr::Column(alias, _) = expr else { return None };
        self.scope.iter().rposition(|(own, _)| own == alias)
    }

    /// Dates that are stored as text have only digits and dashes, on which all collations agree.
    fn is_declared_text(&self, expr: &Expr) -> bool {
        let (Expr::Column(_, name), Some(place)) = (expr, self.place(expr)) else { return false };
        let columns = self.scope[place].1.iter().flat_map(|table| &table.columns);
        columns.filter(|column| column.name.text == name.text()).any(|column| {
            column.ty.is_text() || matches!(column.ty, Type::Uuid) || column.storage == Some(Storage::YesNo)
        })
    }

    /// Of two columns, the one that is joined later is looked up.
    fn equality(&mut self, sides: &mut [Expr; 2]) {
        let places = sides.each_mut().map(|side| self.place(unwrapped(side)));
        let [left, right] = sides;
        let (sought, given) = if places[1] > places[0] { (right, left) } else { (left, right) };
        self.expr(given);
        if self.is_declared_text(unwrapped(sought)) {
            *sought = mem::replace(unwrapped(sought), NULL);
            wrap(given, Op::Collated);
        } else {
            self.expr(sought);
        }
    }
}

impl Descent for Exact<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Binary(Operator::Equal, sides) => self.equality(sides),
            Expr::IsNull(value) if matches!(**value, Expr::Column(..)) => {}
            Expr::Column(..) => {
                if self.is_declared_text(expr) {
                    wrap(expr, Op::ExactText);
                }
            }
            _ => {
                if !matches!(unwrapped(expr), Expr::Column(..)) {
                    expr.descend(self);
                }
            }
        }
    }

    fn query(&mut self, query: &mut Query) {
        let mut order_by = mem::take(&mut query.order_by);
        query.descend(self);
        let outer = self.scope.len();
        query.branches[0].sources_mut().for_each(|source| self.enter(source));
        order_by.iter_mut().for_each(|order| self.expr(&mut order.value));
        self.scope.truncate(outer);
        query.order_by = order_by;
    }

    fn select(&mut self, select: &mut Select) {
        let outer = self.scope.len();
        select.sources_mut().for_each(|source| self.source(source));
        select.sources_mut().for_each(|source| self.enter(source));
        for item in select.items.iter_mut().filter(|item| self.is_declared_text(&item.value)) {
            item.name = item.column().cloned();
        }
        select.descend_exprs(self);
        self.scope.truncate(outer);
    }
}

fn wrap(expr: &mut Expr, op: Op) {
    *expr = mem::replace(expr, NULL).apply(op);
}

/// What is made exact, if the expression does only that; or else the expression.
fn unwrapped(expr: &mut Expr) -> &mut Expr {
    if !matches!(expr, Expr::Call(call) if call.callee == Callee::Op(Op::ExactText)) {
        return expr;
    }
    let Expr::Call(call) = expr else { unreachable!("it was just matched") };
    &mut call.arguments[0]
}
