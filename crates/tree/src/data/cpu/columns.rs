//! The columns of all features. A sparse matrix may have millions, of which a tree reads few, so each
//! of those is made when it is asked for.

use std::borrow::Cow;

use super::column::{Column, Ranks};
use super::ranks::HostRanks;
use super::sparse::{SparseKeys, SparseRanks};

#[derive(Clone, Copy)]
pub(crate) enum Columns<'a> {
    Dense(&'a [Column<'a>]),
    SparseKeys(&'a SparseKeys<'a>),
    SparseRanks(&'a HostRanks),
}

impl<'a> Columns<'a> {
    #[inline(always)]
    pub fn get(self, feature: u32) -> Cow<'a, Column<'a>> {
        let feature = feature as usize;
        match self {
            Self::Dense(all) => Cow::Borrowed(&all[feature]),
            Self::SparseKeys(keys) => {
                Cow::Owned(Column::of_keys(Ranks::Sparse(keys.column(feature))))
            }
            Self::SparseRanks(ranks) => Cow::Owned(ranks.column(feature)),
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
            Self::Dense(_) => {}
            Self::SparseKeys(keys) => keys.prefetch(feature as usize),
            Self::SparseRanks(ranks) => ranks.prefetch(feature as usize),
        }
    }
}
