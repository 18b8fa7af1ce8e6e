//! Spares a copy of the batch, where all statements of a script see the same source rows.

use crate::ir::{Load, Program};
use crate::plan::{Plan, Step};
use crate::sql::Form;

pub fn as_view(plan: &mut Plan, _: &Program, _: &Load) {
    for (_, step) in &mut plan.steps.0 {
        if let Step::Batch(batch) = step
            && batch.is_repeatable
        {
            batch.stage.form = Form::View;
        }
    }
}
