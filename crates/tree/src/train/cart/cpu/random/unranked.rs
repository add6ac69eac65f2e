//! Scores the cuts that `sides` draws, and parts the node's rows at the best.

use bytemuck::cast;

use super::sides::{Drawn, MAX_GROUPS, Marker};
use crate::data::cpu::unranked::Unranked;
use crate::data::entry::Entry;
use crate::numeric::random::Key;
use crate::train::cart::cpu::cut::{Cut, Found, Searcher, Sides, part};
use crate::train::cart::cpu::lanes::{Ints, LANES, first, with_lanes};
use crate::train::cart::cpu::search::{Pass, Search};
use crate::train::cart::cpu::tallies::{Load, MAX_WORDS, Tally};

/// For each set of four lanes, as bits: all ones in those lanes.
static MASKS: [[u64; 4]; 16] = {
    let (mut masks, mut cell) = ([[0; 4]; 16], 0);
    while cell < 64 {
        masks[cell / 4][cell % 4] = ((cell as u64 / 4) >> (cell % 4) & 1).wrapping_neg();
        cell += 1;
    }
    masks
};

pub(crate) struct RandomCuts<'a, T> {
    pub search: &'a Search<'a, T>,
    pub x: &'a Unranked,
}

/// Memory that one search after another reuses.
#[derive(Default)]
pub(crate) struct Scratch<T: Tally> {
    marker: Marker,
    /// For each channel and each word of its load, the sum right of each lane's cut.
    sums: Vec<[u64; LANES]>,
    places: Vec<u32>,
    side: T::Left,
}

impl<T: Tally> Searcher for RandomCuts<'_, T> {
    type Scratch = Scratch<T>;

    fn at_once(&self) -> usize {
        MAX_GROUPS * LANES
    }

    fn search(&self, features: &[u32], scratch: &mut Scratch<T>, found: &mut Found) {
        scratch.marker.mark(self.x, self.search.entries, self.search.key, features);
        with_lanes(
            #[inline(always)]
            || self.score(scratch, found),
        );
    }
}

impl<T: Tally> RandomCuts<'_, T> {
    #[inline(always)]
    fn score(&self, Scratch { marker, sums, places, side }: &mut Scratch<T>, found: &mut Found) {
        let Search { tally, measure, entries, .. } = *self.search;
        let (all, words) = (entries.len(), T::Load::WORDS);
        for (cuts, rights) in marker.cuts.chunks(LANES).zip(marker.rights.chunks(all)) {
            let sums = first(sums, tally.channels().unwrap_or(0) * words);
            add_up(tally, rights, sums);
            for (lane, cut) in cuts.iter().enumerate() {
                let Drawn { feature, threshold, missing_left, rows_right, .. } = *cut;
                if !cut.varies {
                    found.constants.push(feature);
                    continue;
                }
                let (mut rows, mut mirrored) = (rows_right, true);
                if tally.channels().is_some() {
                    let load = |channel: usize| {
                        Load::from_words(|word| sums[channel * words + word][lane])
                    };
                    tally.fill(measure, side, load);
                } else {
                    // Each row costs much, so only the smaller side is added.
                    (mirrored, rows) = (2 * rows as usize <= all, 0);
                    let places = first(places, all);
                    for (place, right) in rights.iter().enumerate() {
                        places[rows as usize] = place as u32;
                        rows += u32::from((right >> lane & 1 == 1) == mirrored);
                    }
                    tally.clear(side);
                    for &place in &places[..rows as usize] {
                        self.search.add(side, place as usize);
                    }
                }
                if !tally.may_reach(measure, side, found.best.score) {
                    continue;
                }
                let score = tally.score(measure, side);
                if score >= found.best.score {
                    let pass = Pass { feature, missing_left, mirrored, threshold: Some(threshold) };
                    self.search.consider(pass, score, side, rows, [0, 0], &mut found.best);
                }
            }
        }
    }
}

impl<T: Tally> Scratch<T> {
    /// Forgets the marks, which were for another node.
    pub fn clear(&mut self) {
        self.marker.cuts.clear();
    }

    /// Parts the `entries` of the node with `key` at `cut`, as [`part`] does.
    pub fn part(
        &mut self,
        (x, key): (&Unranked, Key),
        cut: &Cut,
        entries: &mut [Entry],
        aside: &mut Vec<Entry>,
    ) -> Sides {
        let marker = &mut self.marker;
        let at =
            marker.cuts.iter().position(|own| own.feature == cut.feature).unwrap_or_else(|| {
                marker.mark(x, entries, key, &[cut.feature]);
                0
            });
        let rights = marker.rights[at / LANES * entries.len()..][..entries.len()].iter();
        let left = part(entries, rights.map(|right| right >> (at % LANES) & 1 == 0), aside);
        Sides {
            left,
            right: entries.len() - left,
            high: 0,
            any_missing: marker.cuts[at].any_missing,
        }
    }
}

/// Fills `sums` from the rows that `rights` marks.
#[inline(always)]
fn add_up<T: Tally>(tally: &T, rights: &[u8], sums: &mut [[u64; LANES]]) {
    let words = T::Load::WORDS;
    let add = |sums: &mut [[u64; LANES]], load: T::Load, right: u8| {
        let masks: [Ints; 2] =
            cast([MASKS[usize::from(right & 15)], MASKS[usize::from(right >> 4)]]);
        for (word, sums) in sums[..words].iter_mut().enumerate() {
            let ([low, high], load): ([Ints; 2], Ints) = (cast(*sums), cast([load.word(word); 4]));
            *sums = cast([low.add_wide(masks[0] & load), high.add_wide(masks[1] & load)]);
        }
    };
    match tally.channels() {
        None => {}
        Some(1) => {
            // These stay in registers.
            let mut own = [[0; LANES]; MAX_WORDS];
            for (place, &right) in rights.iter().enumerate() {
                add(&mut own, tally.load(place).1, right);
            }
            sums.copy_from_slice(&own[..words]);
        }
        Some(_) => {
            sums.fill([0; LANES]);
            for (place, &right) in rights.iter().enumerate() {
                let (channel, load) = tally.load(place);
                add(&mut sums[channel * words..], load, right);
            }
        }
    }
}
