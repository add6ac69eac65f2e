//! The device memory that a batch of trees grows in.
//!
//! All of it is allocated before growth, for the worst case. A slot is room for one entry.

use woodlot_array::{RadixSort, TILE};
use woodlot_gpu::{Buffer, Ptr, Stream};

use super::args::{Batch, LARGE, LargeArgs, Opaque, SIZES};
use super::budget::SCAN_BYTES;
use super::kernels::{CUT_BYTES, LARGE_RECORD_BYTES, OPEN_BYTES, RANGE_BYTES, SHARES_BYTES};
use super::large::SPAN;
use super::on_chip::{self, rows_of_size};
use super::plan::Plan;
use super::table::Table;
use super::variant::Variant;
use crate::error::Result;
use crate::job::Job;
use crate::model::Schema;
use crate::sample::Sampler;

/// Allocates buffers and keeps them, or only adds up what they would take.
pub(super) struct Supply {
    stream: Option<Stream>,
    bytes: usize,
    buffers: Vec<Buffer<u8>>,
}

impl Supply {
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
    /// The error of a launch from the device.
    pub failure: Ptr<u32>,
    /// All but the sort's buffers.
    pub large: LargeArgs,
    /// The spans and the tiles that may start in one chunk, and the tiles that the sort must hold.
    pub chunk_spans: usize,
    pub chunk_tiles: usize,
    pub sort_tiles: usize,
    /// For each tree and row.
    pub counts: Ptr<u32>,
    pub marks: Ptr<u32>,
}

impl Workspace {
    /// All the memory of a worker: its workspace, its sort and its scan.
    pub fn bytes(job: &Job, variant: &Variant, table: &Table, plan: &Plan) -> Result<usize> {
        let mut supply = Supply::counting();
        let workspace = Self::new(&mut supply, job, variant, table, plan)?;
        Ok(supply.bytes + RadixSort::<u32>::bytes(workspace.sort_tiles, true) + SCAN_BYTES)
    }

    pub fn new(
        supply: &mut Supply,
        job: &Job,
        variant: &Variant,
        table: &Table,
        plan: &Plan,
    ) -> Result<Self> {
        let (cells, slots) = (plan.trees * job.data.x.rows(), plan.trees * plan.tree_slots);
        let batch = batch(supply, job, table, plan)?;
        let only_if = |needed: bool, items: usize| if needed { items } else { 0 };

        // Constant features past the first 64 are not remembered, so they get tasks too.
        let features = job.data.x.features();
        let forgets = job.min_varying > 1 && features > 64;
        let passes = 1 + usize::from(table.ranks.any_missing && !variant.random);
        let draws = if forgets { features } else { job.max_features as usize };
        let tasks = passes * draws;
        let nodes = plan.trees * (plan.tree_slots / (rows_of_size(plan.largest_size_on_chip) + 1));
        let [spans, tiles] = [SPAN, TILE].map(|size| only_if(nodes > 0, slots / size + nodes));

        // A task that starts in a chunk may run past its end.
        let channels =
            if variant.by_class() { Schema::of(job.data).width() } else { job.data.outputs };
        let carries = channels * variant.carry_bytes();
        let chunk_spans = (plan.chunk_bytes / variant.bins_bytes()).max(1);
        let chunk_tiles =
            (plan.chunk_bytes / (RadixSort::<u32>::bytes(1, true) + 2 * carries)).max(1);
        let bin_spans = (chunk_spans + plan.tree_slots / SPAN).min(spans * draws);
        let sort_tiles = (chunk_tiles + plan.tree_slots / TILE).min(tiles * tasks);
        let large = LargeArgs {
            batch,
            nodes: supply.take(nodes * LARGE_RECORD_BYTES)?,
            tasks: supply.take(nodes * tasks * LARGE_RECORD_BYTES)?,
            cuts: supply.take(tiles * tasks * CUT_BYTES)?,
            totals: supply.take(1)?,
            shares: supply.take(SHARES_BYTES)?,
            span_nodes: supply.take(spans)?,
            span_tasks: supply.take(spans * draws)?,
            tile_tasks: supply.take(tiles * tasks)?,
            chunk_start: 0,
            chunk_length: 0,
            bins: supply.take(only_if(variant.counts(), bin_spans * variant.bins_bytes()))?,
            tiles: Ptr::NULL,
            keys: [Ptr::NULL; 2],
            slots: [Ptr::NULL; 2],
            earlier: supply.take(sort_tiles * carries)?,
            all: supply.take(sort_tiles * carries)?,
            channels: channels as u32,
            node_count: 0,
        };
        Ok(Self {
            batch,
            chip_cuts: supply.take(on_chip::most_cuts(plan, job) * CUT_BYTES)?,
            failure: supply.take(1)?,
            large,
            chunk_spans,
            chunk_tiles,
            sort_tiles,
            counts: supply.take(only_if(matches!(job.sampler, Sampler::Bootstrap(_)), cells))?,
            marks: supply.take(cells)?,
        })
    }
}

fn batch(supply: &mut Supply, job: &Job, table: &Table, plan: &Plan) -> Result<Batch> {
    let (data, params) = (job.data, job.params);
    let slots = plan.trees * plan.tree_slots;
    let open = slots / 2;
    let (mut queue_starts, mut queued) = ([0; SIZES], 0);
    for size in (0..=plan.largest_size_on_chip).chain([LARGE]) {
        let smaller = size.min(plan.largest_size_on_chip + 1).checked_sub(1);
        queue_starts[size] = queued as u32;
        queued += slots / (smaller.map_or(1, rows_of_size) + 1);
    }
    let (fractions, fractions_stride) = match job.sampler {
        Sampler::Balanced(_) => (supply.take(plan.trees * data.x.rows())?, data.x.rows() as u64),
        _ => (table.fractions.ptr(), 0),
    };
    let settled_entries = supply.take(slots)?;
    Ok(Batch {
        columns: table.ranks.columns.ptr(),
        labels: table.labels.ptr(),
        values: table.values.ptr(),
        first_channels: table.first_channels.ptr(),
        fractions,
        fractions_stride,
        monotonic: table.monotonic.ptr(),
        x_log2_x: table.x_log2_x.ptr(),
        trees: supply.take(plan.trees)?,
        node_counts: supply.take(plan.trees)?,
        nodes: supply.take(2 * slots)?,
        gains: supply.take(params.max_leaf_nodes.map_or(0, |_| 2 * slots))?,
        open: supply.take(open * OPEN_BYTES)?,
        ranges: supply.take(open * (data.outputs - data.classes.len()) * RANGE_BYTES)?,
        bounds: supply.take(open * params.monotonic.len().min(1) * RANGE_BYTES)?,
        entries: supply.take(slots)?,
        next_entries: settled_entries,
        settled_entries,
        queues: supply.take(queued)?,
        next_queues: supply.take(queued)?,
        // Levels take turns at two sets.
        next_counts: supply.take(2 * SIZES)?,
        queue_starts,
        features: data.x.features() as u32,
        outputs: data.outputs as u32,
        max_features: job.max_features,
        min_varying: job.min_varying,
        min_split_rows: job.min_split_rows,
        min_leaf_rows: job.min_leaf_rows,
        largest_size_on_chip: plan.largest_size_on_chip as u32,
        writes_pure_leaves: job.writes_pure_leaves().into(),
        children_are_leaves: 0,
    })
}
