//! Walks many rows or trees at once, so that their cache misses overlap.

use std::borrow::Cow;
use std::cell::Cell;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::zeros::Columns;
use crate::data::cpu::unranked::greatest_up_to;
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
/// It pays to turn this many of its nodes into [`Step`]s for each row.
const NODES_A_ROW: usize = 4;

/// Some consecutive rows, ready to be read by feature.
pub(crate) struct Block<'a> {
    x: Matrix<'a>,
    pub rows: Range<usize>,
    features: usize,
    /// The rows as `f32`, unless they are sparse.
    cells: Cow<'a, [f32]>,
    any_missing: bool,
    sparse: Option<Lines<'a>>,
    columns: Option<Columns>,
    control: &'a Control,
}

impl<'a> Block<'a> {
    /// Each row will be read about so many `times`.
    pub fn read(
        x: &Matrix<'a>,
        rows: Range<usize>,
        times: usize,
        control: &'a Control,
    ) -> Result<Self> {
        let (Storage::SparseRows(sparse) | Storage::SparseColumns(sparse)) = x.storage else {
            return Self::dense(x, rows, control);
        };
        let sparse = Some(Lines::new(sparse, rows.clone(), times));
        Ok(Self { sparse, rows, ..Self::empty(x, control) })
    }

    fn empty(x: &Matrix<'a>, control: &'a Control) -> Self {
        let (rows, cells, any_missing, sparse, columns) = Default::default();
        Self { x: *x, rows, features: x.features(), cells, any_missing, sparse, columns, control }
    }

    /// Also lists sparse rows' cells by feature, for [`Block::walk`].
    pub(super) fn with_columns(mut self) -> Result<Self> {
        if let Storage::SparseRows(sparse) = self.x.storage {
            self.columns = Some(Columns::new(sparse, self.rows.clone(), self.features)?);
        }
        Ok(self)
    }

    /// As [`Block::read`], but fills in the zeros of a sparse matrix.
    pub fn dense(x: &Matrix<'a>, rows: Range<usize>, control: &'a Control) -> Result<Self> {
        let features = x.features();
        let cells = match x.storage {
            Storage::SparseRows(sparse) | Storage::SparseColumns(sparse) => {
                let mut cells = vec![0.0; rows.len() * features];
                for (row, cells) in rows.clone().zip(cells.chunks_exact_mut(features)) {
                    let (indices, values) = sparse.line(row);
                    indices.iter().zip(values).for_each(|(&at, &value)| cells[at as usize] = value);
                }
                return Ok(Self { cells: cells.into(), rows, ..Self::empty(x, control) });
            }
            // SAFETY: the matrix borrows its cells for `'a`.
            Storage::Dense(dense) => match unsafe { dense.packed() } {
                Some(all) => Cow::Borrowed(&all[rows.start * features..rows.end * features]),
                None => {
                    let mut cells = vec![0.0; rows.len() * features];
                    dense.read_rows(rows.start, 0..features, 0, &mut cells);
                    cells.into()
                }
            },
        };
        let any_missing = vectorized(
            #[inline(always)]
            || cells.iter().fold(0, |top, cell| cell.abs().to_bits().max(top)),
        ) >= f32::INFINITY.to_bits();
        if any_missing
            && !x.takes_infinity
            && cells.iter().fold(false, |any, cell| any | cell.is_infinite())
        {
            let at = cells.iter().take_while(|cell| !cell.is_infinite()).count();
            return Err(Error::infinite(rows.start + at / features, at % features));
        }
        Ok(Self { rows, cells, any_missing, ..Self::empty(x, control) })
    }

    /// The same rows of another matrix.
    pub fn beside(&self, other: &Matrix<'a>) -> Result<Self> {
        match self.sparse {
            Some(_) => Self::read(other, self.rows.clone(), usize::MAX, self.control),
            None => Self::dense(other, self.rows.clone(), self.control),
        }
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
        let (mut walks, mut steps) = (Vec::with_capacity(LANES), Vec::new());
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
            let (rows, size) = (self.rows.len(), tree.nodes.len());
            let leaves = match &self.columns {
                Some(columns) if !any_special => columns.leaves(tree),
                _ if is_plain && rows >= ABREAST && size <= SMALL_TREE.min(NODES_A_ROW * rows) => {
                    Some(self.small_tree(tree, &mut steps))
                }
                _ => None,
            };
            if let Some(leaves) = leaves {
                finish(&mut walks, &mut arrive);
                for (row, &leaf) in leaves.iter().enumerate().filter(|own| wanted(index, own.0)) {
                    arrive(index, row, leaf as usize);
                }
                if !self.goes_on() {
                    return;
                }
                continue;
            }
            for row in (0..rows).filter(|&row| wanted(index, row)) {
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

    /// The place of each dense row's leaf. `steps` is scratch memory.
    #[inline(never)]
    fn small_tree(&self, tree: &Tree, steps: &mut Vec<Step>) -> Vec<u32> {
        steps.clear();
        steps.extend(tree.nodes.iter().zip(0..).map(|(node, place)| Step::new(node, place)));
        assert!(steps.iter().all(|step| (step.feature as usize) < self.features));
        for (place, node) in tree.nodes.iter().enumerate().filter(|own| !own.1.is_leaf()) {
            let (left, depth) = (node.link as usize, steps[place].depth + 1);
            (steps[left].depth, steps[left + 1].depth) = (depth, depth);
        }
        let steps = (&steps[..], steps.iter().fold(0, |most, step| step.depth.max(most)));
        let mut leaves = vec![0; self.rows.len()];
        for first in (0..leaves.len()).step_by(ABREAST).take_while(|_| self.goes_on()) {
            // The last rows walk beside some that have walked already.
            let start = first.min(leaves.len() - ABREAST);
            leaves[start..][..ABREAST].copy_from_slice(&match self.any_missing {
                false => self.abreast(steps, start, |step, cell| cell > step.top),
                true => self.abreast(steps, start, |step, cell| {
                    (cell > step.top) | (cell.is_nan() & step.missing_right)
                }),
            });
        }
        leaves
    }

    /// The leaves of some rows, from the block's row number `start` on.
    #[inline(never)]
    fn abreast(
        &self,
        (steps, depth): (&[Step], u16),
        start: usize,
        goes_right: impl Fn(&Step, f32) -> bool,
    ) -> [u32; ABREAST] {
        let cells = &self.cells[start * self.features..][..ABREAST * self.features];
        let mut places = [0; ABREAST];
        for _ in 0..depth {
            let mut going = 0;
            for (row, place) in places.iter_mut().enumerate() {
                // SAFETY: walks start at the root and follow links, as in `descend`, and `small_tree`
                // has checked the features.
                let step = unsafe { steps.get_unchecked(*place as usize) };
                // SAFETY: as above.
                let cell =
                    unsafe { cells.get_unchecked(row * self.features + step.feature as usize) };
                let next = step.left + u32::from(goes_right(step, *cell));
                (*place, going) = (next, going | (*place ^ next));
            }
            if going == 0 {
                break;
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

/// A plain node, in the form that takes the fewest instructions. A leaf sends every row left, to itself.
struct Step {
    /// The greatest cell that goes left.
    top: f32,
    feature: u32,
    left: u32,
    missing_right: bool,
    depth: u16,
}

impl Step {
    #[inline(always)]
    fn new(node: &Node, place: u32) -> Self {
        let leaf =
            Self { top: f32::INFINITY, feature: 0, left: place, missing_right: false, depth: 0 };
        let (top, missing_right) = (greatest_up_to(node.value), node.goes_right(f32::NAN));
        let split = Self { top, feature: node.feature(), left: node.link, missing_right, depth: 0 };
        select_unpredictable(node.is_leaf(), leaf, split)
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
