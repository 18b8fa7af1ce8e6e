//! The target becomes the batch.

use super::shared::{Batch, Counts, Job, Swap};
use crate::sql::TRUE;

pub fn load(job: &mut Job, batch: &Batch) -> Counts {
    let size = job.guard_whole_batch(batch, |_, _| {});
    job.swap(batch, size, Swap { old: Some((TRUE, "the old rows")), replaced: None, own: Vec::new() })
}
