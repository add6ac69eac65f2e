//! Replaces each cell by its rank among its column's distinct values. NaN ranks last.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::arena::Arena;
use super::column::{Column, Ranks};
use super::distinct::Distinct;
use super::sort::{Sorter, item, key_of, place_of};
use super::sparse::SparseRanks;
use crate::error::{Error, Result, require};
use crate::matrix::{Cells, Matrix};
use crate::options::Watch;
use crate::wide::{LARGE, WideFeature};

pub(super) fn rank<'a>(
    x: &Matrix,
    arena: &Arena<'a>,
    watch: &Watch,
) -> Result<(Vec<Column<'a>>, Vec<WideFeature>)> {
    require!(
        !matches!(x.cells, Cells::SparseRows(_)),
        "a fit takes a sparse matrix by columns, not by rows"
    );
    let wide = Mutex::new(Vec::new());
    let columns = (0..x.features()).into_par_iter().map_init(Ranker::default, |ranker, feature| {
        watch.check()?;
        match x.cells {
            Cells::Dense(dense) => {
                ranker.cells.resize(x.rows(), 0.0);
                dense.transposed().read_rows(feature, 0..x.rows(), 0, &mut ranker.cells);
                let cells = &mut ranker.cells[..];
                if cells.iter().fold(false, |any, cell| any | (cell.abs() >= LARGE)) {
                    if let Some(row) = cells.iter().position(|cell| cell.is_infinite()) {
                        return Err(Error::infinite(row, feature));
                    } else if x.may_be_wide(feature) {
                        let found = WideFeature::find(x, feature, cells)?;
                        wide.lock().unwrap_or_else(PoisonError::into_inner).extend(found);
                    }
                }
                Ok(ranker.dense(arena))
            }
            Cells::SparseColumns(sparse) | Cells::SparseRows(sparse) => {
                Ok(ranker.sparse(sparse.line(feature)))
            }
        }
    });
    let columns = columns.collect::<Result<_>>()?;
    let mut wide = wide.into_inner().unwrap_or_else(PoisonError::into_inner);
    wide.sort_by_key(|wide| wide.feature);
    Ok((columns, wide))
}

#[derive(Default)]
struct Ranker {
    cells: Vec<f32>,
    items: Vec<u64>,
    sorter: Sorter,
    distinct: Distinct,
    /// Whether `items` has each key once, and `distinct` says which rows have it.
    is_hashed: bool,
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
        Column { values, any_missing, ranks, by_row: None }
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
        Column { values, any_missing: self.any_missing(), ranks, by_row: None }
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
        let keys = self.cells.iter().map(|&cell| key(cell));
        self.is_hashed = self.distinct.find(keys.clone(), &mut self.items).is_some();
        if !self.is_hashed {
            self.items.clear();
            self.items.extend(keys.enumerate().map(|(row, key)| item(key, row)));
        }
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
        if self.is_hashed {
            let mut by_place = vec![0; self.items.len()];
            self.items.iter().zip(0..).for_each(|(&item, rank)| by_place[place_of(item)] = rank);
            for (rank, &place) in ranks.iter_mut().zip(&self.distinct.places) {
                *rank = narrow(by_place[usize::from(place)]);
            }
        } else {
            for (run, rank) in self.runs().zip(0..) {
                run.iter().for_each(|&item| ranks[place_of(item)] = narrow(rank));
            }
        }
        ranks
    }
}
