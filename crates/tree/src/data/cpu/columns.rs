//! The columns of all features. A matrix may have millions, of which a tree reads few. So only dense
//! ranks are listed, and any other column is made when it is asked for.

use std::borrow::Cow;

use super::column::{Column, Ranks};
use super::ranks::HostRanks;
use super::sparse::{SparseKeys, SparseRanks};
use super::unranked::Unranked;

#[derive(Clone, Copy)]
pub(crate) enum Columns<'a> {
    DenseKeys(&'a Unranked),
    DenseRanks(&'a [Column<'a>]),
    SparseKeys(&'a SparseKeys<'a>),
    SparseRanks(&'a HostRanks),
}

impl<'a> Columns<'a> {
    #[inline(always)]
    pub fn get(self, feature: u32) -> Cow<'a, Column<'a>> {
        match self {
            Self::DenseKeys(x) => Cow::Owned(Column::of_keys(Ranks::Keys(x, feature))),
            Self::DenseRanks(all) => Cow::Borrowed(&all[feature as usize]),
            Self::SparseKeys(keys) => {
                Cow::Owned(Column::of_keys(Ranks::Sparse(keys.column(feature as usize))))
            }
            Self::SparseRanks(ranks) => Cow::Owned(ranks.column(feature as usize)),
        }
    }

    /// The matrix must be sparse.
    #[inline(always)]
    pub fn sparse(self, feature: u32) -> SparseRanks<'a> {
        *self.get(feature).sparse().expect("the matrix is sparse")
    }

    /// Asks for what [`Columns::get`] reads of a sparse matrix to be brought into the cache.
    #[inline(always)]
    pub fn prefetch(self, feature: u32) {
        match self {
            Self::DenseKeys(_) | Self::DenseRanks(_) => {}
            Self::SparseKeys(keys) => keys.prefetch(feature as usize),
            Self::SparseRanks(ranks) => ranks.prefetch(feature as usize),
        }
    }
}
