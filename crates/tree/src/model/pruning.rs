//! Minimal cost-complexity pruning: cut the branch that earns least for each leaf, again and again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::schema::Schema;
use super::tree::Tree;
use crate::error::Result;
use crate::runtime::control::Control;

/// The steps by which pruning takes a tree down to its root.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PruningPath {
    /// The least `ccp_alpha` that makes each step, in rising order from 0 for the whole tree.
    pub alphas: Vec<f64>,
    /// The leaves' total impurity after it, each weighted by its share of the tree's weight.
    pub impurities: Vec<f64>,
}

struct Step {
    node: usize,
    alpha: f64,
    impurity: f64,
}

impl Tree {
    pub(super) fn pruning_path(&self, schema: &Schema) -> Result<PruningPath> {
        let costs = self.stats(schema).costs();
        let (whole, steps) = self.pruning_steps(costs, f64::INFINITY, &Control::default())?;
        let (alphas, impurities) =
            [(0.0, whole)].into_iter().chain(steps.iter().map(|s| (s.alpha, s.impurity))).unzip();
        Ok(PruningPath { alphas, impurities })
    }

    pub(crate) fn pruned(mut self, schema: &Schema, alpha: f64, control: &Control) -> Result<Self> {
        let all = self.stats(schema);
        let (_, steps) = self.pruning_steps(all.costs(), alpha, control)?;
        // A node below one that is cut is gone, and needs no statistics.
        let mut cuts_above = vec![0u8; self.nodes.len()];
        steps.iter().for_each(|step| cuts_above[step.node] = 1);
        for (at, node) in self.nodes.iter().enumerate() {
            if let (1.., Some(children)) = (cuts_above[at], node.children()) {
                children.into_iter().for_each(|child| cuts_above[child] = 2);
            }
        }
        let mut stats = Vec::new();
        all.visit(|at| cuts_above[at] == 1, |at, own| stats.push((at, own.clone())));
        drop(all);
        for (at, stats) in stats {
            self.nodes[at] = stats.to_leaf(schema, &mut self.details)?;
        }
        let mut pruned = self.tidied(schema);
        pruned.note_special_splits();
        Ok(pruned)
    }

    /// From the nodes' costs: the whole tree's impurity, and the steps that `limit` pays for.
    ///
    /// Branches that earn clearly less than a finite limit are cut in one pass from the leaves up,
    /// which leaves the same tree as the queue would. Their steps come first, and have no figures.
    fn pruning_steps(
        &self,
        (mut own, weight): (Vec<f64>, f64),
        limit: f64,
        control: &Control,
    ) -> Result<(f64, Vec<Step>)> {
        own.iter_mut().for_each(|cost| *cost /= weight);
        // For each node: its parent, and the cost and number of the leaves still below it.
        let mut parents = vec![0; own.len()];
        let mut below: Vec<(f64, u32)> = own.iter().map(|&cost| (cost, 1)).collect();
        let gather = |below: &mut [(f64, u32)], at: usize| {
            if let Some([left, right]) = self.nodes[at].children() {
                below[at] = (below[left].0 + below[right].0, below[left].1 + below[right].1);
            }
        };
        // Numbers that are not negative sort as their bits do. A branch only earns more for each
        // leaf once a weaker one inside it is cut, so a stale entry is simply queued again.
        let earning = |below: &[(f64, u32)], at: usize| {
            ((own[at] - below[at].0) / f64::from(below[at].1 - 1)).max(0.0).abs().to_bits()
        };
        // Near the limit, and at one as small as rounding, the order of the cuts decides.
        let is_clear = limit.is_finite() && limit > 1e-10 * own[0];
        let surely = if is_clear { limit * (1.0 - 1e-4) } else { 0.0 };
        let (mut steps, mut alpha, mut is_near) = (Vec::new(), 0.0f64, false);
        for (at, node) in self.nodes.iter().enumerate().rev() {
            let Some(children) = node.children() else { continue };
            gather(&mut below, at);
            children.into_iter().for_each(|child| parents[child] = at);
            let earned = f64::from_bits(earning(&below, at));
            if earned < surely {
                below[at] = (own[at], 1);
                steps.push(Step { node: at, alpha, impurity: 0.0 });
            }
            is_near |= surely <= earned && earned <= limit;
        }
        let whole = below[0].0;
        if !is_near {
            return Ok((whole, steps));
        }

        // Of equal earnings, the first in depth-first order goes first.
        let (mut order, mut stack) = (Vec::new(), vec![0]);
        while let Some(at) = stack.pop() {
            if below[at].1 > 1 {
                order.push(at);
                stack.extend(self.nodes[at].children().into_iter().flatten().rev());
            }
        }
        let splits = order.iter().enumerate();
        let mut queue: BinaryHeap<_> =
            splits.map(|(number, &at)| Reverse((earning(&below, at), number))).collect();
        while let Some(Reverse((queued, number))) = queue.pop() {
            control.check()?;
            let node = order[number];
            if below[node].1 == 1 {
                continue;
            }
            if earning(&below, node) != queued {
                queue.push(Reverse((earning(&below, node), number)));
                continue;
            }
            alpha = alpha.max(f64::from_bits(queued));
            if alpha > limit {
                break;
            }
            let mut inside = vec![node];
            while let Some(at) = inside.pop() {
                if std::mem::replace(&mut below[at], (own[at], 1)).1 > 1 {
                    inside.extend(self.nodes[at].children().into_iter().flatten());
                }
            }
            let mut at = node;
            while at != 0 {
                at = parents[at];
                gather(&mut below, at);
            }
            steps.push(Step { node, alpha, impurity: below[0].0 });
        }
        Ok((whole, steps))
    }
}
