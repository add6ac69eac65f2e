//! The best split of one feature's histogram. kernels/boost/search.cuh finds the same one.

use super::split::{Feature, GrowingNode, Rules, Split, Sums, Units};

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

impl Search<'_> {
    /// The split that scores above `to_beat`, if any does. Of equals, the first that scikit-learn
    /// would try wins. `bins` gives the sums in a bin.
    #[inline(always)]
    pub fn best(
        &self,
        number: u32,
        feature: &Feature,
        bins: impl Fn(usize) -> Sums,
        to_beat: f64,
    ) -> Option<Split> {
        let count = feature.bins as usize;
        let mut best = Cut { score: to_beat, left: Sums::default(), place: 0, is_second: false };
        let mut consider = |left: Sums, place: usize, is_second: bool| {
            let score = self.node.score(left, feature.sign, self.rules, self.units);
            if score > best.score {
                best = Cut { score, left, place, is_second };
            }
        };
        let (mut order, mut left) = (Vec::new(), Sums::default());
        if feature.is_categorical != 0 {
            // Half of the order is tried from the front, and the other half from the back.
            order = self.order_categories(count + 1, &bins);
            let half = if order.len() > 1 { order.len().div_ceil(2) } else { 0 };
            for (place, &bin) in order.iter().enumerate().take(half) {
                left = left + bins(bin);
                consider(left, place, false);
            }
            left = Sums::default();
            for (place, &bin) in order.iter().enumerate().rev().take(half.saturating_sub(1)) {
                left = left + bins(bin);
                consider(left, place, true);
            }
        } else {
            // Missing values go right, and then left. An empty bin changes no score.
            for bin in 0..count {
                let own = bins(bin);
                if own.rows > 0 {
                    left = left + own;
                    consider(left, bin, false);
                }
            }
            left = self.node.sums;
            for bin in (1..count).rev().take_while(|_| bins(count).rows > 0) {
                left = left - bins(bin);
                consider(left, bin - 1, true);
            }
        }
        (best.score > to_beat).then(|| self.split(number, feature, &order, best))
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
        let mut send_left = |bin: usize| goes_left[bin / 32] |= 1 << (bin % 32);
        match (feature.is_categorical != 0, cut.is_second) {
            (true, false) => order[..=cut.place].iter().copied().for_each(&mut send_left),
            (true, true) => order[cut.place..].iter().copied().for_each(&mut send_left),
            (false, false) => (0..=cut.place).for_each(&mut send_left),
            (false, true) => (0..=cut.place).chain([missing]).for_each(&mut send_left),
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
