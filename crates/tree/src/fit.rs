//! From data to a model: check, choose the device, grow.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use woodlot_memory::Reserve;

use crate::dataset::Dataset;
use crate::device::{Device, Need};
use crate::error::Result;
use crate::job::{Job, MAX_TREES};
use crate::model::{Model, Schema};
use crate::options::Options;
use crate::params::{Criterion, Params};
use crate::{cpu, gpu};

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

/// A stretch of a fit. The names are for people to read, and may change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Phase {
    /// What was being done.
    pub name: &'static str,
    /// For how long.
    pub time: Duration,
}

/// Times one phase after another.
pub(crate) struct Stopwatch(Mutex<(Instant, Vec<Phase>)>);

impl Stopwatch {
    /// Ends the phase that has run since the last one ended.
    pub fn end(&self, name: &'static str) {
        let (start, phases) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        phases.push(Phase { name, time: std::mem::replace(start, Instant::now()).elapsed() });
    }
}

/// Seconds that one CPU thread, with and without its screen, and a GPU take for a row-feature, and
/// a GPU's fixed cost for a fit. They are fitted to `woodlot bench tree` on an H100, as is the next.
const SCREENED_SECONDS: f64 = 4e-9;
const CPU_SECONDS: f64 = 1.2e-8;
const GPU_SECONDS: f64 = 2e-11;
const GPU_FIXED_SECONDS: f64 = 0.002;

/// What a thread adds to the speed if it has no tree of its own.
const SPARE_THREAD: f64 = 0.4;

/// Row-features that make one more thread worth starting.
const WORK_A_THREAD: f64 = 5e4;

/// Grows the tree or forest that `params` describes.
pub fn fit(data: &Dataset, params: &Params, options: &Options) -> Result<Fit> {
    let stopwatch = Stopwatch(Mutex::new((Instant::now(), Vec::new())));
    let most_threads = options.thread_limit();
    // A job keeps its trees' seeds, and up to 8 bytes for each weight.
    let trees = params.forest.as_ref().map_or(1, |forest| forest.trees.min(MAX_TREES));
    let _reserve = Reserve::new(256 * trees + 16 * data.weights.map_or(0, <[f64]>::len))?;
    let job = Job::new(data, params, most_threads)?;
    let threads = most_threads.min((job.work() / WORK_A_THREAD) as usize + 1);
    let spare = threads.saturating_sub(job.seeds.len());
    let cpu_speed = (threads - spare) as f64 + SPARE_THREAD * spare as f64;
    let cpu_seconds = if cpu::can_screen(&job) { SCREENED_SECONDS } else { CPU_SECONDS };
    let need = Need {
        x: &data.x,
        cpu_only: (params.criterion == Criterion::AbsoluteError).then_some("absolute_error"),
        saving: job.work() * (cpu_seconds / cpu_speed - GPU_SECONDS) - GPU_FIXED_SECONDS,
    };
    let caps = options.caps();
    let placed = need.place(options.device, |gpu| {
        options.run(threads, job.working_bytes(), job.seeds.len(), |watch| {
            stopwatch.end("start");
            job.projection.restart();
            match gpu {
                Some(gpu) => gpu::grow(gpu, &job, caps, watch, &stopwatch),
                None => cpu::grow(&job, watch, &stopwatch),
            }
        })
    })?;
    let trees = placed.result.into_iter().map(Arc::new).collect();
    Ok(Fit {
        model: Model::new(Schema::of(data), params.clone(), trees),
        device: placed.device,
        notice: placed.notice,
        phases: stopwatch.0.into_inner().unwrap_or_else(PoisonError::into_inner).1,
    })
}
