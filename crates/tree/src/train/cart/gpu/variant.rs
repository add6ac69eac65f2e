//! The variant of the kernels that a fit needs, and the sizes that follow from it.

use crate::model::Criterion;
use crate::train::cart::job::Job;
use crate::train::cart::params::Splitter;

/// The most rows whose ranks fit in 32 bits beside a place in a warp's rows and in a block's, with
/// one key to spare.
const SHORT_KEY_ROWS: [usize; 2] = [(1 << 24) - 2, (1 << 20) - 2];

/// Wider bins than so many would rule out too little.
const LEAST_CLASS_BINS: usize = 48;

/// kernels/cart/variant.cuh explains the flags.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    pub criterion: Criterion,
    pub binary: bool,
    pub many_outputs: bool,
    pub fractional: bool,
    pub random: bool,
    pub monotonic: bool,
    pub subsets: bool,
    /// For a warp's search, and for a block's.
    pub long_keys: [bool; 2],
}

impl Variant {
    pub fn of(job: &Job) -> Self {
        let random = job.params.splitter == Splitter::Random;
        Self {
            criterion: job.params.criterion,
            binary: job.data.is_binary(),
            many_outputs: job.data.outputs > 1,
            fractional: job.sampler.is_fractional(),
            random,
            monotonic: !job.params.monotonic.is_empty(),
            subsets: job.categories.is_some(),
            long_keys: SHORT_KEY_ROWS.map(|most| !random && job.data.x.rows() > most),
        }
    }

    /// Whether the tally keeps classes apart, rather than summing a target.
    pub fn by_class(&self) -> bool {
        self.criterion.classifies() && !self.binary
    }

    /// Whether a side's rows come to one sum.
    pub fn has_one_sum(&self) -> bool {
        !self.by_class() && !self.many_outputs
    }

    /// The most bins that a large node's task has, where a bin holds one sum.
    pub fn sum_bins(&self) -> usize {
        if self.fractional { 1024 } else { 2048 }
    }

    /// The same for any tally of so many `channels`, or 0 if its rows are not counted into bins.
    pub fn most_bins(&self, channels: usize) -> usize {
        if !self.by_class() {
            return if self.has_one_sum() { self.sum_bins() } else { 0 };
        }
        let bins = self.bins_bytes() / self.weight_bytes() / (channels + 1);
        if bins >= if self.random { 2 } else { LEAST_CLASS_BINS } { bins } else { 0 }
    }

    /// Whether float32 can bound the scores of cuts.
    pub fn screens(&self) -> bool {
        let is_squared = matches!(self.criterion, Criterion::Gini | Criterion::SquaredError);
        is_squared && self.has_one_sum() && !self.random
    }

    /// Whether it can also show that some cut of a large node reaches a score.
    pub fn screens_large_nodes(&self) -> bool {
        self.screens() && !self.monotonic
    }

    /// One block screens a node in the time that the device counts this many times as many rows.
    pub fn screened_share(&self) -> usize {
        if self.binary { 64 } else { 24 }
    }

    /// Whether two classes' counts say all that a leaf needs, so that its rows stay on the device.
    pub fn is_tallied(&self) -> bool {
        self.binary && !(self.fractional || self.monotonic || self.subsets)
    }

    /// Whether a cut brings its children all that they need to know of their weights.
    pub fn is_weighed(&self) -> bool {
        self.is_tallied() || (self.by_class() && !(self.many_outputs || self.fractional))
    }

    /// A node's rows for each thread that opens its children, once its search has moved them.
    pub fn split_rows(&self) -> usize {
        if self.is_weighed() { 64 } else { 8 }
    }

    pub fn weight_bytes(&self) -> usize {
        if self.fractional { 8 } else { 4 }
    }

    pub fn carry_bytes(&self) -> usize {
        if self.by_class() { self.weight_bytes() } else { 24 }
    }

    /// The bins of one span.
    pub fn bins_bytes(&self) -> usize {
        match (self.binary, self.by_class()) {
            (true, _) => 24 << 10,
            (_, true) => 48 << 10,
            _ => 64 << 10,
        }
    }

    /// The shared memory that an on-chip search needs for each row that it could hold, apart from
    /// its rank buffers.
    pub fn search_bytes(&self, whole_block: bool) -> usize {
        let target = match self.criterion.classifies() {
            true if self.binary && !self.fractional => 0,
            true => 4,
            false => 8,
        };
        let key = if self.long_keys[1] { 8 } else { 4 };
        let for_sorting = if whole_block { key } else { 0 };
        let for_classes = if self.by_class() { self.weight_bytes() } else { 0 };
        let for_bins = if self.has_one_sum() { 2 - usize::from(self.binary) } else { 0 };
        target + self.weight_bytes() + for_sorting.max(for_classes).max(for_bins)
    }
}
