//! One feature's ranks, and how to read them for a node's rows.

use super::sort::{item, key_of, place_of};
use crate::sample::Entry;

pub(super) struct Column<'a> {
    /// The distinct values, rising. NaN is not among them: its rank is their number.
    pub values: Vec<f32>,
    pub any_missing: bool,
    pub ranks: Ranks<'a>,
}

pub(super) enum Ranks<'a> {
    Bytes(&'a [u8]),
    Halves(&'a [u16]),
    Words(&'a [u32]),
    Sparse(SparseRanks),
}

/// The cells that are not zero.
pub(super) struct SparseRanks {
    pub rows: Vec<u32>,
    pub ranks: Vec<u32>,
    pub zero: u32,
}

impl Column<'_> {
    pub fn missing(&self) -> u32 {
        self.values.len() as u32
    }

    /// The rank of NaN, if any cell has it.
    pub fn missing_if_any(&self) -> Option<u32> {
        self.any_missing.then_some(self.missing())
    }

    /// The greatest rank.
    pub fn top(&self) -> u32 {
        self.missing() - u32::from(!self.any_missing)
    }

    pub fn sparse(&self) -> Option<&SparseRanks> {
        match &self.ranks {
            Ranks::Sparse(sparse) => Some(sparse),
            _ => None,
        }
    }

    /// Passes `take` the place and rank of each entry, in order.
    #[inline(always)]
    pub fn visit(&self, entries: &[Entry], mut take: impl FnMut(usize, u32)) {
        match self.sparse() {
            None => self.visit_rows(entries.iter().map(|entry| entry.row as usize), take),
            Some(sparse) => {
                for (place, rank) in sparse.expand(entries).into_iter().enumerate() {
                    take(place, rank);
                }
            }
        }
    }

    /// As [`Column::visit`], for a column that is dense.
    #[inline(always)]
    pub fn visit_rows(&self, rows: impl Iterator<Item = usize>, take: impl FnMut(usize, u32)) {
        #[inline(always)]
        fn dense<R: Copy + Into<u32>>(
            ranks: &[R],
            rows: impl Iterator<Item = usize>,
            mut take: impl FnMut(usize, u32),
        ) {
            for (place, row) in rows.enumerate() {
                take(place, ranks[row].into());
            }
        }
        match &self.ranks {
            Ranks::Bytes(ranks) => dense(ranks, rows, take),
            Ranks::Halves(ranks) => dense(ranks, rows, take),
            Ranks::Words(ranks) => dense(ranks, rows, take),
            Ranks::Sparse(_) => unreachable!("a sparse column is visited by entries"),
        }
    }

    /// Replaces `items` by each entry's rank and place, and returns the least and greatest rank.
    #[inline]
    pub fn gather(&self, entries: &[Entry], items: &mut Vec<u64>) -> (u32, u32) {
        let (mut low, mut high) = (u32::MAX, 0);
        items.resize(entries.len(), 0);
        let items = &mut items[..entries.len()];
        self.visit(entries, |place, rank| {
            (low, high) = (low.min(rank), high.max(rank));
            items[place] = item(rank, place);
        });
        (low, high)
    }
}

impl SparseRanks {
    fn expand(&self, entries: &[Entry]) -> Vec<u32> {
        let mut ranks = vec![self.zero; entries.len()];
        self.visit(entries, |item| ranks[place_of(item)] = key_of(item));
        ranks
    }

    /// Passes `take` the rank and place of each of the rising `entries` that is not zero, and
    /// returns the least and greatest rank of them all. The time depends on the shorter list.
    pub fn visit(&self, entries: &[Entry], mut take: impl FnMut(u64)) -> (u32, u32) {
        let (mut low, mut high, mut found) = (u32::MAX, 0, 0);
        let (mut cell, mut place) = (0, 0);
        while let (Some(&row), Some(entry)) = (self.rows.get(cell), entries.get(place)) {
            if row < entry.row {
                cell += gallop(&self.rows[cell..], |&row| row < entry.row);
            } else if entry.row < row {
                place += gallop(&entries[place..], |entry| entry.row < row);
            } else {
                let rank = self.ranks[cell];
                take(item(rank, place));
                (low, high, found) = (low.min(rank), high.max(rank), found + 1);
                (cell, place) = (cell + 1, place + 1);
            }
        }
        if found < entries.len() { (low.min(self.zero), high.max(self.zero)) } else { (low, high) }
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
