//! Turns what a builder grew into a tree. Both builders end here, so all of it is written once.

mod best_first;
mod leaf;
mod monotonic;
mod pending;

use std::ops::Range;

use crate::error::Result;
use crate::job::Job;
use crate::model::{Node, Schema, Tree};
use crate::options::Watch;
use crate::params::Criterion;
use crate::sample::{Entry, Weights};
pub(crate) use best_first::Frontier;
use pending::{Leaves, range_of};

/// Splits, plain leaves, and pending leaves that still need their figures.
#[derive(Default)]
pub(crate) struct Skeleton {
    pub nodes: Vec<Node>,
    /// The tree's rows, grouped by leaf. May be empty if no leaf is pending.
    pub entries: Vec<Entry>,
    /// Each split's gain, where the builder grew more than `max_leaf_nodes` allows.
    pub gains: Vec<f64>,
}

pub(crate) fn finish(
    job: &Job,
    seed: u64,
    weights: &Weights,
    grown: Skeleton,
    watch: &Watch,
) -> Result<Tree> {
    let Skeleton { mut nodes, entries, gains } = grown;
    let (params, schema) = (job.params, Schema::of(job.data));
    if let Some(max_leaves) = params.max_leaf_nodes.filter(|_| !gains.is_empty()) {
        nodes = best_first::select(&nodes, &gains, max_leaves);
    }
    let mut tree = Tree::new(seed, params.criterion, nodes);
    tree.best_first = params.max_leaf_nodes.is_some();

    let leaves = Leaves { job, weights, entries: &entries, schema: &schema, watch };
    if params.criterion == Criterion::AbsoluteError {
        // A median cannot be had from the children's medians.
        let pending = |range: Range<u32>| Node::pending(range.start, range.len() as u32);
        tree.as_leaves = ranges(&tree.nodes).into_iter().map(pending).collect();
        tree.details = leaves.fill_in(&mut tree.as_leaves)?;
        copy_leaves(&tree.as_leaves, &mut tree.nodes);
    } else if !entries.is_empty() {
        tree.details = leaves.fill_in(&mut tree.nodes)?;
    }
    if !params.monotonic.is_empty() {
        monotonic::clip(&mut tree, &schema, &params.monotonic)?;
    }
    if params.ccp_alpha > 0.0 {
        tree = tree.pruned(&schema, params.ccp_alpha, watch)?;
    }
    tree.nodes.shrink_to_fit();
    tree.details.shrink_to_fit();
    job.projection.add(&tree)?;
    Ok(tree)
}

/// The entries below each node of a skeleton whose leaves are all pending.
fn ranges(nodes: &[Node]) -> Vec<Range<u32>> {
    let mut ranges = vec![0..0; nodes.len()];
    for (at, node) in nodes.iter().enumerate().rev() {
        ranges[at] = match node.children() {
            Some([left, right]) => ranges[left].start..ranges[right].end,
            None => range_of(node),
        };
    }
    ranges
}

fn copy_leaves(as_leaves: &[Node], nodes: &mut [Node]) {
    for (node, leaf) in nodes.iter_mut().zip(as_leaves).filter(|(node, _)| node.is_leaf()) {
        *node = *leaf;
    }
}
