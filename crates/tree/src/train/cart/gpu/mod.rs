//! The GPU builder. It grows many trees at once, level by level.
//!
//! 1. The targets and weights join the ranks on the device (`device_data`).
//! 2. `planning` decides how many trees fit in memory at once.
//! 3. Up to two workers each take a `batch` of trees at a time, so that one's last levels and copies
//!    overlap the other's growth. Each has its own streams and `workspace`.
//! 4. At each level, nodes that fit `on_chip` take three kinds of launch, and `large` ones a dozen.
//!    Before those, `order` gives categorical features their ranks in each node.
//!
//! The host reads back only counts until a batch is done. With `device_launch` it reads nothing.

mod args;
mod batch;
mod device_data;
mod device_launch;
mod kernels;
mod large;
mod on_chip;
mod order;
mod plan;
mod planning;
mod sizes;
mod variant;
mod workspace;

use woodlot_gpu::{Gpu, Range};

use super::finish::restore_thresholds;
use super::job::Job;
use crate::data::gpu::by_row::ByRow;
use crate::data::gpu::ranks::GpuRanks;
use crate::error::Result;
use crate::model::Tree;
use crate::runtime::budget::{Budget, trim};
use crate::runtime::control::Control;
use crate::runtime::options::GpuLimits;
use crate::runtime::queue::JobQueue;
use crate::runtime::stopwatch::Stopwatch;
use batch::Worker;
use device_data::DeviceData;
use kernels::Kernels;
pub(crate) use kernels::lacks;
use plan::Plan;
use variant::Variant;

/// Roughly the share of a fit's time for which an H100's float64 units are busy.
pub(crate) fn float64_share(job: &Job) -> f64 {
    if Variant::of(job).screens_large_nodes() { 0.01 } else { 0.06 }
}

/// Ranks the job's matrix first, unless it is given `shared` ranks.
pub(crate) fn grow(
    gpu: &'static Gpu,
    job: &Job,
    shared: Option<&GpuRanks>,
    limits: GpuLimits,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let trees = grow_batches(gpu, job, shared, limits, control, stopwatch);
    let trimmed = trim(gpu);
    stopwatch.end("free");
    gpu.report_profile();
    trees.and_then(|trees| trimmed.map(|()| trees))
}

fn grow_batches(
    gpu: &'static Gpu,
    job: &Job,
    shared: Option<&GpuRanks>,
    limits: GpuLimits,
    control: &Control,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let (variant, x) = (Variant::of(job), &job.data.x);
    let kernels = Kernels::load(gpu, &variant, limits.launch)?;
    stopwatch.end("load kernels");
    let budget = Budget::new(gpu, limits.memory, shared.map_or(0, |ranks| ranks.bytes))?;
    let (stream, uploading) = (gpu.stream()?, Range::new(c"woodlot: upload and rank"));
    let ranked;
    let (ranks, ranking_bytes) = match shared {
        Some(ranks) => (ranks, 0),
        None => {
            ranked = GpuRanks::new(&stream, x, job.data.subset, budget.bytes, control)?;
            (&ranked, ranked.peak)
        }
    };
    let mut data = DeviceData::upload(&stream, job, ranks, budget.bytes)?;
    drop(uploading);
    let planned = |data: &DeviceData| {
        Plan::new(gpu, job, &variant, data, budget, ranking_bytes, limits.batch)
    };
    let mut plan = planned(&data)?;
    data.by_row =
        ByRow::new(&stream, ranks, x.rows(), job.max_features as usize, plan.spare_bytes)?;
    if let Some(copy) = &data.by_row {
        data.bytes += copy.bytes();
        plan = planned(&data)?;
    }
    stopwatch.end("upload and rank");

    let batches: Vec<&[u64]> = job.seeds.rchunks(plan.trees).rev().collect();
    let worker = || Worker::new(gpu.stream()?, job, &kernels, &data, &plan);
    let grown = JobQueue::new(&batches).take_all(plan.workers, worker, |worker, seeds| {
        worker.grow(seeds, control).inspect(|_| control.advance(seeds.len()))
    })?;
    let mut trees: Vec<Tree> = grown.into_iter().flatten().collect();
    restore_thresholds(&mut trees, &ranks.large.wide);
    stopwatch.end("grow and download");
    Ok(trees)
}
