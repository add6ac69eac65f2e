//! Scores exactly the cuts in the bins that could hold the best.

use super::keys::{Bins, Keys, MISSING_FIRST, Order};
use super::node::Screened;
use super::scratch::Window;
use super::targets::Targets;
use crate::numeric::sort::{item, key_of, place_of};
use crate::train::cart::cpu::cut::Cut;
use crate::train::cart::cpu::lanes::{Ints, LANES, set_bits};

/// A window costs a pass over the node, so it spans gaps of up to one in this many bins.
const GAP_SHARE: usize = 16;

impl Screened<'_> {
    #[inline(always)]
    pub(super) fn search_windows<T: Targets>(
        &self,
        targets: &T,
        order: (&Order, Keys),
        (bins, bounds): (Bins, &[Ints]),
        needed: i32,
        buffer: &mut Window,
        best: &mut Cut,
    ) {
        let gap = 2 + bounds.len() * LANES / GAP_SHARE;
        let mut from = 0;
        loop {
            let mut window: Option<[usize; 2]> = None;
            'bins: for (chunk, bounds) in bounds.iter().enumerate().skip(from / LANES) {
                for lane in set_bits(bounds.above(Ints::all(needed - 1)).signs().into()) {
                    let bin = chunk * LANES + lane;
                    match &mut window {
                        None if bin < from => {}
                        None => window = Some([bin; 2]),
                        Some([_, last]) if bin - *last <= gap => *last = bin,
                        Some(_) => break 'bins,
                    }
                }
            }
            let Some([first, last]) = window else { return };
            let start = |bin: usize| {
                let key = i64::from(bins.low) + ((bin as i64) << bins.shift);
                key.min(i64::from(i32::MAX) - 1) as i32
            };
            let limits = match bins.shift {
                0 => [start(first), start(last)],
                _ => [start(first) - 1, start(last + 1 + usize::from(T::BOUNDS_NEXT_START)) - 1],
            };
            self.search_window(targets, order, limits, buffer, best);
            from = last + 1;
        }
    }

    /// Scores the cut after the last key up to `low`, and the cut after each key up to `high`.
    #[inline(always)]
    fn search_window(
        &self,
        targets: &impl Targets,
        (order, keys): (&Order, Keys),
        [low, high]: [i32; 2],
        Window { items, sorter }: &mut Window,
        best: &mut Cut,
    ) {
        let all = self.cells.rows;
        let (mut past, mut before) = (Ints::all(0), Ints::all(MISSING_FIRST));
        items.clear();
        for (block, words) in keys.words.chunks(64 / LANES).enumerate() {
            let mut within = 0;
            for (chunk, &words) in words.iter().enumerate() {
                let key = keys.field.of(words);
                let is_past = key.above(Ints::all(low));
                (past, before) = (past - is_past, before.max(key | is_past));
                let is_within = is_past & Ints::all(high + 1).above(key);
                within |= u64::from(is_within.signs()) << (chunk * LANES);
            }
            for place in set_bits(within).map(|bit| block * 64 + bit).filter(|&place| place < all) {
                items.push(item((keys.at(place) - low) as u32, place));
            }
        }
        let spare = if keys.at(all - 1) > low { keys.words.len() * LANES - all } else { 0 };
        let mut rows = (all + spare) as u32 - past.sum() as u32;
        let (mut sums, mut last) = (targets.up_to(self, keys, low), before.greatest());
        sorter.sort(items, 0, (high - low) as u32);
        for &item in items.iter() {
            let key = low + key_of(item) as i32;
            if key != last {
                self.offer(order, last, targets.score(self, &sums, rows), best);
            }
            targets.add(self, &mut sums, place_of(item));
            (rows, last) = (rows + 1, key);
        }
        self.offer(order, last, targets.score(self, &sums, rows), best);
    }
}
