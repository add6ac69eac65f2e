//! What all nodes of one tree share.

use super::screen::Screen;
use super::threads::Threads;
use crate::data::cpu::column::Column;
use crate::data::cpu::sparse::SparseRows;
use crate::data::cpu::unranked::Unranked;
use crate::runtime::control::Control;
use crate::train::cart::job::{Job, Minima};

/// The forms in which a fit has its features.
#[derive(Clone, Copy, Default)]
pub(super) struct Source<'a> {
    pub columns: &'a [Column<'a>],
    /// Given where the columns have keys, and not ranks.
    pub unranked: Option<&'a Unranked>,
    pub sparse_rows: Option<&'a SparseRows>,
    pub screen: Option<&'a Screen<'a>>,
}

pub(super) struct Grower<'a> {
    pub job: &'a Job<'a>,
    pub source: Source<'a>,
    pub fractions: Option<&'a [f64]>,
    pub minima: Minima,
    pub control: &'a Control,
    pub threads: &'a Threads<'a>,
}
