//! The 16 bytes of a node, the same in memory, on the GPU (kernels/node.cuh) and in a file.

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, require};

const LEAF: u32 = 1 << 31;
const MISSING_LEFT: u32 = 1 << 30;
const DETAILED: u32 = 1 << 31;
const PENDING: u32 = u32::MAX;

/// | Kind | `value` | `tag` | `link` |
/// |---|---|---|---|
/// | split | threshold | feature, and where NaN goes | left child; the right one follows it |
/// | plain leaf | its one target or label | rows | whole weight |
/// | detailed leaf | first output, or number of classes | rows | offset of its details |
/// | pending leaf, only during a fit | its first entry | rows | all ones |
///
/// Details are the weight, the impurity, and then either the other outputs or pairs of channel and
/// fraction. Children always come after their parent.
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
        self.tag & (MISSING_LEFT - 1)
    }

    #[inline]
    pub fn missing_left(&self) -> bool {
        self.tag & MISSING_LEFT != 0
    }

    /// A split's children, left first.
    pub fn children(&self) -> Option<[usize; 2]> {
        (!self.is_leaf()).then(|| [self.link as usize, self.link as usize + 1])
    }

    /// Whether a split sends a row whose feature is `x` to its right child.
    #[inline]
    pub fn goes_right(&self, x: f32) -> bool {
        (f64::from(x) > self.value) | (x.is_nan() & !self.missing_left())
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
