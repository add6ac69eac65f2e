//! Counts weights and residuals into bins, and bounds the estimates in each.

use bytemuck::{cast_ref, cast_slice_mut};

use super::Residuals;
use crate::train::cart::cpu::lanes::{Floats, Ints, LANES, first};
use crate::train::cart::cpu::screen::bins::{BLOCK, copies};
use crate::train::cart::cpu::screen::keys::{Bins, Keys};
use crate::train::cart::cpu::screen::node::Screened;
use crate::train::cart::cpu::screen::scratch::{Counter, Counts};

impl Residuals {
    /// Counts into `width` lanes of bins for the rows above the mean, and as many for the others.
    #[inline(always)]
    pub(super) fn count<'c>(
        &self,
        keys: Keys,
        bins: Bins,
        width: usize,
        Counter { counts, ready, .. }: &'c mut Counter,
    ) -> &'c mut [Counts] {
        let copies = copies(2 * width, keys.words.len());
        let counts = first(counts, 2 * width * copies);
        let ready = first(ready, BLOCK);
        let half = Ints::all((width * LANES) as i32);
        let copy = (Ints::numbered() & Ints::all(copies as i32 - 1)) * (half + half);
        let (weights, residuals) = self.lanes();
        let cells: &mut [u64] = cast_slice_mut(counts);
        let blocks =
            keys.words.chunks(BLOCK).zip(weights.chunks(BLOCK)).zip(residuals.chunks(BLOCK));
        for ((words, weights), residuals) in blocks {
            let rows = words.iter().zip(weights).zip(residuals);
            let ready = &mut ready[..words.len()];
            for (((&words, &weight), &residual), ready) in rows.zip(&mut *ready) {
                let bin = bins.of(keys.field.of(words));
                let [loads, more] = weight.zip(residual);
                *ready = [bin + (Ints::all(0).above(residual) & half) + copy, loads, more];
            }
            for [places, loads @ ..] in &*ready {
                let (places, loads): (&[u32; LANES], &[u64; LANES]) =
                    (cast_ref(places), cast_ref(loads));
                for lane in 0..LANES {
                    // SAFETY: `width` lanes of bins reach the highest key.
                    let bin = unsafe { cells.get_unchecked_mut(places[lane] as usize) };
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
    pub(super) fn count_first<'c>(
        &self,
        keys: Keys,
        low: i32,
        counter: &'c mut Counter,
    ) -> &'c mut [Counts] {
        let (weight, residual) = self.rounded_up_to(keys, low);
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
    pub(super) fn bound_counts<const WIDE: bool>(
        &self,
        node: &Screened,
        counts: &mut [Counts],
        bounds: &mut [Ints],
        guess: &mut Ints,
    ) -> i32 {
        let (all, drift) = (Floats::all(self.all.weight as i32 as f32), Floats::all(self.drift));
        let (per_fall, per_rise) =
            (Floats::all(1.0 / self.reach[0]), Floats::all(1.0 / self.reach[1]));
        let (ups, downs) = counts.split_at_mut(bounds.len());
        let (mut weight, mut residual, mut top) = (Ints::all(0), Ints::all(0), Ints::all(-1));
        for ((up, down), bound) in ups.iter_mut().zip(downs).zip(bounds) {
            let [own_weight, own_residual] = Ints::unzip([up[0] + down[0], up[1] + down[1]]);
            let rise = Ints::unzip(*up)[1];
            (*up, *down) = ([Ints::all(0); 2], [Ints::all(0); 2]);
            weight = weight.last() + own_weight.running_sums();
            residual = residual.last() + own_residual.running_sums();
            let end = weight.real();
            *bound = self.estimate(end, residual).bits();
            *guess = guess.max(*bound | node.is_lighter(weight, node.sure_weight));
            if WIDE {
                // The drift can add up to 1 for each unit of weight, either way.
                let (own, start) = (own_weight.real(), (weight - own_weight).real());
                let peak = (residual - own_residual + rise).real() + (own - drift * start);
                let trough = (residual - rise).real() - (own + drift * end);
                let rising = (rise.real() + own) * per_rise;
                let falling = ((rise - own_residual).real() + own + drift * own) * per_fall;
                let (ahead, behind) = (all - start, all - end);
                let at_peak = self
                    .product(start + rising, ahead - rising)
                    .min(self.product(end - falling, behind + falling));
                let at_trough = self
                    .product(start + falling, ahead - falling)
                    .min(self.product(end - rising, behind + rising));
                *bound = bound.max((peak * peak / at_peak).max(trough * trough / at_trough).bits());
            } else {
                *bound = *bound
                    | node.is_lighter(weight, node.possible_weight)
                    | own_weight.equals(Ints::all(0));
            }
            top = top.max(*bound);
        }
        top.greatest()
    }
}
