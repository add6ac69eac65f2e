//! Decides how many trees grow at once.

use woodlot_gpu::Gpu;

use super::device_data::DeviceData;
use super::plan::Plan;
use super::sizes;
use super::variant::Variant;
use super::workspace::Workspace;
use crate::error::Result;
use crate::runtime::budget::Budget;
use crate::train::cart::job::Job;
use crate::train::cart::sample::Sampler;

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

/// The distinct rows among so many draws, but for a chance below e^-72 by McDiarmid's inequality.
/// Weights can only make them fewer.
fn most_distinct(rows: usize, draws: usize) -> usize {
    let expected = -(rows as f64) * (draws as f64 * (-1.0 / rows as f64).ln_1p()).exp_m1();
    ((expected + 6.0 * (draws as f64).sqrt()) as usize + 1).min(rows).min(draws)
}

/// Gives every worker as many batches, of about `most` trees or fewer. With two, the trees that are
/// left over make a smaller first batch. One worker then grows while the other downloads.
fn batch_trees(all: usize, most: usize, workers: usize) -> usize {
    let batches = all.div_ceil(most).next_multiple_of(workers);
    if workers == 1 { all.div_ceil(batches) } else { (all + all / (4 * batches)).div_ceil(batches) }
}

impl Plan {
    /// Gives up trees in flight, then workers, then scratch memory, until the plan fits. Ranking
    /// took `ranking_bytes` of the budget, and has given back all but the ranks.
    pub fn new(
        gpu: &Gpu,
        job: &Job,
        variant: &Variant,
        data: &DeviceData,
        budget: Budget,
        ranking_bytes: usize,
        max_batch: Option<usize>,
    ) -> Result<Self> {
        let (rows, all) = (job.data.x.rows(), job.seeds.len());
        let room = budget.bytes.saturating_sub(data.bytes);
        let workers =
            (all * rows / LEAST_SLOTS).clamp(1, WORKERS.min(rayon::current_num_threads()));
        let slots = (TALL_TREES * rows).clamp(BATCH_SLOTS, TALL_TREES * BATCH_SLOTS);
        let most = (slots.min(LEVEL_CELLS / job.max_features as usize) / rows).max(1);
        let mut plan = Self {
            workers: workers.min(all),
            trees: batch_trees(all, most, workers)
                .min(max_batch.unwrap_or(MAX_BATCH))
                .clamp(1, MAX_BATCH),
            tree_slots: match &job.sampler {
                Sampler::Bootstrap(draw) | Sampler::Balanced(draw) => {
                    most_distinct(rows, draw.draws)
                }
                _ => rows,
            },
            largest_size_on_chip: sizes::largest_size(gpu, variant),
            rank_buffers: [false, true]
                .map(|whole_block| sizes::rank_buffers(gpu, job, variant, whole_block)),
            busy_threads: gpu.limits().multiprocessors as usize * THREADS_A_MULTIPROCESSOR,
            chunk_bytes: CHUNK_BYTES.min(room / 32),
            spare_bytes: 0,
        };
        loop {
            let each = Workspace::bytes(job, variant, data, &plan)?;
            let needed = ranking_bytes.max(data.bytes + each * plan.workers);
            match (plan.trees, plan.workers, plan.chunk_bytes) {
                _ if needed <= budget.bytes => {
                    let held = each * plan.workers;
                    let spared = if plan.trees >= 3 { held / 3 } else { 0 };
                    return Ok(Self { spare_bytes: room - held + spared, ..plan });
                }
                (1, 1, 0) => return Err(budget.refusal(needed)),
                (1, 1, _) => plan.chunk_bytes /= 2,
                (1, _, _) => plan.workers -= 1,
                _ => plan.trees = plan.trees * 3 / 4,
            }
        }
    }
}
