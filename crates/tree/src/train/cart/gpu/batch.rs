//! One batch of trees: list their rows, grow them level by level, and bring them back.

use woodlot_array::{RadixSort, Scan};
use woodlot_gpu::{Grid, Layout, Ptr, Range, Stream};

use super::args::{Batch, LARGE, SIZES, SampleArgs, TreeState};
use super::device_data::DeviceData;
use super::kernels::{File, Kernels};
use super::plan::Plan;
use super::sizes::{GRADES, SHARES_BYTES};
use super::workspace::{Allocator, Workspace};
use crate::data::gpu::args::Column;
use crate::error::{Result, require};
use crate::model::Tree;
use crate::numeric::random::Key;
use crate::runtime::control::Control;
use crate::runtime::options::Launch;
use crate::runtime::threads::try_each;
use crate::train::cart::finish::{Skeleton, finish};
use crate::train::cart::job::Job;
use crate::train::cart::sample::{Sampler, Weights};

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
    data: &'a DeviceData<'a>,
    scan: Scan<u32>,
    _memory: Allocator,
}

impl<'a> Worker<'a> {
    pub fn new(
        stream: Stream,
        job: &'a Job,
        kernels: &'a Kernels,
        data: &'a DeviceData<'a>,
        plan: &'a Plan,
    ) -> Result<Self> {
        let mut memory = Allocator::on(&stream);
        let workspace = Workspace::new(&mut memory, job, &kernels.variant, data, plan)?;
        let sort = RadixSort::new(&stream, workspace.sort_tiles, true)?;
        let scan = Scan::new(&stream, plan.trees * job.data.x.rows())?;
        let chip_stream = stream.gpu().stream()?;
        let chip_columns =
            data.by_row.as_ref().map_or(&data.ranks.columns, |copy| &copy.columns).ptr();
        Ok(Self {
            chip_stream,
            stream,
            job,
            kernels,
            plan,
            workspace,
            sort,
            chip_columns,
            data,
            scan,
            _memory: memory,
        })
    }

    /// # Safety
    /// `args` points only into this worker's workspace and the fit's data, and `grid` suits the
    /// kernel. Both outlive the launch, because the worker's streams end their work when dropped.
    pub unsafe fn launch(
        &self,
        kernel: (File, &str),
        grid: Grid,
        args: &impl Layout,
    ) -> Result<()> {
        // SAFETY: the caller's promise. Only this worker writes to its workspace.
        unsafe { self.kernels.launch(&self.stream, kernel, grid, args) }
    }

    pub fn grow(&self, seeds: &[u64], control: &Control) -> Result<Vec<Tree>> {
        assert!(seeds.len() <= self.plan.trees, "the workspace is for fewer trees");
        let weights_of = |&seed: &u64| self.job.sampler.weights(self.job.data, seed, control);
        let weights: Vec<Weights> = match self.job.sampler {
            Sampler::Balanced(_) => try_each(seeds, weights_of)?,
            _ => vec![weights_of(&seeds[0])?; seeds.len()],
        };
        self.list_rows(seeds, &weights)?;

        let growing = Range::new(c"woodlot: grow");
        let batch = self.workspace.batch;
        let graded = if batch.gains.is_null() { 0 } else { seeds.len() };
        // SAFETY: `list_rows` has listed these trees' rows in the workspace, which has room for all
        // that is cleared. Opening the roots readies the first level.
        unsafe {
            self.stream.fill(batch.next_counts, 0, SIZES)?;
            self.stream.fill(self.workspace.large.shares, 0, SHARES_BYTES)?;
            self.stream.fill(batch.grade_counts, 0, graded * GRADES)?;
            // An idle team reads the rank of row 0, so that must always be a valid one.
            let node_ranks =
                seeds.len() * batch.rows as usize * batch.categorical_features as usize;
            self.stream.fill(batch.node_ranks, 0, node_ranks)?;
            self.launch((File::Split, "open_roots"), Grid::new(seeds.len(), 512), &batch)?;
            match self.kernels.launch {
                Launch::Device => self.grow_from_device(batch, graded, control)?,
                Launch::Auto | Launch::Host => self.grow_from_host(batch, graded, control)?,
            }
        }
        drop(growing);
        self.download(seeds, &weights, control)
    }

    /// Grows the batch, reading back each level's counts. So many trees are `graded` for a limit on
    /// their leaves.
    ///
    /// # Safety
    /// `batch` is the workspace's, and its roots have been opened.
    unsafe fn grow_from_host(
        &self,
        mut batch: Batch,
        graded: usize,
        control: &Control,
    ) -> Result<()> {
        let mut spare_counts = batch.next_counts.add(SIZES);
        for depth in 1.. {
            control.check()?;
            // The download waits for this too, so both streams start a level with its counts at zero.
            // SAFETY: the workspace has two sets of counts.
            unsafe { self.stream.fill(spare_counts, 0, SIZES) }?;
            self.chip_stream.synchronize()?;
            let mut counts = [0; SIZES];
            // SAFETY: the workspace has a count for each size, and for each graded tree's grades.
            unsafe {
                self.launch(
                    (File::Split, "limit_leaves"),
                    Grid::new(graded, GRADES as u32),
                    &batch,
                )?;
                self.stream.download(batch.next_counts, &mut counts)?;
            }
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
            // SAFETY: the batch now stands at the level that these counts are for.
            unsafe {
                if self.kernels.variant.subsets {
                    self.order_categories(batch, counts)?;
                }
                self.split_on_chip(batch, &counts[..LARGE])?;
                self.split_large(batch, counts[LARGE] as usize, control)?;
            }
        }
        Ok(())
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
            last_grade: GRADES as u32,
        };
        let states: Vec<TreeState> = seeds.iter().zip(weights).enumerate().map(state).collect();
        // SAFETY: the workspace has a state for each tree of a batch.
        unsafe { self.stream.upload(&states, batch.trees) }?;
        let mut args = SampleArgs {
            trees: batch.trees,
            totals: self.data.bootstrap_totals.ptr(),
            counts: self.data.counts.ptr(),
            fractions: batch.fractions,
            stride: batch.fractions_stride,
            labels: if self.job.data.is_binary() { batch.labels } else { Ptr::NULL },
            marks: self.workspace.marks,
            entries: batch.next_entries,
            rows: rows as u32,
            draws: 0,
            slots: self.plan.tree_slots as u32,
        };
        let launch = |name, items: usize, args: &SampleArgs| {
            let grid = Grid::new(items.div_ceil(256), 256).rows(seeds.len() as u32);
            // SAFETY: the workspace has a count, a mark and an entry for each tree and row.
            unsafe { self.launch((File::Sample, name), grid, args) }
        };
        if let Sampler::Bootstrap(bootstrap) = &self.job.sampler {
            (args.counts, args.stride) = (self.workspace.counts, rows as u64);
            args.draws = bootstrap.draws as u32;
            // SAFETY: as for the launches.
            unsafe { self.stream.fill(args.counts, 0, seeds.len() * rows) }?;
            launch("draw_rows", bootstrap.draws, &args)?;
        } else if batch.fractions_stride > 0 {
            for (tree, own) in weights.iter().flat_map(|weights| &weights.fractions).enumerate() {
                // SAFETY: with a stride, the workspace has a fraction for each tree and row.
                unsafe { self.stream.upload(own, batch.fractions.add(tree * rows)) }?;
            }
        }
        launch("mark_rows", rows, &args)?;
        // SAFETY: the workspace and the scan have room for each tree and row.
        unsafe { self.scan.exclusive(&self.stream, args.marks, seeds.len() * rows) }?;
        launch("list_rows", rows, &args)?;
        // SAFETY: the workspace has a state for each tree of a batch.
        let states = unsafe { self.stream.download_vec(batch.trees, seeds.len()) }?;
        require!(
            states.iter().all(|own| own.rows <= args.slots),
            "a tree drew more distinct rows than chance allows; choose another seed"
        );
        Ok(())
    }

    fn download(&self, seeds: &[u64], weights: &[Weights], control: &Control) -> Result<Vec<Tree>> {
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
            let (is_pending, is_tallied) =
                (state.has_pending_leaves != 0, self.kernels.variant.is_tallied());
            let rows = if is_pending && !is_tallied { state.rows as usize } else { 0 };
            let gains = if batch.gains.is_null() { 0 } else { count };
            // SAFETY: the kernels have written this many, from these starts. Any bits are valid.
            let skeleton = unsafe {
                Skeleton {
                    nodes: stream.download_vec(batch.nodes.add(2 * start), count)?,
                    entries: stream.download_vec(batch.leaf_entries.add(start), rows)?,
                    gains: stream.download_vec(batch.gains.add(2 * start), gains)?,
                    is_tallied: is_pending && is_tallied,
                }
            };
            finish(self.job, seeds[tree], &weights[tree], skeleton, control)
        };
        try_each(0..seeds.len(), one)
    }
}
