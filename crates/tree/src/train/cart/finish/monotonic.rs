//! Clips values so that predictions keep to monotonic constraints.

use smallvec::smallvec;

use crate::error::Result;
use crate::model::{Channel, NodeStats, Schema, Tree};

/// Below a constrained split, each side's values stay on their own side of the two sides' middle.
pub(super) fn clip(tree: &mut Tree, schema: &Schema, signs: &[i8]) -> Result<()> {
    let mut stats = vec![None; tree.nodes.len()];
    tree.visit_stats(schema, |at, own| stats[at] = Some(own.clone()));
    let mut stats: Vec<NodeStats> = stats.into_iter().flatten().collect();
    let channel = u32::from(schema.classifies());
    let value_of = |stats: &NodeStats| {
        stats.channels.iter().find(|own| own.index == channel).map_or(0.0, |own| own.value)
    };

    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); tree.nodes.len()];
    let (mut details, mut as_leaves) = (Vec::new(), Vec::with_capacity(tree.nodes.len()));
    for (at, node) in tree.nodes.iter().enumerate() {
        let (low, high) = bounds[at];
        if let Some([left, right]) = node.children() {
            let middle = (value_of(&stats[left]) + value_of(&stats[right])) / 2.0;
            let middle = middle.clamp(low, high);
            (bounds[left], bounds[right]) = match signs[node.feature() as usize] {
                1 => ((low, middle), (middle, high)),
                -1 => ((middle, high), (low, middle)),
                _ => ((low, high), (low, high)),
            };
        }
        let own = &mut stats[at];
        let value = value_of(own).clamp(low, high);
        let share = |index, value| Channel::new(index, value, value * own.weight);
        // Class 0 always gets the rest of class 1, so that it is monotonic to the last bit too.
        own.channels = match schema.classifies() {
            true if value == 0.0 || value == 1.0 => smallvec![share(value as u32, 1.0)],
            true => smallvec![share(0, 1.0 - value), share(1, value)],
            false => smallvec![share(0, value)],
        };
        as_leaves.push(own.to_leaf(schema, &mut details)?);
    }
    super::skeleton::copy_leaves(&as_leaves, &mut tree.nodes);
    (tree.details, tree.as_leaves) = (details, as_leaves);
    Ok(())
}
