//! A node's statistics in a fixed size, for models of two classes or one value.
//!
//! All of a tree's then fit in one array, which a single pass over the nodes fills as they lie. That
//! takes a third of the time of a walk. The results have the bits of [`NodeStats::absorb`].

use super::criterion::Criterion;
use super::stats::{Channel, NodeStats};

#[derive(Clone, Copy, Default)]
pub(super) struct Narrow {
    pub rows: u32,
    /// A bit for each channel that the node has.
    pub present: u32,
    pub weight: f64,
    pub impurity: f64,
    /// Each class's total; or the value, its total, and what that lost.
    pub numbers: [f64; 3],
}

impl Narrow {
    #[inline(always)]
    pub fn add_channel(&mut self, index: usize, value: f64, classifies: bool) {
        self.present |= 1 << index;
        match classifies {
            true => self.numbers[index & 1] = value * self.weight,
            false => self.numbers = [value, value * self.weight, 0.0],
        }
    }

    #[inline(always)]
    pub fn join(left: &Self, right: &Self, criterion: Criterion) -> Self {
        let (weight, present) = (left.weight + right.weight, left.present | right.present);
        let (numbers, impurity) = if criterion.classifies() {
            let totals = [0, 1].map(|class| left.numbers[class] + right.numbers[class]);
            let [first, second] = totals.map(|total| criterion.class_term(total / weight));
            ([totals[0], totals[1], 0.0], 0.0 + first + second)
        } else {
            let all = left.channel().plus(right.channel()).over(weight);
            let side = |own: &Self| {
                own.weight / weight * (own.impurity + criterion.loss(own.numbers[0], all.value))
            };
            ([all.value, all.total, all.lost], side(left) + side(right))
        };
        Self { rows: left.rows.saturating_add(right.rows), present, weight, impurity, numbers }
    }

    #[inline(always)]
    fn channel(&self) -> Channel {
        let [value, total, lost] = self.numbers;
        Channel { index: 0, value, total, lost }
    }

    /// For a node that was joined.
    #[inline(always)]
    pub fn write(&self, stats: &mut NodeStats, classifies: bool) {
        (stats.rows, stats.weight, stats.impurity) = (self.rows, self.weight, self.impurity);
        stats.channels.clear();
        if !classifies {
            return stats.channels.push(self.channel());
        }
        for class in (0..2).filter(|class| self.present >> class & 1 == 1) {
            let total = self.numbers[class as usize];
            stats.channels.push(Channel::new(class, total / self.weight, total));
        }
    }
}
