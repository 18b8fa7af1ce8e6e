//! MySQL renews a table's statistics some seconds after it is written. Until then it may take a full table for an
//! empty one, and scan it once for each staged row; so the lookups by key say that they want the index.

use crate::ir::JoinKind;
use crate::print::Printer;
use crate::sql::{Change, Expr, Ident, Operator, Relation, Select, Source, TARGET};

pub fn select(p: &mut Printer, select: &Select) {
    let mut hints: Vec<_> = looked_up(select).map(|alias| format!("join_index({})", alias.text())).collect();
    let may_be_reordered = !hints.is_empty() && select.joins.iter().any(|join| join.kind == JoinKind::Inner);
    let leader = select.from.as_ref().filter(|_| may_be_reordered);
    hints.extend(leader.map(|staged| format!("join_prefix({})", staged.alias.text())));
    if !hints.is_empty() {
        p.word(" /*+ ").word(&hints.join(" ")).word(" */");
    }
    p.word(if may_be_reordered { " /*M! straight_join */" } else { "" });
}

pub fn change(p: &mut Printer, change: &Change) {
    if change.using.is_some() {
        p.word(" /*+ join_index(").ident(&TARGET).word(") */");
    }
}

/// The aliases of stored tables that a plan joins to staged rows, or searches for each row of an outer query.
/// A user's own joins are left to the planner.
fn looked_up(select: &Select) -> impl Iterator<Item = &Ident> {
    let is_stored = |source: &Source| matches!(source.relation, Relation::Stored(_));
    let follows_stage = select.from.as_ref().is_some_and(|from| !is_stored(from));
    let joined = select.joins.iter().filter(move |_| follows_stage).map(|join| &join.source);
    let searched = select.from.iter().filter(|from| select.joins.is_empty() && is_keyed(&select.filter, &from.alias));
    let stored = joined.chain(searched).filter(move |source| is_stored(source));
    stored.map(|source| &source.alias).filter(|alias| matches!(alias, Ident::Plain(_)))
}

/// Whether a column of this alias must equal one of another.
fn is_keyed(condition: &Expr, alias: &Ident) -> bool {
    fn owner(value: &Expr) -> Option<&Ident> {
        match value {
            Expr::Column(alias, _) => Some(alias),
            Expr::Call(call) => call.arguments.first().and_then(owner),
            _ => None,
        }
    }
    match condition {
        Expr::All(terms) => terms.iter().any(|term| is_keyed(term, alias)),
        Expr::Binary(Operator::Equal, sides) => {
            owner(&sides[0]) == Some(alias) && owner(&sides[1]).is_some_and(|other| other != alias)
        }
        _ => false,
    }
}
