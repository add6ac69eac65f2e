//! A walk round a tree, with three steps for each split: into its left child, across to the right one,
//! and out again.

use fsum::FSum;
use woodlot_gpu::device_struct;

use super::inputs::Inputs;
use crate::model::{Node, Schema, Tree};
use crate::numeric::fixed::{exponent_above, power2};

/// The kinds of step. The same as in kernels/explain/shap.cu.
pub(super) const ENTER: u32 = 0;
pub(super) const CROSS: u32 = 1;
pub(super) const LEAVE: u32 = 2;

device_struct! {
    pub(super) struct Step {
        /// The share of the weight that the splits on its column let through, before and after.
        pub from: f64,
        pub to: f64,
        /// The place of its split.
        pub node: u32,
        /// Four times the slot of that split's column, plus its kind.
        pub slot_and_kind: u32,
    }
}

/// The values that a tree's leaves have for one of its numbers.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub mean: f64,
    /// No two differ by more.
    pub range: f64,
}

impl Spread {
    pub fn of(tree: &Tree, schema: &Schema) -> Vec<Self> {
        // The sums are exact, so that they do not depend on where the nodes lie.
        let leaves = || tree.nodes.iter().filter(|node| node.is_leaf());
        let total = FSum::new().add_all(leaves().map(|leaf| tree.leaf_weight(leaf))).value();
        // Times a power of two, whole weights stay short, and their sums quick.
        let factor = power2(-exponent_above(total));
        // A leaf leaves out the classes that it lacks.
        let low = if schema.classifies() { 0.0 } else { f64::INFINITY };
        let mut all =
            Vec::from_iter((0..schema.width()).map(|_| (FSum::new(), low, f64::NEG_INFINITY)));
        for leaf in leaves() {
            let weight = tree.leaf_weight(leaf) * factor;
            tree.leaf_values(leaf, schema, |channel, value| {
                let (sum, low, high) = &mut all[channel];
                sum.add(weight * value);
                (*low, *high) = (value.min(*low), value.max(*high));
            });
        }
        let spread = |(sum, low, high): (FSum, f64, f64)| Self {
            mean: sum.value() / (total * factor),
            range: (high - low).max(0.0),
        };
        all.into_iter().map(spread).collect()
    }
}

pub(super) struct Tour<'a> {
    pub tree: &'a Tree,
    /// The tree's, with splits that compare inputs.
    pub nodes: Vec<Node>,
    pub steps: Vec<Step>,
    /// The column in each slot. Only those that the tree splits on have one.
    pub columns: Vec<u32>,
    /// The slot of each split's column.
    pub slots: Vec<u32>,
    /// The most columns on one path, and the least share of the weight in one leaf.
    pub most_columns: usize,
    pub least_share: f64,
}

impl<'a> Tour<'a> {
    /// At least the memory that the tour of `tree` takes on a GPU.
    pub fn bytes(tree: &Tree) -> usize {
        tree.nodes.len() * (size_of::<Node>() + 2 * size_of::<Step>() + size_of::<u32>())
            + size_of_val(&tree.details[..])
    }

    pub fn new(tree: &'a Tree, inputs: &Inputs) -> Self {
        let (mut nodes, mut columns) = (tree.nodes.clone(), Vec::new());
        let (mut weights, mut slots) = (vec![0.0; nodes.len()], vec![0; nodes.len()]);
        // For each column, 1 more than its slot, or 0.
        let (mut slot_of, mut lightest) = (vec![0; inputs.features()], f64::INFINITY);
        for (at, node) in nodes.iter_mut().enumerate().rev() {
            let Some([left, right]) = node.children() else {
                weights[at] = tree.leaf_weight(node);
                lightest = lightest.min(weights[at]);
                continue;
            };
            weights[at] = weights[left] + weights[right];
            let column;
            (*node, column) = inputs.translate(node);
            if slot_of[column as usize] == 0 {
                columns.push(column);
                slot_of[column as usize] = columns.len() as u32;
            }
            slots[at] = slot_of[column as usize] - 1;
        }

        // For each slot: its share so far, and how many splits on its column are on the path.
        let (mut states, mut on_path, mut most_columns) = (vec![(1.0, 0); columns.len()], 0, 0);
        let mut steps: Vec<Step> = Vec::with_capacity(nodes.len() / 2 * 3);
        woodlot_gpu::ask_for_huge_pages(
            steps.as_mut_ptr().cast(),
            steps.capacity() * size_of::<Step>(),
        );
        let mut stack = Vec::from_iter((nodes.len() > 1).then_some((0, ENTER, 1.0)));
        while let Some((at, kind, above)) = stack.pop() {
            let (from, splits) = &mut states[slots[at] as usize];
            let above = if kind == ENTER { *from } else { above };
            let child = nodes[at].link as usize + kind as usize;
            let to = match kind {
                LEAVE => above,
                // So small a share adds nothing, and a smaller one could not be divided by.
                _ => (above * (weights[child] / weights[at])).max(power2(-300)),
            };
            let (node, slot_and_kind) = (at as u32, 4 * slots[at] + kind);
            steps.push(Step { from: std::mem::replace(from, to), to, node, slot_and_kind });
            on_path -= usize::from(*splits > 0);
            *splits += 1 - kind as i32;
            on_path += usize::from(*splits > 0);
            most_columns = most_columns.max(on_path);
            if kind != LEAVE {
                stack.push((at, kind + 1, above));
                stack.extend((!nodes[child].is_leaf()).then_some((child, ENTER, 1.0)));
            }
        }
        let least_share = lightest / weights[0];
        Self { tree, nodes, steps, columns, slots, most_columns, least_share }
    }

    /// Whether one of its splits sends a row with this `cell` right.
    #[inline(always)]
    pub fn goes_right(&self, split: &Node, cell: f32) -> bool {
        match split.is_subset() {
            true => split.subset_has(cell, &self.tree.details) == split.missing_left(),
            false => split.goes_right(cell),
        }
    }

    /// What the leaf at a place predicts for one `channel`.
    #[inline(always)]
    pub fn leaf_value(&self, at: usize, schema: &Schema, channel: u32) -> f64 {
        let mut value = 0.0;
        self.tree.leaf_values(&self.nodes[at], schema, |its, own| {
            value = if its == channel as usize { own } else { value };
        });
        value
    }
}
