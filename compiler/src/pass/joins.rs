//! Makes each value that a join's condition takes from a subquery a column of the joined table: BigQuery and Hive
//! take no subquery there.

use crate::sql::{EVERY_COLUMN, Expr, Field, Ident, Item, Select, Source, Statements, Visitor};

pub fn values_first(statements: &mut Statements) {
    super::visit(statements, &mut ValuesFirst);
}

struct ValuesFirst;

impl Visitor for ValuesFirst {
    fn select(&mut self, select: &mut Select) {
        for join in &mut select.joins {
            let mut items = vec![join.source.alias.col(EVERY_COLUMN).into()];
            take_out(&mut join.on, &join.source.alias, &mut items);
            if items.len() > 1 {
                join.source = Source::query(join.source.clone().select(items), &join.source.alias);
            }
        }
    }
}

/// Only plans make such a subquery, and in a join it never depends on the row.
fn take_out(expr: &mut Expr, alias: &Ident, items: &mut Vec<Item>) {
    if !matches!(expr, Expr::Scalar(_)) {
        return expr.each_operand(&mut |operand| take_out(operand, alias, items));
    }
    expr.wrap(|value| {
        let position = items.iter().position(|item| item.value == value).unwrap_or(items.len());
        let name = Field::numbered("etlc_for_join", position, value.ty());
        items.extend((position == items.len()).then(|| value.named(&name)));
        alias.col(&name)
    });
}
