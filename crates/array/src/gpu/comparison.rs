//! The comparison sorts, bitonic and quick, of codes and their indices.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

use woodlot_gpu::{Program, Ptr, device_struct};

use super::launch::{Cuda, Kernels, blocks, index_type, new_program, threads, with_pairs};
use crate::array::Items;
use crate::engine::{Payload, Sort};
use crate::order::Order;
use crate::{Algorithm, Dtype, Recursion, Result};

const PAIR_TILE: usize = 2048;

/// The quicksort launches grids until ranges are this fraction of the whole, which takes about one
/// and a half times as many launches.
const ONE_BLOCK_RANGES: usize = 512;

device_struct! {
    struct Pairs {
        codes: Ptr<u8>,
        indices: Ptr<u8>,
    }

    struct PairArgs {
        order: Order,
        pairs: Pairs,
        keys_in: Ptr<u8>,
        keys_out: Ptr<u8>,
        values_in: Ptr<u8>,
        values_out: Ptr<u8>,
        value_bytes: usize,
        len: usize,
        row: usize,
        mask: usize,
    }

    #[derive(Default)]
    struct Range {
        start: usize,
        len: usize,
    }

    struct Progress {
        less: u64,
        greater: u64,
        tiles: u64,
    }

    struct Launches {
        wanted: u32,
        made: u32,
        fallbacks: u32,
    }

    struct QuickArgs {
        sides: [Pairs; 2],
        first: Range,
        second: Range,
        equal: Range,
        rows: usize,
        pivot_code: u64,
        pivot_index: u64,
        progress: Ptr<Progress>,
        spare_progress: Ptr<Progress>,
        launches: Ptr<Launches>,
        one_block_len: usize,
        seed: u64,
        side: u32,
        depth_left: u32,
        budget: u32,
    }
}

pub(super) fn bitonic(key: Dtype, index: Option<Dtype>) -> Program {
    let program = new_program("bitonic.cu", include_str!("../../kernels/bitonic.cu"));
    with_pairs(program, key, index).check::<Pairs>().check::<PairArgs>()
}

/// It sees only codes, so one variant serves every key of a size.
pub(super) fn quick(key: Dtype, index: Option<Dtype>) -> Program {
    let program = new_program("quick.cu", include_str!("../../kernels/quick.cu"));
    with_pairs(program.dynamic_parallelism(), key.unsigned(), index)
        .check::<Range>()
        .check::<Progress>()
        .check::<Launches>()
        .check::<QuickArgs>()
}

pub(super) fn sort(cuda: Cuda, job: Sort, row: usize) -> Result<Vec<Items>> {
    let (key, len, keys_in) = (job.keys.dtype, job.keys.len, job.keys.ptr());
    let index = (!matches!(job.payload, Payload::Nothing)).then(|| index_type(row));
    let kernels = cuda.load(&bitonic(key, index))?;
    // A float's code may not give it back, so with values the input is kept.
    let (codes, input) = match job.payload {
        Payload::Values(_) if key.is_float() => (cuda.alloc(key, len)?, Some(job.keys)),
        _ => (cuda.output_for(job.keys)?, None),
    };
    let indices = cuda.alloc(index_type(row), index.map_or(0, |_| len))?;
    let mut args = PairArgs {
        order: Order::new(key, job.descending),
        pairs: Pairs { codes: codes.ptr(), indices: indices.ptr() },
        keys_in,
        keys_out: codes.ptr(),
        values_in: Ptr::NULL,
        values_out: Ptr::NULL,
        value_bytes: 0,
        len,
        row,
        mask: 0,
    };
    // SAFETY: there is a pair for each key.
    unsafe { kernels.launch("make_pairs", threads(len), &args) }?;
    match job.algorithm {
        Algorithm::Quick => {
            let scratch = (cuda.alloc(key, len)?, cuda.alloc(indices.dtype, indices.len)?);
            let spare = Pairs { codes: scratch.0.ptr(), indices: scratch.1.ptr() };
            quicksort(&cuda.load(&quick(key, index))?, &args, spare, job.recursion)?;
        }
        _ => bitonic_sort(&kernels, args)?,
    }

    let values = match &job.payload {
        Payload::Nothing => None,
        Payload::Indices => {
            args.keys_out = Ptr::NULL;
            Some(cuda.alloc(Dtype::I64, len)?)
        }
        Payload::Values(values) => {
            (args.values_in, args.value_bytes) = (values.ptr(), values.dtype.size());
            Some(cuda.alloc(values.dtype, len)?)
        }
    };
    args.values_out = values.as_ref().map_or(Ptr::NULL, Items::ptr);
    // SAFETY: each index is a place in its row, and a thread overwrites only its own code.
    unsafe { kernels.launch("unmake_pairs", threads(len), &args) }?;
    drop(input);
    Ok((!args.keys_out.is_null()).then_some(codes).into_iter().chain(values).collect())
}

fn bitonic_sort(kernels: &Kernels, args: PairArgs) -> Result<()> {
    let grid = blocks(args.len / args.row * args.row.div_ceil(PAIR_TILE));
    // SAFETY: a block compares places of its row with earlier ones.
    let launch = |kernel, mask| unsafe { kernels.launch(kernel, grid, &PairArgs { mask, ..args }) };
    launch("sort_tiles", 0)?;
    let first = PAIR_TILE.ilog2();
    for sorted in first..args.row.next_power_of_two().ilog2() {
        launch("merge_far", (2 << sorted) - 1)?;
        (first..sorted).rev().try_for_each(|bit| launch("merge_far", 1 << bit))?;
        launch("sort_tiles", 1)?;
    }
    Ok(())
}

fn quicksort(
    kernels: &Kernels,
    job: &PairArgs,
    spare: Pairs,
    recursion: Option<&Recursion>,
) -> Result<()> {
    let defaults = Recursion::default();
    let (limits, stream) = (recursion.unwrap_or(&defaults), kernels.stream);
    let (rows, one_block_len) =
        (job.len / job.row, (job.len / ONE_BLOCK_RANGES).max(2 * PAIR_TILE));
    let (long_rows, each) =
        if job.row > one_block_len { (rows, job.row.div_ceil(PAIR_TILE)) } else { (0, 1) };
    // A small sort needs few launches, and should not pay for more records.
    let budget = (limits.budget as usize).min(job.len / PAIR_TILE * 4);
    let (progress, launches) = (stream.zeros(long_rows + 2 * budget)?, stream.zeros(1)?);
    let args = QuickArgs {
        sides: [job.pairs, spare],
        first: Range { start: 0, len: job.row },
        second: Range::default(),
        equal: Range::default(),
        rows,
        pivot_code: 0,
        pivot_index: 0,
        progress: progress.ptr(),
        spare_progress: progress.ptr().add(long_rows),
        launches: launches.ptr(),
        one_block_len,
        // No input can be made to defeat pivots that it cannot foresee.
        seed: RandomState::new().hash_one(0),
        side: 0,
        depth_left: limits.depth,
        budget: budget as u32,
    };
    // SAFETY: a block stays within its range, and each range that many blocks share has a record.
    unsafe {
        kernels.launch("quicksort", blocks(rows * each), &args)?;
        if let Some(recursion) = recursion {
            let launches = stream.download_vec(launches.ptr(), 1)?[0];
            recursion.launches.fetch_add(launches.made, Relaxed);
            recursion.fallbacks.fetch_add(launches.fallbacks, Relaxed);
        }
    }
    Ok(())
}
