//! From data to a model: check, choose the device, grow.

use std::sync::Arc;

use woodlot_gpu::{Device, Gpu};
use woodlot_memory::Reserve;

use super::job::{Job, working_bytes};
use super::params::{MAX_TREES, Params, Splitter};
use super::{cpu, gpu};
use crate::data::dataset::Dataset;
use crate::data::ranked::{RankedData, Ranks};
use crate::error::{Result, require};
use crate::model::{Model, Schema, Tree};
use crate::runtime::control::Control;
use crate::runtime::device::{KernelTime, Workload};
use crate::runtime::options::{GpuLimits, Launch, Options};
use crate::runtime::stopwatch::{Phase, Stopwatch};

/// A fitted model and how it was made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// Where it was grown: never [`Device::Auto`].
    pub device: Device,
    /// Why `auto` passed over a GPU that is present. Show it to the user.
    pub notice: Option<String>,
    /// Where the time went, in order.
    pub phases: Vec<Phase>,
}

/// Seconds that one CPU thread, with and without its screen or random cuts, and a GPU take for a row-feature, and
/// a GPU's fixed cost for a fit. They are fitted to `woodlot bench tree` on an H100, as is the next.
const SCREENED_SECONDS: f64 = 4e-9;
const CPU_SECONDS: f64 = 1.2e-8;
const GPU_SECONDS: f64 = 2e-11;
const GPU_FIXED_SECONDS: f64 = 0.002;

/// What a thread adds to the speed if it has no tree of its own.
const SPARE_THREAD: f64 = 0.4;

/// Row-features that make one more thread worth starting.
const WORK_A_THREAD: f64 = 5e4;
/// Every cell is checked, however few are searched. This many cost as much as a row-feature.
const CELLS_A_ROW_FEATURE: f64 = 16.0;

/// Grows the tree or forest that `params` describes.
pub fn fit(data: &Dataset, params: &Params, options: &Options) -> Result<Fit> {
    let stopwatch = Stopwatch::start();
    let most_threads = options.thread_limit();
    let _reserve = reserve_for_job(data, params)?;
    let job = Job::new(data, params, most_threads)?;
    let (threads, mut workload) = threads_and_workload(&job, most_threads, 1);
    let mut shared = None;
    if let Some(ranked) = data.ranks {
        shared = ranked.serve(data.subset)?.then_some(&ranked.ranks);
        match (options.device, ranked.device()) {
            (Device::Auto, Device::Cuda(number)) => workload.holder = Some(number),
            _ => workload.saving = f64::NEG_INFINITY,
        }
    }
    let limits = options.gpu_limits();
    check_launch(params, limits)?;
    let placed = workload.place(options.device, &|gpu| {
        options.run(threads, working_bytes(data, params), job.seeds.len(), |control| {
            stopwatch.end("start");
            job.size_estimate.restart();
            grow(&job, gpu, shared, limits, control, &stopwatch)
        })
    })?;
    let trees = placed.result.into_iter().map(Arc::new).collect();
    Ok(Fit {
        model: Model::new(Schema::of(data), Arc::new(params.clone()), trees),
        device: placed.device,
        notice: placed.notice,
        phases: stopwatch.phases(),
    })
}

/// The threads that a job keeps busy, and what decides where so many `fits` like it run.
fn threads_and_workload(job: &Job, most_threads: usize, fits: usize) -> (usize, Workload) {
    let cells = job.data.x.dense().map_or(0, |dense| dense.shape[0] * dense.shape[1]);
    let work = job.work() + cells as f64 / CELLS_A_ROW_FEATURE;
    let threads = most_threads.min((work / WORK_A_THREAD) as usize + 1);
    let spare = threads.saturating_sub(job.seeds.len());
    let cpu_speed = (threads - spare) as f64 + SPARE_THREAD * spare as f64;
    let is_fast = cpu::can_screen(job) || job.params.splitter == Splitter::Random;
    let cpu_seconds = if is_fast { SCREENED_SECONDS } else { CPU_SECONDS };
    let saving = job.work() * (cpu_seconds / cpu_speed - GPU_SECONDS) - GPU_FIXED_SECONDS;
    let mut workload = job.data.x.workload(saving * fits as f64);
    workload.cpu_only = gpu::lacks(job.params.criterion).or(workload.cpu_only);
    let seconds = job.work() * GPU_SECONDS * fits as f64;
    workload.kernels = KernelTime { seconds, float64_share: gpu::float64_share(job) };
    (threads, workload)
}

impl<'a> RankedData<'a> {
    /// Ranks the matrix of `data` on the device that suits so many `fits` like that of `params`.
    #[doc(hidden)]
    pub fn for_fits(
        data: &Dataset<'a>,
        params: &Params,
        fits: usize,
        options: &Options,
    ) -> Result<Self> {
        let (_reserve, threads) = (reserve_for_job(data, params)?, options.thread_limit());
        let workload = threads_and_workload(&Job::new(data, params, threads)?, threads, fits).1;
        Self::placed(data.x, workload, options)
    }
}

/// A job keeps its trees' seeds, up to 12 bytes for each weight, and ranks its categories.
fn reserve_for_job(data: &Dataset, params: &Params) -> Result<Reserve> {
    let trees = params.forest.as_ref().map_or(1, |forest| forest.trees.min(MAX_TREES));
    let is_weighted = data.weights.is_some() || data.subset.is_some();
    let a_row = if params.categorical.is_empty() { 16 * usize::from(is_weighted) } else { 64 };
    Ok(Reserve::new(256 * trees + a_row * data.x.rows())?)
}

pub(crate) fn check_launch(params: &Params, limits: GpuLimits) -> Result<()> {
    require!(
        limits.launch != Launch::Device || params.categorical.is_empty(),
        "categorical features need the host to launch the kernels; choose the launch \"auto\""
    );
    Ok(())
}

/// Grows a job's trees on the current pool, with the `shared` ranks if they are on that device.
pub(crate) fn grow(
    job: &Job,
    gpu: Option<&'static Gpu>,
    shared: Option<&Ranks>,
    limits: GpuLimits,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    match (gpu, shared) {
        (Some(gpu), Some(Ranks::Gpu(number, ranks))) if *number == gpu.ordinal() => {
            gpu::grow(gpu, job, Some(ranks), limits, control, stopwatch)
        }
        (Some(gpu), _) => gpu::grow(gpu, job, None, limits, control, stopwatch),
        (None, Some(Ranks::Host(ranks))) => cpu::grow(job, Some(ranks), control, stopwatch),
        (None, _) => cpu::grow(job, None, control, stopwatch),
    }
}
