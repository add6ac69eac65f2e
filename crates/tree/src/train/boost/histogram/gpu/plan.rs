//! How much of each thing a fit keeps on the device, within its budget.

use super::args::{Status, Task, TreeState, Waiting};
use super::kernels::Counting;
use crate::data::gpu::matrix::Viewer;
use crate::data::gpu::ranks::GpuRanks;
use crate::error::Result;
use crate::runtime::budget::{Budget, SCAN_BYTES};
use crate::train::boost::histogram::interactions::Interactions;
use crate::train::boost::histogram::split::{BINS, Feature, GrowingNode, Rules, Split, Sums};
use crate::train::boost::job::Job;
use crate::train::boost::loss::CHUNK;

/// More memory for histograms buys no speed.
const HISTOGRAM_BYTES: usize = 1 << 30;
const MOST_TASKS: usize = 1024;

/// The most cells that are ranked at once, unless one feature has more.
const RANKED_CELLS: usize = 1 << 23;

/// Binning may take this much for uploaded cells, or as much as boosting will take anyway.
const UPLOADED_BYTES: usize = 128 << 20;

/// The counts are for one tree.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// The features that are uploaded and ranked at once, and the memory that ranking them may take.
    pub uploaded: usize,
    pub ranked: usize,
    pub ranking_bytes: usize,
    pub nodes: usize,
    pub waiting: usize,
    pub tasks: usize,
    pub slots: usize,
}

impl Plan {
    pub fn new(
        job: &Job,
        (rules, interactions): (&Rules, &Interactions),
        counting: Counting,
        budget: Budget,
    ) -> Result<Self> {
        let (x, width) = (&job.data.x, job.width);
        let (features, rows, others) = (x.features(), job.training.len(), job.validation.len());
        let table = features * (rows + others + size_of::<Feature>());

        // Besides its ranks, a column takes a total for each, its marks and its tops.
        let binning = |count: usize| {
            GpuRanks::most_bytes(x, count) + count * (8 * x.rows() + 16 * BINS) + 3 * SCAN_BYTES
        };
        let while_binning = table + 12 * rows + 4 * others;

        // A tree whose leaves are limited makes at most four times the splits that it keeps.
        let (possible, limit) = (rules.possible_splits(rows), rules.max_splits as usize);
        let nodes = 2 * possible.min(4 * limit) + 1;
        let waiting = if limit < possible { limit.next_multiple_of(32) + 32 } else { 0 };
        let padded = (rows + others + 2 * CHUNK) * (24 + 8 * width);
        let a_tree = 24 * (rows + CHUNK)
            + 16 * rows.div_ceil(CHUNK)
            + nodes * size_of::<GrowingNode>()
            + waiting * size_of::<Waiting>()
            + size_of::<TreeState>();
        let while_boosting = table
            + features.next_multiple_of(counting.group) * rows
            + padded
            + width * a_tree
            + 4 * (interactions.starts.len() + interactions.groups.len())
            + size_of::<Status>();
        let a_slot = width * features * BINS * size_of::<Sums>();
        let a_task =
            2 * a_slot + width * (2 * features * size_of::<Split>() + size_of::<Task>() + 4);

        let needed = (while_binning + binning(1)).max(while_boosting + a_task);
        if needed > budget.bytes {
            return Err(budget.refusal(needed));
        }
        let room = budget.bytes - while_binning;
        let fitting = (room - binning(0)) / (binning(1) - binning(0));
        let ranked = (RANKED_CELLS / x.rows()).min(fitting).clamp(1, features);
        let for_cells = while_boosting.saturating_sub(while_binning).max(UPLOADED_BYTES);
        // `binning` has counted the cells of the ranked features.
        let more = for_cells.min(room - binning(ranked)) / Viewer::bytes(x, x.rows());
        let uploaded = features.div_ceil(features.div_ceil(more.max(ranked)));

        // The last level needs no tasks, and the one above it no slots.
        let inner = (1usize << rules.max_depth.clamp(2, 40)) / 4;
        let tasks = inner.min(possible).min(limit.div_ceil(2)).clamp(1, MOST_TASKS);
        let slots = inner.min(possible).min(2 * limit);
        let room = (budget.bytes - while_boosting).min(HISTOGRAM_BYTES).max(a_task);
        let tasks = tasks.min(room / 2 / a_task).max(1);
        let slots = slots.min((room - tasks * a_task) / a_slot);
        let ranking_bytes = GpuRanks::most_bytes(x, ranked);
        Ok(Self { uploaded, ranked, ranking_bytes, nodes, waiting, tasks, slots })
    }
}
