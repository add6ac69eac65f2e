//! One level's launches for the nodes that a team can hold on chip.

use std::ops::Range;

use woodlot_gpu::Grid;

use super::args::{Batch, ChipArgs, Group, LARGE};
use super::batch::Worker;
use super::kernels::File;
use super::sizes::{
    BLOCK_OF_WARPS, FIRST_BLOCK_SIZE, most_parts, rows_of_size, team_size, thread_bytes,
};
use crate::error::Result;

const WARP: usize = 32;

impl Worker<'_> {
    /// The shared memory of each thread of a search.
    pub fn thread_bytes(&self, whole_block: bool) -> usize {
        thread_bytes(
            &self.kernels.variant,
            whole_block,
            self.plan.rank_buffers[usize::from(whole_block)],
        )
    }

    /// The shared memory of a block that searches a node of this size.
    pub fn block_search_bytes(&self, size: usize) -> usize {
        team_size(size) * self.thread_bytes(true)
    }

    /// # Safety
    /// `batch` is this worker's at the start of a level, and `counts` has the number of open nodes of
    /// each size that the last level left.
    pub unsafe fn split_on_chip(&self, batch: Batch, counts: &[u32]) -> Result<()> {
        // SAFETY: the grids below follow from the counts. Large nodes have other entries, and the
        // queues and counts that both streams add to are taken atomically.
        let launch = |kernel, grid, args: &ChipArgs| unsafe {
            self.kernels.launch(&self.chip_stream, kernel, grid, args)
        };
        let mut args = ChipArgs {
            batch: Batch { columns: self.chip_columns, ..batch },
            cuts: self.workspace.chip_cuts,
            rank_buffers: self.plan.rank_buffers[1] as u32,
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
            let grid = args.share_out(size..size + 1, team_size(size), None);
            let shared = self.block_search_bytes(size);
            if counts[size] > 0 {
                launch((File::BlockSearch, "search_by_block"), grid.shared(shared), &args)?;
            }
        }
        let grid = args.share_out(0..FIRST_BLOCK_SIZE, BLOCK_OF_WARPS, None);
        let shared = BLOCK_OF_WARPS * self.thread_bytes(false);
        args.rank_buffers = self.plan.rank_buffers[0] as u32;
        launch((File::WarpSearch, "search_by_warp"), grid.shared(shared), &args)?;
        let grid =
            args.share_out(0..LARGE, BLOCK_OF_WARPS, Some(self.kernels.variant.split_rows()));
        launch((File::Split, "split_on_chip"), grid, &args)
    }
}

impl ChipArgs {
    /// Gives each group of these sizes its blocks. A search has a team for each task, as large as
    /// the node needs. A split, which has `split_rows`, has one for each node, of a whole block or at
    /// most a warp.
    fn share_out(
        &mut self,
        sizes: Range<usize>,
        threads: usize,
        split_rows: Option<usize>,
    ) -> Grid {
        let (mut blocks, search) = (0, split_rows.is_none());
        for (size, group) in self.groups.iter_mut().enumerate() {
            let opening = split_rows.filter(|_| group.parts == 1);
            let team = match opening.map_or(team_size(size), |own| rows_of_size(size).div_ceil(own))
            {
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
