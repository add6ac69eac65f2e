//! The operations that the CPU and the GPU both implement. Their input is contiguous, and is
//! already in that device's memory.

use crate::array::Items;
use crate::{Algorithm, Error, Recursion, Result, View};

/// The runs of keys that are sorted apart.
pub(crate) enum Segments {
    /// Each has this length.
    Rows(usize),
    /// Integers of 32 or 64 bits, not checked yet: where each starts, and where the last ends.
    Offsets(Items),
}

/// What moves with the keys.
pub(crate) enum Payload {
    Nothing,
    /// Each key's place in its row. The keys are then not returned.
    Indices,
    Values(Items),
}

/// A sort. Items that it owns may be sorted in place.
pub(crate) struct Sort<'a> {
    pub keys: Items,
    pub payload: Payload,
    pub segments: Segments,
    pub descending: bool,
    pub algorithm: Algorithm,
    pub recursion: Option<&'a Recursion>,
}

pub(crate) trait Engine {
    /// A copy in C order.
    fn pack(&self, view: &View) -> Result<Items>;
    /// The keys, the indices, or the keys and the values.
    fn sort(&self, sort: Sort) -> Result<Vec<Items>>;
    /// The values and the indices, for `k` from 1 to the length.
    fn topk(&self, items: &Items, k: usize) -> Result<[Items; 2]>;
    fn compress(&self, mask: &Items, items: &Items) -> Result<Items>;
    fn sum(&self, items: &Items) -> Result<Items>;
    fn cumsum(&self, items: &Items) -> Result<Items>;
    /// The value and the index of the first greatest or least of one or more items.
    fn extreme(&self, items: &Items, greatest: bool) -> Result<[Items; 2]>;
    /// The counts between two or more edges that never fall.
    fn histogram(&self, items: &Items, edges: &[f64]) -> Result<Items>;
}

pub(crate) fn bad_offsets(at: usize, len: usize) -> Error {
    Error::Invalid(format!(
        "offsets must start at 0, never fall, and end at the array's length, {len}; \
         offsets[{at}] does not"
    ))
}

/// The threads of a block that adds. Floats are added in an order that this and the next three
/// numbers fix, and the CPU keeps to it.
pub(crate) const SUM_THREADS: usize = 256;

/// A thread of a sum takes 16 bytes at a time, this many times.
pub(crate) const SUM_STEPS: usize = 16;

/// The tiles of a cumulative sum whose totals are added as one tree.
pub(crate) const CUMSUM_GROUP: usize = SUM_THREADS;

/// A thread's share of a cumulative sum's tile, for results of `size` bytes.
pub(crate) const fn cumsum_run(size: usize) -> usize {
    128 / size - 1
}
