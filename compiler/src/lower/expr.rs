use super::{Lowerer, column, convert, full_join};
use crate::ir::{self, BinaryOp, Column, ExprKind, Relation, Type, Value};
use crate::sql::{self, Callee, Expr, Ident, Op, Operator};

impl<'a> Lowerer<'a> {
    pub fn expr(&mut self, expr: &ir::Expr) -> Expr {
        self.saw_time_zone |= expr.ty == Type::TimestampTz;
        let outer = self.places;
        self.places = self.shared_places(expr);
        let value = match &expr.kind {
            ExprKind::Literal(value) => convert::literal(value, expr.ty),
            ExprKind::Column(..) | ExprKind::TargetColumn(_) => match self.locate(expr) {
                (stored, Some(declared)) => column::read(declared, stored),
                (plain, None) => plain,
            },
            ExprKind::RunDate => self.run_date.clone(),
            ExprKind::RunTime => super::run_time(),
            ExprKind::Now => super::now(),
            ExprKind::Not(inner) => !self.expr(inner),
            ExprKind::Negate(inner) => Expr::Negate(Box::new(self.widened(inner))),
            ExprKind::IsNull(inner) => self.stored_or_plain(inner).null(),
            ExprKind::Binary(op, operands) => self.binary(*op, &operands[0], &operands[1], expr.ty),
            ExprKind::In(value, list) => match self.stored_date(value).filter(|_| list.iter().all(is_constant)) {
                Some((stored, declared)) => {
                    stored.among(list.iter().map(|item| column::stage(declared, self.expr(item))))
                }
                None => self.expr(value).among(list.iter().map(|item| self.expr(item))),
            },
            ExprKind::Case(case) => {
                let branches = case.branches.iter().map(|(when, then)| (self.expr(when), self.expr(then))).collect();
                Expr::Case(branches, case.otherwise.as_ref().map(|value| Box::new(self.expr(value))))
            }
            ExprKind::Coalesce(values) if values.len() == 1 => self.expr(&values[0]),
            ExprKind::Coalesce(values) => Expr::Coalesce(values.iter().map(|value| self.expr(value)).collect()),
            ExprKind::Cast(inner) => convert::cast(self.expr(inner), inner.ty, expr.ty),
            ExprKind::Call(call) => exact(self.call(call, expr.ty), expr.ty),
            ExprKind::Exists(query) => self.exists(query, false),
        };
        self.places = outer;
        self.within_type(expr, value)
    }

    /// `is not distinct from`, in a form that keeps a join on it from comparing every pair of rows.
    fn same(&mut self, left: &ir::Expr, right: &ir::Expr) -> Expr {
        let common = |side: &ir::Expr| if side.ty.is_integer() { Type::BigInt } else { convert::working_type(side.ty) };
        let is_joinable = |side: &ir::Expr| !is_constant(side) && self.stored_date(side).is_none();
        let joins = is_joinable(left) && is_joinable(right) && common(left) == common(right);
        sql::call(if joins { Op::Joins(common(left)) } else { Op::Same(left.ty) }, self.compared(left, right))
    }

    /// A column as the database has it, and its declaration unless it is in plain form already.
    pub(super) fn locate(&self, expr: &ir::Expr) -> (Expr, Option<&'a Column>) {
        match expr.kind {
            ExprKind::Column(input, position) => {
                let binding = &self.inputs[&input];
                let (name, declared) = self.column_of(binding.relation, position);
                let name = if binding.is_flattened { full_join::flat_name(input, position) } else { name };
                (binding.alias.col(&name), declared)
            }
            ExprKind::TargetColumn(position) => {
                let (table, alias) = self.target.as_ref().expect("only checks and scopes name target columns");
                let declared = &table.columns[position];
                (alias.col(&column::name(declared)), Some(declared))
            }
            _ => unreachable!("only columns are located"),
        }
    }

    pub(super) fn column_of(&self, relation: Relation, position: usize) -> (Ident, Option<&'a Column>) {
        match relation {
            Relation::View(view) => (column::name(&self.program[view].columns[position]), None),
            Relation::Table(table) => match self.program[table].columns.get(position) {
                Some(declared) => (column::name(declared), Some(declared)),
                None => (super::changes::CHANGE, None),
            },
        }
    }

    /// A column that is `stored as` something, in that form.
    fn stored(&self, expr: &ir::Expr) -> Option<(Expr, &'a Column)> {
        let (stored, declared) = is_column(expr).then(|| self.locate(expr))?;
        declared.filter(|declared| declared.storage.is_some()).map(|declared| (stored, declared))
    }

    /// Every stored form of a date sorts as the date does.
    fn stored_date(&self, expr: &ir::Expr) -> Option<(Expr, &'a Column)> {
        self.stored(expr).filter(|_| expr.ty == Type::Date)
    }

    pub(super) fn stored_or_plain(&mut self, expr: &ir::Expr) -> Expr {
        self.stored(expr).map_or_else(|| self.expr(expr), |(stored, _)| stored)
    }

    /// Both sides of a comparison: in stored form if one is a stored date, so that its index serves.
    fn compared(&mut self, left: &ir::Expr, right: &ir::Expr) -> [Expr; 2] {
        match (self.stored_date(left), self.stored_date(right)) {
            (Some((left, a)), Some((right, b))) if a.storage == b.storage => [left, right],
            (Some((left, declared)), _) => [left, column::stage(declared, self.expr(right))],
            (None, Some((right, declared))) => [column::stage(declared, self.expr(left)), right],
            (None, None) => [self.expr(left), self.expr(right)],
        }
    }

    fn binary(&mut self, op: BinaryOp, left: &ir::Expr, right: &ir::Expr, ty: Type) -> Expr {
        let mut compare = |operator: Operator| {
            let [a, b] = self.compared(left, right);
            let is_ordering = !matches!(operator, Operator::Equal | Operator::NotEqual);
            Expr::Binary(operator, Box::new([if is_ordering { ordered(a, left.ty) } else { a }, b]))
        };
        match op {
            BinaryOp::Equal => compare(Operator::Equal),
            BinaryOp::NotEqual => compare(Operator::NotEqual),
            BinaryOp::Less => compare(Operator::Less),
            BinaryOp::LessOrEqual => compare(Operator::LessOrEqual),
            BinaryOp::Greater => compare(Operator::Greater),
            BinaryOp::GreaterOrEqual => compare(Operator::GreaterOrEqual),
            BinaryOp::DistinctFrom => sql::call(Op::Differs(left.ty), self.compared(left, right)),
            BinaryOp::NotDistinctFrom => self.same(left, right),
            BinaryOp::Or => self.expr(left).or(self.expr(right)),
            BinaryOp::And => self.expr(left).and(self.expr(right)),
            BinaryOp::Like => {
                let is_plain = matches!(&right.kind, ExprKind::Literal(Value::Text(pattern)) if !pattern.contains('_'));
                sql::call(if is_plain { Op::Like } else { Op::LikeByCharacter }, [self.expr(left), self.expr(right)])
            }
            BinaryOp::Concat => sql::concat([self.expr(left), self.expr(right)]),
            BinaryOp::Add | BinaryOp::Subtract if left.ty == Type::Date => self.date_arithmetic(op, left, right),
            BinaryOp::Add => exact(self.widened(left) + self.expr(right), ty),
            BinaryOp::Subtract => exact(self.widened(left) - self.expr(right), ty),
            BinaryOp::Multiply => exact(self.widened(left) * self.expr(right), ty),
            BinaryOp::Divide => self.expr(left).convert(left.ty, Type::Double) / self.divisor(right),
            BinaryOp::Remainder => sql::call(Op::Remainder(ty), [self.expr(left), self.divisor(right)]),
        }
    }

    fn date_arithmetic(&mut self, op: BinaryOp, date: &ir::Expr, other: &ir::Expr) -> Expr {
        let date = self.expr(date);
        match (self.expr(other), op == BinaryOp::Add) {
            (earlier, _) if other.ty == Type::Date => sql::call(Op::DaysBetween, [date, earlier]),
            (Expr::Literal(Value::Int(days)), forward) if i32::try_from(days).is_ok() => {
                date.apply(Op::ShiftDays(if forward { days } else { -days }))
            }
            (days, true) => sql::call(Op::AddDays, [date, days]),
            (days, false) => sql::call(Op::AddDays, [date, Expr::Negate(Box::new(days))]),
        }
    }

    /// Engines differ in whether small integers overflow, so none computes with them.
    fn widened(&mut self, operand: &ir::Expr) -> Expr {
        let is_wide = match operand.kind {
            ExprKind::Binary(..) | ExprKind::Negate(_) => true,
            _ => !operand.ty.is_integer() || operand.ty == Type::BigInt && is_column(operand),
        };
        if is_wide { self.expr(operand) } else { self.expr(operand).apply(Op::Typed(Type::BigInt)) }
    }

    fn divisor(&mut self, operand: &ir::Expr) -> Expr {
        match self.expr(operand) {
            constant @ Expr::Literal(Value::Int(1..)) => constant,
            other => other.apply(Op::NullIfZero),
        }
    }

    fn call(&mut self, call: &ir::Call, ty: Type) -> Expr {
        let template = self.program[call.function].template(self.engine.name);
        let template = template.expect("the dialect's check has found a spelling").into();
        let arguments = call.arguments.iter().map(|argument| self.expr(argument)).collect();
        let over = call.over.as_deref().map(|window| sql::Window {
            partition_by: window.partition_by.iter().map(|value| self.expr(value)).collect(),
            order_by: window.order_by.iter().map(|order| self.order(order)).collect(),
            rows: window.rows,
        });
        Expr::Call(Box::new(sql::Call {
            callee: Callee::Template(template, ty),
            arguments,
            distinct: call.distinct,
            over,
        }))
    }

    fn order(&mut self, order: &ir::Order) -> sql::Order {
        let value = ordered(self.expr(&order.value), order.value.ty);
        sql::Order { value, descending: order.descending, nulls_first: Some(order.nulls_first) }
    }
}

/// A value that sorts the same way on every engine.
pub fn ordered(value: Expr, ty: Type) -> Expr {
    if ty.is_text() { value.apply(Op::OrderedText) } else { value }
}

fn exact(value: Expr, ty: Type) -> Expr {
    if let Type::Decimal { scale, .. } = ty { value.apply(Op::ExactDecimal(scale)) } else { value }
}

pub fn is_column(expr: &ir::Expr) -> bool {
    matches!(expr.kind, ExprKind::Column(..) | ExprKind::TargetColumn(_))
}

/// The same for every row of a run.
pub fn is_constant(expr: &ir::Expr) -> bool {
    !expr.contains(|part| is_column(part) || matches!(part.kind, ExprKind::Exists(_)))
}
