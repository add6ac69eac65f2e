//! One level's launches for the nodes that take many blocks. kernels/cart/large/task.cuh has the steps.

use woodlot_array::TILE;
use woodlot_gpu::Grid;

use super::args::{Batch, LargeArgs, Totals};
use super::batch::Worker;
use super::kernels::File;
use super::sizes::{SCREEN_THREADS, SHARES, SPAN};
use crate::error::Result;
use crate::runtime::control::Control;

const THREADS: u32 = 512;
const BIN_THREADS: u32 = 256;

impl Worker<'_> {
    /// # Safety
    /// `batch` is this worker's at the start of a level, which has this many large `nodes`.
    pub unsafe fn split_large(&self, batch: Batch, nodes: usize, control: &Control) -> Result<()> {
        if nodes == 0 {
            return Ok(());
        }
        let args = LargeArgs { node_count: nodes as u32, ..self.large_args(batch) };
        let for_each = |items: usize| Grid::new(items.div_ceil(SHARES), SHARES as u32);
        let blocks = |count: u32| Grid::new(count as usize, THREADS);
        // SAFETY: the workspace has room for the worst case of a batch, and each grid below follows
        // from the counts that earlier launches left.
        let launch = |kernel, grid, args: &LargeArgs| unsafe { self.launch(kernel, grid, args) };
        // SAFETY: the workspace holds one.
        unsafe { self.stream.fill(args.totals, 0, 1) }?;
        if args.screens > 0 {
            let by_row = LargeArgs { batch: Batch { columns: self.chip_columns, ..batch }, ..args };
            let grid = Grid::new(nodes * args.screens as usize, SCREEN_THREADS as u32);
            launch((File::LargeScreen, "screen_draws"), grid, &by_row)?;
        }
        launch((File::LargeSplit, "list_tasks"), Grid::new(nodes, 64), &args)?;
        let mut totals = self.totals(&args)?;
        launch((File::LargeSplit, "place_tasks"), for_each(totals.tasks as usize), &args)?;
        let variant = &self.kernels.variant;
        if variant.random {
            launch((File::LargeSplit, "find_extremes"), blocks(totals.task_spans), &args)?;
        }
        let leaves_windows = args.most_bins > 0 && !variant.random;
        if args.most_bins > 0 {
            for (args, spans) in
                self.chunks(args, totals.task_spans, self.workspace.chunk_spans, SPAN)
            {
                control.check()?;
                launch((File::LargeCount, "count_rows"), Grid::new(spans, THREADS), &args)?;
                let grid = Grid::new(spans, BIN_THREADS);
                launch((File::LargeCount, "sweep_bins"), grid, &args)?;
                if leaves_windows {
                    launch((File::LargeCount, "find_windows"), grid, &args)?;
                }
            }
        }
        if leaves_windows {
            totals = self.totals(&args)?;
        }
        for (args, tiles) in self.chunks(args, totals.tiles, self.workspace.chunk_tiles, TILE) {
            control.check()?;
            let grid = Grid::new(tiles, THREADS);
            launch((File::LargeSort, "gather_keys"), grid, &args)?;
            // SAFETY: `gather_keys` has described these tiles, and the sort was made for as many.
            unsafe { self.sort.sort(&self.stream, tiles, totals.sort_bits) }?;
            launch((File::LargeSort, "sum_tiles"), grid, &args)?;
            launch((File::LargeSort, "scan_tiles"), Grid::new(tiles, 128), &args)?;
            let shared = if variant.by_class() { TILE * variant.weight_bytes() } else { 0 };
            launch((File::LargeSort, "sweep_tiles"), grid.shared(shared), &args)?;
        }
        launch((File::LargeSplit, "choose_cuts"), Grid::new(nodes, 128), &args)?;
        launch((File::LargeSplit, "place_nodes"), for_each(nodes), &args)?;
        launch((File::LargeSplit, "move_rows"), blocks(totals.node_spans), &args)?;
        launch((File::LargeSplit, "open_children"), blocks(2 * nodes as u32), &args)
    }

    pub fn large_args(&self, batch: Batch) -> LargeArgs {
        LargeArgs {
            batch,
            tiles: self.sort.tiles().cast(),
            keys: [0, 1].map(|side| self.sort.keys(side)),
            slots: [0, 1].map(|side| self.sort.values(side)),
            ..self.workspace.large
        }
    }

    fn totals(&self, args: &LargeArgs) -> Result<Totals> {
        let mut totals = [Totals::default()];
        // SAFETY: the workspace holds one.
        unsafe { self.stream.download(args.totals, &mut totals) }?;
        Ok(totals[0])
    }

    /// Cuts `total` pieces of `piece_rows` rows into chunks. Each comes with the number of blocks
    /// that reach the end of any task that starts in it.
    fn chunks(
        &self,
        args: LargeArgs,
        total: u32,
        length: usize,
        piece_rows: usize,
    ) -> impl Iterator<Item = (LargeArgs, usize)> {
        let reach = length + self.plan.tree_slots / piece_rows;
        (0..total).step_by(length).map(move |chunk_start| {
            let args = LargeArgs { chunk_start, chunk_length: length as u32, ..args };
            (args, reach.min((total - chunk_start) as usize))
        })
    }
}
