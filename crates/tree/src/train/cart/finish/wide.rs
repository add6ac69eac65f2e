//! Turns the thresholds on wide features from stand-ins back into their columns' own units.

use woodlot_memory::map_each;

use crate::data::wide::{Threshold, WideFeature};
use crate::model::{Node, Tree};

/// Turns the thresholds of the `wide` features, which are in rising order, into their own units.
pub(crate) fn restore_thresholds(trees: &mut [Tree], wide: &[WideFeature]) {
    if wide.is_empty() {
        return;
    }
    map_each(trees, |tree| {
        let restore = |node: &mut Node| {
            let found = wide.binary_search_by_key(&(node.feature() as usize), |wide| wide.feature);
            if let (false, Ok(at)) = (node.is_leaf(), found) {
                *node = match wide[at].in_own_units(node.value) {
                    Threshold::Real(value) => Node { value, ..*node },
                    Threshold::Whole(whole) => node.with_whole_threshold(whole),
                };
            }
        };
        map_each(tree.nodes.chunks_mut(1 << 14), |nodes| nodes.iter_mut().for_each(restore));
        tree.note_special_splits();
    });
}
