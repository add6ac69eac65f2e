//! Counts each class's weight into bins, and bounds the estimates in each.

use bytemuck::{cast_slice, cast_slice_mut};

use super::estimate::Cuts;
use super::{Classes, MAX_CLASSES};
use crate::train::cart::cpu::lanes::{Floats, Ints, LANES, first};
use crate::train::cart::cpu::screen::bins::{BLOCK, copies};
use crate::train::cart::cpu::screen::keys::{Bins, Keys};
use crate::train::cart::cpu::screen::node::Screened;
use crate::train::cart::cpu::screen::scratch::Counter;

impl Classes {
    /// Counts into `width` lanes of bins. Each lane of bins has its classes side by side.
    #[inline(always)]
    pub(super) fn count<'c>(
        &self,
        keys: Keys,
        bins: Bins,
        width: usize,
        Counter { by_class, .. }: &'c mut Counter,
    ) -> &'c mut [Ints] {
        let lanes = width * self.count;
        let copies = copies(lanes, keys.words.len());
        let counts = first(by_class, lanes * copies);
        counts.fill(Ints::all(0));
        let copy =
            (Ints::numbered() & Ints::all(copies as i32 - 1)) * Ints::all((lanes * LANES) as i32);
        let (within, classes) = (Ints::all(LANES as i32 - 1), Ints::all(self.count as i32));
        let cells: &mut [i32] = cast_slice_mut(counts);
        let mut places = [Ints::all(0); BLOCK];
        let blocks = keys.words.chunks(BLOCK).zip(self.classes.chunks(BLOCK));
        for ((words, own), weights) in blocks.zip(self.weights.chunks(BLOCK)) {
            for ((&words, &own), place) in words.iter().zip(own).zip(&mut places) {
                let bin = bins.of(keys.field.of(words));
                let lane = bin & within;
                *place =
                    (bin - lane) * classes + (own << Ints::all(LANES.ilog2() as i32)) + lane + copy;
            }
            for (places, weights) in places[..words.len()].iter().zip(weights) {
                let places: &[u32] = cast_slice(std::slice::from_ref(places));
                let weights: &[i32] = cast_slice(std::slice::from_ref(weights));
                for lane in 0..LANES {
                    // SAFETY: `width` lanes of bins reach the highest key, and no class is past `count`.
                    *unsafe { cells.get_unchecked_mut(places[lane] as usize) } += weights[lane];
                }
            }
        }
        let (counts, others) = counts.split_at_mut(lanes);
        for other in others.chunks_exact(lanes) {
            for (count, &other) in counts.iter_mut().zip(other) {
                *count = *count + other;
            }
        }
        counts
    }

    /// As [`Targets::bound`](super::Targets::bound), where each key has a bin of its own unless bins are
    /// `WIDE`. Turns `counts` into running sums.
    ///
    /// However a bin's rows are ordered, a class's part is highest where its rows come first, or last.
    #[inline(always)]
    pub(super) fn bound_counts<const ENTROPY: bool, const WIDE: bool>(
        &self,
        node: &Screened,
        counts: &mut [Ints],
        bounds: &mut [Ints],
        guess: &mut Ints,
    ) -> i32 {
        let (mut top, mut end) = (Ints::all(-1), Ints::all(0));
        let (mut sure_top, mut sure_chunk) = (Ints::all(-1), Ints::all(0));
        let mut before = [0; MAX_CLASSES];
        let chunks = counts.chunks_exact_mut(self.count).zip(bounds).enumerate();
        for (chunk, (counts, bound)) in chunks {
            let mut weight = Ints::all(0);
            for &count in &*counts {
                weight = weight + count;
            }
            end = end.last() + weight.running_sums();
            let (start, mut corners) = (end - weight, Floats::all(0.0));
            for ((count, before), class) in counts.iter_mut().zip(&mut before).zip(&self.all) {
                let own = *count;
                *count = Ints::all(*before) + own.running_sums();
                *before = count.lanes()[LANES - 1];
                if WIDE {
                    let [ahead, behind] =
                        [start + own, end - own].map(|at| Cuts::new(at, self.weight));
                    let ahead_part = ahead.part::<ENTROPY>(*count, class.weight, class.share);
                    let behind_part =
                        behind.part::<ENTROPY>(*count - own, class.weight, class.share);
                    let highest = ahead
                        .estimate::<ENTROPY>(ahead_part)
                        .max(behind.estimate::<ENTROPY>(behind_part));
                    corners = corners + highest;
                }
            }
            let (least, is_empty) = (Ints::all(node.possible_weight), weight.equals(Ints::all(0)));
            *bound = is_empty
                | match WIDE {
                    true => corners.bits() | least.above(end.min(Ints::all(self.weight) - start)),
                    false => {
                        self.estimate::<ENTROPY>(counts, end)
                            | node.is_lighter(end, node.possible_weight)
                    }
                };
            let sure = *bound | node.is_lighter(end, node.sure_weight);
            sure_chunk = sure_chunk.max(sure.above(sure_top) & Ints::all(chunk as i32));
            (top, sure_top) = (top.max(*bound), sure_top.max(sure));
        }
        if !WIDE {
            *guess = guess.max(sure_top);
        } else if sure_top.greatest() > guess.greatest() {
            // The best cut between bins is likely to be near the highest bound.
            let chunk = (sure_chunk & sure_top.equals(Ints::all(sure_top.greatest()))).greatest();
            let (counts, mut end) =
                (&counts[chunk as usize * self.count..][..self.count], Ints::all(0));
            for &count in counts {
                end = end + count;
            }
            *guess = guess.max(
                self.estimate::<ENTROPY>(counts, end) | node.is_lighter(end, node.sure_weight),
            );
        }
        top.greatest()
    }
}
