//! The nodes of a growing tree, and how a split of one is scored.
//!
//! kernels/boost/split.cuh has the same structs and the same arithmetic.

use std::ops::{Add, Sub};

use woodlot_gpu::device_struct;

use crate::numeric::fixed::{exponent_above, power2};
use crate::numeric::lanes::to_real;
use crate::numeric::random::Key;
use crate::train::boost::job::Job;
use crate::train::boost::loss::Slope;
use crate::train::boost::params::Histogram;
use crate::train::cart::params::MaxFeatures;

/// The bins that a feature can have, with that of its missing values.
pub(super) const BINS: usize = 256;

/// Stands for no node.
pub(super) const NONE: u32 = u32::MAX;

/// A gain below this share of its node's score may be nothing but rounding.
const LEAST_GAIN: f64 = 1.0 / (1u64 << 48) as f64;

device_struct! {
    #[derive(Default, Debug, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Sums {
        pub gradient: i64,
        pub hessian: i64,
        pub rows: i64,
    }

    pub(super) struct Feature {
        /// How many bins its values have, which is also the bin of its missing ones.
        pub bins: u32,
        pub is_categorical: u32,
        /// Whether any training row misses it.
        pub has_missing: u32,
        /// Its monotonic constraint.
        pub sign: i32,
    }

    /// What holds for all trees of a fit.
    pub(super) struct Rules {
        pub l2: f64,
        pub learning_rate: f64,
        pub feature_share: f64,
        /// A round takes the rows whose draw is at most this.
        pub last_drawn: u64,
        pub min_leaf_rows: u32,
        pub max_depth: u32,
        pub max_splits: u32,
        pub is_monotonic: u32,
    }

    /// How one tree's gradients and hessians become whole numbers, and two limits in those units.
    #[derive(bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Units {
        pub gradient: f64,
        pub hessian: f64,
        pub l2: f64,
        pub min_hessian: f64,
    }

    #[derive(Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Split {
        /// A bit for each bin.
        pub goes_left: [u32; 8],
        pub feature: u32,
        /// The last bin that goes left, unless the feature is categorical.
        pub bin: u32,
        pub left: Sums,
        /// The higher the better.
        pub score: f64,
    }

    #[derive(Default, bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct GrowingNode {
        /// Its best split, and what that gains; 0 if it has none.
        pub split: Split,
        pub gain: f64,
        pub sums: Sums,
        /// Its value in the tree's units, and the bounds that monotonic constraints set on that.
        pub value: f64,
        pub lower: f64,
        pub upper: f64,
        /// What it would add to its rows' scores.
        pub step: f64,
        pub key: u64,
        pub parent: u32,
        /// The left one, which the right one follows; 0 for a leaf.
        pub children: u32,
        pub depth: u32,
        /// Only for the GPU: where its rows start in their list, and where its histogram is kept.
        pub start: u32,
        pub slot: u32,
        pub padding: u32,
    }
}

impl Add for Sums {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let Self { gradient, hessian, rows } = other;
        Self {
            gradient: self.gradient + gradient,
            hessian: self.hessian + hessian,
            rows: self.rows + rows,
        }
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + Self { gradient: -other.gradient, hessian: -other.hessian, rows: -other.rows }
    }
}

impl Rules {
    pub fn new(job: &Job, histogram: &Histogram) -> Self {
        let (params, tree) = (job.params, &job.params.tree);
        let narrow = |limit: usize| limit.min(i32::MAX as usize) as u32;
        let max_splits = narrow(tree.max_leaf_nodes.map_or(usize::MAX, |leaves| leaves - 1));
        Self {
            l2: histogram.l2_regularization + 1e-15,
            learning_rate: params.learning_rate,
            feature_share: if let MaxFeatures::Fraction(own) = tree.max_features {
                own
            } else {
                1.0
            },
            last_drawn: (params.subsample * power2(64)) as u64,
            min_leaf_rows: narrow(tree.min_samples_leaf),
            max_depth: narrow(tree.max_depth.unwrap_or(usize::MAX)).min(max_splits),
            max_splits,
            is_monotonic: tree.monotonic.iter().any(|&sign| sign != 0).into(),
        }
    }

    #[inline]
    pub fn draws(&self, key: Key, row: usize) -> bool {
        self.last_drawn == u64::MAX || key.at(row as u64) <= self.last_drawn
    }

    /// The most splits that a tree on `rows` rows could have, were its leaves not limited.
    pub fn possible_splits(&self, rows: usize) -> usize {
        ((1usize << self.max_depth.min(40)) - 1).min(rows / self.min_leaf_rows as usize)
    }

    pub fn may_split(&self, node: &GrowingNode) -> bool {
        node.depth < self.max_depth && node.sums.rows >= 2 * i64::from(self.min_leaf_rows)
    }
}

impl Units {
    /// `sizes` are the sums of the sizes of all gradients and hessians. Each gets 62 bits.
    pub fn new(sizes: Slope, rules: &Rules) -> Self {
        let [gradient, hessian] = sizes.map(|size| power2(62 - exponent_above(size)));
        Self { gradient, hessian, l2: rules.l2 * hessian, min_hessian: 1e-3 * hessian }
    }

    /// How far a Newton step lowers twice the loss of these rows.
    pub fn fall(&self, sums: Sums) -> f64 {
        let gradient = sums.gradient as f64 / self.gradient;
        gradient * (gradient / ((sums.hessian as f64 + self.l2) / self.hessian))
    }
}

impl Split {
    #[inline]
    pub fn sends_left(&self, bin: u8) -> bool {
        self.goes_left[usize::from(bin / 32)] >> (bin % 32) & 1 == 1
    }
}

impl GrowingNode {
    /// As in scikit-learn, its value stays 0.
    pub fn root(key: Key) -> Self {
        let (lower, upper) = (f64::NEG_INFINITY, f64::INFINITY);
        Self { lower, upper, key: key.0, parent: NONE, ..Self::default() }
    }

    /// The value of a child that has these `sums`.
    #[inline(always)]
    fn value_of(&self, sums: Sums, units: &Units) -> f64 {
        let value = -to_real(sums.gradient) / (to_real(sums.hessian) + units.l2);
        let value = if value < self.lower { self.lower } else { value };
        if value > self.upper { self.upper } else { value }
    }

    /// The score of the split that sends `left` left, or minus infinity if it is not allowed. No
    /// branch depends on `left`, so that a loop can score several splits at once.
    /// `sign` is the feature's constraint, if any feature has one.
    #[inline(always)]
    pub fn score(&self, left: Sums, sign: Option<i32>, rules: &Rules, units: &Units) -> f64 {
        let (right, least_rows) = (self.sums - left, i64::from(rules.min_leaf_rows));
        let (left_hessian, right_hessian) = (to_real(left.hessian), to_real(right.hessian));
        let mut is_allowed = (left.rows >= least_rows) & (right.rows >= least_rows);
        is_allowed &= (left_hessian >= units.min_hessian) & (right_hessian >= units.min_hessian);
        let (a, b) = (to_real(left.gradient), to_real(right.gradient));
        let score = if let Some(sign) = sign {
            let (c, d) = (self.value_of(left, units), self.value_of(right, units));
            is_allowed &= f64::from(sign) * (d - c) >= 0.0;
            -(a * c + b * d)
        } else {
            let (c, d) = (left_hessian + units.l2, right_hessian + units.l2);
            (a * a * d + b * b * c) / (c * d)
        };
        if is_allowed { score } else { f64::NEG_INFINITY }
    }

    /// Takes `split` as its best, if that gains anything.
    pub fn choose(&mut self, split: Split) {
        let own = -(self.sums.gradient as f64) * self.value;
        if split.score - own > own.abs() * LEAST_GAIN {
            (self.split, self.gain) = (split, split.score - own);
        }
    }

    /// The two sides of its split, given its own `number` and its feature's constraint.
    pub fn children(&self, number: usize, sign: i32, rules: &Rules, units: &Units) -> [Self; 2] {
        let sums = [self.split.left, self.sums - self.split.left];
        let values = sums.map(|sums| self.value_of(sums, units));
        let middle = (values[0] + values[1]) / 2.0;
        [0, 1].map(|side| {
            let rise = if side == 0 { -sign } else { sign };
            Self {
                sums: sums[side],
                value: values[side],
                lower: if rise > 0 { middle } else { self.lower },
                upper: if rise < 0 { middle } else { self.upper },
                step: values[side] * units.hessian / units.gradient * rules.learning_rate,
                key: Key(self.key).child(side == 1).0,
                parent: number as u32,
                depth: self.depth + 1,
                ..Self::default()
            }
        })
    }
}
