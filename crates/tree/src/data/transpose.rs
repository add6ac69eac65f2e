//! Lists the cells of sparse lines by their index: by row for columns, and by column for rows.
//!
//! It is a counting sort, in which each thread takes a stretch of the lines.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use woodlot_memory::{map_each, zeros};

use crate::data::matrix::{Matrix, Storage};
use crate::error::{Error, Result};
use crate::runtime::options::Options;
use crate::runtime::pages::{large_zeros, prefetch};

/// The cells that are worth a thread, in all and for each index.
const CELLS_A_THREAD: usize = 1 << 17;
const CELLS_AN_INDEX: usize = 4;
/// A cell's place is asked for this many cells before it is written.
const AHEAD: usize = 16;

/// Where each cell goes.
struct Plan<F> {
    indices_of: F,
    /// Some lines, and the place of their first cell with each index.
    stretches: Vec<(Range<usize>, Vec<usize>)>,
    offsets: Vec<usize>,
}

impl<'a, F: Fn(usize) -> &'a [u32] + Sync> Plan<F> {
    /// The indices of each of the `lines` are below `length`.
    fn new(length: usize, lines: usize, indices_of: F, threads: usize) -> Result<Self> {
        let step = lines.div_ceil(threads).max(1);
        let stretches = map_each((0..lines).step_by(step), |first| {
            let (lines, mut counts) = (first..lines.min(first + step), zeros::<usize>(length)?);
            lines.clone().flat_map(&indices_of).for_each(|&index| counts[index as usize] += 1);
            Ok((lines, counts))
        });
        let mut stretches: Vec<_> = stretches.into_iter().collect::<Result<_>>()?;
        let (mut offsets, mut total) = (zeros(length + 1)?, 0);
        for index in 0..length {
            for (_, counts) in &mut stretches {
                total += std::mem::replace(&mut counts[index], total);
            }
            offsets[index + 1] = total;
        }
        Ok(Self { indices_of, stretches, offsets })
    }

    fn cells(&self) -> usize {
        self.offsets[self.offsets.len() - 1]
    }

    /// Writes each cell's line and value to `out`, `step` words after those of the cell before. Returns
    /// the cell at which each index starts.
    fn scatter<I: Iterator<Item = u32>>(
        self,
        values_of: impl Fn(usize) -> I + Sync,
        out: [&[AtomicU32]; 2],
        step: usize,
    ) -> Vec<usize> {
        map_each(self.stretches, |(lines, mut next)| {
            for line in lines {
                let indices = (self.indices_of)(line);
                for (at, (&index, value)) in indices.iter().zip(values_of(line)).enumerate() {
                    if let Some(&later) = indices.get(at + AHEAD) {
                        let place = next[later as usize] * step;
                        out.iter().for_each(|own| prefetch(own.as_ptr().wrapping_add(place)));
                    }
                    let place = next[index as usize] * step;
                    out[0][place].store(line as u32, Relaxed);
                    out[1][place].store(value, Relaxed);
                    next[index as usize] += 1;
                }
            }
        });
        self.offsets
    }
}

/// Numbers that several threads can write.
fn shared<T: bytemuck::Pod>(items: &mut [T]) -> &[AtomicU32] {
    let words: &mut [u32] = bytemuck::cast_slice_mut(items);
    // SAFETY: the two types have the same layout, and nothing else uses the words meanwhile.
    unsafe { &*(std::ptr::from_mut(words) as *const [AtomicU32]) }
}

/// Each cell's line and value.
pub(crate) struct Transposed {
    offsets: Vec<usize>,
    cells: Vec<[u32; 2]>,
}

impl Transposed {
    /// The indices of each of the `lines` are below `length`.
    pub fn new<'a, I: Iterator<Item = u32>>(
        length: usize,
        lines: usize,
        indices_of: impl Fn(usize) -> &'a [u32] + Sync,
        values_of: impl Fn(usize) -> I + Sync,
    ) -> Result<Self> {
        let plan = Plan::new(length, lines, indices_of, 1)?;
        let mut cells = large_zeros(plan.cells())?;
        let words = shared(&mut cells);
        let offsets = plan.scatter(values_of, [words, &words[words.len().min(1)..]], 2);
        Ok(Self { offsets, cells })
    }

    /// How many there are in all.
    pub fn cells(&self) -> usize {
        self.cells.len()
    }

    pub fn at(&self, index: u32) -> &[[u32; 2]] {
        &self.cells[self.offsets[index as usize]..self.offsets[index as usize + 1]]
    }
}

impl Matrix<'_> {
    /// The offsets, indices and values of a sparse matrix in its other form: CSC for CSR, or the reverse.
    #[doc(hidden)]
    pub fn in_other_form(&self, options: &Options) -> Result<(Vec<usize>, Vec<u32>, Vec<f32>)> {
        let (sparse, length) = match self.storage {
            Storage::SparseRows(sparse) => (sparse, self.features()),
            Storage::SparseColumns(sparse) => (sparse, self.rows()),
            Storage::Dense(_) => return Err(Error::Invalid("the matrix is not sparse".into())),
        };
        let worth = sparse.cells() / CELLS_A_THREAD.max(CELLS_AN_INDEX * length);
        let threads = options.thread_limit().min(worth).max(1);
        let convert = || {
            let plan = Plan::new(length, sparse.lines(), |line| sparse.line(line).0, threads)?;
            let (mut indices, mut values) =
                (large_zeros(plan.cells())?, large_zeros(plan.cells())?);
            let values_of = |line| sparse.line(line).1.iter().map(|value| value.to_bits());
            let offsets = plan.scatter(values_of, [shared(&mut indices), shared(&mut values)], 1);
            Ok((offsets, indices, values))
        };
        if threads == 1 { convert() } else { options.run(threads, 0, 1, |_| convert()) }
    }
}
