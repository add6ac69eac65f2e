//! The GPU builder: many trees at once, level by level.
//!
//! `ranks` puts the features on the device as ranks. A few workers, each with a stream and a
//! `workspace`, then take a `batch` of trees at a time, so that one's thin last levels and copies
//! overlap another's growth. At each level, nodes that fit `on_chip` take three kinds of launch,
//! and `large` ones a dozen. The host reads back only counts until a batch is done.

mod args;
mod batch;
mod kernels;
mod large;
mod matrix;
mod on_chip;
mod predict;
mod ranks;
mod table;
mod workspace;

use woodlot_gpu::Gpu;

use crate::error::Result;
use crate::fit::Stopwatch;
use crate::job::Job;
use crate::model::Tree;
use crate::options::Watch;
use crate::turns::Turns;
use batch::Worker;
use kernels::{Kernels, Variant};
pub(crate) use matrix::with_host_matrix;
pub(crate) use predict::{Resident, predict_in_place, predict_to_host};
use table::Table;
use workspace::Plan;

/// The share of the device's memory that is kept for the next job once this one has freed it.
const KEPT_SHARE: usize = 64;

pub(crate) fn grow(
    gpu: &'static Gpu,
    job: &Job,
    max_batch: Option<usize>,
    watch: &Watch,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let trees = grow_batches(gpu, job, max_batch, watch, stopwatch);
    let trimmed = trim(gpu);
    stopwatch.end("free");
    gpu.report_profile();
    trees.and_then(|trees| trimmed.map(|()| trees))
}

fn trim(gpu: &Gpu) -> Result<()> {
    Ok(gpu.trim(gpu.held_bytes() + gpu.limits().total_bytes / KEPT_SHARE)?)
}

fn grow_batches(
    gpu: &'static Gpu,
    job: &Job,
    max_batch: Option<usize>,
    watch: &Watch,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let variant = Variant::of(job);
    let kernels = Kernels::load(gpu, &variant)?;
    stopwatch.end("load kernels");
    let table = Table::upload(&gpu.stream()?, job, &kernels, watch)?;
    stopwatch.end("upload and rank");

    let plan = Plan::new(gpu, job, &variant, &table, max_batch)?;
    let batches: Vec<&[u64]> = job.seeds.chunks(plan.trees).collect();
    let worker = || Worker::new(gpu.stream()?, job, &kernels, &table, &plan);
    let grown = Turns::new(&batches).take_all(plan.workers, worker, |worker, seeds| {
        worker.grow(seeds, watch).inspect(|_| watch.advance(seeds.len()))
    })?;
    stopwatch.end("grow and download");
    Ok(grown.into_iter().flatten().collect())
}
