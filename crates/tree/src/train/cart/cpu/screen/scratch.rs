//! Memory that one search after another reuses.

use super::keys::Bins;
use super::orders::Orders;
use crate::numeric::sort::Sorter;
use crate::train::cart::cpu::lanes::Ints;

#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) orders: Orders,
    /// The bits of each cut's estimate or each bin's bound; negative where there is no cut.
    pub(super) estimates: Vec<Ints>,
    pub(super) counter: Counter,
    pub(super) binnings: Vec<Binning>,
    pub(super) window: Window,
    /// A bit for each row that goes left.
    pub(super) lefts: Vec<u8>,
}

/// One order's bins.
#[derive(Clone, Copy)]
pub(super) struct Binning {
    pub bins: Bins,
    /// Where their bounds start and end, in lanes.
    pub start: usize,
    pub end: usize,
    /// The highest bound.
    pub top: i32,
}

/// The weight and the residual of eight bins, in turn.
pub(super) type Counts = [Ints; 2];

/// Memory to count one order after another.
#[derive(Default)]
pub(super) struct Counter {
    /// All zero between orders.
    pub counts: Vec<Counts>,
    /// A block of rows: their bins, and then their weights and residuals in turn.
    pub ready: Vec<[Ints; 3]>,
    /// The weight of each class in each bin.
    pub by_class: Vec<Ints>,
}

/// Memory for the rows of one window after another.
#[derive(Default)]
pub(super) struct Window {
    pub items: Vec<u64>,
    pub sorter: Sorter,
}
