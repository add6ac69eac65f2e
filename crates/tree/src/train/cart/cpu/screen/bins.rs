//! Screens a larger node by counting its rows into bins, and bounding the estimates in each.

use super::keys::Bins;
use super::node::Screened;
use super::scratch::{Binning, Scratch};
use super::targets::Targets;
use crate::numeric::fixed::bit_length;
use crate::train::cart::cpu::cut::Cut;
use crate::train::cart::cpu::lanes::{Ints, LANES, first};

const MAX_BINS: usize = 768;
/// Up to this many keys get a bin each all the same, if that many rows share each key.
const MAX_EXACT_BINS: usize = 1 << 14;
const ROWS_A_KEY: usize = 16;
/// How many lanes of rows are made ready to count at once.
pub(super) const BLOCK: usize = 32;

impl Screened<'_> {
    #[inline(always)]
    pub(super) fn by_bins(&self, targets: &impl Targets, scratch: &mut Scratch, best: &mut Cut) {
        let Scratch { orders, estimates, counter, binnings, window, .. } = scratch;
        let (mut guess, mut start) = (Ints::all(-1), 0);
        let wanted = targets.bins().clamp(2, MAX_BINS) as i32;
        // A bin for each key needs no corners and no sort.
        let most_exact = (2 * wanted).max(MAX_EXACT_BINS.min(self.cells.rows / ROWS_A_KEY) as i32);
        binnings.clear();
        for order in &orders.list {
            let keys = orders.keys(self, order);
            let [low, high] = if keys.field.mask == 1 { [0, 1] } else { keys.range() };
            let span = high - low;
            let shift = if span <= most_exact { 0 } else { bit_length((span / wanted) as u64) };
            let (bins, end) =
                (Bins { low, high, shift }, start + (span >> shift) as usize / LANES + 1);
            let bounds = &mut first(estimates, end)[start..];
            let top = targets.bound(self, keys, bins, counter, bounds, &mut guess);
            binnings.push(Binning { bins, start, end, top });
            start = end;
        }
        let guess = guess.greatest();
        let mut needed = targets.needed(guess, best.score);
        for (order, binning) in orders.list.iter().zip(binnings) {
            if binning.top >= needed {
                let bounds = (binning.bins, &estimates[binning.start..binning.end]);
                let order = (order, orders.keys(self, order));
                self.search_windows(targets, order, bounds, needed, window, best);
                needed = targets.needed(guess, best.score);
            }
        }
    }
}

/// Where `width` lanes of bins are few for so many `lanes` of rows, rows take turns at several copies
/// of them, so that one need not wait for the last one's addition.
#[inline(always)]
pub(super) fn copies(width: usize, lanes: usize) -> usize {
    if width <= 8 && lanes >= 8 * width { 4 } else { 1 }
}
