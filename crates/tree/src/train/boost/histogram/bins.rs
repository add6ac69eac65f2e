//! Which values of a feature share a bin.
//!
//! A feature with few values has a bin for each. Another is cut at quantiles of all its training
//! rows. Each device finds the [`Marks`] in its own ranks, and the rest is done here.

use woodlot_memory::map_each;

use super::split::{Feature, Split};
use crate::data::cpu::unranked::greatest_up_to;
use crate::data::matrix::Matrix;
use crate::data::wide::{Threshold, WideFeature};
use crate::error::{Error, Result, require, try_table};
use crate::model::Node;
use crate::numeric::fixed::{exponent_above, power2, round_positive};
use crate::numeric::lanes::lane_sum;
use crate::train::boost::job::Job;
use crate::train::cart::params::Params;

/// A threshold below infinity, which thus goes right.
const ALMOST_INFINITY: f64 = 1e300;

/// The rows that a thread bins at a time.
const PIECE_ROWS: usize = 1 << 14;

/// What a feature's bins are made from. Only values that rows of some weight have count.
pub(super) enum Marks {
    /// All of them, rising, where there are at most `max_bins`.
    Values(Vec<f64>),
    /// For each quantile, the first value that reaches it and the first that passes it.
    Quantiles(Vec<[f64; 2]>),
}

impl Marks {
    /// From the `value` and the total weight at each rank. The twin of `find_marks` in
    /// kernels/boost/bin.cu.
    pub fn new(value: &dyn Fn(usize) -> f64, mut totals: Vec<u64>, max_bins: usize) -> Self {
        let present = (0..totals.len()).filter(|&rank| totals[rank] > 0);
        let present: Vec<f64> = present.map(value).take(max_bins + 1).collect();
        if present.len() <= max_bins {
            return Self::Values(present);
        }
        (1..totals.len()).for_each(|rank| totals[rank] += totals[rank - 1]);
        let (total, bins) = (totals[totals.len() - 1], max_bins as u64);
        let first = |least: u64| value(totals.partition_point(|&own| own * bins < least));
        Self::Quantiles((1..bins).map(|at| [first(at * total), first(at * total + 1)]).collect())
    }
}

/// The training rows' weights as whole numbers, whose total can be multiplied by a number of bins.
pub(super) fn whole_weights(job: &Job) -> Option<Vec<u64>> {
    let all = job.data.weights?;
    let weight = |&row: &u32| all[row as usize];
    let factor = power2(54 - exponent_above(lane_sum(&job.training, weight)));
    Some(job.training.iter().map(|row| round_positive(weight(row), factor)).collect())
}

pub(super) struct Bins {
    /// Between each bin and the next; none for a categorical feature.
    thresholds: Vec<f64>,
    /// The greatest value in each bin. For a categorical feature, its only one.
    pub tops: Vec<f32>,
    is_categorical: bool,
    is_fine: bool,
    sign: i8,
    /// If the feature is wide, the numbers above are its stand-ins.
    wide: Option<WideFeature>,
}

impl Bins {
    pub fn new(
        feature: usize,
        marks: Marks,
        wide: Option<WideFeature>,
        params: &Params,
    ) -> Result<Self> {
        let sign = params.monotonic.get(feature).map_or(0, |&sign| sign);
        if params.categorical.binary_search(&(feature as u32)).is_ok() {
            require!(wide.is_none(), "{}", WideFeature::not_categorical(feature));
            let tops: Vec<f32> = match marks {
                Marks::Values(values) => values.iter().map(|&value| value as f32).collect(),
                Marks::Quantiles(marks) => {
                    return Err(Error::Invalid(format!(
                        "Categorical feature {feature} is expected to have a cardinality <= {} but \
                         has more categories; do not make it categorical",
                        marks.len() + 1
                    )));
                }
            };
            require!(
                tops.iter().all(|top| top.is_finite()),
                "a category of feature {feature} is infinite"
            );
            return Ok(Self {
                thresholds: Vec::new(),
                tops,
                is_categorical: true,
                is_fine: false,
                sign,
                wide,
            });
        }
        let middle = |pair: &[f64]| match pair[0] / 2.0 + pair[1] / 2.0 {
            both_infinite if both_infinite.is_nan() => 0.0,
            // No float64 lies between the two.
            middle if middle.is_finite() && !(pair[0]..pair[1]).contains(&middle) => {
                pair[0].min(ALMOST_INFINITY)
            }
            middle => middle.min(ALMOST_INFINITY),
        };
        let mut thresholds: Vec<f64> = match marks {
            Marks::Values(values) => values.windows(2).map(middle).collect(),
            Marks::Quantiles(pairs) => pairs.iter().map(|pair| middle(pair)).collect(),
        };
        thresholds.dedup();
        let below = |&threshold: &f64| greatest_up_to(threshold);
        let tops = thresholds.iter().map(below).chain([f32::INFINITY]).collect();
        Ok(Self { thresholds, tops, is_categorical: false, is_fine: false, sign, wide })
    }

    pub fn into_fine(self) -> Self {
        Self { is_fine: true, ..self }
    }

    /// Whether they are ranges of `f32` values.
    pub fn is_plain(&self) -> bool {
        !self.is_categorical && !self.is_fine && self.wide.is_none()
    }

    pub fn feature(&self, has_missing: bool) -> Feature {
        Feature {
            bins: self.tops.len() as u32,
            is_categorical: self.is_categorical.into(),
            has_missing: has_missing.into(),
            sign: self.sign.into(),
        }
    }

    /// The bin of a value as it was ranked. An unknown category counts as missing.
    #[inline]
    fn of(&self, value: f32) -> u8 {
        let bin = self.tops.partition_point(|&top| top < value);
        let is_known = !self.is_categorical || self.tops.get(bin) == Some(&value);
        (if value.is_nan() || !is_known { self.tops.len() } else { bin }) as u8
    }

    /// The bin of each of the rising `values`, and last that of NaN.
    pub fn of_ranks(&self, values: &[f32]) -> Vec<u8> {
        let mut bins = vec![self.tops.len() as u8; values.len() + 1];
        let mut start = 0;
        for (&top, bin) in self.tops.iter().zip(0..=u8::MAX) {
            if self.is_categorical {
                start = values.partition_point(|&value| value < top);
            }
            let end = values.partition_point(|&value| value <= top);
            bins[start..end].fill(bin);
            start = end;
        }
        bins
    }

    /// The split that sends `bin` and those below it left.
    fn cut(&self, feature: u32, bin: usize, missing_left: bool) -> Node {
        let threshold = self.thresholds.get(bin).map_or(f64::INFINITY, |&own| own);
        let node = Node::split(feature, threshold, missing_left, 0);
        match self.wide.as_ref().map(|wide| wide.in_own_units(threshold)) {
            Some(Threshold::Real(value)) => Node { value, ..node },
            Some(Threshold::Whole(whole)) => node.with_whole_threshold(whole),
            None if self.is_fine => node.into_fine(),
            None => node,
        }
    }

    /// `split` as a tree's node, which has yet to get its children.
    pub fn node(&self, split: &Split, details: &mut Vec<f64>) -> Result<Node> {
        let missing_left = split.sends_left(self.tops.len() as u8);
        if !self.is_categorical {
            return Ok(self.cut(split.feature, split.bin as usize, missing_left));
        }
        let apart =
            (0..=u8::MAX).zip(&self.tops).filter(|own| split.sends_left(own.0) != missing_left);
        let categories: Vec<f32> = apart.map(|(_, &category)| category).collect();
        Node::split(split.feature, 0.0, missing_left, 0).with_subset(&categories, details)
    }
}

/// The bins of some `rows` of a host matrix that was not ranked, one feature after another.
pub(super) fn by_value(all: &[Bins], x: &Matrix, rows: &[u32]) -> Result<Vec<u8>> {
    let mut table = try_table(all.len(), rows.len())?;
    map_each(
        table.chunks_mut(rows.len().max(1)).zip(all).enumerate(),
        |(feature, (column, bins))| {
            let cuts = (0..bins.thresholds.len()).filter(|_| !bins.is_plain());
            let cuts: Vec<Node> = cuts.map(|bin| bins.cut(0, bin, false)).collect();
            map_each(
                column.chunks_mut(PIECE_ROWS).zip(rows.chunks(PIECE_ROWS)),
                |(column, rows)| {
                    for (bin, &row) in column.iter_mut().zip(rows) {
                        let (cell, place) =
                            (x.cell(row as usize, feature), (x, row as usize, feature));
                        *bin = match cuts.is_empty() || cell.is_nan() {
                            true => bins.of(cell),
                            false => cuts
                                .partition_point(|cut| cut.goes_right_exactly(cell, &[], place))
                                as u8,
                        };
                    }
                },
            );
        },
    );
    Ok(table)
}
