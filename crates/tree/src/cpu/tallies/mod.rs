//! Running sums over the rows that have passed to the left of a cut.

mod classes;
mod sums;

use super::measure::Measure;
pub(super) use classes::Classes;
pub(super) use sums::{ManySums, OneSum};

/// Adds the second tally of rows to the first.
pub(super) type Merge<Left> = fn(&mut Left, &Left);

/// Splits a tally of two classes into one for each.
pub(super) type Corners<Left> = fn(&Left) -> [Left; 2];

/// What scoring needs to know of one node's rows. All threads that search the node share it.
///
/// A score must not change when left and right change places.
pub(super) trait Tally: Default + Send + Sync {
    /// The rows left of the cut.
    type Left: Clone + Default + Send;

    /// Given where `Left` is small and its default is empty, so that rows can be counted into one
    /// `Left` for each rank in place of being sorted.
    const MERGE: Option<Merge<Self::Left>> = None;

    /// Given where there are two classes, so that the best cut within a bin can be bounded.
    const CORNERS: Option<Corners<Self::Left>> = None;

    /// Whether a score costs less than a mispredicted branch.
    const CHEAP: bool = false;

    fn prepare(&mut self, node: &Measure);

    fn clear(&self, left: &mut Self::Left);

    /// Moves the row at `place` in the node to the left.
    fn add(&self, node: &Measure, left: &mut Self::Left, place: usize);

    fn weight(left: &Self::Left) -> u64;

    /// Higher is better; minus infinity forbids the cut.
    fn score(&self, node: &Measure, left: &Self::Left) -> f64;

    /// The fall in weight times impurity that `score` stands for.
    fn gain(node: &Measure, score: f64) -> f64;

    /// What each side would predict, in fixed point. Only a tally of one number has an answer.
    fn predictions(&self, _: &Measure, _: &Self::Left) -> Option<[f64; 2]> {
        None
    }
}
