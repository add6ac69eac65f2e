//! Boosting with splits between bins.
//!
//! 1. Each feature's values are put in at most 255 `bins`, once. A `fine` feature gets them from float64.
//! 2. Each round turns its gradients and hessians into whole numbers, whose sums do not depend on
//!    the order of adding.
//! 3. A node's histogram has those sums for every bin. Only the smaller child's rows are counted:
//!    the other's histogram is the parent's less that.
//! 4. `search` finds the best `split` in a histogram, and the splits that gain most are made first.
//! 5. `finish` turns the grown nodes into a tree.
//!
//! The `cpu` and the `gpu` trainer grow the same nodes, though not in the same order.

mod bins;
pub mod cpu;
mod fine;
mod finish;
pub mod gpu;
mod interactions;
mod search;
mod split;

use super::job::Job;
use crate::error::{Result, require};

/// A grid has at most this many rows of blocks.
const MOST_CLASSES_ON_A_GPU: usize = 65_535;

/// Fails if the job's constraints do not suit its data. Returns what a GPU cannot do, if anything.
pub(super) fn check(job: &Job) -> Result<Option<&'static str>> {
    let (tree, features) = (&job.params.tree, job.data.x.features());
    require!(
        [Some(job.data), job.other_data].iter().flatten().all(|data| data.x.dense().is_some()),
        "Sparse data was passed, but histogram boosting needs dense data; use exact boosting, or \
         make the data dense"
    );
    tree.check_constraints(features, job.width == 1)?;
    let groups = job.params.histogram.iter().flat_map(|own| &own.interactions);
    require!(
        groups.flatten().all(|&feature| (feature as usize) < features),
        "interaction constraints must name features below {features}"
    );
    Ok((job.width > MOST_CLASSES_ON_A_GPU).then_some("boosting of more than 65,535 classes"))
}
