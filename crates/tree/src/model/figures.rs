//! A node's rows, weight, impurity and values: read from a leaf, merged upwards, written to a leaf.

use std::f64::consts::LN_2;

use smallvec::SmallVec;

use super::{Node, Schema, Tree};
use crate::error::Result;
use crate::fixed::{NEAR_MEAN, log2, poisson_near_mean};
use crate::params::Criterion;

/// What a node holds in one channel: a class that is present, or an output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub channel: u32,
    /// The class's fraction, or the output's prediction.
    pub value: f64,
    /// `value` times the node's weight, which adds up exactly where weights are whole.
    pub total: f64,
    /// What rounding took from `total` as leaves were added up. It matters where they cancel.
    lost: f64,
}

impl Part {
    pub fn new(channel: u32, value: f64, total: f64) -> Self {
        Self { channel, value, total, lost: 0.0 }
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
pub(crate) struct Figures {
    pub rows: u32,
    pub weight: f64,
    /// The mean over the outputs.
    pub impurity: f64,
    /// In order of channel.
    pub parts: SmallVec<[Part; 2]>,
}

impl Figures {
    pub fn of_leaf(tree: &Tree, leaf: &Node, schema: &Schema) -> Self {
        let (weight, impurity) = match tree.details_of(leaf, schema) {
            [weight, impurity, ..] => (*weight, *impurity),
            _ => (leaf.link.into(), 0.0),
        };
        let mut parts = SmallVec::new();
        tree.leaf_values(leaf, schema, |channel, value| {
            parts.push(Part::new(channel as u32, value, value * weight));
        });
        Self { rows: leaf.rows(), weight, impurity, parts }
    }

    /// A plain leaf where that says it all; else a detailed one, with its details appended.
    pub fn to_leaf(&self, schema: &Schema, details: &mut Vec<f64>) -> Result<Node> {
        let whole = (self.weight as u32).min(Node::LINK_LIMIT - 1);
        if let [part] = self.parts[..]
            && self.impurity == 0.0
            && f64::from(whole) == self.weight
        {
            let value = if schema.classifies() { part.channel.into() } else { part.value };
            return Ok(Node::plain(value, self.rows, whole));
        }
        let start = details.len();
        Node::check_offset(start)?;
        details.extend([self.weight, self.impurity]);
        let value = if schema.classifies() {
            details.extend(self.parts.iter().flat_map(|part| [part.channel.into(), part.value]));
            self.parts.len() as f64
        } else {
            details.extend(self.parts[1..].iter().map(|part| part.value));
            self.parts[0].value
        };
        Ok(Node::detailed(value, self.rows, start as u32))
    }

    /// The figures of the parent of `self` and `other`, for criteria whose values are means.
    pub fn merge(&self, other: &Self, criterion: Criterion, outputs: usize) -> Self {
        let weight = self.weight + other.weight;
        let mut parts = SmallVec::<[Part; 2]>::new();
        let mut others = other.parts.iter().copied().peekable();
        for &part in &self.parts {
            parts.extend(std::iter::from_fn(|| others.next_if(|o| o.channel < part.channel)));
            let twin = others.next_if(|o| o.channel == part.channel);
            parts.push(twin.map_or(part, |twin| part.plus(twin)));
        }
        parts.extend(others);
        for part in &mut parts {
            let cancels = part.lost.abs() > part.total.abs() * TOLERANCE;
            part.value = if cancels { part.total + part.lost } else { part.total } / weight;
        }

        let impurity = if criterion.classifies() {
            class_impurity(&parts, criterion, outputs)
        } else {
            // Each side's own impurity, plus the loss of predicting the joint mean for its mean.
            let side = |side: &Self| {
                let pairs = side.parts.iter().zip(&parts);
                let moved: f64 = pairs.map(|(own, all)| criterion.loss(own.value, all.value)).sum();
                side.weight / weight * (side.impurity + moved / outputs as f64)
            };
            side(self) + side(other)
        };
        Self { rows: self.rows.saturating_add(other.rows), weight, impurity, parts }
    }

    /// A classifier's figures from its classes.
    pub fn of_classes(
        rows: u32,
        weight: f64,
        parts: SmallVec<[Part; 2]>,
        criterion: Criterion,
        outputs: usize,
    ) -> Self {
        Self { rows, weight, impurity: class_impurity(&parts, criterion, outputs), parts }
    }
}

fn class_impurity(parts: &[Part], criterion: Criterion, outputs: usize) -> f64 {
    let term = |p: f64| match criterion {
        Criterion::Gini => p * (1.0 - p),
        _ => -p * log2(p.max(f64::MIN_POSITIVE)),
    };
    parts.iter().fold(0.0, |sum, part| sum + term(part.value)) / outputs as f64
}

impl Criterion {
    /// A regression criterion's loss for predicting `guess` where the target is `y`.
    pub(crate) fn loss(self, y: f64, guess: f64) -> f64 {
        let log2_of = |x: f64| log2(x.clamp(f64::MIN_POSITIVE, f64::MAX));
        match self {
            Self::AbsoluteError => (y - guess).abs(),
            Self::Poisson if y == 0.0 => guess,
            Self::Poisson if (y - guess).abs() < guess * NEAR_MEAN => {
                guess * poisson_near_mean((y - guess) / guess)
            }
            Self::Poisson => (y * log2_of(y / guess) * LN_2 - (y - guess)).max(0.0),
            _ => (y - guess) * (y - guess),
        }
    }
}
