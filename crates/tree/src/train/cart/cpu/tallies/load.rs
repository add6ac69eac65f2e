//! What some rows add to one channel of a tally.

use std::ops::Add;

pub(crate) const MAX_WORDS: usize = 5;
/// A sum that may not fit a word is cut into parts of this many bits, so that all rows' parts do.
const PART_BITS: usize = 32;

/// Loads can also be added word by word, with no carry.
pub(crate) trait Load: Copy + Default + Add<Output = Self> {
    const WORDS: usize;

    fn word(self, at: usize) -> u64;

    fn from_words(word: impl Fn(usize) -> u64) -> Self;
}

impl Load for u64 {
    const WORDS: usize = 1;

    #[inline(always)]
    fn word(self, _: usize) -> u64 {
        self
    }

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        word(0)
    }
}

impl Load for u128 {
    const WORDS: usize = 128 / PART_BITS;

    #[inline(always)]
    fn word(self, at: usize) -> u64 {
        u64::from((self >> (at * PART_BITS)) as u32)
    }

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        (0..Self::WORDS).map(|at| u128::from(word(at)) << (at * PART_BITS)).sum()
    }
}
