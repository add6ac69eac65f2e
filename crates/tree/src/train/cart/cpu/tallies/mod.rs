//! Running sums over the rows that have passed to the left of a cut.

mod classes;
mod load;
mod many_classes;
mod many_sums;
mod numbering;
mod sums;

use super::measure::Measure;
pub(super) use classes::Classes;
pub(super) use load::{Load, MAX_WORDS};
pub(super) use many_classes::ManyClasses;
pub(super) use many_sums::ManySums;
pub(super) use sums::OneSum;

/// Splits a load of two classes into one for each.
pub(crate) type Corners<Load> = fn(Load) -> [Load; 2];

/// What scoring needs to know of one node's rows. All threads that search the node share it.
///
/// A score must not change when left and right change places.
pub(crate) trait Tally: Default + Send + Sync {
    /// The rows left of the cut.
    type Left: Clone + Default + Send;

    /// What some rows add to one *channel* of `Left`, such as a class.
    type Load: Load;

    /// Given where there are two classes, so that the best cut within a bin can be bounded.
    const CORNERS: Option<Corners<Self::Load>> = None;

    /// Whether a score costs less than a mispredicted branch.
    const CHEAP: bool = false;

    fn prepare(&mut self, node: &Measure);

    fn clear(&self, left: &mut Self::Left);

    /// Tells `left`, before it is cleared, which sorted `items` will pass.
    #[inline(always)]
    fn expect(&self, _: &mut Self::Left, _items: &[u64]) {}

    /// Given where rows share channels, and so can be counted into bins in place of being sorted.
    fn channels(&self) -> Option<usize> {
        None
    }

    /// The channel and the load of the row at `place` in the node. Unless there are
    /// [`Tally::channels`], each row is a channel of its own, and its load is not used.
    fn load(&self, place: usize) -> (usize, Self::Load) {
        (place, Self::Load::default())
    }

    /// Moves a channel's load to the left.
    fn add(&self, node: &Measure, left: &mut Self::Left, load: (usize, Self::Load));

    /// Makes `left` hold each channel's `load`. It can then be scored, but not added to.
    #[inline(always)]
    fn fill(&self, node: &Measure, left: &mut Self::Left, load: impl Fn(usize) -> Self::Load) {
        self.clear(left);
        for channel in 0..self.channels().unwrap_or(0) {
            self.add(node, left, (channel, load(channel)));
        }
    }

    fn weight(left: &Self::Left) -> u64;

    /// False only if the score is below `least`. It costs less than the score does.
    #[inline(always)]
    fn may_reach(&self, _: &Measure, _: &Self::Left, _least: f64) -> bool {
        true
    }

    /// Higher is better; minus infinity forbids the cut.
    fn score(&self, node: &Measure, left: &Self::Left) -> f64;

    /// The fall in weight times impurity that `score` stands for.
    fn gain(node: &Measure, score: f64) -> f64;

    /// What each side would predict, in fixed point. Only a tally of one number has an answer.
    fn predictions(&self, _: &Measure, _: &Self::Left) -> Option<[f64; 2]> {
        None
    }
}
