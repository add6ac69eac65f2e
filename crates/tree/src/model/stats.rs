//! A node's rows, weight, impurity and values: read from a leaf, merged upwards, written to a leaf.

use smallvec::SmallVec;

use super::criterion::Criterion;
use super::node::Node;
use super::schema::Schema;
use crate::error::Result;

/// What a node holds in one channel: a class that is present, or an output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Channel {
    pub index: u32,
    /// The class's fraction, or the output's prediction.
    pub value: f64,
    /// `value` times the node's weight, which adds up exactly where weights are whole.
    pub total: f64,
    /// What rounding took from `total` as leaves were added up. It matters where they cancel.
    pub(super) lost: f64,
}

impl Channel {
    pub fn new(index: u32, value: f64, total: f64) -> Self {
        Self { index, value, total, lost: 0.0 }
    }

    /// Adds the totals, by Knuth's two-sum.
    #[inline]
    pub(super) fn plus(self, other: Self) -> Self {
        let total = self.total + other.total;
        let taken = total - self.total;
        let lost = (self.total - (total - taken)) + (other.total - taken);
        Self { total, lost: lost + self.lost + other.lost, ..self }
    }

    /// With the value that its total has in a node of this weight.
    #[inline]
    pub(super) fn over(self, weight: f64) -> Self {
        let cancels = self.lost.abs() > self.total.abs() * TOLERANCE;
        Self { value: if cancels { self.total + self.lost } else { self.total } / weight, ..self }
    }
}

type Channels = SmallVec<[Channel; 2]>;

/// A figure that may be off by more than this share is worked out again, with more care.
pub(crate) const TOLERANCE: f64 = 1.0 / (1u64 << 36) as f64;

#[derive(Clone, Debug, Default)]
pub(crate) struct NodeStats {
    pub rows: u32,
    pub weight: f64,
    /// The mean over the outputs.
    pub impurity: f64,
    /// In order of channel.
    pub channels: Channels,
}

impl NodeStats {
    /// A plain leaf where that says it all; else a detailed one, with its details appended.
    pub fn to_leaf(&self, schema: &Schema, details: &mut Vec<f64>) -> Result<Node> {
        let whole = (self.weight as u32).min(Node::LINK_LIMIT - 1);
        if let [channel] = self.channels[..]
            && self.impurity == 0.0
            && f64::from(whole) == self.weight
        {
            let value = if schema.classifies() { channel.index.into() } else { channel.value };
            return Ok(Node::plain(value, self.rows, whole));
        }
        let start = details.len();
        Node::check_offset(start)?;
        details.extend([self.weight, self.impurity]);
        let value = if schema.classifies() {
            details.extend(
                self.channels.iter().flat_map(|channel| [channel.index.into(), channel.value]),
            );
            self.channels.len() as f64
        } else {
            details.extend(self.channels[1..].iter().map(|channel| channel.value));
            self.channels[0].value
        };
        Ok(Node::detailed(value, self.rows, start as u32))
    }

    /// Turns a right child's statistics into its parent's, for criteria whose values are means.
    /// `spare` is room to work in.
    #[inline]
    pub fn absorb(
        &mut self,
        left: &Self,
        spare: &mut Channels,
        criterion: Criterion,
        outputs: usize,
    ) {
        let weight = left.weight + self.weight;
        let with_value = |channel: Channel| channel.over(weight);
        if criterion.classifies() {
            spare.clear();
            let (mut lefts, mut rights) = (&left.channels[..], &self.channels[..]);
            while let ([a, ..], [b, ..]) = (lefts, rights) {
                let either = if a.index < b.index { *a } else { *b };
                spare.push(with_value(if a.index == b.index { a.plus(*b) } else { either }));
                lefts = &lefts[usize::from(a.index <= b.index)..];
                rights = &rights[usize::from(b.index <= a.index)..];
            }
            lefts.iter().chain(rights).for_each(|&channel| spare.push(with_value(channel)));
            std::mem::swap(&mut self.channels, spare);
            self.impurity = class_impurity(&self.channels, criterion, outputs);
        } else {
            // Each side's own impurity, plus the loss of predicting the joint mean for its mean.
            let mut moved = [0.0; 2];
            for (a, b) in left.channels.iter().zip(&mut self.channels) {
                let all = with_value(a.plus(*b));
                moved[0] += criterion.loss(a.value, all.value);
                moved[1] += criterion.loss(b.value, all.value);
                *b = all;
            }
            let side = |side: &Self, moved: f64| {
                side.weight / weight * (side.impurity + moved / outputs as f64)
            };
            self.impurity = side(left, moved[0]) + side(self, moved[1]);
        }
        (self.rows, self.weight) = (self.rows.saturating_add(left.rows), weight);
    }

    /// A classifier's statistics as a fit counts them, if its classes have whole weights but for
    /// what rounding took from the leaves' fractions.
    pub fn recounted(&self, criterion: Criterion, outputs: usize) -> Option<Self> {
        let whole = |own: &Channel| {
            let total = own.total.round();
            ((own.total - total).abs() <= 1e-12 * total)
                .then(|| Channel::new(own.index, total / self.weight, total))
        };
        let channels = self.channels.iter().map(whole).collect::<Option<_>>();
        let channels = channels.filter(|_| criterion.classifies())?;
        Some(Self::of_classes(self.rows, self.weight, channels, criterion, outputs))
    }

    /// A classifier's statistics from its classes.
    pub fn of_classes(
        rows: u32,
        weight: f64,
        channels: Channels,
        criterion: Criterion,
        outputs: usize,
    ) -> Self {
        Self { rows, weight, impurity: class_impurity(&channels, criterion, outputs), channels }
    }
}

fn class_impurity(channels: &[Channel], criterion: Criterion, outputs: usize) -> f64 {
    channels.iter().fold(0.0, |sum, channel| sum + criterion.class_term(channel.value))
        / outputs as f64
}
