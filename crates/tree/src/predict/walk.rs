//! Walks many rows or trees at once, so that their cache misses overlap.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::matrix::{Cells, Matrix};
use crate::model::{Model, Node};
use crate::sparse::Sparse;

/// How many walks are under way at once.
const LANES: usize = 128;

/// Some consecutive rows, ready to be read by feature.
pub(super) struct Block<'a> {
    pub rows: Range<usize>,
    features: usize,
    /// The rows as `f32`, unless they are sparse.
    cells: Vec<f32>,
    sparse: Option<Sparse<'a>>,
}

impl<'a> Block<'a> {
    pub fn read(x: &Matrix<'a>, rows: Range<usize>) -> Result<Self> {
        let features = x.features();
        let mut block = Self { rows: rows.clone(), features, cells: Vec::new(), sparse: None };
        match x.cells {
            Cells::SparseRows(sparse) | Cells::SparseColumns(sparse) => block.sparse = Some(sparse),
            Cells::Dense(dense) => {
                block.cells = vec![0.0; rows.len() * features];
                for (row, cells) in rows.zip(block.cells.chunks_exact_mut(features)) {
                    dense.read_row(row, 0, cells);
                    if cells.iter().fold(false, |any, cell| any | cell.is_infinite()) {
                        let finite = cells.iter().take_while(|cell| !cell.is_infinite());
                        return Err(Error::infinite(row, finite.count()));
                    }
                }
            }
        }
        Ok(block)
    }

    /// The value of `feature` in the block's row number `row`.
    #[inline]
    pub fn get(&self, row: usize, feature: u32) -> f32 {
        match &self.sparse {
            None => self.cells[row * self.features + feature as usize],
            Some(sparse) => sparse.get(self.rows.start + row, feature),
        }
    }

    /// Calls `arrive(tree, row, place of the leaf)` for each pair that `wanted(tree, row)` accepts.
    /// Rows count from the block's first, and each meets the trees in order.
    #[inline]
    pub fn walk(
        &self,
        model: &Model,
        wanted: impl Fn(usize, usize) -> bool,
        mut arrive: impl FnMut(usize, usize, usize),
    ) {
        let mut walks = Vec::with_capacity(LANES);
        let mut finish = |walks: &mut Vec<Walk>| {
            self.descend(walks);
            walks.drain(..).for_each(|w| arrive(w.tree as usize, w.row as usize, w.at as usize));
        };
        for (index, tree) in model.trees.iter().enumerate() {
            for row in (0..self.rows.len()).filter(|&row| wanted(index, row)) {
                walks.push(Walk { nodes: &tree.nodes, tree: index as u32, row: row as u32, at: 0 });
                if walks.len() == LANES {
                    finish(&mut walks);
                }
            }
        }
        finish(&mut walks);
    }

    /// Takes every walk one step a round, with no branch that depends on the data.
    fn descend(&self, walks: &mut [Walk]) {
        let mut going: [u8; LANES] = std::array::from_fn(|lane| lane as u8);
        let mut count = walks.len();
        while count > 0 {
            let mut kept = 0;
            for turn in 0..count {
                let lane = going[turn % LANES];
                let walk = &mut walks[lane as usize];
                let node = &walk.nodes[walk.at as usize];
                let leaf = node.is_leaf();
                let feature = std::hint::select_unpredictable(leaf, 0, node.feature());
                let child = node.child_for(self.get(walk.row as usize, feature));
                walk.at = std::hint::select_unpredictable(leaf, walk.at, child);
                going[kept % LANES] = lane;
                kept += usize::from(!leaf);
            }
            count = kept;
        }
    }
}

struct Walk<'a> {
    nodes: &'a [Node],
    tree: u32,
    row: u32,
    at: u32,
}
