//! Ranks the features on the device, as many columns at a time as scratch memory holds.

use woodlot_array::{RadixSort, Scan, TILE, radix_passes};
use woodlot_gpu::{Buffer, Grid, Stream};

use super::args::{Column, RankArgs};
use super::kernels::{Kernels, Part};
use super::matrix::Viewer;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::options::Watch;

/// The most cells that are sorted at once, and the scratch bytes that each takes.
const GROUP_CELLS: usize = 1 << 26;
const SCRATCH_BYTES: usize = 24;

const THREADS: u32 = 512;

pub(super) struct Ranks {
    pub columns: Buffer<Column>,
    pub any_missing: bool,
    /// What the columns point into.
    storage: Vec<Buffer<u32>>,
}

impl Ranks {
    pub fn new(stream: &Stream, x: &Matrix, kernels: &Kernels, watch: &Watch) -> Result<Self> {
        let (rows, features) = (x.rows(), x.features());
        let column_tiles = rows.div_ceil(TILE);
        let cells = GROUP_CELLS.min(stream.gpu().free_bytes()? / 4 / SCRATCH_BYTES);
        let group = (cells / (column_tiles * TILE)).clamp(1, features);

        let viewer = Viewer::new(stream, x, rows * group)?;
        let sort = RadixSort::<u32>::new(stream, group * column_tiles, true)?;
        let scan = Scan::<u32>::new(stream, group * column_tiles * TILE)?;
        let columns = stream.alloc(features)?;
        let mut ranks = Self { columns, any_missing: false, storage: Vec::new() };
        for first in (0..features).step_by(group) {
            watch.check()?;
            let count = group.min(features - first);
            let tiles = count * column_tiles;
            let unsorted = radix_passes(u32::BITS) as usize & 1;
            let mut args = RankArgs {
                matrix: viewer.view(0..rows, first..first + count)?,
                keys: sort.keys(unsorted),
                rows_of_keys: sort.values(unsorted),
                tiles: sort.tiles().cast(),
                runs: sort.keys(1),
                columns: ranks.columns.ptr().add(first),
                first_infinity: viewer.first_infinity(),
                rows: rows as u32,
                features: count as u32,
                first_feature: first as u32,
                column_tiles: column_tiles as u32,
            };
            let by_tile = Grid::new(tiles, THREADS);
            let by_column = Grid::new(count.div_ceil(THREADS as usize), THREADS);
            // SAFETY: the sort and the scan were made for this many tiles, and each column gets
            // the room that `count_values` asks for before `write_ranks` fills it.
            unsafe {
                kernels.launch(stream, (Part::Rank, "load_cells"), by_tile, &args)?;
                sort.sort(stream, tiles, u32::BITS)?;
                (args.keys, args.rows_of_keys) = (sort.keys(0), sort.values(0));
                kernels.launch(stream, (Part::Rank, "mark_runs"), by_tile, &args)?;
                scan.exclusive(stream, args.runs, tiles * TILE)?;
                kernels.launch(stream, (Part::Rank, "count_values"), by_column, &args)?;
                let mut columns = stream.download_vec(args.columns, count)?;
                ranks.make_room(stream, &mut columns, rows)?;
                stream.upload(&columns, args.columns)?;
                kernels.launch(stream, (Part::Rank, "write_ranks"), by_tile, &args)?;
            }
            viewer.check_finite()?;
        }
        Ok(ranks)
    }

    fn make_room(&mut self, stream: &Stream, columns: &mut [Column], rows: usize) -> Result<()> {
        let rank_words = |column: &Column| (rows << column.shift).div_ceil(4);
        let words = |column: &Column| rank_words(column) + column.missing as usize;
        let room = stream.zeros::<u32>(columns.iter().map(words).sum())?;
        let mut next = room.ptr();
        for column in columns {
            (column.ranks, column.values) = (next.cast(), next.add(rank_words(column)).cast());
            next = next.add(words(column));
            self.any_missing |= column.has_missing != 0;
        }
        self.storage.push(room);
        Ok(())
    }
}
