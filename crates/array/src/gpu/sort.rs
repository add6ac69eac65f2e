//! The most-significant-digit (MSD) radix sort. The host launches one level, reads how many
//! segments are still unsorted, and launches the next.

use woodlot_gpu::{Grid, Program, Ptr, device_struct};

use super::items::widen;
use super::launch::{Cuda, Kernels, index_type, new_program, threads};
use super::lsd::LsdSort;
use super::radix::{INPUT, OUTPUT, RadixTypes, SPARE};
use crate::array::Items;
use crate::engine::{Payload, Segments, Sort, bad_offsets};
use crate::order::Order;
use crate::radix_sort::{MAX_DIGITS, THREADS};
use crate::{Result, Scan, Word};

/// The longest segment that part of a warp sorts, with this many keys a lane.
pub(super) const SHORT: usize = 32 * KEYS_A_LANE;
const KEYS_A_LANE: usize = 8;

/// A block finishes this many keys a thread: enough for 2^12 and their spread, in 64 KiB.
const FINISH_ITEMS: usize = 9;
const FINISH_THREADS: usize = 512;
const ON_CHIP: usize = FINISH_ITEMS * FINISH_THREADS;

/// The threads for a bucket that would leave most of a full block idle.
const SMALL_THREADS: usize = 128;

/// A span's keys take this many times the room of its counts, or more. No more than that, because
/// blocks that run together write next to one another only if spans are short.
const KEYS_OVER_COUNTS: usize = 24;

device_struct! {
    struct Segment {
        start: u64,
        len: u64,
        varying: u64,
        first_span: u32,
        spans: u32,
        bits: u32,
        side: u32,
    }

    struct Bucket {
        start: u64,
        len: u32,
        side: u32,
    }

    #[derive(Default)]
    struct ListSizes {
        segments: u32,
        spans: u32,
        small_buckets: u32,
        large_buckets: u32,
        longest_short: usize,
        wrong_offset: usize,
    }

    struct SortArgs {
        order: Order,
        keys: [Ptr<u8>; 3],
        values: [Ptr<u8>; 3],
        offsets: Ptr<u8>,
        offset_bytes: usize,
        rows: usize,
        row: usize,
        len: usize,
        segments: Ptr<Segment>,
        owners: Ptr<u32>,
        counts: Ptr<u8>,
        next_segments: Ptr<Segment>,
        next_owners: Ptr<u32>,
        buckets: Ptr<Bucket>,
        sizes: Ptr<ListSizes>,
        max_buckets: usize,
        span: u32,
        team: u32,
    }
}

/// `C` holds a place in the longest segment.
pub(super) fn program<C: Word>(types: RadixTypes) -> Program {
    let program = new_program("sort.cu", include_str!("../../kernels/sort.cu"));
    Scan::<C>::configure(types.configure(program))
        .define("FINISH_ITEMS", FINISH_ITEMS)
        .define("FINISH_THREADS", FINISH_THREADS)
        .define("SMALL_THREADS", SMALL_THREADS)
        .define("SHORT", SHORT)
        .check::<Segment>()
        .check::<Bucket>()
        .check::<ListSizes>()
        .check::<SortArgs>()
}

pub(super) fn sort(cuda: Cuda, job: Sort, longest: usize) -> Result<Vec<Items>> {
    let (len, key) = (job.keys.len, job.keys.dtype);
    let is_argsort = matches!(job.payload, Payload::Indices);
    let (keys_in, mut values_in) = (job.keys.ptr(), Ptr::NULL);
    let wants_keys = !is_argsort || longest > ON_CHIP;
    let keys = if wants_keys { cuda.output_for(job.keys)? } else { job.keys };
    let values = match job.payload {
        Payload::Nothing => None,
        Payload::Indices => Some(cuda.alloc(index_type(longest), len)?),
        Payload::Values(values) => {
            values_in = values.ptr();
            Some(cuda.output_for(values)?)
        }
    };
    let (offsets, offset_bytes, rows) = match &job.segments {
        Segments::Rows(row) => (Ptr::NULL, 0, len / row),
        Segments::Offsets(offsets) => (offsets.ptr(), offsets.dtype.size(), offsets.len - 1),
    };
    let (value, shared_bytes) =
        (values.as_ref().map(|values| values.dtype), cuda.0.gpu().limits().shared_bytes);
    let types = RadixTypes { key, value, shared_bytes };
    let span = KEYS_OVER_COUNTS * MAX_DIGITS * index_type(longest).size() / key.size();
    let args = SortArgs {
        order: Order::new(key, job.descending),
        keys: [keys_in, if wants_keys { keys.ptr() } else { Ptr::NULL }, Ptr::NULL],
        values: [values_in, values.as_ref().map_or(Ptr::NULL, Items::ptr), Ptr::NULL],
        offsets,
        offset_bytes,
        rows,
        row: longest,
        len,
        segments: Ptr::NULL,
        owners: Ptr::NULL,
        counts: Ptr::NULL,
        next_segments: Ptr::NULL,
        next_owners: Ptr::NULL,
        buckets: Ptr::NULL,
        sizes: Ptr::NULL,
        max_buckets: 0,
        span: span.next_multiple_of(types.tile()) as u32,
        team: 0,
    };
    let lsd = LsdSort { order: args.order, keys: args.keys, values: args.values, len, types };
    if offsets.is_null() && rows == 1 && len > ON_CHIP && lsd.is_faster(cuda)? {
        lsd.sort(cuda)?;
    } else {
        let is_wide = index_type(longest).size() == 8;
        let program = if is_wide { program::<u64>(types) } else { program::<u32>(types) };
        let mut sorter = Sorter { kernels: cuda.load(&program)?, args, types };
        match longest {
            _ if is_wide => sorter.by_levels::<u64>()?,
            _ if !offsets.is_null() || longest > ON_CHIP => sorter.by_levels::<u32>()?,
            ..=SHORT => sorter.sort_short(longest)?,
            _ => {
                let threads = longest.div_ceil(FINISH_ITEMS).next_power_of_two();
                sorter.finish(Ptr::NULL, rows, threads)?;
            }
        }
    }
    match values {
        Some(indices) if is_argsort => {
            drop(keys);
            Ok(vec![widen(cuda, indices)?])
        }
        values => Ok([keys].into_iter().chain(values).collect()),
    }
}

struct Sorter<'a> {
    kernels: Kernels<'a>,
    args: SortArgs,
    types: RadixTypes,
}

impl Sorter<'_> {
    /// Sorts those of the caller's segments that are short, the longest of which is given.
    fn sort_short(&self, longest: usize) -> Result<()> {
        let team = longest.div_ceil(KEYS_A_LANE).next_power_of_two();
        let args = SortArgs { team: team as u32, ..self.args };
        // SAFETY: a team stays within its segment, and the offsets have been checked.
        unsafe { self.kernels.launch("sort_short", threads(args.rows * team), &args) }
    }

    /// Sorts `count` buckets on chip, or with no list the rows. See `SharedMemory` in the kernel.
    fn finish(&self, buckets: Ptr<Bucket>, count: usize, threads: usize) -> Result<()> {
        let item = self.types.staged_bytes() + self.types.value.map_or(0, |_| size_of::<u16>());
        let shared = threads * (MAX_DIGITS / 32 * size_of::<u32>() + FINISH_ITEMS * item) + 16;
        let grid = Grid::new(count, threads).shared(shared);
        // SAFETY: a block stays within its bucket, which fits its threads.
        unsafe { self.kernels.launch("finish_buckets", grid, &SortArgs { buckets, ..self.args }) }
    }

    /// Waits for a level, finishes its buckets, and returns what else it left.
    fn finish_level(&self) -> Result<ListSizes> {
        let SortArgs { sizes, buckets, max_buckets, len, .. } = self.args;
        // SAFETY: this is one level's sizes.
        let sizes = unsafe { self.kernels.stream.download_vec(sizes, 1) }?[0];
        if sizes.wrong_offset != 0 {
            return Err(bad_offsets(!sizes.wrong_offset, len));
        }
        let large = sizes.large_buckets as usize;
        self.finish(buckets.add(max_buckets - large), large, FINISH_THREADS)?;
        self.finish(buckets, sizes.small_buckets as usize, SMALL_THREADS)?;
        if sizes.longest_short > 0 {
            self.sort_short(sizes.longest_short)?;
        }
        Ok(sizes)
    }

    /// Lists the caller's segments as the first level's.
    fn start(&self) -> Result<ListSizes> {
        let args = &self.args;
        // SAFETY: the lists have room for any sound offsets, and wrong ones add nothing to them.
        unsafe {
            if !args.offsets.is_null() {
                self.kernels.launch("check_offsets", threads(args.rows + 1), args)?;
            }
            self.kernels.launch("list_segments", threads(args.rows), args)?;
        }
        if !args.offsets.is_null() {
            return self.finish_level();
        }
        let spans = args.rows * args.row.div_ceil(args.span as usize);
        Ok(ListSizes { spans: spans as u32, ..ListSizes::default() })
    }

    fn by_levels<C: Word>(&mut self) -> Result<()> {
        let (stream, len) = (self.kernels.stream, self.args.len);
        let max_segments = len / ON_CHIP;
        let max_spans = len / self.args.span as usize + max_segments;
        // Joining leaves at most 9 buckets for each ON_CHIP keys, and the caller's are not short.
        let max_buckets = len / SHORT;
        let segments = stream.alloc(2 * max_segments)?;
        let owners = stream.alloc(2 * max_spans)?;
        let buckets = stream.alloc(max_buckets)?;
        // Each level takes a byte or more off a segment, and one more may copy it to the output.
        let all_sizes = stream.zeros(self.types.key.size() + 2)?;
        let lists = |level: usize| {
            (segments.ptr().add(level % 2 * max_segments), owners.ptr().add(level % 2 * max_spans))
        };
        (self.args.next_segments, self.args.next_owners) = lists(0);
        (self.args.buckets, self.args.max_buckets) = (buckets.ptr(), max_buckets);
        self.args.sizes = all_sizes.ptr();

        let mut spans = self.start()?.spans as usize;
        let mut spare = None;
        for level in 1..all_sizes.len() {
            if spans == 0 {
                break;
            }
            let args = &mut self.args;
            // The first level writes to the output, unless it reads from there.
            if spare.is_none() && (level > 1 || args.keys[INPUT] == args.keys[OUTPUT]) {
                let [keys, values] = spare.insert(self.types.spare(stream, len)?);
                (args.keys[SPARE], args.values[SPARE]) = (keys.ptr(), values.ptr());
            }
            let counts = stream.alloc::<C>(spans * MAX_DIGITS)?;
            let scan = Scan::in_module(&self.kernels.module, stream, counts.len())?;
            (args.segments, args.owners) = lists(level - 1);
            (args.next_segments, args.next_owners) = lists(level);
            (args.counts, args.sizes) = (counts.ptr().cast(), all_sizes.ptr().add(level));
            // SAFETY: a block stays within its segment and its counts, and the lists have room.
            unsafe {
                self.kernels.launch("count_spans", Grid::new(spans, THREADS), args)?;
                scan.exclusive(stream, counts.ptr(), counts.len())?;
                self.kernels.launch("scatter_spans", self.types.grid(spans), args)?;
            }
            spans = self.finish_level()?.spans as usize;
        }
        Ok(())
    }
}
