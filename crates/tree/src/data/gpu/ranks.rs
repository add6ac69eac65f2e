//! Ranks the features on the device, as many columns at a time as scratch memory holds.

use std::ops::Range;

use woodlot_array::{RadixSort, Scan, TILE, radix_passes};
use woodlot_gpu::{Buffer, Grid, Module, Program, Stream};

use super::args::{Column, CopyArgs, DeviceMatrix, RankArgs};
use super::matrix::{Viewer, with_host_matrix};
use crate::data::dense::Dtype;
use crate::data::matrix::Matrix;
use crate::data::wide::{LargeFeatures, WideFeature};
use crate::error::Result;
use crate::runtime::budget::SCAN_BYTES;
use crate::runtime::control::Control;
use crate::runtime::kernels::program;

/// The most cells that are sorted at once.
const GROUP_CELLS: usize = 1 << 26;

const THREADS: u32 = 512;

pub(crate) fn rank_program() -> Program {
    let program = program!("rank/rank.cu").check::<RankArgs>().check::<CopyArgs>();
    program.check::<DeviceMatrix>().check::<Column>()
}

/// Ranks that pass the budget are only counted, so that a refusal can say how much is needed.
pub(crate) struct GpuRanks {
    pub columns: Buffer<Column>,
    pub any_missing: bool,
    pub large: LargeFeatures,
    pub(super) kernels: Module,
    /// What all the ranks take, or would take.
    pub bytes: usize,
    /// The least budget in which they can be made.
    pub peak: usize,
    /// What the columns point into; empty if that would pass the budget.
    storage: Vec<Buffer<u32>>,
}

impl GpuRanks {
    /// Only the rows of `subset`, if given, decide which features are wide.
    pub fn new(
        stream: &Stream,
        x: &Matrix,
        subset: Option<&[u32]>,
        budget: usize,
        control: &Control,
    ) -> Result<Self> {
        let (features, widest) = (x.features(), widest_column_bytes(x));
        let [fixed, for_one] = [0, 1].map(|group| Scratch::bytes(x, group));
        let headers = features * size_of::<Column>();
        let peak = headers + for_one;
        let columns = stream.alloc(if peak <= budget { features } else { 0 })?;
        let (kernels, (large, storage)) =
            (stream.gpu().module(&rank_program())?, Default::default());
        let mut ranks =
            Self { columns, any_missing: false, large, kernels, bytes: headers, peak, storage };
        if peak > budget {
            // There is no room even to count, so the worst is assumed.
            ranks.any_missing = true;
            let twice = (0..features).filter(|&feature| x.may_be_wide(feature)).count();
            ranks.add((features + twice) * widest);
            return Ok(ranks);
        }

        let most = (GROUP_CELLS / x.rows().next_multiple_of(TILE)).clamp(1, features);
        let (mut first, mut kept, mut large) = (0, None::<Scratch>, Vec::new());
        while first < features {
            control.check()?;
            // The scratch shrinks as the ranks fill the budget.
            let held = if ranks.peak <= budget { ranks.bytes } else { headers };
            let fitting = ((budget - held - fixed) / (for_one - fixed + widest)).max(1);
            let wanted = (fitting / 4).clamp(1, most);
            kept.take_if(|scratch| !(wanted..=fitting).contains(&scratch.group));
            let scratch = kept.take().map_or_else(|| Scratch::new(stream, x, wanted), Ok)?;
            let end = features.min(first + scratch.group);
            let cells = scratch.viewer.view(0..x.rows(), first..end)?;
            large.extend(ranks.rank(stream, &scratch, cells, first..end, budget)?);
            (first, kept) = (end, Some(scratch));
        }
        drop(kept);
        large.retain(|&feature| x.may_be_wide(feature));
        if !large.is_empty() {
            with_host_matrix(x, |on_host| {
                let scratch = Scratch::new(stream, x, 1)?;
                large.iter().try_for_each(|&feature| {
                    control.check()?;
                    let Some((wide, cells)) = WideFeature::read(on_host, feature, subset)? else {
                        return Ok(());
                    };
                    ranks.large.wide.push(wide);
                    ranks.rank_again(stream, &scratch, feature, &cells, budget)
                })
            })?;
        }
        ranks.large.candidates = large;
        Ok(ranks)
    }

    /// A budget in which any `features` columns of `x` can be ranked at once.
    pub fn most_bytes(x: &Matrix, features: usize) -> usize {
        Scratch::bytes(x, features) + features * (size_of::<Column>() + 2 * widest_column_bytes(x))
    }

    /// Ranks a wide feature a second time, by its stand-ins.
    fn rank_again(
        &mut self,
        stream: &Stream,
        scratch: &Scratch,
        feature: usize,
        stand_ins: &[f32],
        budget: usize,
    ) -> Result<()> {
        let spare = scratch.sort.keys(1 - unsorted());
        // SAFETY: the sort has room for a column in each of its buffers, and is not under way.
        unsafe { stream.upload(stand_ins, spare.cast()) }?;
        let (row_stride, dtype) = (size_of::<f32>() as i64, Dtype::F32 as u32);
        let cells = DeviceMatrix { cells: spare.cast(), row_stride, feature_stride: 0, dtype };
        self.rank(stream, scratch, cells, feature..feature + 1, budget).map(drop)
    }

    fn add(&mut self, bytes: usize) {
        (self.bytes, self.peak) = (self.bytes + bytes, self.peak + bytes);
    }

    /// Returns the features with cells so large that they may be wide.
    fn rank(
        &mut self,
        stream: &Stream,
        scratch: &Scratch,
        matrix: DeviceMatrix,
        features: Range<usize>,
        budget: usize,
    ) -> Result<Vec<usize>> {
        let Scratch { viewer, sort, scan, rows, .. } = scratch;
        let (count, column_tiles) = (features.len(), rows.div_ceil(TILE));
        let tiles = count * column_tiles;
        let mut args = RankArgs {
            matrix,
            keys: sort.keys(unsorted()),
            rows_of_keys: sort.values(unsorted()),
            tiles: sort.tiles().cast(),
            runs: sort.keys(1),
            columns: self.columns.ptr().add(features.start),
            are_large: sort.values(1),
            first_infinity: viewer.first_infinity(),
            rows: *rows as u32,
            features: count as u32,
            first_feature: features.start as u32,
            column_tiles: column_tiles as u32,
        };
        let by_tile = Grid::new(tiles, THREADS);
        let by_column = Grid::new(count.div_ceil(THREADS as usize), THREADS);
        // SAFETY: the sort and the scan were made for this many tiles, and each column gets the
        // room that `count_values` asks for before `write_ranks` fills it.
        let are_large = unsafe {
            stream.launch(&self.kernels.kernel("load_cells")?, by_tile, &args)?;
            sort.sort(stream, tiles, u32::BITS)?;
            (args.keys, args.rows_of_keys) = (sort.keys(0), sort.values(0));
            stream.launch(&self.kernels.kernel("mark_runs")?, by_tile, &args)?;
            scan.exclusive(stream, args.runs, tiles * TILE)?;
            stream.launch(&self.kernels.kernel("count_values")?, by_column, &args)?;
            let mut columns = stream.download_vec(args.columns, count)?;
            let are_large = stream.download_vec(args.are_large, count)?;
            if self.allocate(stream, &mut columns, *rows, budget)? {
                stream.upload(&columns, args.columns)?;
                stream.launch(&self.kernels.kernel("write_ranks")?, by_tile, &args)?;
            }
            are_large
        };
        viewer.check_finite()?;
        Ok(features.zip(are_large).filter(|&(_, large)| large != 0).map(|(at, _)| at).collect())
    }

    /// Points `columns` at new memory, and returns whether the budget allowed that.
    fn allocate(
        &mut self,
        stream: &Stream,
        columns: &mut [Column],
        rows: usize,
        budget: usize,
    ) -> Result<bool> {
        let rank_words = |column: &Column| (rows << column.shift).div_ceil(4);
        let words = |column: &Column| rank_words(column) + column.missing as usize;
        let all_words: usize = columns.iter().map(words).sum();
        self.any_missing |= columns.iter().any(|column| column.has_missing != 0);
        self.add(all_words * size_of::<u32>());
        if self.peak > budget {
            self.storage.clear();
            return Ok(false);
        }
        let room = stream.zeros::<u32>(all_words)?;
        let mut next = room.ptr();
        for column in columns {
            (column.ranks, column.values) = (next.cast(), next.add(rank_words(column)).cast());
            next = next.add(words(column));
        }
        self.storage.push(room);
        Ok(true)
    }
}

/// Which of the sort's two buffers takes the keys, so that they end in the first.
fn unsorted() -> usize {
    radix_passes(u32::BITS) as usize & 1
}

/// The most that one column's ranks and distinct values can take.
fn widest_column_bytes(x: &Matrix) -> usize {
    let values = (x.rows() as u64).min(1 << (8 * x.narrow_size())) as usize;
    (x.rows() * x.narrow_size()).next_multiple_of(4) + values * size_of::<f32>()
}

/// The memory in which a group of columns is sorted.
struct Scratch<'a> {
    rows: usize,
    group: usize,
    viewer: Viewer<'a>,
    sort: RadixSort<u32>,
    scan: Scan<u32>,
}

impl<'a> Scratch<'a> {
    fn new(stream: &'a Stream, x: &'a Matrix, group: usize) -> Result<Self> {
        let (rows, tiles) = (x.rows(), group * x.rows().div_ceil(TILE));
        let viewer = Viewer::new(stream, x, rows * group)?;
        let sort = RadixSort::new(stream, tiles, true)?;
        Ok(Self { rows, group, viewer, sort, scan: Scan::new(stream, tiles * TILE)? })
    }

    fn bytes(x: &Matrix, group: usize) -> usize {
        let sort = RadixSort::<u32>::bytes(group * x.rows().div_ceil(TILE), true);
        Viewer::bytes(x, x.rows() * group) + sort + SCAN_BYTES
    }
}
