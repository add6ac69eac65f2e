//! A sparse column's ranks, and how to find those of a node's rows. Its entries must rise.

use crate::data::entry::Entry;
use crate::numeric::fixed::bit_length;
use crate::numeric::sort::{item, keep, key_of, pick, place_of};

/// A directory has up to this many slots for each row, so that most are empty.
const SLOTS_A_ROW: u64 = 8;
const EMPTY: u32 = u32::MAX;
/// Looking up each cell beats skipping through both lists up to this many cells for each row.
const CELLS_A_ROW: usize = 32;

/// The cells that are not zero.
pub(crate) struct SparseRanks {
    pub rows: Vec<u32>,
    pub ranks: Vec<u32>,
    pub zero: u32,
}

/// Finds a node's entries by their rows.
#[derive(Default)]
pub(crate) struct Directory {
    first_row: u32,
    shift: i32,
    /// For each 2^`shift` rows, the place of the first that the node has. The last is empty.
    slots: Vec<u32>,
}

impl Directory {
    pub fn list(&mut self, entries: &[Entry]) {
        self.first_row = entries[0].row;
        let span = entries[entries.len() - 1].row - self.first_row;
        let most_bits = bit_length(entries.len() as u64 * SLOTS_A_ROW);
        self.shift = (bit_length(span.into()) - most_bits).max(0);
        self.slots.clear();
        self.slots.resize((span >> self.shift) as usize + 2, EMPTY);
        for (place, entry) in entries.iter().enumerate().rev() {
            self.slots[((entry.row - self.first_row) >> self.shift) as usize] = place as u32;
        }
    }

    /// Replaces `items` by those of `rows` that the node may have: each one's number, below the
    /// place to look from.
    fn find(&self, rows: &[u32], items: &mut Vec<u64>) {
        let (first_row, shift, slots) = (self.first_row, self.shift, &self.slots[..]);
        let found = rows.iter().enumerate().map(|(at, row)| {
            let slot = (row.wrapping_sub(first_row) >> shift) as usize;
            let start = slots[slot.min(slots.len() - 1)];
            (item(start, at), start != EMPTY)
        });
        pick(items, found);
    }
}

impl SparseRanks {
    /// Each entry's rank.
    pub fn expand(&self, entries: &[Entry]) -> Vec<u32> {
        let mut ranks = vec![self.zero; entries.len()];
        self.merge(entries, |place, rank| ranks[place] = rank);
        ranks
    }

    /// Replaces `items` by the rank and place of each entry that is not zero, and returns the least
    /// and greatest rank of them all.
    pub fn gather(
        &self,
        entries: &[Entry],
        directory: &Directory,
        items: &mut Vec<u64>,
    ) -> (u32, u32) {
        if self.rows.len() <= CELLS_A_ROW * entries.len() {
            self.look_up(entries, directory, items);
        } else {
            items.clear();
            self.merge(entries, |place, rank| items.push(item(rank, place)));
        }
        let zeros =
            if items.len() < entries.len() { (self.zero, self.zero) } else { (u32::MAX, 0) };
        items.iter().fold(zeros, |(low, high), &it| (low.min(key_of(it)), high.max(key_of(it))))
    }

    /// Takes time in proportion to the column's cells, and seldom branches on the data.
    fn look_up(&self, entries: &[Entry], directory: &Directory, items: &mut Vec<u64>) {
        directory.find(&self.rows, items);
        for found in items.iter_mut() {
            let (mut place, cell) = (key_of(*found) as usize, place_of(*found));
            let row = self.rows[cell];
            if entries[place].row < row {
                place += gallop(&entries[place..], |entry| entry.row < row);
            }
            let is_there = entries.get(place).is_some_and(|entry| entry.row == row);
            *found =
                item(std::hint::select_unpredictable(is_there, self.ranks[cell], EMPTY), place);
        }
        keep(items, |rank| rank != EMPTY);
    }

    /// Passes `take` the place and rank of each entry that is not zero. The time depends on the
    /// shorter list.
    fn merge(&self, entries: &[Entry], mut take: impl FnMut(usize, u32)) {
        let (mut cell, mut place) = (0, 0);
        while let (Some(&row), Some(entry)) = (self.rows.get(cell), entries.get(place)) {
            if row < entry.row {
                cell += gallop(&self.rows[cell..], |&row| row < entry.row);
            } else if entry.row < row {
                place += gallop(&entries[place..], |entry| entry.row < row);
            } else {
                take(place, self.ranks[cell]);
                (cell, place) = (cell + 1, place + 1);
            }
        }
    }
}

/// As `partition_point`, in time that grows with the answer and not with the list.
fn gallop<T>(list: &[T], before: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while end < list.len() && before(&list[end]) {
        end *= 2;
    }
    end / 2 + list[end / 2..end.min(list.len())].partition_point(before)
}
