//! Finds the leaves of sparse rows from their stored cells alone.
//!
//! A tree on sparse data is deep, and at nearly every split a row goes where a zero does. So the tree is
//! cut into *chains*, each of which follows the zeros from its first node to a leaf. Every split looks
//! through the stored cells of its feature for the rows that leave its chain.

use std::iter::successors;
use std::ops::Range;

use crate::data::matrix::Matrix;
use crate::data::sparse::Sparse;
use crate::data::transpose::Transposed;
use crate::error::Result;
use crate::model::{Model, Node, Tree};

/// What it costs to pass a split, and to list a cell under its feature, beside a look at one cell.
const SPLIT_COST: f64 = 10.0;
const LIST_COST: f64 = 3.0;

/// The stored cells of some rows, one feature after another.
pub(super) struct Columns {
    rows: usize,
    /// Each one's row, and the bits of its value.
    cells: Transposed,
}

impl Columns {
    /// Whether they are likely to be faster than walks, for so many `rows` of the sparse `x`.
    pub fn pay(model: &Model, x: &Matrix, rows: usize) -> bool {
        let (tree, features) = (&model.trees[0], x.features() as f64);
        let cells = x.stored_cells() as f64 * rows as f64 / x.rows().max(1) as f64;
        let listing = (features + LIST_COST * cells) / model.trees() as f64;
        let passing = (tree.nodes.len() / 2) as f64 * (SPLIT_COST + cells / features);
        listing + passing < (rows * depth_of_zeros(tree)) as f64 / 2.0
    }

    pub fn new(sparse: Sparse, rows: Range<usize>, features: usize) -> Result<Self> {
        let line = |row: usize| sparse.line(rows.start + row);
        let values_of = |row| line(row).1.iter().map(|value| value.to_bits());
        let cells = Transposed::new(features, rows.len(), |row| line(row).0, values_of)?;
        Ok(Self { rows: rows.len(), cells })
    }

    fn of(&self, split: &Node) -> &[[u32; 2]] {
        self.cells.at(split.feature())
    }

    /// The place of each row's leaf in a `tree` of plain splits, or `None` if walks would be faster.
    pub fn leaves(&self, tree: &Tree) -> Option<Vec<u32>> {
        let splits = tree.nodes.iter().filter(|node| !node.is_leaf());
        let looks: usize = splits.map(|split| self.of(split).len()).sum();
        (looks <= 2 * self.rows * depth_of_zeros(tree)).then_some(())?;
        // A chain has the number of its first node. Those of the nodes, and the last node of each:
        let (mut chains, mut ends) = (vec![0; tree.nodes.len()], vec![0; tree.nodes.len()]);
        let mut rows = vec![0u32; self.rows];
        for (place, node) in tree.nodes.iter().enumerate() {
            let chain = chains[place];
            if node.is_leaf() {
                ends[chain as usize] = place as u32;
                continue;
            }
            let zero_goes_right = node.goes_right(0.0);
            let other = node.link + u32::from(!zero_goes_right);
            (chains[side_of_zero(node)], chains[other as usize]) = (chain, other);
            for &[row, bits] in self.of(node) {
                let (own, cell) = (&mut rows[row as usize], f32::from_bits(bits));
                let leaves = (*own == chain) & ((f64::from(cell) > node.value) != zero_goes_right);
                *own = std::hint::select_unpredictable(leaves, other, *own);
            }
        }
        rows.iter_mut().for_each(|own| *own = ends[*own as usize]);
        Some(rows)
    }
}

fn side_of_zero(split: &Node) -> usize {
    split.link as usize + usize::from(split.goes_right(0.0))
}

/// How many nodes a row of zeros passes.
fn depth_of_zeros(tree: &Tree) -> usize {
    let next = |&at: &usize| Some(&tree.nodes[at]).filter(|own| !own.is_leaf()).map(side_of_zero);
    successors(Some(0), next).count()
}
