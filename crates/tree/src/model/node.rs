//! The 16 bytes of a node, the same in memory, on the GPU (kernels/common/node.cuh) and in a file.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::data::matrix::Matrix;
use crate::data::wide::FINE;
use crate::error::{Result, require};

const LEAF: u32 = 1 << 31;
const MISSING_LEFT: u32 = 1 << 30;
const WIDE: u32 = 1 << 29;
const NEGATIVE: u32 = 1 << 28;
const SUBSET: u32 = 1 << 27;
/// The one bit has a meaning for subset splits, and another for wide ones.
const LISTED: u32 = FINE;
const DETAILED: u32 = 1 << 31;
const PENDING: u32 = u32::MAX;

/// | Kind | `value` | `tag` | `link` |
/// |---|---|---|---|
/// | split | threshold | feature, and where NaN goes | left child; the right one follows it |
/// | wide split | the size of a whole threshold, as a `u64` | also a mark, and the sign | the same |
/// | fine split | a threshold for float64 values | a wide split's mark, and a second | the same |
/// | subset split | a bit for each category from 0 to 63, as a `u64` | as a split, and a mark | the same |
/// | listed subset split | the offset and length of its categories in the details | also a second mark | the same |
/// | plain leaf | its one target or label | rows | whole weight |
/// | detailed leaf | first output, or number of classes | rows | offset of its details |
/// | pending leaf, only during a fit | its first entry | rows | all ones |
///
/// Details are the weight, the impurity, and then either the other outputs or pairs of channel and
/// fraction. Children always come after their parent.
///
/// A subset's categories go to the side where NaN does not, and all other values go with NaN.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Node {
    pub value: f64,
    pub tag: u32,
    pub link: u32,
}

impl Node {
    /// Weights and offsets in a leaf stay below this.
    pub const LINK_LIMIT: u32 = DETAILED;

    pub fn check_offset(offset: usize) -> Result<()> {
        require!(
            offset < Self::LINK_LIMIT as usize - 1,
            "one tree's leaves would pass 16 GiB; raise min_samples_leaf or lower max_depth"
        );
        Ok(())
    }

    pub fn split(feature: u32, threshold: f64, missing_left: bool, left: u32) -> Self {
        let tag = feature | if missing_left { MISSING_LEFT } else { 0 };
        Self { value: threshold, tag, link: left }
    }

    /// This split as a wide one, which sends whole numbers up to `threshold` left.
    pub fn with_whole_threshold(self, threshold: i128) -> Self {
        let tag = self.tag | WIDE | if threshold < 0 { NEGATIVE } else { 0 };
        Self { value: f64::from_bits(threshold.unsigned_abs() as u64), tag, ..self }
    }

    /// This split as a fine one, which compares a value before it is rounded to `f32`.
    pub fn into_fine(self) -> Self {
        Self { tag: self.tag | WIDE | FINE, ..self }
    }

    #[inline]
    pub fn is_fine(&self) -> bool {
        self.tag & (LEAF | WIDE | FINE) == WIDE | FINE
    }

    /// The feature of a wide or a fine split. That of a fine one has the bit [`FINE`] too.
    #[inline]
    pub fn exact_feature(&self) -> Option<u32> {
        (self.tag & (LEAF | WIDE) == WIDE).then_some(self.feature() | self.tag & FINE)
    }

    /// This split as a subset split on `categories`, which rise. It may append them to `details`.
    pub fn with_subset(self, categories: &[f32], details: &mut Vec<f64>) -> Result<Self> {
        let mask = categories.iter().try_fold(0, |mask, &own| Some(mask | bit_of(own)?));
        if let Some(mask) = mask {
            return Ok(Self { value: f64::from_bits(mask), tag: self.tag | SUBSET, ..self });
        }
        let start = details.len();
        details.extend(categories.iter().map(|&own| f64::from(own)));
        Self::check_offset(details.len())?;
        Ok(self.with_list(start..details.len()))
    }

    pub fn with_list(self, list: Range<usize>) -> Self {
        let value = f64::from_bits((list.start as u64) << 32 | list.len() as u64);
        Self { value, tag: self.tag | SUBSET | LISTED, ..self }
    }

    #[inline]
    pub fn is_subset(&self) -> bool {
        self.tag & (LEAF | SUBSET) == SUBSET
    }

    /// Where its categories lie in the details, if this is a listed subset split.
    #[inline]
    pub fn list(&self) -> Option<Range<usize>> {
        let (start, length) = (self.value.to_bits() >> 32, self.value.to_bits() as u32);
        (self.is_subset() && self.tag & LISTED != 0)
            .then(|| start as usize..start as usize + length as usize)
    }

    /// A subset split's categories, rising.
    pub fn categories(&self, details: &[f64]) -> Vec<f32> {
        match self.list() {
            Some(list) => details[list].iter().map(|&own| own as f32).collect(),
            None => (0..64u8)
                .filter(|bit| self.value.to_bits() >> bit & 1 == 1)
                .map(f32::from)
                .collect(),
        }
    }

    #[inline]
    pub fn subset_has(&self, x: f32, details: &[f64]) -> bool {
        let Some(list) = self.list().map(|list| &details[list]) else {
            return self.value.to_bits() & bit_of(x).unwrap_or(0) != 0;
        };
        list.get(list.partition_point(|&own| own < f64::from(x))) == Some(&f64::from(x))
    }

    pub fn with_feature(self, feature: u32) -> Self {
        Self { tag: self.tag - self.feature() + feature, ..self }
    }

    pub fn with_missing_left(self) -> Self {
        Self { tag: self.tag | MISSING_LEFT, ..self }
    }

    pub fn plain(value: f64, rows: u32, weight: u32) -> Self {
        Self { value, tag: LEAF | rows, link: weight }
    }

    pub fn detailed(value: f64, rows: u32, offset: u32) -> Self {
        Self { value, tag: LEAF | rows, link: DETAILED | offset }
    }

    pub fn pending(start: u32, rows: u32) -> Self {
        Self { value: start.into(), tag: LEAF | rows, link: PENDING }
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.tag & LEAF != 0
    }

    pub fn is_pending(&self) -> bool {
        self.is_leaf() && self.link == PENDING
    }

    #[inline]
    pub fn feature(&self) -> u32 {
        self.tag & (LISTED - 1)
    }

    /// The greatest whole number that goes left, if this is a wide split.
    #[inline]
    pub fn whole_threshold(&self) -> Option<i128> {
        let size = i128::from(self.value.to_bits());
        (self.tag & (LEAF | WIDE | FINE) == WIDE).then_some(if self.tag & NEGATIVE != 0 {
            -size
        } else {
            size
        })
    }

    /// A split's threshold, as nearly as `f64` holds it. A subset split has NaN.
    pub fn threshold(&self) -> f64 {
        if self.is_subset() {
            return f64::NAN;
        }
        let Some(whole) = self.whole_threshold() else { return self.value };
        // Rounding up would send a value that is just above it to the left.
        let near = whole as f64 + 0.5;
        if near.floor() as i128 > whole { near.next_down() } else { near }
    }

    #[inline]
    pub fn missing_left(&self) -> bool {
        self.tag & MISSING_LEFT != 0
    }

    /// A split's children, left first.
    pub fn children(&self) -> Option<[usize; 2]> {
        (!self.is_leaf()).then(|| [self.link as usize, self.link as usize + 1])
    }

    /// Whether a plain split sends a row whose feature is `x` to its right child.
    #[inline]
    pub fn goes_right(&self, x: f32) -> bool {
        (f64::from(x) > self.value) | (x.is_nan() & !self.missing_left())
    }

    /// As [`Node::goes_right`] for any split. Where `x` does not settle it, the value is read again
    /// from its row and column of a host matrix.
    #[inline]
    pub fn goes_right_exactly(
        &self,
        x: f32,
        details: &[f64],
        (matrix, row, column): (&Matrix, usize, usize),
    ) -> bool {
        if self.is_subset() {
            return self.subset_has(x, details) == self.missing_left();
        } else if self.exact_feature().is_none() {
            return self.goes_right(x);
        }
        let (whole, size) = (self.whole_threshold(), self.value.to_bits() as f32);
        let rounded = whole.map_or(self.value as f32, |whole| if whole < 0 { -size } else { size });
        match whole {
            _ if x != rounded => (x > rounded) | (x.is_nan() & !self.missing_left()),
            Some(whole) => matrix.exact(row, column, x).0 > whole,
            None => matrix.real(row, column) > self.value,
        }
    }

    pub fn rows(&self) -> u32 {
        self.tag & !LEAF
    }

    /// Where a leaf's details start, unless it is plain.
    #[inline]
    pub fn details(&self) -> Option<usize> {
        (self.link & DETAILED != 0).then_some((self.link & !DETAILED) as usize)
    }
}

/// The bit of a category that is a whole number from 0 to 63.
#[inline]
fn bit_of(category: f32) -> Option<u64> {
    let whole = category as u32;
    (whole < 64 && whole as f32 == category).then(|| 1 << whole)
}
