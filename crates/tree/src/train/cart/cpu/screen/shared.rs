//! What all screened nodes of one fit share, and which fits can be screened.

use crate::data::cpu::column::Column;
use crate::data::dataset::Dataset;
use crate::model::Criterion;
use crate::train::cart::cpu::lanes;
use crate::train::cart::cpu::row_table::{RowTable, WORD};
use crate::train::cart::job::Job;
use crate::train::cart::params::Splitter;

/// Only lighter nodes are screened, as `f32` must hold their weights exactly.
pub(super) const MAX_WEIGHT: u64 = 1 << 24;

/// Ranks stay well within 32 bits below this many rows.
const MAX_ROWS: usize = 1 << 30;

/// What is screened for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Gini on two classes.
    Labels,
    /// Squared error.
    Values,
    /// Gini on more classes, or entropy.
    Classes,
}

pub(crate) struct Screen<'a> {
    pub(super) kind: Kind,
    pub(super) criterion: Criterion,
    pub(super) data: &'a Dataset<'a>,
    pub(super) columns: &'a [Column<'a>],
    pub(super) table: Option<&'a RowTable>,
    /// The column of cells at which a narrow table's words start.
    pub(super) first_word: usize,
}

impl Screen<'_> {
    #[inline(always)]
    pub(super) fn narrow(&self) -> Option<&RowTable> {
        self.table.filter(|table| table.is_narrow)
    }

    /// The words of the table that cells hold for each row.
    #[inline(always)]
    pub(super) fn words(&self) -> usize {
        self.narrow().map_or(0, |table| table.row_bytes / WORD)
    }
}

pub(crate) fn can_screen(job: &Job) -> bool {
    let (params, data) = (job.params, job.data);
    (params.criterion.classifies() || params.criterion == Criterion::SquaredError)
        && data.outputs == 1
        && params.splitter == Splitter::Best
        && params.monotonic.is_empty()
        && job.categories.is_none()
        && !job.sampler.is_fractional()
        && data.x.dense().is_some()
        && data.x.rows() < MAX_ROWS
        && cfg!(target_endian = "little")
        && lanes::are_available()
}
