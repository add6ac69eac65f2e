//! Walks many rows or trees at once, so that their cache misses overlap.

use std::cell::Cell;
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::data::matrix::{Matrix, Storage};
use crate::data::sparse::Lines;
use crate::error::{Error, Result};
use crate::model::{Model, Node, Tree};
use crate::numeric::lanes::vectorized;
use crate::runtime::control::Control;
use crate::runtime::pages::prefetch;

/// How many walks are under way at once.
const LANES: usize = 128;
/// Rounds between dropping the walks that have ended. Until then they stay at their leaf.
const ROUNDS: usize = 3;
/// A tree of up to this many nodes stays in the cache, and this many rows walk it abreast.
const SMALL_TREE: usize = 2048;
pub(super) const ABREAST: usize = 16;

/// Some consecutive rows, ready to be read by feature.
pub(crate) struct Block<'a> {
    x: Matrix<'a>,
    pub rows: Range<usize>,
    features: usize,
    /// The rows as `f32`, unless they are sparse.
    cells: Vec<f32>,
    any_missing: bool,
    sparse: Option<Lines<'a>>,
    control: &'a Control,
}

impl<'a> Block<'a> {
    pub fn read(x: &Matrix<'a>, rows: Range<usize>, control: &'a Control) -> Result<Self> {
        let (Storage::SparseRows(sparse) | Storage::SparseColumns(sparse)) = x.storage else {
            return Self::dense(x, rows, control);
        };
        let (features, sparse) = (x.features(), Some(Lines::new(sparse, rows.clone())));
        Ok(Self { x: *x, rows, features, cells: Vec::new(), any_missing: false, sparse, control })
    }

    /// As [`Block::read`], but fills in the zeros of a sparse matrix.
    pub fn dense(x: &Matrix<'a>, rows: Range<usize>, control: &'a Control) -> Result<Self> {
        let (features, mut any_missing) = (x.features(), false);
        let mut cells = vec![0.0; rows.len() * features];
        match x.storage {
            Storage::SparseRows(sparse) | Storage::SparseColumns(sparse) => {
                for (row, cells) in rows.clone().zip(cells.chunks_exact_mut(features)) {
                    let (indices, values) = sparse.line(row);
                    indices.iter().zip(values).for_each(|(&at, &value)| cells[at as usize] = value);
                }
            }
            Storage::Dense(dense) => {
                any_missing = vectorized(
                    #[inline(always)]
                    || {
                        dense.read_rows(rows.start, 0..features, 0, &mut cells);
                        cells.iter().fold(false, |any, cell| any | !cell.is_finite())
                    },
                );
            }
        }
        if any_missing
            && !x.takes_infinity
            && cells.iter().fold(false, |any, cell| any | cell.is_infinite())
        {
            let at = cells.iter().take_while(|cell| !cell.is_infinite()).count();
            return Err(Error::infinite(rows.start + at / features, at % features));
        }
        Ok(Self { x: *x, rows, features, cells, any_missing, sparse: None, control })
    }

    /// The same rows of another matrix.
    pub fn beside(&self, other: &Matrix<'a>) -> Result<Self> {
        let read = if self.sparse.is_some() { Self::read } else { Self::dense };
        read(other, self.rows.clone(), self.control)
    }

    /// False once the work has been asked to stop. It then fails, so its result is never used.
    pub fn goes_on(&self) -> bool {
        self.control.check().is_ok()
    }

    /// Those of the block's row number `row`; none if it is sparse.
    pub fn cells_of(&self, row: usize) -> &[f32] {
        self.cells.get(row * self.features..(row + 1) * self.features).unwrap_or_default()
    }

    /// The value of `feature` in the block's row number `row`.
    #[inline]
    pub fn get(&self, row: usize, feature: u32) -> f32 {
        match &self.sparse {
            None => self.cells[row * self.features + feature as usize],
            Some(sparse) => sparse.get(row, feature),
        }
    }

    /// Whether a `split` of `tree`, whose feature is given, sends the block's row number `row` right.
    #[inline]
    pub fn goes_right(&self, row: usize, tree: &Tree, split: &Node, feature: u32) -> bool {
        let place = (&self.x, self.rows.start + row, feature as usize);
        split.goes_right_exactly(self.get(row, feature), &tree.details, place)
    }

    /// Calls `arrive(tree, row, place of the leaf)` for each pair that `wanted(tree, row)` accepts.
    /// Rows count from the block's first, and each meets the trees in order.
    #[inline]
    pub fn walk<A: FnMut(usize, usize, usize)>(
        &self,
        model: &Model,
        wanted: impl Fn(usize, usize) -> bool,
        mut arrive: A,
    ) {
        let (cells, features) = (&self.cells[..], self.features);
        let any_special =
            model.trees.iter().any(|tree| tree.has_subsets || !tree.wide_features.is_empty());
        let is_plain = !any_special && self.sparse.is_none();
        let mut walks = Vec::with_capacity(LANES);
        let finish = |walks: &mut Vec<Walk>, arrive: &mut A| {
            if any_special {
                Self::descend(walks, |walk, node, feature| {
                    self.goes_right(
                        walk.row as usize,
                        &model.trees[walk.tree as usize],
                        node,
                        feature,
                    )
                });
            } else if let Some(sparse) = &self.sparse {
                Self::descend(walks, |walk, node, feature| {
                    f64::from(sparse.get(walk.row as usize, feature)) > node.value
                });
            } else if self.any_missing {
                Self::descend(walks, |walk, node, feature| {
                    node.goes_right(self.get(walk.row as usize, feature))
                });
            } else {
                Self::descend(walks, move |walk, node, feature| {
                    f64::from(cells[walk.row as usize * features + feature as usize]) > node.value
                });
            }
            walks.drain(..).for_each(|w| arrive(w.tree as usize, w.row as usize, w.place()));
        };
        for (index, tree) in model.trees.iter().enumerate() {
            let mut first = 0;
            if tree.nodes.len() <= SMALL_TREE && is_plain && self.rows.len() >= ABREAST {
                finish(&mut walks, &mut arrive);
                // The last rows walk beside some that have walked already.
                while first < self.rows.len() && self.goes_on() {
                    let start = first.min(self.rows.len() - ABREAST);
                    let leaves = match self.any_missing {
                        true => self.abreast(tree, start, Node::goes_right),
                        false => {
                            self.abreast(tree, start, |node, cell| f64::from(cell) > node.value)
                        }
                    };
                    for row in (first..start + ABREAST).filter(|&row| wanted(index, row)) {
                        arrive(index, row, leaves[row - start] as usize);
                    }
                    first = start + ABREAST;
                }
            }
            for row in (first..self.rows.len()).filter(|&row| wanted(index, row)) {
                let (nodes, at) = (&tree.nodes[..], Cell::new(&tree.nodes[0]));
                walks.push(Walk { nodes, tree: index as u32, row: row as u32, at });
                if walks.len() == LANES {
                    finish(&mut walks, &mut arrive);
                    if !self.goes_on() {
                        return;
                    }
                }
            }
        }
        finish(&mut walks, &mut arrive);
    }

    /// The leaves of some dense rows, from the block's row number `start` on.
    #[inline(never)]
    fn abreast(
        &self,
        tree: &Tree,
        start: usize,
        goes_right: impl Fn(&Node, f32) -> bool,
    ) -> [u32; ABREAST] {
        let cells = &self.cells[start * self.features..][..ABREAST * self.features];
        let (nodes, mut places) = (&tree.nodes[..], [0; ABREAST]);
        // SAFETY: walks start at the root and follow links, as in `descend`.
        let node_at = |place: u32| unsafe { nodes.get_unchecked(place as usize) };
        while !places.iter().fold(true, |all, &place| all & node_at(place).is_leaf()) {
            for (row, place) in places.iter_mut().enumerate() {
                let node = node_at(*place);
                let feature = select_unpredictable(node.is_leaf(), 0, node.feature()) as usize;
                let right = goes_right(node, cells[row * self.features + feature]);
                *place = select_unpredictable(
                    node.is_leaf(),
                    *place,
                    node.link.wrapping_add(right.into()),
                );
            }
        }
        places
    }

    /// Takes every walk one step a round, with no branch that depends on the data. A walk asks for
    /// its next node a round before it needs it.
    #[inline(never)]
    fn descend(walks: &[Walk], goes_right: impl Fn(&Walk, &Node, u32) -> bool) {
        let Some(first) = walks.first() else { return };
        let (mut going, mut count) = ([first; LANES], walks.len().min(LANES));
        going.iter_mut().zip(walks).for_each(|(lane, walk)| *lane = walk);
        while count > 0 {
            for _ in 0..ROUNDS {
                for walk in &going[..count] {
                    let node = walk.at.get();
                    let leaf = node.is_leaf();
                    let right =
                        goes_right(walk, node, select_unpredictable(leaf, 0, node.feature()));
                    let child =
                        walk.nodes.as_ptr().wrapping_add(node.link as usize + usize::from(right));
                    let next = select_unpredictable(leaf, node as *const Node, child);
                    prefetch(next);
                    // SAFETY: walks start at a root and follow links, which stay within their tree:
                    // the builders write them so, and loading checks it.
                    walk.at.set(unsafe { &*next });
                }
            }
            let mut kept = 0;
            for lane in 0..count {
                going[kept % LANES] = going[lane];
                kept += usize::from(!going[lane].at.get().is_leaf());
            }
            count = kept;
        }
    }
}

struct Walk<'a> {
    nodes: &'a [Node],
    tree: u32,
    row: u32,
    at: Cell<&'a Node>,
}

impl Walk<'_> {
    fn place(&self) -> usize {
        (std::ptr::from_ref(self.at.get()).addr() - self.nodes.as_ptr().addr()) / size_of::<Node>()
    }
}
