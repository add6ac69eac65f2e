//! One level's launches that order each node's categories.

use woodlot_gpu::Grid;

use super::args::{Batch, OrderArgs, SIZES};
use super::batch::Worker;
use super::kernels::File;
use super::sizes::{BLOCK_OF_WARPS, FIRST_BLOCK_SIZE};
use crate::error::Result;

impl Worker<'_> {
    /// Waits for the kernels too, since both streams read what they write.
    ///
    /// # Safety
    /// `batch` is this worker's at the start of a level, which has `counts` open nodes of each size.
    pub unsafe fn order_categories(&self, batch: Batch, counts: [u32; SIZES]) -> Result<()> {
        for (name, whole_block) in [("order_by_block", true), ("order_by_warp", false)] {
            let is_taken = |size: usize| (size >= FIRST_BLOCK_SIZE) == whole_block;
            let counts = std::array::from_fn(|size| if is_taken(size) { counts[size] } else { 0 });
            let nodes = counts.iter().sum::<u32>() as usize;
            let grid = match whole_block {
                true => Grid::new(nodes, 512),
                false => Grid::new(nodes.div_ceil(BLOCK_OF_WARPS / 32), BLOCK_OF_WARPS as u32),
            };
            let args = OrderArgs { batch, counts, ..self.workspace.order };
            // SAFETY: the grid has a team for each node, and a node uses the scratch of its own slots.
            unsafe { self.launch((File::Order, name), grid, &args) }?;
        }
        Ok(self.stream.synchronize()?)
    }
}
