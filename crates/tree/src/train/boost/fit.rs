//! From data to a booster: check, choose the device, boost.

use woodlot_memory::Reserve;

use super::job::{Extras, Job};
use super::params::BoostParams;
use super::rounds::Rounds;
use super::{exact, histogram};
use crate::data::dataset::Dataset;
use crate::error::Result;
use crate::runtime::device::KernelTime;
use crate::runtime::options::Options;
use crate::runtime::stopwatch::Stopwatch;
use crate::runtime::threads::Workers;
use crate::train::cart::fit::Fit;
use crate::train::cart::job::working_bytes;

/// Seconds that one CPU thread and a GPU take for a cell in one tree, and what a round costs besides on
/// several threads and on a GPU.
struct Costs {
    cpu: f64,
    gpu: f64,
    threads_round: f64,
    gpu_round: f64,
}

const HISTOGRAM_COSTS: Costs =
    Costs { cpu: 3e-9, gpu: 2e-11, threads_round: 1e-3, gpu_round: 5e-4 };
const EXACT_COSTS: Costs = Costs { cpu: 2e-8, gpu: 2e-10, threads_round: 0.0, gpu_round: 2e-3 };

/// Roughly the share of a GPU's time for which an H100's float64 units are busy.
const FLOAT64_SHARE: f64 = 0.02;

/// Cells in a round that make one more thread worth starting.
const CELLS_A_THREAD: usize = 50_000;

/// Trains the booster that `params` describes.
///
/// ```
/// use woodlot_tree::{BoostParams, Dataset, Loss, Matrix, Options, boost};
///
/// let cells: Vec<f32> = (0..400).map(|i| i as f32 / 100.0).collect();
/// let y: Vec<f64> = cells.iter().map(|&x| f64::from(x * x)).collect();
/// let data = Dataset::regression(Matrix::from_rows(&cells, 1)?, &y)?;
///
/// let params = BoostParams::histogram(Loss::SquaredError, 100);
/// let model = boost(&data, &params, &Options::default())?.model;
///
/// let prediction = model.predict(&Matrix::from_rows(&[2.0f32], 1)?, &Options::default())?;
/// assert!((prediction.values[0] - 4.0).abs() < 0.2);
/// # Ok::<(), woodlot_tree::Error>(())
/// ```
pub fn boost(data: &Dataset, params: &BoostParams, options: &Options) -> Result<Fit> {
    boost_with(data, params, &Extras::default(), options)
}

/// As [`boost`], with validation rows, an earlier booster to go on from, or a call after each round.
pub fn boost_with(
    data: &Dataset,
    params: &BoostParams,
    extras: &Extras,
    options: &Options,
) -> Result<Fit> {
    let stopwatch = Stopwatch::start();
    let all_rows = data.x.rows() + extras.validation.map_or(0, |other| other.x.rows());
    let _reserve = Reserve::new(24 * all_rows)?;
    let job = Job::new(data, params, extras)?;
    let cells = data.x.dense().map_or(data.x.stored_cells(), |_| all_rows * data.x.features());
    let cells = cells.saturating_mul(job.width);
    let threads = options.thread_limit().min(cells / CELLS_A_THREAD + 1);
    let (costs, gpu_rounds) = match params.histogram {
        Some(_) => (HISTOGRAM_COSTS, 1),
        None => (EXACT_COSTS, job.width),
    };
    let saving = cells as f64 * (costs.cpu / threads as f64 - costs.gpu)
        + if threads > 1 { costs.threads_round } else { 0.0 }
        - costs.gpu_round * gpu_rounds as f64;
    let rounds = (params.rounds - job.first_round()) as f64;
    let mut workload = data.x.workload(saving * rounds);
    let seconds = cells as f64 * costs.gpu * rounds;
    workload.kernels = KernelTime { seconds, float64_share: FLOAT64_SHARE };
    if params.histogram.is_some() {
        workload.cpu_only = histogram::check(&job)?;
    }
    let for_cart = params.histogram.is_none().then(|| working_bytes(data, &params.tree));
    let working_bytes = 96 * all_rows + for_cart.unwrap_or(256 * data.x.features() + (4 << 20));
    let placed = workload.place(options.device, &|gpu| {
        let workers = &Workers::new(options, threads, working_bytes, params.rounds)?;
        let rounds = &Rounds { job: &job, workers, after_round: extras.after_round };
        stopwatch.end("start");
        let model = match (&params.histogram, gpu) {
            (None, _) => exact::train(rounds, gpu, options, &stopwatch),
            (Some(own), Some(gpu)) => {
                histogram::gpu::train(rounds, own, gpu, options.memory_limit, &stopwatch)
            }
            (Some(own), None) => histogram::cpu::train(rounds, own, &stopwatch),
        };
        stopwatch.end("boost");
        model
    })?;
    let (model, phases) = (placed.result, stopwatch.phases());
    Ok(Fit { model, device: placed.device, notice: placed.notice, phases })
}
