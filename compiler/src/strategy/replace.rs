//! The target becomes the batch.

use super::shared::swap::{self, Swap};
use super::shared::{Batch, Counts, Planner, Target};
use crate::sql::TRUE;

pub fn load<'a>(planner: &mut Planner<'a>, target: &Target<'a>, batch: &Batch) -> Counts {
    let size = swap::guard_batch(planner, target, batch, None);
    swap::write(planner, target, batch, size, Swap { old: Some((TRUE, "the old rows")), ..Swap::default() })
}
