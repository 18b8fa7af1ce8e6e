//! Mechanisms: how a plan becomes statements on an engine.

mod in_place;
mod merge;
pub mod optimistic;
mod overwrite;
pub mod stepwise;

use crate::plan::Plan;
use crate::sql::{Session, Statement, Statements};

/// In one transaction.
pub fn in_place(plan: Plan) -> Statements {
    let writes = !plan.writes.is_empty();
    let session = Session { locks: plan.locks, writes, uses_time_zone: plan.uses_time_zone, ..Session::default() };
    let mut statements = plan.steps.into_statements();
    statements.insert(0, (None, Statement::Begin(session)));
    statements.extend(plan.writes.into_iter().flat_map(in_place::statements));
    statements.extend(plan.unloads);
    statements.push((writes.then(|| "Commit.".to_owned()), Statement::End { commit: writes }));
    statements
}
