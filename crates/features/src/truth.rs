//! The target as numbers that can be averaged: a regression's outputs, or 0 and 1 for each class.

use woodlot_memory::zeros;
use woodlot_tree::{Dataset, Matrix, Result};

/// The most channels among which a column's effect is looked for.
const CHANNELS: usize = 8;

/// One row's targets after another's.
#[derive(Clone, Copy)]
pub enum Y<'a> {
    /// Classes, counted from 0.
    Labels(&'a [u32]),
    /// Numbers.
    Values(&'a [f64]),
}

impl<'a> Y<'a> {
    pub(crate) fn dataset(self, x: Matrix<'a>, weights: Option<&'a [f64]>) -> Result<Dataset<'a>> {
        let data = match self {
            Self::Labels(labels) => Dataset::classification(x, labels)?,
            Self::Values(values) => Dataset::regression(x, values)?,
        };
        if let Some(weights) = weights { data.with_weights(weights) } else { Ok(data) }
    }
}

/// An output, or one class of it.
#[derive(Clone, Copy)]
pub struct Channel {
    output: usize,
    class: u32,
    mean: f64,
    /// The standard deviation.
    pub spread: f64,
}

pub struct Truth<'a> {
    pub y: Y<'a>,
    pub outputs: usize,
    pub weights: Option<&'a [f64]>,
    /// The weight that counts as one row.
    unit: f64,
    /// Those that vary most.
    pub channels: Vec<Channel>,
}

impl<'a> Truth<'a> {
    /// `y` and `weights` must have been checked.
    pub fn new(y: Y<'a>, weights: Option<&'a [f64]>, rows: usize) -> Result<Self> {
        let outputs = match y {
            Y::Labels(labels) => labels.len() / rows,
            Y::Values(values) => values.len() / rows,
        };
        // In this unit, the weights add up to the number of equal rows that would tell as much.
        let unit = weights.map_or(1.0, |all| {
            let most = all.iter().copied().fold(0.0, f64::max);
            all.iter().map(|own| own * (own / most)).sum::<f64>() / all.iter().sum::<f64>() * most
        });
        let mut truth = Self { y, outputs, weights, unit, channels: Vec::new() };
        let total: f64 = (0..rows).map(|row| truth.weight(row)).sum();
        let mut channels = Vec::new();
        for output in 0..outputs {
            let shares = (0..rows).map(|row| (row * outputs + output, truth.weight(row) / total));
            match y {
                Y::Labels(labels) => {
                    let top = labels[output..].iter().step_by(outputs).max().map_or(0, |&own| own);
                    let mut means = zeros::<f64>(top as usize + 1)?;
                    shares.for_each(|(at, share)| means[labels[at] as usize] += share);
                    // The first of two classes says just what the second does.
                    for (&mean, class) in means.iter().zip(0..).skip(usize::from(top == 1)) {
                        channels.push(Channel {
                            output,
                            class,
                            mean,
                            spread: (mean * (1.0 - mean)).sqrt(),
                        });
                    }
                }
                Y::Values(values) => {
                    let mean: f64 = shares.clone().map(|(at, share)| share * values[at]).sum();
                    let squares =
                        shares.map(|(at, share)| share * (values[at] - mean) * (values[at] - mean));
                    channels.push(Channel {
                        output,
                        class: 0,
                        mean,
                        spread: squares.sum::<f64>().sqrt(),
                    });
                }
            }
            channels.retain(|own| own.spread > 0.0);
            channels.sort_by(|a, b| b.spread.total_cmp(&a.spread));
            channels.truncate(CHANNELS);
        }
        truth.channels = channels;
        Ok(truth)
    }

    /// How many rows this one counts as.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |all| all[row] / self.unit)
    }

    /// How many standard deviations a row lies above the mean of `channel`.
    pub fn deviation(&self, channel: &Channel, row: usize) -> f64 {
        let at = row * self.outputs + channel.output;
        let value = match self.y {
            Y::Labels(labels) => f64::from(labels[at] == channel.class),
            Y::Values(values) => values[at],
        };
        (value - channel.mean) / channel.spread
    }
}

/// Bits that look random, and depend only on `row`. This is the finaliser of SplitMix64.
pub fn scramble(row: usize) -> u64 {
    let bits = (row as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
