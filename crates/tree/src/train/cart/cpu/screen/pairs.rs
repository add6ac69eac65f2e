//! Screens a small node by comparing every pair of rows, which takes no sort and no branch.

use bytemuck::cast_slice;

use super::node::Screened;
use super::orders::Orders;
use super::scratch::Scratch;
use super::targets::Targets;
use crate::train::cart::cpu::cut::Cut;
use crate::train::cart::cpu::lanes::{Ints, LANES, first, set_bits};

/// The most rows of a small node.
pub(super) const MAX_SMALL_ROWS: usize = 48;

impl Screened<'_> {
    #[inline(always)]
    pub(super) fn by_pairs(
        &self,
        targets: &impl Targets,
        Scratch { orders, estimates, .. }: &mut Scratch,
        best: &mut Cut,
    ) {
        let buffer = first(estimates, 2 * orders.list.len() * self.cells.width());
        match self.cells.rows {
            2 => self.two_rows(targets, orders, best),
            ..=4 => self.padded_to::<4>(targets, orders, buffer, best),
            5..=8 => self.padded_to::<8>(targets, orders, buffer, best),
            9..=16 => self.padded_to::<16>(targets, orders, buffer, best),
            17..=24 => self.padded_to::<24>(targets, orders, buffer, best),
            25..=32 => self.padded_to::<32>(targets, orders, buffer, best),
            33..=40 => self.padded_to::<40>(targets, orders, buffer, best),
            _ => self.padded_to::<MAX_SMALL_ROWS>(targets, orders, buffer, best),
        }
    }

    /// Every order has the same one cut.
    #[inline(always)]
    fn two_rows(&self, targets: &impl Targets, orders: &Orders, best: &mut Cut) {
        let score = targets.score(self, &targets.of_rows(self, 1), 1);
        // Of two orders of one feature, the first wins.
        if let Some(order) = orders.list.iter().min_by_key(|order| self.key.priority(order.feature))
        {
            let keys = orders.keys(self, order);
            self.offer(order, keys.at(0).min(keys.at(1)), score, best);
        }
    }

    #[inline(always)]
    fn padded_to<const ROWS: usize>(
        &self,
        targets: &impl Targets,
        orders: &Orders,
        buffer: &mut [Ints],
        best: &mut Cut,
    ) {
        let (width, (keys, estimates)) =
            (ROWS.div_ceil(LANES), buffer.split_at_mut(buffer.len() / 2));
        for (order, keys) in orders.list.iter().zip(keys.chunks_exact_mut(width)) {
            let packed = orders.keys(self, order);
            for (keys, &words) in keys.iter_mut().zip(&packed.words[..width]) {
                *keys = packed.field.of(words);
            }
        }
        let guess = targets.estimate_pairs::<ROWS>(self, keys, estimates);
        let mut needed = targets.needed(guess, best.score);
        let mut hopeful = 0;
        for (index, estimates) in estimates.chunks_exact(width).enumerate() {
            hopeful |= u64::from(rows_above(estimates, needed - 1) != 0) << index;
        }
        // Many features part a few rows in the same way, and so have the same score.
        let (all, mut known) = (u64::MAX >> (64 - self.cells.rows), (0, f64::NEG_INFINITY));
        for index in set_bits(hopeful) {
            let order = &orders.list[index];
            let (keys, estimates) =
                (&keys[index * width..][..width], &estimates[index * width..][..width]);
            let mut untried = rows_above(estimates, needed - 1);
            while untried != 0 {
                let key = cast_slice::<_, i32>(keys)[untried.trailing_zeros() as usize];
                let right = rows_above(keys, key);
                untried &= right | !rows_above(keys, key - 1);
                let side = if right & 1 == 0 { right & all } else { !right & all };
                if side != known.0 {
                    let sums = targets.of_rows(self, side);
                    known = (side, targets.score(self, &sums, side.count_ones()));
                    if self.sure_weight > 1 {
                        needed = needed.max(targets.needed(guess, known.1));
                        untried &= rows_above(estimates, needed - 1);
                    }
                }
                self.offer(order, key, known.1, best);
            }
        }
    }
}

/// For each of `ROWS` rows, the sum of the `loads` of the rows whose key is above its own.
#[inline(always)]
pub(super) fn sums_above<const ROWS: usize>(
    keys: &[Ints],
    loads: &[Ints],
) -> [Ints; MAX_SMALL_ROWS / LANES] {
    let mut sums = [Ints::all(0); MAX_SMALL_ROWS / LANES];
    for (&key, &load) in cast_slice(keys).iter().zip(&cast_slice(loads)[..ROWS]) {
        for chunk in 0..ROWS.div_ceil(LANES) {
            sums[chunk] = sums[chunk] + (Ints::all(key).above(keys[chunk]) & Ints::all(load));
        }
    }
    sums
}

/// A bit for each row whose lane is above `limit`.
#[inline(always)]
fn rows_above(lanes: &[Ints], limit: i32) -> u64 {
    let mut rows = 0;
    for (chunk, lanes) in lanes.iter().enumerate() {
        rows |= u64::from(lanes.above(Ints::all(limit)).signs()) << (chunk * LANES);
    }
    rows
}
