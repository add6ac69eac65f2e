//! Counts a node's rows into bins by rank, to save sorting all or most of them.

use std::ops::Add;

use super::measure::Measure;
use super::tallies::{Corners, Tally};
use crate::data::cpu::column::Column;
use crate::data::entry::Entry;
use crate::numeric::sort::{item, key_of, pick, place_of};

const COPIES: usize = 4;

/// Some rows, and their tally or their load.
#[derive(Clone, Copy, Default)]
pub(super) struct Bin<Sums> {
    pub rows: u32,
    pub sums: Sums,
}

impl<Load: Copy + Add<Output = Load>> Bin<Load> {
    #[inline(always)]
    fn add(&mut self, rows: u32, load: Load) {
        *self = Self { rows: self.rows + rows, sums: self.sums + load };
    }
}

/// Each bin is for 2^`shift` ranks in a row, and has a part for each of the tally's channels.
#[derive(Default)]
pub(super) struct Bins<T: Tally> {
    parts: Vec<Bin<T::Load>>,
    shift: u32,
    /// The bins that hold any rows, in order, as items with their lowest possible rank.
    pub filled: Vec<u64>,
}

impl<T: Tally> Bins<T> {
    /// Counts `items`, whose ranks lie in `low..=high`.
    pub fn count(&mut self, tally: &T, items: &[u64], [low, high]: [u32; 2], shift: u32) {
        let channels = channels(tally);
        let parts = self.clear((((high - low) >> shift) as usize + 1) * channels);
        for &item in items {
            let (channel, load) = tally.load(place_of(item));
            parts[((key_of(item) - low) >> shift) as usize * channels + channel].add(1, load);
        }
        self.list_filled(channels, low, shift);
    }

    /// Counts `entries` straight from `column`, with a bin for each of its ranks.
    pub fn count_column(&mut self, tally: &T, column: &Column, entries: &[Entry]) {
        // Where parts are few, rows take turns at several copies, so that one need not wait for the
        // last one's addition.
        let channels = channels(tally);
        let count = (column.top() as usize + 1) * channels;
        let copies = if entries.len() >= 16 * COPIES * count && count <= 64 { COPIES } else { 1 };
        let parts = self.clear(count * copies);
        column.visit(entries, |place, rank| {
            let (channel, load) = tally.load(place);
            parts[(place & (copies - 1)) * count + rank as usize * channels + channel].add(1, load);
        });
        let (first, others) = parts.split_at_mut(count);
        for (copy, part) in others.iter().zip((0..count).cycle()) {
            first[part].add(copy.rows, copy.sums);
        }
        self.parts.truncate(count);
        self.list_filled(channels, 0, 0);
    }

    fn clear(&mut self, parts: usize) -> &mut [Bin<T::Load>] {
        self.parts.clear();
        self.parts.resize(parts, Bin::default());
        &mut self.parts
    }

    #[inline(always)]
    fn list_filled(&mut self, channels: usize, low: u32, shift: u32) {
        self.shift = shift;
        let bins = self.parts.chunks_exact(channels).enumerate().map(|(bin, parts)| {
            let any_rows = parts.iter().fold(0, |rows, part| rows | part.rows) > 0;
            (item(low + ((bin as u32) << shift), bin * channels), any_rows)
        });
        pick(&mut self.filled, bins);
    }

    /// Adds the bin whose parts start at `place` to `left`, and returns its rows.
    #[inline(always)]
    pub fn add(&self, tally: &T, node: &Measure, left: &mut T::Left, place: usize) -> u32 {
        let mut rows = 0;
        for (channel, part) in self.parts[place..][..channels(tally)].iter().enumerate() {
            tally.add(node, left, (channel, part.sums));
            rows += part.rows;
        }
        rows
    }

    /// The least range of ranks that holds every cut that could score `needed`, and the rows ahead
    /// of it. `find_windows` in kernels/cart/large/window.cuh says why the corners of a bin are enough.
    pub fn window(
        &self,
        tally: &T,
        node: &Measure,
        corners: Corners<T::Load>,
        needed: f64,
    ) -> Option<([u32; 2], Bin<T::Left>)> {
        // Rounding moves a gain by less than 1e-12 of the node's weight.
        let needed = needed - 1e-10 * node.real_weight(node.weight) / T::gain(node, 1.0);
        let score = |left: &T::Left| {
            let is_cut = T::weight(left) != 0 && T::weight(left) != node.weight;
            if is_cut { tally.score(node, left) } else { 0.0 }
        };
        let (mut ahead, mut window) = (Bin::<T::Left>::default(), None);
        let mut start_is_enough = 0.0 >= needed;
        for &filled in &self.filled {
            let (place, before) = (place_of(filled), ahead.clone());
            let mut enough = start_is_enough;
            for load in corners(self.parts[place].sums) {
                let mut corner = before.sums.clone();
                tally.add(node, &mut corner, (0, load));
                enough |= score(&corner) >= needed;
            }
            ahead.rows += self.add(tally, node, &mut ahead.sums, place);
            start_is_enough = score(&ahead.sums) >= needed;
            if enough | start_is_enough {
                let (ranks, _) = window.get_or_insert(([key_of(filled); 2], before));
                ranks[1] = key_of(filled) + ((1 << self.shift) - 1);
            }
        }
        window
    }
}

#[inline(always)]
fn channels(tally: &impl Tally) -> usize {
    tally.channels().expect("only a tally with channels is counted")
}
