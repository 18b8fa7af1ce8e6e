//! Exact comparisons of text, on engines whose own may ignore case or trailing spaces.

use std::mem;

use super::scope::{self, Scope, ScopedPass};
use crate::ir::{Type, Value};
use crate::plan::ACTION;
use crate::sql::{Callee, Collation, Expr, Field, Ident, Item, Op, Operator, Select, Source, Statements, TRUE, all};

const TEXT_KEY: Op = Op::Collate(Collation::TextKey);
const BINARY_KEY: Op = Op::Collate(Collation::BinaryKey);
const LOOSE: Op = Op::Collate(Collation::Loose);

/// Reads all stored text in its exact form, keys included.
pub fn read_exactly(statements: &mut Statements) {
    scope::pairs_as_conditions(statements);
    scope::walk(statements, &mut ExactReads);
}

/// Adds to each equality with a stored text column one that its index can serve.
pub fn keep_seekable(statements: &mut Statements) {
    scope::walk(statements, &mut Seekable);
}

/// Compares, groups and partitions text by [`Collation::TextKey`], and bytes likewise.
pub fn compare_by_keys(statements: &mut Statements) {
    scope::walk(statements, &mut TextKeys);
}

struct ExactReads;

impl ScopedPass for ExactReads {
    fn enter(&mut self, expr: &mut Expr, scope: &Scope) -> bool {
        let is_bare = |inner: &Expr| matches!(inner, Expr::Column(..));
        let read = expr.operand_of(Op::ExactText).map(|inner| inner.operand_of(Op::TrimEnd).unwrap_or(inner));
        if read.is_some_and(is_bare) || matches!(expr, Expr::IsNull(inner) if is_bare(inner) && !scope.is_grouped) {
            return false;
        }
        match scope.stored(expr).filter(|column| column.ty.is_text() && !column.is_text_date).map(|column| column.ty) {
            Some(Type::Char(_)) => expr.wrap(|padded| padded.apply(Op::TrimEnd).apply(Op::ExactText)),
            Some(_) => expr.wrap(|stored| stored.apply(Op::ExactText)),
            None => return true,
        }
        false
    }
}

struct Seekable;

impl ScopedPass for Seekable {
    fn filter(&mut self, condition: &mut Expr, scope: &Scope) {
        let terms = match mem::replace(condition, TRUE) {
            Expr::All(terms) => terms,
            only => vec![only],
        };
        *condition = all(terms.into_iter().flat_map(|term| [seek(&term, scope).unwrap_or(TRUE), term]));
    }
}

/// A looser condition, which leaves a stored column as its index has it.
fn seek(term: &Expr, scope: &Scope) -> Option<Expr> {
    let Expr::Binary(Operator::Equal, sides) = term else { return None };
    [(0, 1), (1, 0)].into_iter().find_map(|(own, other)| {
        let stored = sides[own].operand_of(Op::ExactText).filter(|column| scope.stored(column).is_some())?;
        Some(stored.clone().equals(instead_of_exact(sides[other].clone(), LOOSE)))
    })
}

struct TextKeys;

impl ScopedPass for TextKeys {
    fn leave(&mut self, expr: &mut Expr, scope: &Scope) {
        match expr {
            Expr::Binary(Operator::Equal | Operator::NotEqual, sides) => compare(&mut sides[..], TEXT_KEY, scope),
            Expr::Binary(
                Operator::Less | Operator::LessOrEqual | Operator::Greater | Operator::GreaterOrEqual,
                sides,
            ) => compare(&mut sides[..], Op::OrderedText, scope),
            Expr::In(value, list) => {
                list.push(mem::replace(value, TRUE));
                compare(list, TEXT_KEY, scope);
                **value = list.pop().expect("it was just pushed");
            }
            // Only dates are looked up like this.
            Expr::InQuery(value, query) if is_text(value) => {
                query.branches[0].items[0].value.wrap(|day| instead_of_exact(day, LOOSE));
            }
            Expr::Call(call) => {
                match call.callee {
                    Callee::Op(Op::Differs(Type::Binary) | Op::Same(Type::Binary) | Op::Joins(Type::Binary)) => {
                        compare_bytes(&mut call.arguments);
                    }
                    Callee::Op(Op::Differs(_) | Op::Same(_) | Op::Joins(_)) => {
                        compare(&mut call.arguments, TEXT_KEY, scope);
                    }
                    _ => {}
                }
                let Some(window) = &mut call.over else { return };
                for value in &mut window.partition_by {
                    if let Some(key) = key_of(value, scope) {
                        value.wrap(|plain| instead_of_exact(plain, key));
                    }
                }
                for order in window.order_by.iter_mut().filter(|order| order.value.ty() == Type::Binary) {
                    order.value.wrap(|bytes| bytes.apply(BINARY_KEY));
                }
            }
            _ => {}
        }
    }

    fn select(&mut self, select: &mut Select, scope: &Scope) {
        let keys =
            select.group_by.iter().filter_map(|value| Some(instead_of_exact(value.clone(), key_of(value, scope)?)));
        let keys: Vec<_> = keys.collect();
        select.group_by.extend(keys);
        if select.distinct && select.items.iter().any(|item| key_of(&item.value, scope).is_some()) {
            group_instead_of_distinct(select, scope);
        }
    }
}

fn group_instead_of_distinct(select: &mut Select, scope: &Scope) {
    const ROWS: Ident = Ident::plain("etlc_all");
    let mut rows = Select { distinct: false, ..mem::replace(select, Select::values::<Item>([])) };
    let (mut columns, mut keys) = (Vec::new(), Vec::new());
    for (position, item) in rows.items.iter_mut().enumerate() {
        let name = item.column().cloned().unwrap_or_else(|| Field::numbered("etlc_item", position, item.value.ty()));
        keys.extend(key_of(&item.value, scope).map(|key| ROWS.col(&name).apply(key)));
        columns.push(ROWS.col(&name));
        item.name = Some(name);
    }
    *select = Source::query(rows, &ROWS).select(columns.clone()).group_by([columns, keys].concat());
}

/// Makes values that are compared with each other exact, if they are text or bytes.
fn compare(values: &mut [Expr], key: Op, scope: &Scope) {
    let is_date = |value: &Expr| scope.stored(value).is_some_and(|column| column.is_text_date);
    let is_settled =
        |value: &Expr| matches!(value, Expr::Column(_, name) if *name == ACTION) || value.operand_of(LOOSE).is_some();
    if values.iter().any(|value| value.ty() == Type::Binary) {
        compare_bytes(values);
    } else if values.iter().any(is_date) {
        // The stored column stays as it is, so the collation of any other must give way.
        if let [left, right] = values
            && let other @ Expr::Column(..) = if is_date(left) { right } else { left }
        {
            other.wrap(|day| day.apply(LOOSE));
        }
    } else if values.iter().any(is_text) && !values.iter().any(is_settled) {
        let is_constant = |value: &Expr| matches!(value, Expr::Literal(Value::Text(text)) if text.len() < 1000);
        let has_variable = !values.iter().all(is_constant);
        for value in values.iter_mut().filter(|value| value.operand_of(key).is_none()) {
            value.wrap(|text| match key {
                TEXT_KEY if has_variable && is_constant(&text) => text.apply(Op::Collate(Collation::ConstantKey)),
                TEXT_KEY => instead_of_exact(text, key),
                _ => text.apply(key),
            });
        }
    }
}

fn compare_bytes(values: &mut [Expr]) {
    values.iter_mut().for_each(|value| value.wrap(|bytes| bytes.apply(BINARY_KEY)));
}

/// What tells one such value from another, where the value itself does not.
fn key_of(value: &Expr, scope: &Scope) -> Option<Op> {
    let is_free_text = is_text(value) && !scope.stored(value).is_some_and(|column| column.is_text_date);
    is_free_text.then_some(TEXT_KEY).or((value.ty() == Type::Binary).then_some(BINARY_KEY))
}

/// Applies an operation that sets the collation itself.
fn instead_of_exact(text: Expr, op: Op) -> Expr {
    text.operand_of(Op::ExactText).unwrap_or(&text).clone().apply(op)
}

/// JSON is staged as text.
fn is_text(value: &Expr) -> bool {
    value.ty().is_text() || value.ty() == Type::Json
}
