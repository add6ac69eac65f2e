//! One level's launches for the nodes that a team can hold on chip.

use std::ops::Range;

use woodlot_gpu::{Gpu, Grid};

use super::args::{Batch, ChipArgs, Group, LARGE};
use super::batch::Worker;
use super::kernels::{Part, SHELF_BYTES};
use super::plan::Plan;
use super::variant::Variant;
use crate::error::Result;
use crate::job::Job;

/// The rows that a thread holds.
const ITEMS: usize = 8;
const WARP: usize = 32;
/// Sizes from this one on need a whole block.
const FIRST_BLOCK_SIZE: usize = 7;
/// The threads in a block of teams that are no larger than a warp.
const BLOCK_OF_WARPS: usize = 128;
/// A bound on the shared memory that the search declares for itself.
const STATIC_SHARED_BYTES: usize = 4 << 10;
/// The most features whose ranks a search asks for at once.
const MAX_SHELVES: usize = 8;
/// The blocks of warps that share a multiprocessor, and the most shared memory that one may have
/// without asking.
const RESIDENT_BLOCKS: usize = 4;
const PLAIN_SHARED_BYTES: usize = 48 << 10;
/// The most tasks for one node, whose cuts a single thread may have to compare.
const MAX_PARTS: usize = 1024;

pub(super) fn rows_of_size(size: usize) -> usize {
    4 << size
}

fn team_size(size: usize) -> usize {
    rows_of_size(size).div_ceil(ITEMS)
}

fn thread_bytes(variant: &Variant, whole_block: bool, shelves: usize) -> usize {
    ITEMS * variant.search_bytes(whole_block) + shelves * SHELF_BYTES
}

fn shared_bytes(gpu: &Gpu) -> usize {
    gpu.limits().shared_bytes - STATIC_SHARED_BYTES
}

/// The largest size whose rows fit in a block's shared memory.
pub(super) fn largest_size(gpu: &Gpu, variant: &Variant) -> usize {
    let rows = shared_bytes(gpu) / thread_bytes(variant, true, 1) * ITEMS;
    (rows.ilog2() as usize - 2).min(LARGE - 1)
}

/// As many shelves as fit without crowding other threads out.
pub(super) fn shelves(gpu: &Gpu, job: &Job, variant: &Variant, whole_block: bool) -> usize {
    let for_a_thread = match whole_block {
        true => shared_bytes(gpu) / team_size(largest_size(gpu, variant)),
        false => (shared_bytes(gpu) / RESIDENT_BLOCKS).min(PLAIN_SHARED_BYTES) / BLOCK_OF_WARPS,
    };
    let spare = for_a_thread.saturating_sub(thread_bytes(variant, whole_block, 0));
    (spare / SHELF_BYTES).clamp(1, MAX_SHELVES.min(job.max_features as usize))
}

pub(super) fn most_parts(job: &Job) -> usize {
    MAX_PARTS.min(job.max_features as usize)
}

/// The most tasks that a level can have.
pub(super) fn most_cuts(plan: &Plan, job: &Job) -> usize {
    let nodes = plan.trees * plan.tree_slots / 2;
    let extra: usize = (0..LARGE).map(|size| plan.busy_threads / team_size(size)).sum();
    (nodes + extra).min(nodes * most_parts(job))
}

impl Worker<'_> {
    /// The shared memory of each thread of a search.
    pub fn thread_bytes(&self, whole_block: bool) -> usize {
        thread_bytes(
            &self.kernels.variant,
            whole_block,
            self.plan.shelves[usize::from(whole_block)],
        )
    }

    /// The shared memory of a block that searches a node of this size.
    pub fn block_search_bytes(&self, size: usize) -> usize {
        team_size(size) * self.thread_bytes(true)
    }

    fn launch_on_chip(&self, kernel: (Part, &str), grid: Grid, args: &ChipArgs) -> Result<()> {
        // SAFETY: as for `launch`. Large nodes have other entries, and the queues and counts that
        // both streams add to are taken atomically.
        unsafe { self.kernels.launch(&self.chip_stream, kernel, grid, args) }
    }

    /// `counts` holds the number of open nodes of each size.
    pub fn split_on_chip(&self, batch: Batch, counts: &[u32]) -> Result<()> {
        let mut args = ChipArgs {
            batch: Batch { columns: self.chip_columns, ..batch },
            cuts: self.workspace.chip_cuts,
            shelves: self.plan.shelves[1] as u32,
            groups: Default::default(),
        };
        let mut first_cut = 0;
        for (size, (group, &nodes)) in args.groups.iter_mut().zip(counts).enumerate() {
            // Where nodes are too few to fill the device, each one's draws are shared out.
            let spare = self.plan.busy_threads / (team_size(size) * nodes.max(1) as usize);
            let parts = spare.clamp(1, most_parts(self.job)) as u32;
            *group = Group { nodes, parts, first_cut, ..Group::default() };
            first_cut += nodes * parts;
        }
        for size in (FIRST_BLOCK_SIZE..LARGE).rev() {
            let grid = args.share_out(size..size + 1, team_size(size), true);
            let shared = self.block_search_bytes(size);
            if counts[size] > 0 {
                self.launch_on_chip(
                    (Part::BlockSearch, "search_by_block"),
                    grid.shared(shared),
                    &args,
                )?;
            }
        }
        let grid = args.share_out(0..FIRST_BLOCK_SIZE, BLOCK_OF_WARPS, true);
        let shared = BLOCK_OF_WARPS * self.thread_bytes(false);
        args.shelves = self.plan.shelves[0] as u32;
        self.launch_on_chip((Part::WarpSearch, "search_by_warp"), grid.shared(shared), &args)?;
        let grid = args.share_out(0..LARGE, BLOCK_OF_WARPS, false);
        self.launch_on_chip((Part::Split, "split_on_chip"), grid, &args)
    }
}

impl ChipArgs {
    /// Gives each group of these sizes its blocks. A search has a team for each task, as large as
    /// the node needs; a split has one for each node, of a whole block or at most a warp.
    fn share_out(&mut self, sizes: Range<usize>, threads: usize, search: bool) -> Grid {
        let mut blocks = 0;
        for (size, group) in self.groups.iter_mut().enumerate() {
            let team = match team_size(size) {
                wanted if search => wanted,
                wanted if wanted >= threads => threads,
                wanted => wanted.min(WARP),
            };
            let teams = group.nodes as usize * if search { group.parts as usize } else { 1 };
            (group.first_block, group.team_size) = (blocks as u32, team as u32);
            blocks += if sizes.contains(&size) { (teams * team).div_ceil(threads) } else { 0 };
        }
        Grid::new(blocks, threads as u32)
    }
}
