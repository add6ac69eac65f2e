//! The models that are parts of a larger one, so that a search need not grow them.
//!
//! A node's draws depend only on its path. So fewer trees are a forest's first ones, and tighter limits
//! give the same splits, up to the nodes at which they end the growth.

use std::sync::Arc;

use super::params::{Forest, Params};
use crate::error::Result;
use crate::model::{Model, Schema, Tree};
use crate::runtime::control::Control;
use crate::runtime::options::Options;
use crate::runtime::threads::try_each;

impl Params {
    /// Whether, on the same data, the model of `other` is a [part](Model::part) of this one's.
    pub fn contains(&self, other: &Self) -> bool {
        let trees = |params: &Self| params.forest.as_ref().map_or(1, |forest| forest.trees);
        let is_tighter = |own: Option<usize>, its: Option<usize>| {
            its.unwrap_or(usize::MAX) <= own.unwrap_or(usize::MAX)
        };
        // `other`, with this one's value for each limit that a cut can tighten.
        let mut loose = other.clone();
        loose.forest = other.forest.clone().map(|own| Forest { trees: trees(self), ..own });
        if self.monotonic.is_empty() {
            loose.ccp_alpha = self.ccp_alpha;
        }
        // Clipping and pruning come after the growth, and cannot be undone.
        if self.ccp_alpha == 0.0 && self.monotonic.is_empty() {
            match (self.max_leaf_nodes, other.max_leaf_nodes) {
                (Some(_), Some(_)) => loose.max_leaf_nodes = self.max_leaf_nodes,
                _ => {
                    loose.max_depth = self.max_depth;
                    loose.min_samples_split = self.min_samples_split;
                    loose.min_impurity_decrease = self.min_impurity_decrease;
                }
            }
        }
        loose == *self
            && trees(other) <= trees(self)
            && is_tighter(self.max_depth, other.max_depth)
            && is_tighter(self.max_leaf_nodes, other.max_leaf_nodes)
            && other.ccp_alpha >= self.ccp_alpha
            && other.min_samples_split >= self.min_samples_split
            && other.min_impurity_decrease >= self.min_impurity_decrease
    }
}

impl Model {
    /// The model that `params` would grow on the same data, if this one's
    /// [contain](Params::contains) them. It has no metadata.
    ///
    /// A new leaf is added up from those that it replaces. So a mean, or a class's share of
    /// fractional weights, may differ from a fit's in its last digits.
    pub fn part(&self, params: &Params, options: &Options) -> Result<Option<Model>> {
        params.check()?;
        let own = self.params();
        let trees = self.trees.get(..params.forest.as_ref().map_or(1, |forest| forest.trees));
        let Some(trees) = trees.filter(|_| self.sum.is_none() && own.contains(params)) else {
            return Ok(None);
        };
        let mut trees = trees.to_vec();
        if *own != (Params { forest: own.forest.clone(), ..params.clone() }) {
            let largest = trees.iter().map(|tree| tree.working_bytes()).fold(0, usize::max);
            let threads = options.thread_limit().min(trees.len()).min(1 + self.nodes() / 20_000);
            trees = options.run(threads, 2 * largest, trees.len(), |control| {
                try_each(&trees, |tree| {
                    let mut cut = match own.ccp_alpha {
                        0.0 => cut_back(tree, &self.schema, params, control)?,
                        _ => Tree::clone(tree),
                    };
                    if params.ccp_alpha > 0.0 {
                        cut = cut.pruned(&self.schema, params.ccp_alpha, control)?;
                    }
                    control.advance(1);
                    Ok(Arc::new(cut))
                })
            })?;
        }
        Ok(Some(Self::new(self.schema.clone(), Arc::new(params.clone()), trees)))
    }
}

fn cut_back(whole: &Tree, schema: &Schema, params: &Params, control: &Control) -> Result<Tree> {
    control.check()?;
    let (mut depths, mut weight) = (vec![0u32; whole.nodes.len()], 0.0);
    for (at, node) in whole.nodes.iter().enumerate() {
        match node.children() {
            Some([left, right]) => [depths[left], depths[right]] = [depths[at] + 1; 2],
            None => weight += whole.leaf_weight(node),
        }
    }
    // Under `max_leaf_nodes`, the nodes lie in the order in which they were made.
    let kept = params.max_leaf_nodes.map_or(usize::MAX, |leaves| leaves.saturating_mul(2) - 1);
    let (least, deepest) = (params.least_gain(weight, 1), params.max_depth.unwrap_or(usize::MAX));
    let weighs_gains = params.min_impurity_decrease > 0.0 && !whole.best_first;
    let whole_stats = whole.stats(schema);
    let costs = if weighs_gains { whole_stats.costs().0 } else { Vec::new() };
    let mut tree = Tree::new(whole.seed, whole.criterion, whole.nodes.clone());
    (tree.details, tree.as_leaves) = (whole.details.clone(), whole.as_leaves.clone());
    let is_reached = |at: usize| at < kept && depths[at] as usize <= deepest;
    let mut stopped = Ok(());
    whole_stats.visit(is_reached, |at, stats| {
        let Some([left, right]) = whole.nodes[at].children() else { return };
        let ends = depths[at] as usize == deepest
            || (stats.rows as usize) < params.min_samples_split
            || right >= kept
            || weighs_gains && costs[at] - costs[left] - costs[right] < least;
        if ends {
            let counted = stats.recounted(whole.criterion, schema.outputs);
            match counted.as_ref().unwrap_or(stats).to_leaf(schema, &mut tree.details) {
                Ok(leaf) => tree.nodes[at] = leaf,
                Err(error) => stopped = Err(error),
            }
        }
    });
    stopped?;
    if whole.best_first {
        tree.best_first = true;
        tree.nodes.truncate(kept);
        tree.as_leaves.truncate(kept);
    } else {
        tree = tree.tidied(schema);
    }
    tree.note_special_splits();
    Ok(tree)
}
