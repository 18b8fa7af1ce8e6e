//! Facts: the few values that guards and later steps decide by.

use crate::ir::Type;
use crate::lower::convert;
use crate::sql::{Expr, Fact, Ident, Item, Op, concat, count_if, int, text, when};

pub struct Facts {
    pub group: Ident,
    pub items: Vec<Item>,
}

/// The rows that break a rule.
pub struct Offenders {
    count: Expr,
    example: Option<Expr>,
}

/// How many rows a run writes to its target.
#[derive(Clone)]
pub struct Counts {
    pub inserted: Expr,
    pub updated: Expr,
    pub deleted: Expr,
}

impl Facts {
    pub fn new(group: Ident) -> Self {
        Self { group, items: Vec::new() }
    }

    /// Returns the way to read the value in later steps.
    pub fn add(&mut self, name: &str, ty: Type, value: Expr) -> Expr {
        let name = Ident::Plain(name.into());
        self.items.push(value.named(&name));
        Expr::Fact(Box::new(Fact { group: self.group.clone(), name, ty }))
    }

    pub fn count(&mut self, name: &str, condition: Expr) -> Expr {
        if condition.is_false() { int(0) } else { self.add(name, Type::BigInt, count_if(condition)) }
    }

    /// Counts the rows for which the condition is true, and keeps `example` of one of them.
    pub fn offenders(&mut self, name: &str, condition: Expr, example: Option<Expr>) -> Offenders {
        let count = self.count(name, condition.clone());
        let example = example
            .map(|example| self.add(&format!("{name}_example"), Type::Text, when(condition, example).apply(Op::Min)));
        Offenders { count, example }
    }
}

impl Offenders {
    pub fn exist(&self) -> Expr {
        self.count.clone().above(int(0))
    }

    /// "`what`: 3, such as id = 7".
    pub fn describe(self, what: impl AsRef<str>) -> [Expr; 1] {
        let example = self.example.into_iter().flat_map(|example| [text(", such as "), example]);
        [concat([text(format!("{}: ", what.as_ref())), show(self.count, Type::BigInt)].into_iter().chain(example))]
    }
}

impl Counts {
    pub fn none() -> Self {
        Self { inserted: int(0), updated: int(0), deleted: int(0) }
    }

    pub fn plus(self, other: Self) -> Self {
        let add = |a: Expr, b: Expr| {
            if a == int(0) {
                b
            } else if b == int(0) {
                a
            } else {
                a + b
            }
        };
        Self {
            inserted: add(self.inserted, other.inserted),
            updated: add(self.updated, other.updated),
            deleted: add(self.deleted, other.deleted),
        }
    }
}

/// A value as text for a message.
pub fn show(value: Expr, ty: Type) -> Expr {
    convert::cast(value, ty, Type::Text)
}
