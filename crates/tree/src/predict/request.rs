//! What the two devices can be asked for each row.

use crate::data::bootstrap::Bootstrap;
use crate::data::matrix::Matrix;
use crate::model::Model;

/// The most rows whose leaves are taken at once. The same as in kernels/predict/predict.cu.
pub(super) const TILE_ROWS: usize = 2048;

/// Gets the places of some rows' leaves, one tree's after another's, and fills those rows' results.
pub(super) type TakeLeaves<'a, T> = &'a (dyn Fn(&[u32], &mut [T]) + Sync);

#[derive(Clone, Copy)]
pub(super) enum Request<'a> {
    Values,
    /// The values of the trees that did not draw it.
    OutOfBag(&'a Bootstrap),
    /// The values of each of its versions.
    Swapped(&'a Swaps<'a>),
    /// The place of its leaf in each tree.
    Leaves,
}

/// A row has a version for each of `count` groups, in which the group's features are those of the
/// same row of `other`.
pub(super) struct Swaps<'a> {
    pub other: Matrix<'a>,
    /// Each feature's group, or a number past them all.
    pub groups: &'a [u32],
    pub count: usize,
}

impl Request<'_> {
    /// How many predictions a row gets.
    pub fn versions(&self) -> usize {
        if let Self::Swapped(swaps) = self { swaps.count } else { 1 }
    }

    pub fn row_bytes(&self, model: &Model) -> usize {
        match self {
            Self::Leaves => model.trees() * size_of::<u32>(),
            _ => self.versions() * model.width() * size_of::<f64>(),
        }
    }
}
