//! One batch of trees: list their rows, grow them level by level, and bring them back.

use rayon::prelude::*;
use woodlot_array::{RadixSort, Scan};
use woodlot_gpu::{Grid, Layout, Ptr, Range, Stream};

use super::args::{Batch, Column, LARGE, SIZES, SampleArgs, TreeState};
use super::kernels::{Kernels, Part, SHARES_BYTES};
use super::plan::Plan;
use super::table::Table;
use super::workspace::{Supply, Workspace};
use crate::error::Result;
use crate::finish::{Skeleton, finish};
use crate::job::Job;
use crate::model::Tree;
use crate::options::{Launch, Watch};
use crate::random::Key;
use crate::sample::{Sampler, Weights};

/// Two streams, and the memory to grow one batch at a time in.
pub(super) struct Worker<'a> {
    /// Works on a level's small nodes while the other waits on its large ones. It comes first, so
    /// that its work ends before any memory is freed.
    pub chip_stream: Stream,
    pub stream: Stream,
    pub job: &'a Job<'a>,
    pub kernels: &'a Kernels,
    pub plan: &'a Plan,
    pub workspace: Workspace,
    pub sort: RadixSort<u32>,
    /// What nodes on chip read their ranks from.
    pub chip_columns: Ptr<Column>,
    table: &'a Table,
    scan: Scan<u32>,
    _memory: Supply,
}

impl<'a> Worker<'a> {
    pub fn new(
        stream: Stream,
        job: &'a Job,
        kernels: &'a Kernels,
        table: &'a Table,
        plan: &'a Plan,
    ) -> Result<Self> {
        let mut memory = Supply::on(&stream);
        let workspace = Workspace::new(&mut memory, job, &kernels.variant, table, plan)?;
        let sort = RadixSort::new(&stream, workspace.sort_tiles, true)?;
        let scan = Scan::new(&stream, plan.trees * job.data.x.rows())?;
        let chip_stream = stream.gpu().stream()?;
        let chip_columns =
            table.by_row.as_ref().map_or(&table.ranks.columns, |copy| &copy.columns).ptr();
        Ok(Self {
            chip_stream,
            stream,
            job,
            kernels,
            plan,
            workspace,
            sort,
            chip_columns,
            table,
            scan,
            _memory: memory,
        })
    }

    /// `args` must point into this worker's memory and the table, and `grid` suit the kernel.
    pub fn launch(&self, kernel: (Part, &str), grid: Grid, args: &impl Layout) -> Result<()> {
        // SAFETY: the workspace has room for the worst case of a batch, and only this worker
        // writes to it. The table outlives the worker, whose streams end their work when dropped.
        unsafe { self.kernels.launch(&self.stream, kernel, grid, args) }
    }

    pub fn grow(&self, seeds: &[u64], watch: &Watch) -> Result<Vec<Tree>> {
        let weights_of = |&seed: &u64| self.job.sampler.weights(self.job.data, seed, watch);
        let weights: Vec<Weights> = match self.job.sampler {
            Sampler::Balanced(_) => seeds.par_iter().map(weights_of).collect::<Result<_>>()?,
            _ => vec![weights_of(&seeds[0])?; seeds.len()],
        };
        self.list_rows(seeds, &weights)?;

        let growing = Range::new(c"woodlot: grow");
        let batch = self.workspace.batch;
        self.clear(batch.next_counts, SIZES)?;
        self.clear(self.workspace.large.shares, SHARES_BYTES)?;
        self.launch((Part::Split, "open_roots"), Grid::new(seeds.len(), 512), &batch)?;
        match self.kernels.launch {
            Launch::Device => self.grow_from_device(batch, watch)?,
            Launch::Auto | Launch::Host => self.grow_from_host(batch, watch)?,
        }
        drop(growing);
        self.download(seeds, &weights, watch)
    }

    /// Grows the batch from its open roots, reading back each level's counts.
    fn grow_from_host(&self, mut batch: Batch, watch: &Watch) -> Result<()> {
        let mut spare_counts = batch.next_counts.add(SIZES);
        for depth in 1.. {
            watch.check()?;
            // The download waits for this too, so both streams start a level with its counts at zero.
            self.clear(spare_counts, SIZES)?;
            self.chip_stream.synchronize()?;
            let mut counts = [0; SIZES];
            // SAFETY: the workspace has a count for each size.
            unsafe { self.stream.download(batch.next_counts, &mut counts) }?;
            if counts == [0; SIZES] {
                break;
            }
            batch = Batch {
                entries: batch.next_entries,
                next_entries: batch.entries,
                queues: batch.next_queues,
                next_queues: batch.queues,
                next_counts: std::mem::replace(&mut spare_counts, batch.next_counts),
                children_are_leaves: (depth >= self.job.max_depth).into(),
                ..batch
            };
            self.split_on_chip(batch, &counts[..LARGE])?;
            self.split_large(batch, counts[LARGE] as usize, watch)?;
        }
        Ok(())
    }

    /// Zeroes part of the workspace.
    pub fn clear<T>(&self, start: Ptr<T>, items: usize) -> Result<()> {
        // SAFETY: as for `launch`.
        Ok(unsafe { self.stream.fill(start, 0, items) }?)
    }

    fn list_rows(&self, seeds: &[u64], weights: &[Weights]) -> Result<()> {
        let _range = Range::new(c"woodlot: draw rows");
        let (batch, rows) = (&self.workspace.batch, self.job.data.x.rows());
        let state = |(index, (&seed, weights)): (usize, (&u64, &Weights))| TreeState {
            root_key: Key::root(seed).0,
            bootstrap_key: Key::bootstrap(seed).0,
            min_leaf_weight: self.job.minima(weights).leaf_weight,
            min_gain: self.job.minima(weights).gain,
            start: (index * self.plan.tree_slots) as u32,
            rows: 0,
            has_pending_leaves: 0,
        };
        let states: Vec<TreeState> = seeds.iter().zip(weights).enumerate().map(state).collect();
        // SAFETY: the workspace has a state for each tree of a batch.
        unsafe { self.stream.upload(&states, batch.trees) }?;
        let mut args = SampleArgs {
            trees: batch.trees,
            totals: self.table.bootstrap_totals.ptr(),
            counts: self.table.counts.ptr(),
            fractions: batch.fractions,
            stride: batch.fractions_stride,
            labels: if self.job.data.is_binary() { batch.labels } else { Ptr::NULL },
            marks: self.workspace.marks,
            entries: batch.next_entries,
            rows: rows as u32,
            draws: 0,
        };
        let for_each = |items: usize| Grid::new(items.div_ceil(256), 256).rows(seeds.len() as u32);
        if let Sampler::Bootstrap(bootstrap) = &self.job.sampler {
            (args.counts, args.stride) = (self.workspace.counts, rows as u64);
            args.draws = bootstrap.draws as u32;
            self.clear(args.counts, seeds.len() * rows)?;
            self.launch((Part::Sample, "draw_rows"), for_each(bootstrap.draws), &args)?;
        } else if batch.fractions_stride > 0 {
            for (tree, own) in weights.iter().flat_map(|weights| &weights.fractions).enumerate() {
                // SAFETY: with a stride, the workspace has a fraction for each tree and row.
                unsafe { self.stream.upload(own, batch.fractions.add(tree * rows)) }?;
            }
        }
        self.launch((Part::Sample, "mark_rows"), for_each(rows), &args)?;
        // SAFETY: the workspace and the scan have room for each tree and row.
        unsafe { self.scan.exclusive(&self.stream, args.marks, seeds.len() * rows) }?;
        self.launch((Part::Sample, "list_rows"), for_each(rows), &args)
    }

    fn download(&self, seeds: &[u64], weights: &[Weights], watch: &Watch) -> Result<Vec<Tree>> {
        let (stream, batch) = (&self.stream, &self.workspace.batch);
        // SAFETY: the workspace has a state and a count for each tree of a batch.
        let (states, counts) = unsafe {
            let states = stream.download_vec(batch.trees, seeds.len())?;
            (states, stream.download_vec(batch.node_counts, seeds.len())?)
        };
        let one = |tree: usize| {
            let _range = Range::new(c"woodlot: download");
            let (state, count) = (&states[tree], counts[tree] as usize);
            let start = state.start as usize;
            let rows = if state.has_pending_leaves != 0 { state.rows as usize } else { 0 };
            let gains = if batch.gains.is_null() { 0 } else { count };
            // SAFETY: the kernels have written this many, from these starts. Any bits are valid.
            let skeleton = unsafe {
                Skeleton {
                    nodes: stream.download_vec(batch.nodes.add(2 * start), count)?,
                    entries: stream.download_vec(batch.settled_entries.add(start), rows)?,
                    gains: stream.download_vec(batch.gains.add(2 * start), gains)?,
                }
            };
            finish(self.job, seeds[tree], &weights[tree], skeleton, watch)
        };
        (0..seeds.len()).into_par_iter().map(one).collect()
    }
}
