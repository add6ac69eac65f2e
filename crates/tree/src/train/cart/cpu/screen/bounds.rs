//! Screens a larger node by counting its rows into bins, and bounding the estimates in each.

use bytemuck::{cast_ref, cast_slice_mut};

use super::keys::Keys;
use super::lanes::{Floats, Ints, LANES, first};
use super::node::Screened;
use super::scratch::{Binning, Counter, Counts, Scratch};
use crate::numeric::fixed::bit_length;
use crate::train::cart::cpu::cut::Cut;

/// Chance moves a residual by the root of the rows, so two classes take this many bins for that root.
/// A regression's corners are looser, and its bins take this many rows.
const BINS_A_ROOT: usize = 6;
const ROWS_A_BIN: usize = 2;
const MAX_BINS: usize = 768;
/// Up to this many keys get a bin each all the same, if that many rows share each key.
const MAX_EXACT_BINS: usize = 1 << 14;
const ROWS_A_KEY: usize = 16;
/// How many lanes of rows are made ready to count at once.
const BLOCK: usize = 32;
/// Where bins are few, rows take turns at this many copies, so that one need not wait for the last
/// one's addition.
const COPIES: usize = 4;

impl Screened<'_> {
    #[inline(always)]
    pub(super) fn by_bins(&self, scratch: &mut Scratch, best: &mut Cut) {
        let Scratch { orders, estimates, counter, binnings, window, .. } = scratch;
        let (mut guess, mut start) = (Ints::all(-1), 0);
        binnings.clear();
        for order in &orders.list {
            let keys = orders.keys(self, order);
            let [low, high] = if keys.field.mask == 1 { [0, 1] } else { keys.range() };
            let shift = self.shift_for((high - low) as usize);
            let end = start + ((high - low) >> shift) as usize / LANES + 1;
            let counts = if high - low == 1 {
                self.count_first(keys, low, counter)
            } else {
                self.count(keys, low, shift, end - start, counter)
            };
            let bounds = &mut first(estimates, end)[start..];
            let top = match shift {
                0 => self.bound::<false>(counts, bounds, &mut guess),
                _ => self.bound::<true>(counts, bounds, &mut guess),
            };
            binnings.push(Binning { low, shift, start, end, top });
            start = end;
        }
        let guess = guess.greatest();
        let mut needed = self.residuals.needed(guess, best.score);
        for (order, binning) in orders.list.iter().zip(binnings) {
            if binning.top >= needed {
                let bounds = &estimates[binning.start..binning.end];
                self.search_windows(
                    order,
                    orders.keys(self, order),
                    (binning, bounds),
                    needed,
                    window,
                    best,
                );
                needed = self.residuals.needed(guess, best.score);
            }
        }
    }

    /// Narrow bins cost more to bound, and wide ones leave more rows to sort.
    #[inline(always)]
    fn shift_for(&self, span: usize) -> i32 {
        let rows = self.cells.rows;
        let bins = match self.residuals.is_binary {
            true => (rows as f32).sqrt() as usize * BINS_A_ROOT,
            false => rows / ROWS_A_BIN,
        };
        let bins = bins.clamp(2, MAX_BINS);
        // A bin for each key needs no corners and no sort.
        let exact_bins = (2 * bins).max(MAX_EXACT_BINS.min(rows / ROWS_A_KEY));
        if span <= exact_bins { 0 } else { bit_length((span as u32 / bins as u32).into()) }
    }

    /// Counts into `width` lanes of bins for the rows above the mean, and as many for the others.
    #[inline(always)]
    fn count<'c>(
        &self,
        keys: Keys,
        low: i32,
        shift: i32,
        width: usize,
        Counter { counts, ready }: &'c mut Counter,
    ) -> &'c mut [Counts] {
        let copies = if width <= 4 && keys.words.len() >= 16 * width { COPIES } else { 1 };
        let counts = first(counts, 2 * width * copies);
        let ready = first(ready, BLOCK);
        let half = Ints::all((width * LANES) as i32);
        let copy = (Ints::numbered() & Ints::all(copies as i32 - 1)) * (half + half);
        let (weights, residuals) = self.residuals.lanes();
        let bins: &mut [u64] = cast_slice_mut(counts);
        let blocks =
            keys.words.chunks(BLOCK).zip(weights.chunks(BLOCK)).zip(residuals.chunks(BLOCK));
        for ((words, weights), residuals) in blocks {
            let rows = words.iter().zip(weights).zip(residuals);
            let ready = &mut ready[..words.len()];
            for (((&words, &weight), &residual), ready) in rows.zip(&mut *ready) {
                let bin = (keys.field.of(words) - Ints::all(low)) >> Ints::all(shift);
                let [loads, more] = weight.zip(residual);
                *ready = [bin + (Ints::all(0).above(residual) & half) + copy, loads, more];
            }
            for [places, loads @ ..] in &*ready {
                let (places, loads): (&[u32; LANES], &[u64; LANES]) =
                    (cast_ref(places), cast_ref(loads));
                for lane in 0..LANES {
                    // SAFETY: `width` lanes of bins reach the highest key.
                    let bin = unsafe { bins.get_unchecked_mut(places[lane] as usize) };
                    *bin = bin.wrapping_add(loads[lane]);
                }
            }
        }
        let (counts, others) = counts.split_at_mut(2 * width);
        for other in others.chunks_exact_mut(2 * width) {
            for (count, other) in counts.iter_mut().zip(other) {
                *count = [count[0] + other[0], count[1] + other[1]];
                *other = [Ints::all(0); 2];
            }
        }
        counts
    }

    /// As `count`, where there are two keys and so only the first one's bin matters.
    #[inline(always)]
    fn count_first<'c>(&self, keys: Keys, low: i32, counter: &'c mut Counter) -> &'c mut [Counts] {
        let (weight, residual) = self.residuals.rounded_up_to(keys, low);
        let counts = first(&mut counter.counts, 2);
        counts[0][0] = Ints::new([weight, residual, 0, 0, 0, 0, 0, 0]);
        counts
    }

    /// Empties `counts`, and gives each bin the estimate of the cut after it, or if bins are `WIDE`
    /// the highest of that and its corners. Raises `guess`, and returns the highest bound.
    ///
    /// However a bin's rows are ordered, weight and residual stay within a polygon: the residual rises no
    /// faster than the greatest target allows, and no further than the rows above the mean can take
    /// it, and likewise down. The estimate is convex, so it is highest at a corner or an end.
    #[inline(always)]
    fn bound<const WIDE: bool>(
        &self,
        counts: &mut [Counts],
        bounds: &mut [Ints],
        guess: &mut Ints,
    ) -> i32 {
        let node = self.residuals;
        let (all, drift) = (Floats::all(node.all.weight as i32 as f32), Floats::all(node.drift));
        let (per_fall, per_rise) =
            (Floats::all(1.0 / node.reach[0]), Floats::all(1.0 / node.reach[1]));
        let (ups, downs) = counts.split_at_mut(bounds.len());
        let (mut weight, mut residual, mut top) = (Ints::all(0), Ints::all(0), Ints::all(-1));
        for ((up, down), bound) in ups.iter_mut().zip(downs).zip(bounds) {
            let [own_weight, own_residual] = Ints::unzip([up[0] + down[0], up[1] + down[1]]);
            let rise = Ints::unzip(*up)[1];
            (*up, *down) = ([Ints::all(0); 2], [Ints::all(0); 2]);
            weight = weight.last() + own_weight.running_sums();
            residual = residual.last() + own_residual.running_sums();
            let end = weight.real();
            *bound = node.estimate(end, residual).bits();
            *guess = guess.max(*bound | self.is_lighter(weight, self.sure_weight));
            if WIDE {
                // The drift can add up to 1 for each unit of weight, either way.
                let (own, start) = (own_weight.real(), (weight - own_weight).real());
                let peak = (residual - own_residual + rise).real() + (own - drift * start);
                let trough = (residual - rise).real() - (own + drift * end);
                let rising = (rise.real() + own) * per_rise;
                let falling = ((rise - own_residual).real() + own + drift * own) * per_fall;
                let (ahead, behind) = (all - start, all - end);
                let at_peak = node
                    .product(start + rising, ahead - rising)
                    .min(node.product(end - falling, behind + falling));
                let at_trough = node
                    .product(start + falling, ahead - falling)
                    .min(node.product(end - rising, behind + rising));
                *bound = bound.max((peak * peak / at_peak).max(trough * trough / at_trough).bits());
            } else {
                *bound = *bound
                    | self.is_lighter(weight, self.possible_weight)
                    | own_weight.equals(Ints::all(0));
            }
            top = top.max(*bound);
        }
        top.greatest()
    }
}
