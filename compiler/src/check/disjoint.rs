//! Proves that no row can meet two conditions, by trying each way in which both could be true.

use std::cmp::Ordering;

use crate::ir::{BinaryOp, Expr, ExprKind, Type, Value};

/// Past this many steps, the search gives up.
const MOST_STEPS: usize = 20_000;

pub fn are_disjoint(a: &Expr, b: &Expr) -> bool {
    !Search { claims: Vec::new(), steps: 0 }.may_hold(vec![(a, true), (b, true)])
}

/// What a condition says of one value, if it is true or false.
enum Claim {
    IsNull(bool),
    Among(Vec<Value>),
    Outside(Vec<Value>),
    /// `Less` for a value below the bound. The flag admits the bound itself.
    Beyond(Ordering, Value, bool),
}

struct Search<'e> {
    claims: Vec<(&'e Expr, Claim)>,
    steps: usize,
}

impl<'e> Search<'e> {
    /// Each pending condition has whether it must be true or false.
    fn may_hold(&mut self, mut pending: Vec<(&'e Expr, bool)>) -> bool {
        let before = self.claims.len();
        let mut choices = Vec::new();
        while let Some((condition, holds)) = pending.pop() {
            match &condition.kind {
                ExprKind::Not(inner) => pending.push((inner, !holds)),
                ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), terms) => match (*op == BinaryOp::And) == holds {
                    true => pending.extend(terms.iter().map(|term| (term, holds))),
                    false => choices.push((condition, holds)),
                },
                _ => self.add(condition, holds),
            }
        }
        self.steps += 1;
        let may_hold = self.steps > MOST_STEPS
            || self.claims.iter().all(|(value, _)| self.is_possible(value))
                && match choices.pop() {
                    Some((Expr { kind: ExprKind::Binary(_, terms), .. }, holds)) => {
                        terms.iter().any(|term| self.may_hold([&choices[..], &[(term, holds)]].concat()))
                    }
                    _ => true,
                };
        self.claims.truncate(before);
        may_hold
    }

    fn add(&mut self, condition: &'e Expr, holds: bool) {
        let among = |values, holds| if holds { Claim::Among(values) } else { Claim::Outside(values) };
        // Whatever else it says, a condition is not both true and false.
        self.claims.push((condition, Claim::Among(vec![Value::Bool(holds)])));
        match &condition.kind {
            ExprKind::IsNull(value) => self.claims.push((value, Claim::IsNull(holds))),
            ExprKind::In(value, list) => self.claims.extend(
                list.iter().map(constant).collect::<Option<_>>().map(|values| (&**value, among(values, holds))),
            ),
            ExprKind::Binary(op, sides) => {
                let (value, bound, below) = match sides.each_ref().map(constant) {
                    [None, Some(bound)] => (&sides[0], bound, Ordering::Less),
                    [Some(bound), None] if *op != BinaryOp::Like => (&sides[1], bound, Ordering::Greater),
                    _ => return,
                };
                let claim = match (op, bound) {
                    (BinaryOp::Equal | BinaryOp::NotEqual, bound) => {
                        among(vec![bound], holds == (*op == BinaryOp::Equal))
                    }
                    (BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::Greater | BinaryOp::GreaterOrEqual, bound) => {
                        let side = if matches!(op, BinaryOp::Less | BinaryOp::LessOrEqual) == holds {
                            below
                        } else {
                            below.reverse()
                        };
                        beyond(
                            side,
                            bound,
                            matches!(op, BinaryOp::LessOrEqual | BinaryOp::GreaterOrEqual) == holds,
                            value.ty,
                        )
                    }
                    (BinaryOp::Like, Value::Text(pattern)) if holds => {
                        let start = pattern.split(['%', '_']).next().unwrap_or_default();
                        self.claims.push((value, Claim::Beyond(Ordering::Greater, Value::Text(start.into()), true)));
                        Claim::Beyond(Ordering::Less, Value::Text(format!("{start}{}", char::MAX).into()), true)
                    }
                    _ => return,
                };
                self.claims.push((value, claim));
            }
            _ => {}
        }
    }

    fn is_possible(&self, value: &Expr) -> bool {
        let claims: Vec<_> = self.claims.iter().filter(|(own, _)| *own == value).map(|(_, claim)| claim).collect();
        let is_null = |claim: &&Claim| matches!(claim, Claim::IsNull(true));
        let admits = |candidate: &Value| {
            claims.iter().all(|claim| match claim {
                Claim::IsNull(_) => true,
                Claim::Among(values) => values.iter().any(|own| compare(candidate, own).is_none_or(Ordering::is_eq)),
                Claim::Outside(values) => !values.contains(candidate),
                Claim::Beyond(side, bound, is_closed) => {
                    compare(candidate, bound).is_none_or(|own| own == *side || own.is_eq() && *is_closed)
                }
            })
        };
        let bounds = |wanted: Ordering| {
            claims.iter().filter_map(move |claim| match claim {
                Claim::Beyond(side, bound, is_closed) if *side == wanted => Some((bound, *is_closed)),
                _ => None,
            })
        };
        let has_room = bounds(Ordering::Greater).all(|(least, has_least)| {
            bounds(Ordering::Less).all(|(most, has_most)| {
                compare(least, most).is_none_or(|own| own.is_lt() || own.is_eq() && has_least && has_most)
            })
        });
        let has_candidate =
            |claim: &&Claim| if let Claim::Among(values) = claim { values.iter().any(admits) } else { true };
        if claims.iter().any(is_null) {
            claims.iter().all(is_null)
        } else {
            has_room && claims.iter().all(has_candidate)
        }
    }
}

/// Between whole numbers, and between dates, there is nothing.
fn beyond(side: Ordering, bound: Value, is_closed: bool, ty: Type) -> Claim {
    let next = match &bound {
        _ if is_closed => None,
        Value::Int(number) if ty.is_integer() => number.checked_add(side as i64).map(Value::Int),
        Value::Date(day) if ty == Type::Date => {
            if side.is_lt() { day.yesterday() } else { day.tomorrow() }.ok().map(Value::Date)
        }
        _ => None,
    };
    Claim::Beyond(side, next.clone().unwrap_or(bound), is_closed || next.is_some())
}

fn constant(value: &Expr) -> Option<Value> {
    if let ExprKind::Literal(constant) = &value.kind {
        Some(constant.clone()).filter(|own| *own != Value::Null)
    } else {
        None
    }
}

/// `None` where that is not certain.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    let number = |value: &Value| match value {
        Value::Int(number) => Some(*number as f64),
        Value::Number(digits) => digits.parse().ok(),
        _ => None,
    };
    match (a, b) {
        _ if a == b => Some(Ordering::Equal),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Date(a), Value::Date(b)) => Some(a.cmp(b)),
        (Value::Timestamp(a), Value::Timestamp(b)) => Some(a.cmp(b)),
        _ => number(a)?.partial_cmp(&number(b)?).filter(|order| order.is_ne()),
    }
}
