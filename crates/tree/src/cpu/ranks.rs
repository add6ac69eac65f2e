//! Replaces each cell by its rank among its column's distinct values. NaN ranks last.

use rayon::prelude::*;

use super::arena::Arena;
use super::sort::{Sorter, item, key_of, place_of};
use crate::error::{Error, Result, require};
use crate::matrix::{Cells, Matrix};
use crate::options::Watch;
use crate::sample::Entry;

pub(super) struct Column<'a> {
    /// The distinct values, rising. NaN is not among them: its rank is their number.
    pub values: Vec<f32>,
    any_missing: bool,
    ranks: Ranks<'a>,
}

enum Ranks<'a> {
    Bytes(&'a [u8]),
    Halves(&'a [u16]),
    Words(&'a [u32]),
    Sparse(SparseRanks),
}

/// The cells that are not zero.
pub(super) struct SparseRanks {
    rows: Vec<u32>,
    ranks: Vec<u32>,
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

pub(super) fn rank<'a>(x: &Matrix, arena: &Arena<'a>, watch: &Watch) -> Result<Vec<Column<'a>>> {
    require!(
        !matches!(x.cells, Cells::SparseRows(_)),
        "a fit takes a sparse matrix by columns, not by rows"
    );
    let columns = (0..x.features()).into_par_iter().map_init(Ranker::default, |ranker, feature| {
        watch.check()?;
        match x.cells {
            Cells::Dense(dense) => {
                ranker.cells.resize(x.rows(), 0.0);
                dense.transposed().read_rows(feature, 0..x.rows(), 0, &mut ranker.cells);
                match ranker.cells.iter().position(|cell| cell.is_infinite()) {
                    Some(row) => Err(Error::infinite(row, feature)),
                    None => Ok(ranker.dense(arena)),
                }
            }
            Cells::SparseColumns(sparse) | Cells::SparseRows(sparse) => {
                Ok(ranker.sparse(sparse.line(feature)))
            }
        }
    });
    columns.collect()
}

#[derive(Default)]
struct Ranker {
    cells: Vec<f32>,
    items: Vec<u64>,
    sorter: Sorter,
}

const MISSING_KEY: u32 = u32::MAX;

impl Ranker {
    fn dense<'a>(&mut self, arena: &Arena<'a>) -> Column<'a> {
        let (values, rows) = (self.sort(), self.cells.len());
        let any_missing = self.any_missing();
        let ranks = match values.len() - usize::from(!any_missing) {
            0..0x100 => Ranks::Bytes(self.ranks(arena.take(rows), |rank| rank as u8)),
            0x100..0x1_0000 => Ranks::Halves(self.ranks(arena.take(rows), |rank| rank as u16)),
            _ => Ranks::Words(self.ranks(arena.take(rows), |rank| rank)),
        };
        Column { values, any_missing, ranks }
    }

    fn sparse(&mut self, (rows, cells): (&[u32], &[f32])) -> Column<'static> {
        let stored = rows.iter().zip(cells).filter(|(_, cell)| **cell != 0.0);
        let rows;
        (rows, self.cells) = stored.unzip();
        // One more cell stands for all the zeros.
        self.cells.push(0.0);
        let values = self.sort();
        let mut ranks = vec![0; self.cells.len()];
        self.ranks(&mut ranks, |rank| rank);
        let zero = ranks.swap_remove(ranks.len() - 1);
        let ranks = Ranks::Sparse(SparseRanks { rows, ranks, zero });
        Column { values, any_missing: self.any_missing(), ranks }
    }

    fn any_missing(&self) -> bool {
        self.items.last().is_some_and(|&item| key_of(item) == MISSING_KEY)
    }

    /// Sorts the cells into `items`, and returns the distinct values.
    fn sort(&mut self) -> Vec<f32> {
        // These keys order as the numbers do, with -0.0 and 0.0 as one.
        let key = |cell: f32| match (cell + 0.0).to_bits() {
            _ if cell.is_nan() => MISSING_KEY,
            bits => bits ^ ((bits as i32 >> 31) as u32 | 1 << 31),
        };
        self.items.clear();
        self.items.extend(self.cells.iter().enumerate().map(|(row, &cell)| item(key(cell), row)));
        self.sorter.sort(&mut self.items, 0, u32::MAX);
        let keys = self.runs().map(|run| key_of(run[0])).filter(|&key| key != MISSING_KEY);
        let value = |key: u32| f32::from_bits(key ^ ((!key as i32 >> 31) as u32 | 1 << 31));
        let mut values: Vec<f32> = keys.map(value).collect();
        values.shrink_to_fit();
        values
    }

    fn runs(&self) -> impl Iterator<Item = &[u64]> {
        self.items.chunk_by(|&a, &b| key_of(a) == key_of(b))
    }

    fn ranks<'a, R>(&self, ranks: &'a mut [R], narrow: impl Fn(u32) -> R) -> &'a [R] {
        for (run, rank) in self.runs().zip(0..) {
            run.iter().for_each(|&item| ranks[place_of(item)] = narrow(rank));
        }
        ranks
    }
}
