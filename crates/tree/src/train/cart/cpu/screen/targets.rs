//! What the screen asks of a node's targets, whichever criterion scores them.

use super::keys::{Bins, Keys};
use super::node::Screened;
use super::scratch::Counter;
use crate::train::cart::cpu::lanes::Ints;

/// Estimates are `f32`, and are given by their bits. A negative one stands for no cut.
pub(super) trait Targets {
    /// The exact sums of the rows on one side of a cut.
    type Sums;

    /// Whether a bin's bound leaves out its start, which the bound of the bin before then covers.
    const BOUNDS_NEXT_START: bool;

    /// Whether the node is one for `pairs`.
    fn is_small(&self) -> bool;

    /// The sums of the rows whose places are the bits of `places`.
    fn of_rows(&self, node: &Screened, places: u64) -> Self::Sums;

    /// The sums of the rows whose key is at most `limit`.
    fn up_to(&self, node: &Screened, keys: Keys, limit: i32) -> Self::Sums;

    fn add(&self, node: &Screened, sums: &mut Self::Sums, place: usize);

    /// The exact score of the cut with `rows` rows on one side, unless it breaks a limit.
    fn score(&self, node: &Screened, sums: &Self::Sums, rows: u32) -> f64;

    /// The least estimate of a cut that is as good as one with `estimate` and one with `score`.
    fn needed(&self, estimate: i32, score: f64) -> i32;

    /// Estimates the cut after each row of a small node, in each order of `keys`, which are padded to
    /// `ROWS`. Returns the best estimate of a cut that must keep the limits.
    fn estimate_pairs<const ROWS: usize>(
        &self,
        node: &Screened,
        keys: &[Ints],
        estimates: &mut [Ints],
    ) -> i32;

    /// About how many bins suit the node. Narrow bins cost more to bound, and wide ones leave more rows
    /// to sort.
    fn bins(&self) -> usize;

    /// Counts the rows into `bins`, and gives each bin the highest estimate that a cut in it or after it
    /// can have. Raises `guess` to estimates of cuts that keep the limits, and returns the highest bound.
    fn bound(
        &self,
        node: &Screened,
        keys: Keys,
        bins: Bins,
        counter: &mut Counter,
        bounds: &mut [Ints],
        guess: &mut Ints,
    ) -> i32;
}
