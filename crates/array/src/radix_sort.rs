//! The segmented radix sort. `kernels/radix_sort.cu` has the method.

use woodlot_gpu::{Buffer, Grid, Kernel, Program, Ptr, Result, Stream, device_struct};

use crate::{HEADERS, RADIX_HEADERS, Scan, Word};

/// The room for items in a tile. Tile `t`'s start at `t * TILE`.
pub const TILE: usize = 4096;

const RADIX_BITS: u32 = 8;
pub(crate) const MAX_DIGITS: usize = 1 << RADIX_BITS;
pub(crate) const THREADS: u32 = 256;

/// More than the scan's scratch takes on any GPU.
const SCAN_BYTES: usize = 16 << 10;

device_struct! {
    /// One row of the table that lays out a sort. A segment is a run of tiles, all full but the
    /// last, with fewer than 2^32 items.
    #[derive(Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
    pub struct Tile {
        /// The items in it; 0 marks an unused tile.
        pub rows: u32,
        /// Its segment's first tile.
        pub first: u32,
        /// The tiles in its segment.
        pub tiles: u32,
        /// The low key bits that its segment is sorted by. The others only come along.
        pub bits: u32,
    }

    /// What a kernel needs to launch the sort itself, through `radix_launch.cuh`.
    pub struct SortBuffers {
        tiles: Ptr<Tile>,
        keys: [Ptr<u8>; 2],
        values: [Ptr<u32>; 2],
        counts: Ptr<u32>,
        scan_totals: Ptr<u32>,
        most_spans: usize,
    }

    struct PassArgs {
        tiles: Ptr<Tile>,
        keys_in: Ptr<u8>,
        keys_out: Ptr<u8>,
        values_in: Ptr<u32>,
        values_out: Ptr<u32>,
        counts: Ptr<u32>,
        passes_left: u32,
    }
}

/// The passes that sorting by `bits` bits takes.
pub const fn radix_passes(bits: u32) -> u32 {
    bits.div_ceil(RADIX_BITS)
}

/// A stable sort of many segments at once, and its buffers.
///
/// The caller fills the table of [`tiles`](Self::tiles), and writes each segment's keys and values
/// to side `radix_passes(bits) & 1`. The sort leaves every segment on side 0.
#[derive(Debug)]
pub struct RadixSort<K> {
    count_digits: Kernel,
    scatter_digits: Kernel,
    scan: Scan<u32>,
    keys: [Buffer<K>; 2],
    values: [Buffer<u32>; 2],
    tiles: Buffer<Tile>,
    counts: Buffer<u32>,
}

impl<K: Word> RadixSort<K> {
    /// Allocates room for `max_tiles` tiles of keys, and of `u32` values if asked.
    pub fn new(stream: &Stream, max_tiles: usize, with_values: bool) -> Result<Self> {
        let module = stream.gpu().module(&Self::program(with_values))?;
        let (keys, counts) = (max_tiles.saturating_mul(TILE), max_tiles.saturating_mul(MAX_DIGITS));
        let values = if with_values { keys } else { 0 };
        Ok(Self {
            count_digits: module.kernel("count_digits")?,
            scatter_digits: module.kernel("scatter_digits")?,
            scan: Scan::in_module(&module, stream, counts)?,
            keys: [stream.alloc(keys)?, stream.alloc(keys)?],
            values: [stream.alloc(values)?, stream.alloc(values)?],
            tiles: stream.alloc(max_tiles)?,
            // The scan also reads the counts that no tile writes.
            counts: stream.zeros(counts)?,
        })
    }

    /// The most device memory that [`new`](Self::new) takes.
    pub fn bytes(max_tiles: usize, with_values: bool) -> usize {
        let item = size_of::<K>() + if with_values { size_of::<u32>() } else { 0 };
        let tile = 2 * TILE * item + size_of::<Tile>() + MAX_DIGITS * size_of::<u32>();
        max_tiles.saturating_mul(tile).saturating_add(SCAN_BYTES)
    }

    /// All that [`new`](Self::new) loads, for compiling it ahead beside other programs.
    pub fn program(with_values: bool) -> Program {
        let program = Program::new("radix_sort.cu", include_str!("../kernels/radix_sort.cu"));
        Self::configure(program.headers(HEADERS).headers(RADIX_HEADERS))
            .define("WITH_VALUES", with_values)
    }

    /// Gives a program what it needs to include `radix_launch.cuh`.
    pub fn configure(program: Program) -> Program {
        Scan::<u32>::configure(program).define("KEY", K::NAME).check::<Tile>().check::<PassArgs>()
    }

    /// The buffers, for a kernel that launches the sort.
    pub fn buffers(&self) -> SortBuffers {
        SortBuffers {
            tiles: self.tiles(),
            keys: [0, 1].map(|side| self.keys(side).cast()),
            values: [0, 1].map(|side| self.values(side)),
            counts: self.counts.ptr(),
            scan_totals: self.scan.totals.ptr(),
            most_spans: self.scan.totals.len(),
        }
    }

    /// The keys on side 0 or 1.
    pub fn keys(&self, side: usize) -> Ptr<K> {
        self.keys[side].ptr()
    }

    /// The values on side 0 or 1; null without values.
    pub fn values(&self, side: usize) -> Ptr<u32> {
        self.values[side].ptr()
    }

    /// The table of tiles.
    pub fn tiles(&self) -> Ptr<Tile> {
        self.tiles.ptr()
    }

    /// Queues the sort of the segments in the first `n_tiles` tiles.
    ///
    /// # Safety
    /// `stream` is the one given to [`new`](Self::new), and `n_tiles` is at most its `max_tiles`.
    /// Each of those tiles is unused or part of a whole segment among them, with `bits` at most
    /// `max_bits`, which is at most the width of `K`.
    pub unsafe fn sort(&self, stream: &Stream, n_tiles: usize, max_bits: u32) -> Result<()> {
        debug_assert!(n_tiles <= self.tiles.len() && max_bits as usize <= 8 * size_of::<K>());
        let grid = Grid::new(n_tiles, THREADS);
        for passes_left in (1..=radix_passes(max_bits)).rev() {
            let from = passes_left as usize % 2;
            let args = PassArgs {
                tiles: self.tiles(),
                keys_in: self.keys(from).cast(),
                keys_out: self.keys(1 - from).cast(),
                values_in: self.values(from),
                values_out: self.values(1 - from),
                counts: self.counts.ptr(),
                passes_left,
            };
            // SAFETY: with a sound table, a block stays within its segment's items and counts.
            unsafe {
                stream.launch(&self.count_digits, grid, &args)?;
                self.scan.exclusive(stream, args.counts, n_tiles * MAX_DIGITS)?;
                stream.launch(&self.scatter_digits, grid, &args)?;
            }
        }
        Ok(())
    }
}
