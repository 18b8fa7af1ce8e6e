//! PostgreSQL's cast reads each spelling of the run date by itself, so the first step needs to rewrite none.

use crate::ir::{Load, Program, Type};
use crate::plan::{Plan, Step};
use crate::sql::{Expr, Select, Source, Statement, spelt};
use crate::value::{RUN, RUN_TIME};

/// NULL for any other spelling, such as `03/01/2024`, whose meaning would depend on `datestyle`.
const PARSED: &str = "cast(substring({0} from '^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.][0-9]{1,6})?)?)?)$') as timestamp)";

pub fn parse_by_cast(plan: &mut Plan, _: &Program, _: &Load) {
    if let Some((_, Step::Sql(Statement::Facts(group, query)))) = plan.steps.0.first_mut()
        && *group == RUN
        && let Some(from) = &mut query.branches[0].from
    {
        let parsed = spelt(PARSED, [Expr::RunParameter], Type::Timestamp);
        *from = Source::query(Select::values([parsed.named(RUN_TIME)]), &from.alias);
    }
}
