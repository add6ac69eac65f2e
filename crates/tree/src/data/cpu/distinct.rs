//! Finds a column's distinct keys by hashing, which saves sorting its cells if they are few.

use std::collections::HashSet;

use crate::data::matrix::Matrix;
use crate::numeric::sort::item;

const SLOT_BITS: u32 = 15;
const MAX_KEYS: usize = 1 << 13;
/// Shorter columns do not pay for emptying the slots.
const MIN_ROWS: usize = 1 << 12;
/// No number has this key.
const EMPTY: u32 = 0;

/// Whether a sample of its cells suggests that most columns of a dense host matrix can be hashed.
pub(crate) fn are_likely_few(x: &Matrix) -> bool {
    const ROWS: usize = 128;
    const FEATURES: usize = 5;
    let has_repeats = |&part: &usize| {
        let cell = |at: usize| x.cell(at * (x.rows() / ROWS), part * x.features() / FEATURES);
        HashSet::<u32>::from_iter((0..ROWS).map(|at| cell(at).to_bits())).len() < ROWS * 7 / 8
    };
    x.dense().is_some_and(|dense| dense.gpu.is_none())
        && x.rows() >= MIN_ROWS
        && (0..FEATURES).filter(has_repeats).count() > FEATURES / 2
}

#[derive(Default)]
pub(crate) struct Distinct {
    /// Each slot's key, and its place among the distinct ones.
    slots: Vec<(u32, u32)>,
    /// For each row, the place of its key.
    pub places: Vec<u16>,
}

impl Distinct {
    /// Replaces `items` by each distinct key and its place, unless sorting all would be faster.
    pub fn find(
        &mut self,
        keys: impl ExactSizeIterator<Item = u32>,
        items: &mut Vec<u64>,
    ) -> Option<()> {
        let mut collisions_left = Some(keys.len()).filter(|&rows| rows >= MIN_ROWS)?;
        self.slots.clear();
        self.slots.resize(1 << SLOT_BITS, (EMPTY, 0));
        self.places.resize(keys.len(), 0);
        items.clear();
        let slots = &mut self.slots[..1 << SLOT_BITS];
        for (key, place) in keys.zip(&mut self.places) {
            let mut slot = (u64::from(key).wrapping_mul(crate::numeric::random::GOLDEN)
                >> (64 - SLOT_BITS)) as usize;
            while slots[slot].0 != key {
                if slots[slot].0 != EMPTY {
                    collisions_left = collisions_left.checked_sub(1)?;
                    slot = (slot + 1) % slots.len();
                } else if items.len() < MAX_KEYS {
                    slots[slot] = (key, items.len() as u32);
                    items.push(item(key, items.len()));
                } else {
                    return None;
                }
            }
            *place = slots[slot].1 as u16;
        }
        Some(())
    }
}
