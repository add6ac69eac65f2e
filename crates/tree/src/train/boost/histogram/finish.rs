//! Turns grown nodes into a tree. Both trainers end here, so all of it is written once.

use super::bins::Bins;
use super::split::{GrowingNode, Rules, Units};
use crate::error::Result;
use crate::model::{Criterion, Node, Tree};
use crate::numeric::random::Key;
use crate::train::boost::quantile::quantile;
use crate::train::boost::rows::Rows;

/// The nodes that the root leads to, each before its children and left before right. A trainer may
/// have grown others, and dropped them.
fn depth_first(nodes: &[GrowingNode]) -> Vec<usize> {
    let (mut order, mut stack) = (Vec::new(), vec![0]);
    while let Some(at) = stack.pop() {
        order.push(at);
        stack.extend(children(&nodes[at]).into_iter().flatten().rev());
    }
    order
}

fn children(node: &GrowingNode) -> Option<[usize; 2]> {
    (node.children != 0).then_some([node.children as usize, node.children as usize + 1])
}

/// A node's weight is its rows. Its impurity is what the splits below it gain, for each row.
pub(super) fn to_tree(nodes: &[GrowingNode], units: &Units, bins: &[Bins]) -> Result<Tree> {
    let (order, mut gains) = (depth_first(nodes), vec![0.0; nodes.len()]);
    for &at in order.iter().rev() {
        if let Some([left, right]) = children(&nodes[at]) {
            let fall = |at: usize| units.fall(nodes[at].sums);
            let own = (fall(left) + fall(right) - fall(at)).max(0.0);
            gains[at] = (own + gains[left] + gains[right]).min(f64::MAX);
        }
    }
    let mut tree = Tree::new(0, Criterion::SquaredError, vec![Node::default(); order.len()]);
    tree.as_leaves = tree.nodes.clone();
    let (mut places, mut next) = (vec![0; nodes.len()], 1);
    for at in order {
        let (node, place) = (&nodes[at], places[at]);
        let (value, rows) = (node.step + 0.0, node.sums.rows as u32);
        let Some([left, right]) = children(node) else {
            tree.nodes[place] = Node::plain(value, rows, rows.max(1));
            tree.as_leaves[place] = tree.nodes[place];
            continue;
        };
        let split = bins[node.split.feature as usize].node(&node.split, &mut tree.details)?;
        tree.nodes[place] = Node { link: next as u32, ..split };
        (places[left], places[right], next) = (next, next + 1, next + 2);
        Node::check_offset(tree.details.len())?;
        tree.as_leaves[place] = Node::detailed(value, rows, tree.details.len() as u32);
        tree.details.extend([rows.into(), gains[at] / f64::from(rows)]);
    }
    tree.details.shrink_to_fit();
    tree.note_special_splits();
    Ok(tree)
}

/// Gives each leaf a quantile of its rows' residuals, for losses whose gradients tell only a side.
pub(super) struct Refit<'a> {
    pub share: f64,
    pub rules: &'a Rules,
    /// The monotonic constraints, which the new values must keep too.
    pub signs: &'a [i8],
}

impl Refit<'_> {
    /// `leaves` has each row's leaf, and `key` is that of the round's rows.
    pub fn apply(&self, nodes: &mut [GrowingNode], rows: &Rows, leaves: &[u32], key: Key) {
        let count = nodes.len();
        let leaf =
            |row: usize| if self.rules.draws(key, row) { leaves[row] as usize } else { count };
        let is_weighted = rows.weights.is_some();
        let mut values =
            rows.by_leaf(count, leaf, |items| quantile(items, self.share, is_weighted));
        let order = depth_first(nodes);
        for &at in order.iter().rev() {
            if let Some([left, right]) = children(&nodes[at]) {
                let total = |at: usize| values[at] * nodes[at].sums.rows as f64;
                values[at] = (total(left) + total(right)) / nodes[at].sums.rows as f64;
            }
        }
        let mut bounds = vec![[f64::NEG_INFINITY, f64::INFINITY]; count];
        for at in order {
            let [lower, upper] = bounds[at];
            let held = |at: usize| values[at].max(lower).min(upper);
            nodes[at].step = held(at) * self.rules.learning_rate;
            let Some([left, right]) = children(&nodes[at]) else { continue };
            let middle = (held(left) + held(right)) / 2.0;
            [bounds[left], bounds[right]] = match self.signs.get(nodes[at].split.feature as usize) {
                Some(1) => [[lower, middle], [middle, upper]],
                Some(-1) => [[middle, upper], [lower, middle]],
                _ => [[lower, upper]; 2],
            };
        }
    }
}
