//! Turns the splits on categorical features into subset splits.

use super::skeleton::{as_pending, range_of};
use crate::data::entry::Entry;
use crate::error::Result;
use crate::model::{Node, Tree};
use crate::runtime::control::Control;
use crate::train::cart::job::Job;

/// A split's place, and the categories on the side where missing values do not go.
pub(super) type Subset = (usize, Vec<f32>);

/// Reads them off the rows of a tree whose leaves are all pending.
pub(super) fn find(
    job: &Job,
    nodes: &[Node],
    entries: &[Entry],
    control: &Control,
) -> Result<Vec<Subset>> {
    let Some(categories) = &job.categories else { return Ok(Vec::new()) };
    let (columns, leaves, mut subsets) =
        (categories.columns(), as_pending(nodes, false), Vec::new());
    let mut is_seen = vec![false; columns.iter().map(|own| own.values.len()).fold(0, usize::max)];
    for (at, node) in nodes.iter().enumerate() {
        let feature = job.params.categorical.binary_search(&node.feature());
        let (Some(children), Ok(feature)) = (node.children(), feature) else { continue };
        control.check()?;
        let (column, rows) =
            (&columns[feature], range_of(&leaves[children[usize::from(node.missing_left())]]));
        let mut ranks = Vec::new();
        column.visit(&entries[rows.start as usize..rows.end as usize], |_, rank| {
            if !std::mem::replace(&mut is_seen[rank as usize], true) {
                ranks.push(rank);
            }
        });
        ranks.sort_unstable();
        ranks.iter().for_each(|&rank| is_seen[rank as usize] = false);
        subsets.push((at, ranks.into_iter().map(|rank| column.values[rank as usize]).collect()));
    }
    Ok(subsets)
}

pub(super) fn write(tree: &mut Tree, subsets: Vec<Subset>) -> Result<()> {
    tree.has_subsets = !subsets.is_empty();
    for (at, categories) in subsets {
        tree.nodes[at] = tree.nodes[at].with_subset(&categories, &mut tree.details)?;
    }
    Ok(())
}
