//! The best split of one feature's histogram. kernels/boost/search.cuh finds the same one.

use super::split::{BINS, Feature, GrowingNode, Rules, Split, Sums, Units};

/// A category needs this much hessian, counted in average rows, to be sent left. As much is added
/// to its hessian before the categories are put in order.
const SUPPORT: f64 = 10.0;

/// Where a split is sought.
pub(super) struct Search<'a> {
    pub node: &'a GrowingNode,
    pub rules: &'a Rules,
    pub units: &'a Units,
}

/// A cut of a list of bins: at which place, and whether it is of the second kind that is tried.
#[derive(Clone, Copy)]
struct Cut {
    score: f64,
    left: Sums,
    place: usize,
    is_second: bool,
}

/// The cuts of one kind, in the order in which they are tried: what each sends left, and its score.
pub(super) struct Cuts {
    lefts: [Sums; BINS],
    scores: [f64; BINS],
}

impl Default for Cuts {
    fn default() -> Self {
        Self { lefts: [Sums::default(); BINS], scores: [0.0; BINS] }
    }
}

impl Cuts {
    /// Starts with `left` on the left, and makes `count` cuts, each with `more` than the last.
    #[inline(always)]
    fn fill(&mut self, mut left: Sums, count: usize, more: impl Fn(usize) -> Sums) {
        for at in 0..count.min(BINS) {
            left = left + more(at);
            self.lefts[at] = left;
        }
    }
}

impl Search<'_> {
    /// The split that scores above `to_beat`, if any does. Of equals, the first that scikit-learn
    /// would try wins. `bins` gives the sums in a bin.
    #[inline(always)]
    pub fn best(
        &self,
        (number, feature): (u32, &Feature),
        bins: impl Fn(usize) -> Sums,
        to_beat: f64,
        cuts: &mut Cuts,
    ) -> Option<Split> {
        let (count, none) = (feature.bins as usize, Sums::default());
        let (mut best, mut order) =
            (Cut { score: to_beat, left: none, place: 0, is_second: false }, Vec::new());
        for is_second in [false, true] {
            // With categories, half of their order is tried from the front, and then the other half
            // from the back. With numbers, missing values go right, and then left.
            let is_categorical = feature.is_categorical != 0;
            if is_categorical && !is_second {
                order = self.order_categories(count + 1, &bins);
            }
            let half = if order.len() > 1 { order.len().div_ceil(2) } else { 0 };
            let length = match (is_categorical, is_second) {
                (true, _) => half.saturating_sub(is_second.into()),
                (false, false) => count,
                (false, true) => {
                    if bins(count).rows > 0 {
                        count.saturating_sub(1)
                    } else {
                        0
                    }
                }
            };
            let place = |at: usize| match (is_categorical, is_second) {
                (_, false) => at,
                (true, true) => order.len() - 1 - at,
                (false, true) => count - 2 - at,
            };
            match (is_categorical, is_second) {
                (true, _) => cuts.fill(none, length, |at| bins(order[place(at)])),
                (false, false) => cuts.fill(none, length, &bins),
                (false, true) => cuts.fill(self.node.sums, length, |at| none - bins(place(at) + 1)),
            }
            if let Some(at) = self.best_of(cuts, length, feature.sign, best.score) {
                best = Cut {
                    score: cuts.scores[at],
                    left: cuts.lefts[at],
                    place: place(at),
                    is_second,
                };
            }
        }
        (best.score > to_beat).then(|| self.split(number, feature, &order, best))
    }

    /// The first of the best among so many `cuts`, if it scores above `to_beat`.
    #[inline(always)]
    fn best_of(&self, cuts: &mut Cuts, count: usize, sign: i32, to_beat: f64) -> Option<usize> {
        // Each case gets a loop of its own, with no branch.
        let count = count.min(BINS);
        let best = match self.rules.is_monotonic {
            0 => self.score_all(cuts, count, None, to_beat),
            _ => self.score_all(cuts, count, Some(sign), to_beat),
        }?;
        cuts.scores[..count].iter().position(|&own| own == best)
    }

    /// Returns the best score, if it is above `to_beat`.
    #[inline(always)]
    fn score_all(
        &self,
        cuts: &mut Cuts,
        count: usize,
        sign: Option<i32>,
        to_beat: f64,
    ) -> Option<f64> {
        // Vector instructions find the greatest of whole numbers, and these order as their floats do.
        let ordered = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
        // Copies, which the compiler knows that the loop leaves alone.
        let (node, rules, units, mut best) = (*self.node, *self.rules, *self.units, i64::MIN);
        for at in 0..count {
            let score = node.score(cuts.lefts[at], sign, &rules, &units);
            cuts.scores[at] = score;
            best =
                best.max(if score > to_beat { ordered(score.to_bits() as i64) } else { i64::MIN });
        }
        (best > i64::MIN).then(|| f64::from_bits(ordered(best) as u64))
    }

    /// The bins with enough support, by their gradient over their hessian.
    fn order_categories(&self, count: usize, bins: &dyn Fn(usize) -> Sums) -> Vec<usize> {
        let rows_a_hessian = self.node.sums.rows as f64 / self.node.sums.hessian as f64;
        let ratio =
            |own: Sums| own.gradient as f64 / (own.hessian as f64 + SUPPORT * self.units.hessian);
        let supported =
            (0..count).filter(|&bin| bins(bin).hessian as f64 * rows_a_hessian >= SUPPORT);
        let mut ratios: Vec<_> = supported.map(|bin| (ratio(bins(bin)) + 0.0, bin)).collect();
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        ratios.into_iter().map(|(_, bin)| bin).collect()
    }

    fn split(&self, number: u32, feature: &Feature, order: &[usize], cut: Cut) -> Split {
        let (mut goes_left, missing) = ([0; 8], feature.bins as usize);
        if feature.is_categorical == 0 {
            goes_left[..cut.place / 32].fill(u32::MAX);
            goes_left[cut.place / 32] = u32::MAX >> (31 - cut.place % 32);
        }
        let mut send_left = |bin: usize| goes_left[bin / 32] |= 1 << (bin % 32);
        match (feature.is_categorical != 0, cut.is_second) {
            (true, false) => order[..=cut.place].iter().copied().for_each(&mut send_left),
            (true, true) => order[cut.place..].iter().copied().for_each(&mut send_left),
            (false, false) => {}
            (false, true) => send_left(missing),
        }
        if feature.has_missing == 0 && 2 * cut.left.rows > self.node.sums.rows {
            send_left(missing);
        }
        Split {
            goes_left,
            feature: number,
            bin: cut.place as u32,
            left: cut.left,
            score: cut.score,
        }
    }
}
