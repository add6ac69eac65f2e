//! Counts a node's rows into bins by rank, to save sorting all or most of them.

use super::column::Column;
use super::measure::Measure;
use super::sort::{item, key_of, place_of};
use super::tallies::{Corners, Merge, Tally};
use crate::sample::Entry;

const COPIES: usize = 4;

/// Some rows, and their tally.
#[derive(Clone, Default)]
pub(super) struct Bin<Left> {
    pub rows: u32,
    pub tally: Left,
}

impl<Left> Bin<Left> {
    #[inline(always)]
    fn add(&mut self, tally: &impl Tally<Left = Left>, node: &Measure, place: usize) {
        self.rows += 1;
        tally.add(node, &mut self.tally, place);
    }
}

/// Each bin is for 2^`shift` ranks in a row.
#[derive(Default)]
pub(super) struct Bins<T: Tally> {
    bins: Vec<Bin<T::Left>>,
    shift: u32,
    /// The bins that hold any rows, in order, as items with their lowest possible rank.
    pub filled: Vec<u64>,
}

impl<T: Tally> Bins<T> {
    /// Counts `items`, whose ranks lie in `low..=high`.
    pub fn count(
        &mut self,
        tally: &T,
        node: &Measure,
        items: &[u64],
        [low, high]: [u32; 2],
        shift: u32,
    ) {
        let bins = self.clear(((high - low) >> shift) as usize + 1);
        for &item in items {
            bins[((key_of(item) - low) >> shift) as usize].add(tally, node, place_of(item));
        }
        self.list_filled(low, shift);
    }

    /// Counts `entries` straight from `column`, with a bin for each of its ranks.
    pub fn count_column(
        &mut self,
        tally: &T,
        node: &Measure,
        merge: Merge<T::Left>,
        column: &Column,
        entries: &[Entry],
    ) {
        // Where bins are few, rows take turns at several copies, so that one need not wait for the
        // last one's addition.
        let ranks = column.missing() as usize + 1;
        let copies = if entries.len() >= 16 * COPIES * ranks && ranks <= 64 { COPIES } else { 1 };
        let bins = self.clear(ranks * copies);
        column.visit(entries, |place, rank| {
            bins[(place & (copies - 1)) * ranks + rank as usize].add(tally, node, place);
        });
        let (first, others) = bins.split_at_mut(ranks);
        for (copy, rank) in others.iter().zip((0..ranks).cycle()) {
            first[rank].rows += copy.rows;
            merge(&mut first[rank].tally, &copy.tally);
        }
        self.bins.truncate(ranks);
        self.list_filled(0, 0);
    }

    fn clear(&mut self, bins: usize) -> &mut [Bin<T::Left>] {
        self.bins.clear();
        self.bins.resize(bins, Bin::default());
        &mut self.bins
    }

    fn list_filled(&mut self, low: u32, shift: u32) {
        self.shift = shift;
        self.filled.resize(self.bins.len(), 0);
        let (filled, mut kept) = (&mut self.filled[..], 0);
        for (place, bin) in self.bins.iter().enumerate() {
            filled[kept] = item(low + ((place as u32) << shift), place);
            kept += usize::from(bin.rows > 0);
        }
        self.filled.truncate(kept);
    }

    /// Adds the bin at `place` to `left`, and returns its rows.
    #[inline]
    pub fn add(&self, merge: Merge<T::Left>, left: &mut T::Left, place: usize) -> u32 {
        merge(left, &self.bins[place].tally);
        self.bins[place].rows
    }

    /// The least range of ranks that holds every cut that could score `needed`, and the rows ahead
    /// of it. `find_windows` in kernels/large/count.cu says why the corners of a bin are enough.
    pub fn window(
        &self,
        tally: &T,
        node: &Measure,
        (merge, corners): (Merge<T::Left>, Corners<T::Left>),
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
            let (bin, before) = (&self.bins[place_of(filled)], ahead.clone());
            let mut enough = start_is_enough;
            for mut corner in corners(&bin.tally) {
                merge(&mut corner, &before.tally);
                enough |= score(&corner) >= needed;
            }
            ahead.rows += self.add(merge, &mut ahead.tally, place_of(filled));
            start_is_enough = score(&ahead.tally) >= needed;
            if enough | start_is_enough {
                let (ranks, _) = window.get_or_insert(([key_of(filled); 2], before));
                ranks[1] = key_of(filled) + ((1 << self.shift) - 1);
            }
        }
        window
    }
}
