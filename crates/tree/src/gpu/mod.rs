//! The GPU builder: many trees at once, level by level.
//!
//! `ranks` puts the features on the device as ranks, a `plan` shares out what is left of the
//! `budget`, and `by_row` copies the ranks if there is room. A few workers, each with its streams and
//! a `workspace`, then take a `batch` of trees at a time, so that one's thin last levels and copies
//! overlap another's growth. At each level, nodes that fit `on_chip` take three kinds of launch, and
//! `large` ones a dozen. The host reads back only counts until a batch is done, or nothing at all if
//! it lets the GPU `conduct` the levels.

mod args;
mod batch;
mod budget;
mod by_row;
mod conduct;
mod kernels;
mod large;
mod matrix;
mod on_chip;
mod plan;
mod predict;
mod ranks;
mod table;
mod variant;
mod workspace;

use woodlot_gpu::Gpu;

use crate::error::Result;
use crate::fit::Stopwatch;
use crate::job::Job;
use crate::model::Tree;
use crate::options::{Caps, Watch};
use crate::turns::Turns;
use crate::wide::restore_thresholds;
use batch::Worker;
use budget::Budget;
use by_row::ByRow;
use kernels::Kernels;
pub(crate) use matrix::with_host_matrix;
use plan::Plan;
pub(crate) use predict::{Resident, classes_to_host, predict_in_place, predict_to_host};
use table::Table;
use variant::Variant;

/// The share of the device's memory that is kept for the next job once this one has freed it.
const KEPT_SHARE: usize = 64;

pub(crate) fn grow(
    gpu: &'static Gpu,
    job: &Job,
    caps: Caps,
    watch: &Watch,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let trees = grow_batches(gpu, job, caps, watch, stopwatch);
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
    caps: Caps,
    watch: &Watch,
    stopwatch: &Stopwatch,
) -> Result<Vec<Tree>> {
    let variant = Variant::of(job);
    let kernels = Kernels::load(gpu, &variant, caps.launch)?;
    stopwatch.end("load kernels");
    let budget = Budget::new(gpu, caps.memory)?;
    let stream = gpu.stream()?;
    let mut table = Table::upload(&stream, job, &kernels, budget.bytes, watch)?;
    let plan = Plan::new(gpu, job, &variant, &table, budget, caps.batch)?;
    table.by_row = ByRow::new(&stream, job, &kernels, &table.ranks.columns, plan.spare_bytes)?;
    stopwatch.end("upload and rank");

    let batches: Vec<&[u64]> = job.seeds.chunks(plan.trees).collect();
    let worker = || Worker::new(gpu.stream()?, job, &kernels, &table, &plan);
    let grown = Turns::new(&batches).take_all(plan.workers, worker, |worker, seeds| {
        worker.grow(seeds, watch).inspect(|_| watch.advance(seeds.len()))
    })?;
    let mut trees: Vec<Tree> = grown.into_iter().flatten().collect();
    restore_thresholds(&mut trees, &table.ranks.wide);
    stopwatch.end("grow and download");
    Ok(trees)
}
