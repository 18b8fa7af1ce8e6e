//! Takes a pass to every query and expression of a script.

use std::mem;

use rustc_hash::FxHashMap;

use super::scope::{Binding, Catalog, Column, Columns, Scope};
use crate::ir::{TableName, Type};
use crate::sql::{Change, Expr, Ident, Query, Rows, Select, Source, Statement, TARGET, TRUE, TableRef};
use crate::write::Statements;

pub trait Pass {
    /// Returns whether to go on to the expression's operands.
    fn enter(&mut self, _expr: &mut Expr, _scope: &Scope) -> bool {
        true
    }

    fn leave(&mut self, _expr: &mut Expr, _scope: &Scope) {}

    /// A whole `where` or `on`, after its parts.
    fn filter(&mut self, _condition: &mut Expr, _scope: &Scope) {}

    /// After its parts, with its own tables in scope. It keeps its columns' names and order.
    fn select(&mut self, _select: &mut Select, _scope: &Scope) {}

    /// A value that is written to a column of this type.
    fn written(&mut self, _value: &mut Expr, _ty: Type) {}
}

pub fn walk(statements: &mut Statements, catalog: &Catalog, pass: &mut dyn Pass) {
    let mut walker = Walker { pass, catalog, named: FxHashMap::default(), scope: Scope::default() };
    statements.iter_mut().for_each(|(_, statement)| walker.statement(statement));
}

struct Walker<'a> {
    pass: &'a mut dyn Pass,
    catalog: &'a Catalog,
    /// Stages and `with` queries.
    named: FxHashMap<Ident, Columns>,
    scope: Scope,
}

impl Walker<'_> {
    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Stage(stage) => {
                let columns = self.query(&mut stage.query);
                self.named.insert(stage.name.clone(), columns);
            }
            Statement::Facts(_, query) | Statement::Variables(_, query) | Statement::Show(_, query) => {
                self.query(query);
            }
            Statement::Refuse(guards) => guards
                .iter_mut()
                .flat_map(|guard| [&mut guard.condition, &mut guard.message])
                .for_each(|e| self.expr(e)),
            Statement::Insert { table, columns, rows } => {
                self.query(rows);
                for (item, name) in rows.branches.iter_mut().flat_map(|branch| branch.items.iter_mut().zip(&*columns)) {
                    self.written(table, name, &mut item.value);
                }
            }
            Statement::Update(change, assignments) => {
                self.change(change);
                for (name, value) in assignments {
                    self.expr(value);
                    self.written(&change.table, name, value);
                }
            }
            Statement::Delete(change) => self.change(change),
            _ => {}
        }
        self.scope.bindings.clear();
    }

    fn written(&mut self, table: &TableName, name: &Ident, value: &mut Expr) {
        if let Some(column) = self.catalog.columns(table).iter().find(|column| column.name == *name) {
            self.pass.written(value, column.ty);
        }
    }

    /// Moves the pairs of values into the filter, where a pass may make any condition of them.
    fn change(&mut self, change: &mut Change) {
        if let Some(using) = &mut change.using {
            self.bind(&mut using.source);
            change.filter = using.condition().and(mem::replace(&mut change.filter, TRUE));
            using.on.clear();
        }
        self.bind(&mut Source::table(&change.table, &TARGET));
        self.filter(&mut change.filter);
    }

    fn query(&mut self, query: &mut Query) -> Columns {
        for (name, step) in &mut query.with {
            let columns = self.query(step);
            self.named.insert(name.clone(), columns);
        }
        let mut columns: Vec<Column> = Vec::new();
        for select in &mut query.branches {
            for (position, column) in self.select(select).into_iter().enumerate() {
                match columns.get_mut(position) {
                    None => columns.push(column),
                    Some(first) if first.ty == Type::Null => first.ty = column.ty,
                    Some(_) => {}
                }
            }
        }
        columns.into()
    }

    fn select(&mut self, select: &mut Select) -> Vec<Column> {
        let (depth, was_grouped) = (self.scope.bindings.len(), self.scope.is_grouped);
        select.from.iter_mut().for_each(|source| self.bind(source));
        for join in &mut select.joins {
            self.bind(&mut join.source);
            self.filter(&mut join.on);
        }
        self.filter(&mut select.filter);
        self.scope.is_grouped |= !select.group_by.is_empty();
        select.group_by.iter_mut().chain([&mut select.having]).for_each(|expr| self.expr(expr));
        let mut columns = Vec::with_capacity(select.items.len());
        for item in &mut select.items {
            let name = item.column().cloned();
            self.expr(&mut item.value);
            if item.column().is_none() {
                item.name.clone_from(&name);
            }
            let ty = self.scope.type_of(&item.value);
            columns.push(Column { name: name.unwrap_or(Ident::plain("")), ty, is_date: false });
        }
        self.pass.select(select, &self.scope);
        self.scope.bindings.truncate(depth);
        self.scope.is_grouped = was_grouped;
        columns
    }

    fn bind(&mut self, source: &mut Source) {
        let is_stored = matches!(source.rows, Rows::Table(TableRef::Stored(_)));
        let columns = match &mut source.rows {
            Rows::Table(TableRef::Stored(name)) => self.catalog.columns(name),
            Rows::Table(TableRef::Stage(name) | TableRef::Named(name)) => {
                self.named.get(name).cloned().unwrap_or_default()
            }
            Rows::Query(query) => self.query(query),
            Rows::Raw(raw) => {
                raw.1.iter_mut().for_each(|value| self.expr(value));
                Columns::default()
            }
            _ => Columns::default(),
        };
        self.scope.bindings.push(Binding { alias: source.alias.clone(), columns, is_stored });
    }

    fn filter(&mut self, condition: &mut Expr) {
        self.expr(condition);
        self.pass.filter(condition, &self.scope);
    }

    fn expr(&mut self, expr: &mut Expr) {
        if !self.pass.enter(expr, &self.scope) {
            return;
        }
        each_operand(expr, &mut |operand| self.expr(operand));
        if let Expr::Exists(query) | Expr::Scalar(query) | Expr::InQuery(_, query) = expr {
            self.query(query);
        }
        self.pass.leave(expr, &self.scope);
    }
}

/// Leaves out subqueries.
pub fn each_operand(expr: &mut Expr, visit: &mut dyn FnMut(&mut Expr)) {
    match expr {
        Expr::Not(inner) | Expr::Negate(inner) | Expr::IsNull(inner) | Expr::InQuery(inner, _) => visit(inner),
        Expr::Binary(_, operands) => operands.iter_mut().for_each(visit),
        Expr::All(parts) | Expr::Any(parts) | Expr::Concat(parts) | Expr::Coalesce(parts) => {
            parts.iter_mut().for_each(visit)
        }
        Expr::In(value, list) => list.iter_mut().chain([&mut **value]).for_each(visit),
        Expr::Case(branches, otherwise) => {
            branches.iter_mut().flat_map(|(when, then)| [when, then]).chain(otherwise.as_deref_mut()).for_each(visit)
        }
        Expr::Call(call) => {
            let window = call.over.iter_mut().flat_map(|window| {
                window.partition_by.iter_mut().chain(window.order_by.iter_mut().map(|order| &mut order.value))
            });
            call.arguments.iter_mut().chain(window).for_each(visit);
        }
        _ => {}
    }
}

/// Replaces an expression with one that is made of it.
pub fn wrap(expr: &mut Expr, around: impl FnOnce(Expr) -> Expr) {
    *expr = around(mem::replace(expr, TRUE));
}
