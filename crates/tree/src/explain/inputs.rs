//! The cells that a model's splits compare.
//!
//! Each feature that is split on is an input. Wide and fine splits have inputs of their own, in which
//! a cell counts the thresholds below its value. So a tour compares only `f32`.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use woodlot_memory::zeros;

use crate::data::matrix::Matrix;
use crate::data::wide::FINE;
use crate::error::Result;
use crate::model::{Model, Node};
use crate::predict::Block;
use crate::runtime::control::Control;
use crate::runtime::threads::try_each;

/// The cells of the matrix that a thread reads at a time.
const BLOCK_CELLS: usize = 1 << 18;

struct Input {
    feature: u32,
    column: u32,
    /// The distinct wide or fine splits, rising; empty for a plain input.
    splits: Vec<Node>,
}

pub(super) struct Inputs {
    all: Vec<Input>,
    /// The place of each feature's plain input, and of that for each [`Node::exact_feature`].
    plain: Vec<u32>,
    exact: BTreeMap<u32, u32>,
}

fn order(a: &Node, b: &Node) -> std::cmp::Ordering {
    match a.whole_threshold() {
        Some(whole) => Some(whole).cmp(&b.whole_threshold()),
        None => a.value.total_cmp(&b.value),
    }
}

/// A cell for each count, rising.
fn cell_of(count: usize) -> f32 {
    f32::from_bits(f32::MIN_POSITIVE.to_bits() + count as u32)
}

impl Inputs {
    /// `columns` has each feature's column.
    pub fn new(model: &Model, columns: &[u32]) -> Self {
        // Leaves mark the last place, which saves a branch that no processor could guess.
        let marks = Vec::from_iter((0..=columns.len()).map(|_| AtomicBool::new(false)));
        model.map_trees(|tree| {
            for node in &tree.nodes {
                let is_plain = !node.is_leaf() & node.exact_feature().is_none();
                let mark =
                    &marks[select_unpredictable(is_plain, node.feature() as usize, columns.len())];
                if !mark.load(Relaxed) {
                    mark.store(true, Relaxed);
                }
            }
        });
        let is_used = Vec::from_iter(marks[..columns.len()].iter().map(|own| own.load(Relaxed)));
        let mut exact = BTreeMap::new();
        let with_exact = model.trees.iter().filter(|tree| !tree.wide_features.is_empty());
        for split in with_exact.flat_map(|tree| &tree.nodes) {
            if let Some(feature) = split.exact_feature() {
                exact.entry(feature).or_insert_with(Vec::new).push(*split);
            }
        }
        let mut all = Vec::new();
        let mut add = |feature: u32, mut splits: Vec<Node>| {
            splits.sort_unstable_by(order);
            splits.dedup_by(|a, b| order(a, b).is_eq());
            all.push(Input { feature, column: columns[feature as usize], splits });
            all.len() as u32 - 1
        };
        let plain =
            (0..).zip(is_used).map(|(at, is_used)| if is_used { add(at, Vec::new()) } else { 0 });
        let plain = plain.collect();
        let exact = exact.into_iter().map(|(at, splits)| (at, add(at & !FINE, splits))).collect();
        Self { all, plain, exact }
    }

    /// No column's number reaches this.
    pub fn features(&self) -> usize {
        self.plain.len()
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// `split` as it compares its input, and the column that this belongs to.
    pub fn translate(&self, split: &Node) -> (Node, u32) {
        let Some(feature) = split.exact_feature() else {
            let place = self.plain[split.feature() as usize];
            return (split.with_feature(place), self.all[place as usize].column);
        };
        let place = self.exact[&feature];
        let input = &self.all[place as usize];
        let below = input.splits.partition_point(|own| order(own, split).is_lt());
        (Node::split(place, cell_of(below).into(), split.missing_left(), split.link), input.column)
    }

    /// Some `rows` of a host matrix, one input after another.
    pub fn read(&self, x: &Matrix, rows: Range<usize>, control: &Control) -> Result<Vec<f32>> {
        let mut cells = zeros(self.len() * rows.len())?;
        let step = (BLOCK_CELLS / x.features()).max(1);
        let mut blocks =
            Vec::from_iter(rows.clone().step_by(step).map(|first| (first, Vec::new())));
        for cells in cells.chunks_mut(rows.len()) {
            blocks
                .iter_mut()
                .zip(cells.chunks_mut(step))
                .for_each(|(block, own)| block.1.push(own));
        }
        try_each(blocks, |(first, parts): (usize, Vec<&mut [f32]>)| {
            control.check()?;
            let block = Block::read(x, first..rows.end.min(first + step), self.len(), control)?;
            for (Input { feature, splits, .. }, cells) in self.all.iter().zip(parts) {
                for (row, cell) in cells.iter_mut().enumerate() {
                    *cell = block.get(row, *feature);
                    if !splits.is_empty() && !cell.is_nan() {
                        let place = (x, first + row, *feature as usize);
                        let is_below = |own: &Node| own.goes_right_exactly(*cell, &[], place);
                        *cell = cell_of(splits.partition_point(is_below));
                    }
                }
            }
            Ok(())
        })?;
        Ok(cells)
    }
}
