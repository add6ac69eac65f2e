//! Sorts items: a key in the upper 32 bits of a word, and where it came from in the lower.

use crate::numeric::fixed::bit_length;

#[inline]
pub(crate) fn item(key: u32, place: usize) -> u64 {
    u64::from(key) << 32 | place as u64
}

#[inline]
pub(crate) fn key_of(item: u64) -> u32 {
    (item >> 32) as u32
}

#[inline]
pub(crate) fn place_of(item: u64) -> usize {
    item as u32 as usize
}

/// Up to this many items are compared rather than counted.
const FEW: usize = 48;
const MAX_DIGIT_BITS: u32 = 11;

/// Memory that one sort after another reuses.
#[derive(Default)]
pub(crate) struct Sorter {
    spare: Vec<u64>,
    starts: Vec<u32>,
}

impl Sorter {
    /// Sorts by key, given that all keys lie in `low..=high`.
    pub fn sort(&mut self, items: &mut Vec<u64>, low: u32, high: u32) {
        if items.len() <= FEW {
            return items.sort_unstable();
        }
        // Digits are about as wide as there are items, so that counters cost no more than items.
        let bits = bit_length((high - low).into()) as u32;
        let passes = bits.div_ceil((items.len().ilog2() + 1).min(MAX_DIGIT_BITS));
        let width = bits.div_ceil(passes.max(1));
        self.spare.resize(items.len(), 0);
        for shift in (0..passes).map(|pass| pass * width) {
            let digit = |item: u64| ((key_of(item) - low) >> shift) as usize & ((1 << width) - 1);
            self.starts.clear();
            self.starts.resize(1 << width, 0);
            let (starts, spare) = (&mut self.starts[..], &mut self.spare[..]);
            items.iter().for_each(|&item| starts[digit(item)] += 1);
            starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for &item in items.iter() {
                let start = &mut starts[digit(item)];
                spare[*start as usize] = item;
                *start += 1;
            }
            std::mem::swap(items, &mut self.spare);
        }
    }
}

/// Replaces `items` by those of `offered` that are wanted, with no branch that depends on which.
#[inline(always)]
pub(crate) fn pick(items: &mut Vec<u64>, offered: impl ExactSizeIterator<Item = (u64, bool)>) {
    items.resize(offered.len(), 0);
    let (picked, mut kept) = (&mut items[..], 0);
    for (item, wanted) in offered {
        picked[kept] = item;
        kept += usize::from(wanted);
    }
    items.truncate(kept);
}

/// As `retain` by rank, with no branch that depends on the answer.
#[inline]
pub(crate) fn keep(items: &mut Vec<u64>, wanted: impl Fn(u32) -> bool) {
    let (all, mut kept) = (&mut items[..], 0);
    for at in 0..all.len() {
        let item = all[at];
        all[kept] = item;
        kept += usize::from(wanted(key_of(item)));
    }
    items.truncate(kept);
}
