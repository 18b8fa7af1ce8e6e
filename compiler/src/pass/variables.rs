//! For engines that keep facts in variables: says which to declare, and leaves out those that nothing reads.

use crate::sql::{Expr, Fact, Item, Statement, Statements};

pub fn declare(statements: &mut Statements) {
    let (mut read, mut declared, mut takes_date) = (Vec::<Fact>::new(), Vec::new(), false);
    super::visit(statements, &mut |expr: &mut Expr| match expr {
        Expr::Fact(fact) if !read.contains(fact) => read.push(Fact::clone(fact)),
        _ => takes_date |= *expr == Expr::RunParameter,
    });
    statements.retain_mut(|(_, statement)| {
        let Statement::Facts(group, query) = statement else { return true };
        let fact_of = |item: &Item| read.iter().find(|fact| fact.group == *group && Some(&fact.field) == item.column());
        let items = &mut query.branches[0].items;
        items.retain(|item| fact_of(item).is_some());
        declared.extend(items.iter().filter_map(fact_of).cloned());
        !items.is_empty()
    });
    if let Some((_, Statement::Begin(session))) = statements.first_mut() {
        (session.variables, session.takes_date) = (declared, takes_date);
    }
}
