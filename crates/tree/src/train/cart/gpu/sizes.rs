//! The sizes of nodes, teams and records, and the shared memory that a search takes.

use woodlot_array::TILE;
use woodlot_gpu::Gpu;

use super::args::LARGE;
use super::variant::Variant;
use crate::train::cart::job::Job;

/// The rows that a thread holds.
const ITEMS: usize = 8;
/// The threads in a block of teams that are no larger than a warp.
pub(super) const BLOCK_OF_WARPS: usize = 128;
/// A bound on the shared memory that the search declares for itself.
const STATIC_SHARED_BYTES: usize = 5 << 10;
/// The most features whose ranks a search asks for at once.
pub(super) const MAX_RANK_BUFFERS: usize = 8;
/// The blocks of warps that share a multiprocessor, and the most shared memory that one may have
/// without asking.
const RESIDENT_BLOCKS: usize = 4;
const PLAIN_SHARED_BYTES: usize = 48 << 10;
/// The most tasks for one node, whose cuts a single thread may have to compare.
const MAX_PARTS: usize = 1024;

/// Sizes from this one on need a whole block.
pub(super) const FIRST_BLOCK_SIZE: usize = 8;

/// The rows that one block reads.
pub(super) const SPAN: usize = 4 * TILE;

/// Work is put in order of feature in this many shares.
pub(super) const SHARES: usize = 256;

/// The threads of a block that screens 32 draws of a large node.
pub(super) const SCREEN_THREADS: usize = 1024;
/// With fewer draws, that screen saves no time.
const LEAST_SCREENED_DRAWS: usize = 12;

/// A tree's splits are counted in this many grades of gain: see kernels/cart/leaf_limit.cuh.
pub(super) const GRADES: usize = 256;

// The sizes of records that only kernels use. The kernels check that theirs fit.
pub(super) const OPEN_BYTES: usize = 64;
pub(super) const RANGE_BYTES: usize = 16;
pub(super) const ROW_GROUP_BYTES: usize = 32;
pub(super) const CUT_BYTES: usize = 48;
pub(super) const LARGE_RECORD_BYTES: usize = 176;
pub(super) const SCREENED_BYTES: usize = 132;
pub(super) const SHARES_BYTES: usize = 3 * SHARES * size_of::<u32>();
/// For each thread.
pub(super) const RANK_BUFFER_BYTES: usize = 36;

pub(super) fn rows_of_size(size: usize) -> usize {
    2 << size
}

pub(super) fn team_size(size: usize) -> usize {
    rows_of_size(size).div_ceil(ITEMS)
}

pub(super) fn thread_bytes(variant: &Variant, whole_block: bool, rank_buffers: usize) -> usize {
    ITEMS * variant.search_bytes(whole_block) + rank_buffers * RANK_BUFFER_BYTES
}

fn shared_bytes(gpu: &Gpu) -> usize {
    gpu.limits().shared_bytes - STATIC_SHARED_BYTES
}

/// The largest size whose rows fit in a block's shared memory.
pub(super) fn largest_size(gpu: &Gpu, variant: &Variant) -> usize {
    let rows = shared_bytes(gpu) / thread_bytes(variant, true, 1) * ITEMS;
    (rows.ilog2() as usize - 1).min(LARGE - 1)
}

/// As many rank buffers as fit without crowding other threads out.
pub(super) fn rank_buffers(gpu: &Gpu, job: &Job, variant: &Variant, whole_block: bool) -> usize {
    let for_a_thread = match whole_block {
        true => shared_bytes(gpu) / team_size(largest_size(gpu, variant)),
        false => (shared_bytes(gpu) / RESIDENT_BLOCKS).min(PLAIN_SHARED_BYTES) / BLOCK_OF_WARPS,
    };
    let spare = for_a_thread.saturating_sub(thread_bytes(variant, whole_block, 0));
    (spare / RANK_BUFFER_BYTES).clamp(1, MAX_RANK_BUFFERS.min(job.max_features as usize))
}

/// The blocks that screen each large node.
pub(super) fn screens(job: &Job, variant: &Variant) -> usize {
    let draws = job.max_features as usize;
    if variant.screens_large_nodes() && draws >= LEAST_SCREENED_DRAWS {
        draws.div_ceil(32)
    } else {
        0
    }
}

pub(super) fn most_parts(job: &Job) -> usize {
    MAX_PARTS.min(job.max_features as usize)
}
