//! Replaces each cell by its rank among its column's distinct values. NaN ranks last.

use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, cast_slice};
use memmap2::MmapMut;
use woodlot_memory::map_with;

use super::arena::{Arena, block_for};
use super::column::{Column, Ranks};
use super::distinct::Distinct;
use super::sparse::SparseRanks;
use super::unranked::{MISSING_KEY, Unranked, cell_of_key, key_of_cell};
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::{Matrix, Storage};
use crate::data::wide::{LARGE, LargeFeatures, WideFeature};
use crate::error::{Error, Result, require};
use crate::numeric::sort::{Sorter, item, key_of, place_of};
use crate::runtime::control::Control;
use crate::runtime::pages::{huge_pages, prefetch};

/// The most columns that a thread reads at once, as neighbours share their cache lines.
const READ_TOGETHER: usize = 8;

pub(crate) struct HostRanks {
    rows: usize,
    block: MmapMut,
    features: Vec<Ranked>,
    pub large: LargeFeatures,
    /// If given, keys serve as the ranks, and there are no others.
    pub unranked: Option<Unranked>,
}

/// What a [`Column`] shows.
struct Ranked {
    values: Vec<f32>,
    any_missing: bool,
    layout: Layout,
}

enum Layout {
    /// Where its ranks start in the block, and the bytes of each.
    Dense(usize, usize),
    /// As in [`SparseRanks`].
    Sparse { rows: Vec<u32>, ranks: Vec<u32>, zero: u32 },
}

impl HostRanks {
    /// Only the rows of `subset`, if given, decide which features are wide.
    pub fn new(x: &Matrix, subset: Option<&[u32]>, control: &Control) -> Result<Self> {
        require!(
            !matches!(x.storage, Storage::SparseRows(_)),
            "a fit takes a sparse matrix by columns, not by rows"
        );
        let (mut block, large) = (block_for(x)?, Mutex::new(LargeFeatures::default()));
        let arena = Arena::new(&mut block);
        let rank = |x: &Matrix, ranker: &mut Ranker, feature, cells: &mut [f32]| {
            control.check()?;
            if cells.iter().fold(false, |any, cell| any | (cell.abs() >= LARGE)) {
                let is_refused = |cell: &f32| cell.is_infinite() && !x.takes_infinity;
                if let Some(row) = cells.iter().position(is_refused) {
                    return Err(Error::infinite(row, feature));
                } else if x.may_be_wide(feature) {
                    let found = WideFeature::find(x, feature, subset, cells)?;
                    let mut large = large.lock().unwrap_or_else(PoisonError::into_inner);
                    large.candidates.push(feature);
                    large.wide.extend(found);
                }
            }
            Ok(ranker.dense(cells, &arena))
        };
        let together = (x.features() / rayon::current_num_threads()).clamp(1, READ_TOGETHER);
        let rank_some = |x: &Matrix, (ranker, cells): &mut (Ranker, Vec<f32>), first: usize| {
            let features = first..x.features().min(first + together);
            match x.storage {
                Storage::Dense(dense) => {
                    cells.resize(features.len() * x.rows(), 0.0);
                    dense.read_columns(first, cells);
                    let columns = features.zip(cells.chunks_mut(x.rows()));
                    columns.map(|(feature, cells)| rank(x, ranker, feature, cells)).collect()
                }
                Storage::SparseColumns(sparse) | Storage::SparseRows(sparse) => {
                    control.check()?;
                    Ok(Vec::from_iter(
                        features.map(|feature| ranker.sparse(sparse.line(feature), cells)),
                    ))
                }
            }
        };
        let features: Vec<Vec<Ranked>> = with_host_matrix(x, |x| {
            let firsts = (0..x.features()).step_by(together);
            map_with(firsts, |scratch, first| rank_some(x, scratch, first)).into_iter().collect()
        })?;
        let features = features.into_iter().flatten().collect();
        let mut large = large.into_inner().unwrap_or_else(PoisonError::into_inner);
        large.wide.sort_unstable_by_key(|wide| wide.feature);
        Ok(Self { rows: x.rows(), block, features, large, unranked: None })
    }

    pub fn of_keys(unranked: Unranked) -> Result<Self> {
        let (rows, features, large) = Default::default();
        Ok(Self { rows, block: huge_pages(0)?, features, large, unranked: Some(unranked) })
    }

    /// A view of each feature.
    pub fn columns(&self) -> Vec<Column<'_>> {
        (0..self.features.len()).map(|feature| self.column(feature)).collect()
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> Column<'_> {
        let bytes = |start: usize, size: usize| &self.block[start..][..self.rows * size];
        let Ranked { values, any_missing, layout } = &self.features[feature];
        let ranks = match *layout {
            Layout::Dense(start, 1) => Ranks::Bytes(bytes(start, 1)),
            Layout::Dense(start, 2) => Ranks::Halves(cast_slice(bytes(start, 2))),
            Layout::Dense(start, size) => Ranks::Words(cast_slice(bytes(start, size))),
            Layout::Sparse { ref rows, ref ranks, zero } => {
                Ranks::Sparse(SparseRanks { rows, ranks, zero })
            }
        };
        Column { values, any_missing: *any_missing, has_keys: false, ranks, by_row: None }
    }

    #[inline(always)]
    pub fn prefetch(&self, feature: usize) {
        let own = &self.features[feature];
        prefetch(&own.values);
        prefetch(&own.layout);
    }
}

#[derive(Default)]
struct Ranker {
    items: Vec<u64>,
    sorter: Sorter,
    distinct: Distinct,
    /// Whether `items` has each key once, and `distinct` says which rows have it.
    is_hashed: bool,
}

impl Ranker {
    fn dense(&mut self, cells: &[f32], arena: &Arena) -> Ranked {
        let (values, rows) = (self.sort(cells), cells.len());
        let any_missing = self.any_missing();
        let layout = match values.len() - usize::from(!any_missing) {
            0..0x100 => self.store(arena, rows, |rank| rank as u8),
            0x100..0x1_0000 => self.store(arena, rows, |rank| rank as u16),
            _ => self.store(arena, rows, |rank| rank),
        };
        Ranked { values, any_missing, layout }
    }

    fn store<R: Pod>(&self, arena: &Arena, rows: usize, narrow: impl Fn(u32) -> R) -> Layout {
        let (start, ranks) = arena.take(rows);
        self.ranks(ranks, narrow);
        Layout::Dense(start, size_of::<R>())
    }

    fn sparse(&mut self, line: (&[u32], &[f32]), cells: &mut Vec<f32>) -> Ranked {
        let stored = line.0.iter().zip(line.1).filter(|own| *own.1 != 0.0);
        let mut rows = Vec::with_capacity(line.0.len());
        rows.extend(stored.clone().map(|own| own.0));
        cells.clear();
        // One more cell stands for all the zeros.
        cells.extend(stored.map(|own| *own.1).chain([0.0]));
        let (values, mut ranks) = (self.sort(cells), vec![0; cells.len()]);
        self.ranks(&mut ranks, |rank| rank);
        let zero = ranks.swap_remove(rows.len());
        Ranked { values, any_missing: false, layout: Layout::Sparse { rows, ranks, zero } }
    }

    fn any_missing(&self) -> bool {
        self.items.last().is_some_and(|&item| key_of(item) == MISSING_KEY)
    }

    /// Sorts the cells into `items`, and returns the distinct values.
    fn sort(&mut self, cells: &[f32]) -> Vec<f32> {
        let keys = cells.iter().map(|&cell| key_of_cell(cell));
        self.is_hashed = self.distinct.find(keys.clone(), &mut self.items).is_some();
        if !self.is_hashed {
            self.items.clear();
            self.items.extend(keys.enumerate().map(|(row, key)| item(key, row)));
        }
        self.sorter.sort(&mut self.items, 0, u32::MAX);
        let present = self.items.partition_point(|&item| key_of(item) != MISSING_KEY);
        let present = &self.items[..present];
        let mut values =
            vec![0.0; with_ranks(present).last().map_or(0, |(_, top)| top as usize + 1)];
        for (item, rank) in with_ranks(present) {
            values[rank as usize] = cell_of_key(key_of(item));
        }
        values
    }

    fn ranks<R>(&self, ranks: &mut [R], narrow: impl Fn(u32) -> R) {
        if self.is_hashed {
            let mut by_place = vec![0; self.items.len()];
            self.items.iter().zip(0..).for_each(|(&item, rank)| by_place[place_of(item)] = rank);
            for (rank, &place) in ranks.iter_mut().zip(&self.distinct.places) {
                *rank = narrow(by_place[usize::from(place)]);
            }
        } else {
            with_ranks(&self.items).for_each(|(item, rank)| ranks[place_of(item)] = narrow(rank));
        }
    }
}

/// Each of the sorted `items` with its rank, found with no branch that depends on the keys.
#[inline(always)]
fn with_ranks(items: &[u64]) -> impl Iterator<Item = (u64, u32)> {
    let (mut rank, mut last) = (0, items.first().map_or(0, |&item| key_of(item)));
    items.iter().map(move |&item| {
        (rank, last) = (rank + u32::from(key_of(item) != last), key_of(item));
        (item, rank)
    })
}
