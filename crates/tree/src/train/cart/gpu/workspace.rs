//! The device memory that a batch of trees grows in.
//!
//! All of it is allocated before growth, for the worst case. A slot is room for one entry.

use woodlot_array::{RadixSort, TILE};
use woodlot_gpu::{Buffer, Ptr, Stream};

use super::args::{Batch, LARGE, LargeArgs, Opaque, OrderArgs, SIZES};
use super::device_data::DeviceData;
use super::plan::Plan;
use super::sizes::{
    CUT_BYTES, GRADES, LARGE_RECORD_BYTES, OPEN_BYTES, RANGE_BYTES, ROW_GROUP_BYTES,
    SCREENED_BYTES, SHARES_BYTES, SPAN, most_parts, rows_of_size, screens, team_size,
};
use super::variant::Variant;
use crate::error::Result;
use crate::model::Schema;
use crate::runtime::budget::SCAN_BYTES;
use crate::train::cart::job::Job;
use crate::train::cart::sample::Sampler;

/// Allocates buffers and keeps them, or only adds up what they would take.
pub(super) struct Allocator {
    stream: Option<Stream>,
    bytes: usize,
    buffers: Vec<Buffer<u8>>,
}

impl Allocator {
    pub fn on(stream: &Stream) -> Self {
        Self { stream: Some(stream.clone()), ..Self::counting() }
    }

    fn counting() -> Self {
        Self { stream: None, bytes: 0, buffers: Vec::new() }
    }

    fn take<T>(&mut self, items: usize) -> Result<Ptr<T>> {
        self.bytes += items * size_of::<T>();
        let Some(stream) = &self.stream else { return Ok(Ptr::NULL) };
        let buffer = stream.alloc::<u8>(items * size_of::<T>())?;
        let start = buffer.ptr().cast();
        self.buffers.push(buffer);
        Ok(start)
    }
}

/// The kernels' arguments, pointing into one worker's memory.
pub(super) struct Workspace {
    /// As it stands before the roots are opened.
    pub batch: Batch,
    pub chip_cuts: Opaque,
    pub order: OrderArgs,
    /// The error of a launch from the device.
    pub failure: Ptr<u32>,
    /// All but the sort's buffers.
    pub large: LargeArgs,
    /// The spans and the tiles that may start in one chunk, and the tiles that the sort must hold.
    pub chunk_spans: usize,
    pub chunk_tiles: usize,
    pub sort_tiles: usize,
    /// For each tree and row, until the roots are opened.
    pub counts: Ptr<u32>,
    pub marks: Ptr<u32>,
}

impl Workspace {
    /// All the memory of a worker: its workspace, its sort and its scan.
    pub fn bytes(job: &Job, variant: &Variant, data: &DeviceData, plan: &Plan) -> Result<usize> {
        let mut allocator = Allocator::counting();
        let workspace = Self::new(&mut allocator, job, variant, data, plan)?;
        Ok(allocator.bytes + RadixSort::<u32>::bytes(workspace.sort_tiles, true) + SCAN_BYTES)
    }

    pub fn new(
        allocator: &mut Allocator,
        job: &Job,
        variant: &Variant,
        data: &DeviceData,
        plan: &Plan,
    ) -> Result<Self> {
        let (cells, slots) = (plan.trees * job.data.x.rows(), plan.trees * plan.tree_slots);
        let batch = batch(allocator, job, data, plan)?;
        let only_if = |needed: bool, items: usize| if needed { items } else { 0 };

        // Constant features past the first 64 are not remembered, so they get tasks too.
        let features = job.data.x.features();
        let forgets = job.min_varying > 1 && features > 64;
        let passes = 1 + usize::from(data.ranks.any_missing && !variant.random);
        let draws = if forgets { features } else { job.max_features as usize };
        let tasks = passes * draws;
        let nodes = plan.trees * (plan.tree_slots / (rows_of_size(plan.largest_size_on_chip) + 1));
        let [spans, tiles] = [SPAN, TILE].map(|size| only_if(nodes > 0, slots / size + nodes));

        // A task that starts in a chunk may run past its end.
        let channels =
            if variant.by_class() { Schema::of(job.data).width() } else { job.data.outputs };
        let carries = channels * variant.carry_bytes();
        let most_bins = variant.most_bins(channels);
        let chunk_spans = (plan.chunk_bytes / variant.bins_bytes()).max(1);
        let chunk_tiles =
            (plan.chunk_bytes / (RadixSort::<u32>::bytes(1, true) + 2 * carries)).max(1);
        let bin_spans = (chunk_spans + plan.tree_slots / SPAN).min(spans * draws);
        let sort_tiles = (chunk_tiles + plan.tree_slots / TILE).min(tiles * tasks);
        let screens = screens(job, variant);
        let large = LargeArgs {
            batch,
            nodes: allocator.take(nodes * LARGE_RECORD_BYTES)?,
            tasks: allocator.take(nodes * tasks * LARGE_RECORD_BYTES)?,
            cuts: allocator.take(tiles * tasks * CUT_BYTES)?,
            totals: allocator.take(1)?,
            shares: allocator.take(SHARES_BYTES)?,
            span_nodes: allocator.take(spans)?,
            span_tasks: allocator.take(spans * draws)?,
            tile_tasks: allocator.take(tiles * tasks)?,
            chunk_start: 0,
            chunk_length: 0,
            bins: allocator.take(only_if(most_bins > 0, bin_spans * variant.bins_bytes()))?,
            tiles: Ptr::NULL,
            keys: [Ptr::NULL; 2],
            slots: [Ptr::NULL; 2],
            earlier: allocator.take(sort_tiles * carries)?,
            all: allocator.take(sort_tiles * carries)?,
            outside: allocator
                .take(only_if(most_bins > 0 && !variant.random, 2 * nodes * tasks * carries))?,
            channels: channels as u32,
            node_count: 0,
            most_bins: most_bins as u32,
            screened: allocator.take(nodes * screens * SCREENED_BYTES)?,
            screens: screens as u32,
            most_screened_rows: (slots * screens / variant.screened_share()).min(u32::MAX as usize)
                as u32,
        };
        let ordered = only_if(variant.subsets, slots);
        let by_classes = only_if(variant.by_class() && !variant.random, ordered);
        let order = OrderArgs {
            batch,
            categories: allocator.take(2 * ordered * ROW_GROUP_BYTES)?,
            classes: allocator.take(2 * by_classes * ROW_GROUP_BYTES)?,
            order: allocator.take(ordered)?,
            counts: [0; SIZES],
        };
        Ok(Self {
            batch,
            order,
            chip_cuts: allocator.take(most_cuts(plan, job) * CUT_BYTES)?,
            failure: allocator.take(1)?,
            large,
            chunk_spans,
            chunk_tiles,
            sort_tiles,
            counts: batch.nodes.cast::<u32>().add(cells),
            marks: batch.nodes.cast(),
        })
    }
}

fn batch(allocator: &mut Allocator, job: &Job, data: &DeviceData, plan: &Plan) -> Result<Batch> {
    let (dataset, params) = (job.data, job.params);
    let slots = plan.trees * plan.tree_slots;
    let open = slots / 2;
    let (mut queue_starts, mut queued) = ([0; SIZES], 0);
    for size in (0..=plan.largest_size_on_chip).chain([LARGE]) {
        let smaller = size.min(plan.largest_size_on_chip + 1).checked_sub(1);
        queue_starts[size] = queued as u32;
        queued += slots / (smaller.map_or(1, rows_of_size) + 1);
    }
    let (fractions, fractions_stride) = match job.sampler {
        Sampler::Balanced(_) => {
            (allocator.take(plan.trees * dataset.x.rows())?, dataset.x.rows() as u64)
        }
        _ => (data.fractions.ptr(), 0),
    };
    let leaf_entries = allocator.take(slots)?;
    Ok(Batch {
        columns: data.ranks.columns.ptr(),
        labels: data.labels.ptr(),
        values: data.values.ptr(),
        first_channels: data.first_channels.ptr(),
        fractions,
        fractions_stride,
        monotonic: data.monotonic.ptr(),
        x_log2_x: data.x_log2_x.ptr(),
        categorical: data.categorical.ptr(),
        node_ranks: allocator.take(plan.trees * params.categorical.len() * dataset.x.rows())?,
        trees: allocator.take(plan.trees)?,
        node_counts: allocator.take(plan.trees)?,
        // Two words for each tree and row lie here while the rows are drawn.
        nodes: allocator.take((2 * slots).max((plan.trees * dataset.x.rows()).div_ceil(2)))?,
        gains: allocator.take(params.max_leaf_nodes.map_or(0, |_| 2 * slots))?,
        grade_counts: allocator.take(params.max_leaf_nodes.map_or(0, |_| plan.trees * GRADES))?,
        open: allocator.take(open * OPEN_BYTES)?,
        ranges: allocator.take(open * (dataset.outputs - dataset.classes.len()) * RANGE_BYTES)?,
        bounds: allocator.take(open * params.monotonic.len().min(1) * RANGE_BYTES)?,
        entries: allocator.take(slots)?,
        next_entries: leaf_entries,
        leaf_entries,
        queues: allocator.take(queued)?,
        next_queues: allocator.take(queued)?,
        // Levels take turns at two sets.
        next_counts: allocator.take(2 * SIZES)?,
        queue_starts,
        features: dataset.x.features() as u32,
        outputs: dataset.outputs as u32,
        max_features: job.max_features,
        min_varying: job.min_varying,
        min_split_rows: job.min_split_rows,
        min_leaf_rows: job.min_leaf_rows,
        largest_size_on_chip: plan.largest_size_on_chip as u32,
        writes_pure_leaves: job.writes_pure_leaves().into(),
        children_are_leaves: 0,
        rows: dataset.x.rows() as u32,
        categorical_features: params.categorical.len() as u32,
        most_splits: params.max_leaf_nodes.map_or(0, |leaves| (leaves - 1).min(slots) as u32),
    })
}

/// The most tasks that a level can have.
fn most_cuts(plan: &Plan, job: &Job) -> usize {
    let nodes = plan.trees * plan.tree_slots / 2;
    let extra: usize = (0..LARGE).map(|size| plan.busy_threads / team_size(size)).sum();
    (nodes + extra).min(nodes * most_parts(job))
}
