//! One level's launches for the nodes that a team can hold on chip.

use std::ops::Range;

use woodlot_gpu::{Gpu, Grid};

use super::args::{Batch, ChipArgs, Group, LARGE};
use super::batch::Worker;
use super::kernels::Part;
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
/// The most tasks for one node, whose cuts a single thread may have to compare.
const MAX_PARTS: usize = 1024;

pub(super) fn rows_of_size(size: usize) -> usize {
    4 << size
}

fn team_size(size: usize) -> usize {
    rows_of_size(size).div_ceil(ITEMS)
}

/// The largest size whose rows fit in a block's shared memory.
pub(super) fn largest_size(gpu: &Gpu, variant: &Variant) -> usize {
    let rows = (gpu.limits().shared_bytes - STATIC_SHARED_BYTES) / variant.search_bytes(true);
    (rows.ilog2() as usize - 2).min(LARGE - 1)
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
    /// The shared memory of a block that searches a node of this size.
    pub fn block_search_bytes(&self, size: usize) -> usize {
        rows_of_size(size) * self.kernels.variant.search_bytes(true)
    }

    /// `counts` holds the number of open nodes of each size.
    pub fn split_on_chip(&self, batch: Batch, counts: &[u32]) -> Result<()> {
        let mut args =
            ChipArgs { batch, cuts: self.workspace.chip_cuts, groups: Default::default() };
        let mut first_cut = 0;
        for (size, (group, &nodes)) in args.groups.iter_mut().zip(counts).enumerate() {
            // Where nodes are too few to fill the device, each one's draws are shared out.
            let spare = self.plan.busy_threads / (team_size(size) * nodes.max(1) as usize);
            let parts = spare.clamp(1, most_parts(self.job)) as u32;
            *group = Group { nodes, parts, first_cut, ..Group::default() };
            first_cut += nodes * parts;
        }
        let variant = &self.kernels.variant;
        for size in (FIRST_BLOCK_SIZE..LARGE).rev() {
            let grid = args.share_out(size..size + 1, team_size(size), true);
            let shared = self.block_search_bytes(size);
            if counts[size] > 0 {
                self.launch((Part::BlockSearch, "search_by_block"), grid.shared(shared), &args)?;
            }
        }
        let grid = args.share_out(0..FIRST_BLOCK_SIZE, BLOCK_OF_WARPS, true);
        let shared = BLOCK_OF_WARPS * ITEMS * variant.search_bytes(false);
        self.launch((Part::WarpSearch, "search_by_warp"), grid.shared(shared), &args)?;
        let grid = args.share_out(0..LARGE, BLOCK_OF_WARPS, false);
        self.launch((Part::Split, "split_on_chip"), grid, &args)
    }
}

impl ChipArgs {
    /// Gives each group of these sizes its blocks. A search has a team for each task, as large as
    /// the node needs; a split has one for each node, of at most a warp.
    fn share_out(&mut self, sizes: Range<usize>, threads: usize, search: bool) -> Grid {
        let mut blocks = 0;
        for (size, group) in self.groups.iter_mut().enumerate() {
            let team = if search { team_size(size) } else { team_size(size).min(WARP) };
            let teams = group.nodes as usize * if search { group.parts as usize } else { 1 };
            (group.first_block, group.team_size) = (blocks as u32, team as u32);
            blocks += if sizes.contains(&size) { (teams * team).div_ceil(threads) } else { 0 };
        }
        Grid::new(blocks, threads as u32)
    }
}
