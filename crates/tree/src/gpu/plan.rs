//! How many trees grow at once.

use woodlot_gpu::Gpu;

use super::budget::Budget;
use super::on_chip;
use super::table::Table;
use super::variant::Variant;
use super::workspace::Workspace;
use crate::error::Result;
use crate::job::Job;
use crate::sample::Sampler;

/// The batches under way at once, and the slots that keep the device busy with one.
const WORKERS: usize = 2;
const BATCH_SLOTS: usize = 24 << 20;
/// Some steps give a node one block, however large it is. Tall trees share that wait in batches of
/// this many, in up to as many times the slots.
const TALL_TREES: usize = 4;
/// The most row-features in a level, so that a request to stop is soon heard.
const LEVEL_CELLS: usize = 1 << 31;
/// Smaller batches than this are not worth a worker of their own.
const LEAST_SLOTS: usize = 1 << 20;
/// A launch has a row of blocks for each tree.
const MAX_BATCH: usize = 65_535;

/// As many as the searches' registers allow.
const THREADS_A_MULTIPROCESSOR: usize = 512;

/// The most scratch memory for one chunk of large nodes' tasks.
const CHUNK_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(super) struct Plan {
    pub workers: usize,
    /// In a batch.
    pub trees: usize,
    pub tree_slots: usize,
    pub largest_size_on_chip: usize,
    /// The features whose ranks a warp's search holds at once, and a block's.
    pub shelves: [usize; 2],
    /// The threads that it takes to fill the device.
    pub busy_threads: usize,
    pub chunk_bytes: usize,
    /// What the table and the workers leave of the budget.
    pub spare_bytes: usize,
}

impl Plan {
    /// Gives up trees in flight, then workers, then scratch memory, until the plan fits.
    pub fn new(
        gpu: &Gpu,
        job: &Job,
        variant: &Variant,
        table: &Table,
        budget: Budget,
        max_batch: Option<usize>,
    ) -> Result<Self> {
        let (rows, all) = (job.data.x.rows(), job.seeds.len());
        let room = budget.bytes.saturating_sub(table.bytes);
        let workers =
            (all * rows / LEAST_SLOTS).clamp(1, WORKERS.min(rayon::current_num_threads()));
        let slots = (TALL_TREES * rows).clamp(BATCH_SLOTS, TALL_TREES * BATCH_SLOTS);
        let most = (slots.min(LEVEL_CELLS / job.max_features as usize) / rows)
            .min(max_batch.unwrap_or(MAX_BATCH))
            .clamp(1, MAX_BATCH);
        let mut plan = Self {
            workers: workers.min(all),
            // Every worker gets as many batches.
            trees: all.div_ceil(all.div_ceil(most).next_multiple_of(workers)),
            tree_slots: match &job.sampler {
                Sampler::Bootstrap(draw) | Sampler::Balanced(draw) => rows.min(draw.draws),
                _ => rows,
            },
            largest_size_on_chip: on_chip::largest_size(gpu, variant),
            shelves: [false, true]
                .map(|whole_block| on_chip::shelves(gpu, job, variant, whole_block)),
            busy_threads: gpu.limits().multiprocessors as usize * THREADS_A_MULTIPROCESSOR,
            chunk_bytes: CHUNK_BYTES.min(room / 32),
            spare_bytes: 0,
        };
        loop {
            let each = Workspace::bytes(job, variant, table, &plan)?;
            let needed = table.ranks.peak.max(table.bytes + each * plan.workers);
            match (plan.trees, plan.workers, plan.chunk_bytes) {
                _ if needed <= budget.bytes => {
                    return Ok(Self { spare_bytes: room - each * plan.workers, ..plan });
                }
                (1, 1, 0) => return Err(budget.refusal(needed)),
                (1, 1, _) => plan.chunk_bytes /= 2,
                (1, _, _) => plan.workers -= 1,
                _ => plan.trees = plan.trees * 3 / 4,
            }
        }
    }
}
