//! Names a value within an expression. On MariaDB a subquery in `from` cannot see the outer row, but `json_table` can.

use super::{EXACT, tables::type_name};
use crate::ir::Type;
use crate::pass::once::{self, Binder, Binding};
use crate::sql::{Expr, Op, Statements};

/// The way through JSON is slow, so it pays only for a value of more parts than this.
const HEAVY: usize = 1000;

pub fn name_repeats(statements: &mut Statements) {
    once::bind(statements, Binder { bind, is_worth_naming, takes_subqueries: true, facts_are_subqueries: false });
}

fn is_worth_naming(value: &Expr) -> bool {
    !matches!(value.ty(), Type::Binary | Type::Native | Type::Null)
        && (once::is_opaque(value) || once::weight(value, &|_| 1) > HEAVY)
}

fn bind(mut binding: Binding) -> Expr {
    let ty = binding.name.ty;
    let (ty, column) = match ty.working() {
        Type::Text | Type::Uuid => (Type::Text, format!("longtext charset utf8mb4 {EXACT}")),
        Type::Bool | Type::SmallInt | Type::Int => (Type::BigInt, "bigint".to_owned()),
        _ => (ty, type_name(ty).into_owned()),
    };
    binding.value.wrap(|value| value.apply(Op::Typed(ty)));
    let row =
        format!("json_table(json_array({{0}}, {{2}} is null), '$' columns (NAME {column} path '$[0]' error on error))");
    binding.spelt(&format!("(select {{1}} from {row} etlc_once)"))
}
