//! One level's launches for the nodes that take many blocks. kernels/large/task.cuh has the steps.

use woodlot_array::TILE;
use woodlot_gpu::Grid;

use super::args::{Batch, LargeArgs, Totals};
use super::batch::Worker;
use super::kernels::Part;
use crate::error::Result;
use crate::options::Watch;

/// The rows that one block reads.
pub(super) const SPAN: usize = 4 * TILE;

/// Work is put in order of feature in this many shares.
pub(super) const SHARES: usize = 256;

const THREADS: u32 = 512;
const BIN_THREADS: u32 = 256;

impl Worker<'_> {
    pub fn split_large(&self, batch: Batch, nodes: usize, watch: &Watch) -> Result<()> {
        if nodes == 0 {
            return Ok(());
        }
        let args = LargeArgs { node_count: nodes as u32, ..self.large_args(batch) };
        let for_each = |items: usize| Grid::new(items.div_ceil(SHARES), SHARES as u32);
        let blocks = |count: u32| Grid::new(count as usize, THREADS);
        self.clear(args.totals, 1)?;
        self.launch((Part::LargeSplit, "list_tasks"), Grid::new(nodes, 64), &args)?;
        let mut totals = self.totals(&args)?;
        self.launch((Part::LargeSplit, "place_tasks"), for_each(totals.tasks as usize), &args)?;
        let variant = &self.kernels.variant;
        if variant.random {
            self.launch((Part::LargeSplit, "find_extremes"), blocks(totals.task_spans), &args)?;
        }
        let leaves_windows = variant.counts() && !variant.random;
        if variant.counts() {
            for (args, spans) in
                self.chunks(args, totals.task_spans, self.workspace.chunk_spans, SPAN)
            {
                watch.check()?;
                self.launch((Part::LargeCount, "count_rows"), Grid::new(spans, THREADS), &args)?;
                let grid = Grid::new(spans, BIN_THREADS);
                self.launch((Part::LargeCount, "sweep_bins"), grid, &args)?;
                if leaves_windows {
                    self.launch((Part::LargeCount, "find_windows"), grid, &args)?;
                }
            }
        }
        if leaves_windows {
            totals = self.totals(&args)?;
        }
        for (args, tiles) in self.chunks(args, totals.tiles, self.workspace.chunk_tiles, TILE) {
            watch.check()?;
            self.sort_and_sweep(&args, tiles, totals.sort_bits)?;
        }
        self.launch((Part::LargeSplit, "choose_cuts"), Grid::new(nodes, 128), &args)?;
        self.launch((Part::LargeSplit, "place_nodes"), for_each(nodes), &args)?;
        self.launch((Part::LargeSplit, "move_rows"), blocks(totals.node_spans), &args)?;
        self.launch((Part::LargeSplit, "open_children"), blocks(2 * nodes as u32), &args)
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

    fn sort_and_sweep(&self, args: &LargeArgs, tiles: usize, bits: u32) -> Result<()> {
        let (grid, variant) = (Grid::new(tiles, THREADS), &self.kernels.variant);
        self.launch((Part::LargeSort, "gather_keys"), grid, args)?;
        // SAFETY: `gather_keys` has described these tiles, and the sort was made for as many.
        unsafe { self.sort.sort(&self.stream, tiles, bits) }?;
        self.launch((Part::LargeSort, "sum_tiles"), grid, args)?;
        self.launch((Part::LargeSort, "scan_tiles"), Grid::new(tiles, 128), args)?;
        let shared = if variant.by_class() { TILE * variant.weight_bytes() } else { 0 };
        self.launch((Part::LargeSort, "sweep_tiles"), grid.shared(shared), args)
    }
}
