//! Turns what a builder grew into a tree. Both builders end here, so all of it is written once.

mod best_first;
mod leaf;
mod monotonic;
mod pending;
mod skeleton;
mod subsets;
mod wide;

use super::job::Job;
use super::sample::Weights;
use crate::error::Result;
use crate::model::Criterion;
use crate::model::{Schema, Tree};
use crate::runtime::control::Control;
pub(crate) use best_first::Frontier;
use pending::Leaves;
pub(crate) use skeleton::Skeleton;
use skeleton::{as_pending, copy_leaves};
pub(crate) use wide::restore_thresholds;

pub(crate) fn finish(
    job: &Job,
    seed: u64,
    weights: &Weights,
    grown: Skeleton,
    control: &Control,
) -> Result<Tree> {
    let Skeleton { mut nodes, entries, gains, is_tallied } = grown;
    let (params, schema) = (job.params, Schema::of(job.data));
    if let Some(max_leaves) = params.max_leaf_nodes.filter(|_| !gains.is_empty()) {
        nodes = best_first::select(&nodes, &gains, max_leaves, is_tallied);
    }
    let subsets = subsets::find(job, &nodes, &entries, control)?;
    let mut tree = Tree::new(seed, params.criterion, nodes);
    tree.best_first = params.max_leaf_nodes.is_some();

    let leaves = Leaves { job, weights, entries: &entries, schema: &schema, control };
    if params.criterion == Criterion::AbsoluteError {
        // A median cannot be had from the children's medians.
        tree.as_leaves = as_pending(&tree.nodes, false);
        tree.details = leaves.fill_in(&mut tree.as_leaves)?;
        copy_leaves(&tree.as_leaves, &mut tree.nodes);
    } else if is_tallied || !entries.is_empty() {
        tree.details = leaves.fill_in(&mut tree.nodes)?;
    }
    if !params.monotonic.is_empty() {
        monotonic::clip(&mut tree, &schema, &params.monotonic)?;
    }
    subsets::write(&mut tree, subsets)?;
    if params.ccp_alpha > 0.0 {
        tree = tree.pruned(&schema, params.ccp_alpha, control)?;
    }
    tree.nodes.shrink_to_fit();
    tree.details.shrink_to_fit();
    job.size_estimate.add(&tree)?;
    Ok(tree)
}
