//! PostgreSQL counts distinct numbers, by sorting them, much faster than it groups rows. Equal keys give one number and
//! NULL keys none, so if there are as many as rows, the keys are sound and need not be grouped.

use crate::ir::{Load, Program, Type};
use crate::plan::{B, Plan, Step};
use crate::sql::{Aggregate, Call, TRUE, concat, count_rows, spelt, text};
use crate::value::convert::show;

pub fn count_first(plan: &mut Plan, _: &Program, _: &Load) {
    let has_one_spelling =
        |ty: Type| ty.is_integer() || matches!(ty.working(), Type::Text | Type::Date | Type::Uuid | Type::Timestamp);
    for (comment, step) in &mut plan.steps.0 {
        let Step::Unique(unique) = step else { continue };
        let number = match &unique.key[..] {
            _ if unique.tied.is_some() => continue,
            [only] if only.ty.is_integer() => B.col(only),
            parts if parts.iter().all(|part| has_one_spelling(part.ty)) => {
                let joined = concat(parts.iter().flat_map(|part| [text("|"), show(B.col(part))]).skip(1));
                spelt("hashtextextended({0}, 0)", [joined], Type::BigInt)
            }
            _ => continue,
        };
        let distinct = Call { distinct: true, ..Aggregate::Count.of([number]) };
        unique.is_doubtful = unique.rows.clone().aggregate(count_rows().above(distinct.into()), TRUE);
        comment.get_or_insert_default().push_str(" A quick count shows whether any need to be looked for.");
    }
}
