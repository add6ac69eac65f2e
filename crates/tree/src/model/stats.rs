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
    lost: f64,
}

impl Channel {
    pub fn new(index: u32, value: f64, total: f64) -> Self {
        Self { index, value, total, lost: 0.0 }
    }

    /// Adds the totals, by Knuth's two-sum.
    fn plus(self, other: Self) -> Self {
        let total = self.total + other.total;
        let taken = total - self.total;
        let lost = (self.total - (total - taken)) + (other.total - taken);
        Self { total, lost: lost + self.lost + other.lost, ..self }
    }
}

/// A figure that may be off by more than this share is worked out again, with more care.
pub(crate) const TOLERANCE: f64 = 1.0 / (1u64 << 36) as f64;

#[derive(Clone, Debug)]
pub(crate) struct NodeStats {
    pub rows: u32,
    pub weight: f64,
    /// The mean over the outputs.
    pub impurity: f64,
    /// In order of channel.
    pub channels: SmallVec<[Channel; 2]>,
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

    /// The statistics of the parent of `self` and `other`, for criteria whose values are means.
    pub fn merge(&self, other: &Self, criterion: Criterion, outputs: usize) -> Self {
        let weight = self.weight + other.weight;
        let mut channels = SmallVec::<[Channel; 2]>::new();
        let mut others = other.channels.iter().copied().peekable();
        for &channel in &self.channels {
            channels.extend(std::iter::from_fn(|| others.next_if(|o| o.index < channel.index)));
            let twin = others.next_if(|o| o.index == channel.index);
            channels.push(twin.map_or(channel, |twin| channel.plus(twin)));
        }
        channels.extend(others);
        for channel in &mut channels {
            let cancels = channel.lost.abs() > channel.total.abs() * TOLERANCE;
            channel.value =
                if cancels { channel.total + channel.lost } else { channel.total } / weight;
        }

        let impurity = if criterion.classifies() {
            class_impurity(&channels, criterion, outputs)
        } else {
            // Each side's own impurity, plus the loss of predicting the joint mean for its mean.
            let side = |side: &Self| {
                let pairs = side.channels.iter().zip(&channels);
                let moved: f64 = pairs.map(|(own, all)| criterion.loss(own.value, all.value)).sum();
                side.weight / weight * (side.impurity + moved / outputs as f64)
            };
            side(self) + side(other)
        };
        Self { rows: self.rows.saturating_add(other.rows), weight, impurity, channels }
    }

    /// A classifier's statistics from its classes.
    pub fn of_classes(
        rows: u32,
        weight: f64,
        channels: SmallVec<[Channel; 2]>,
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
