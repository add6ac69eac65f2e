//! The training data on the device, which every batch reads.

use woodlot_gpu::{Buffer, Stream};

use super::kernels::Kernels;
use super::ranks::Ranks;
use crate::dataset::Target;
use crate::error::Result;
use crate::fixed::x_log2_x_table;
use crate::job::Job;
use crate::options::Watch;
use crate::params::Criterion;
use crate::sample::Sampler;

/// Whatever a fit does not need is empty, and so a null pointer.
pub(super) struct Table {
    pub ranks: Ranks,
    pub labels: Buffer<u32>,
    pub values: Buffer<f64>,
    pub first_channels: Buffer<u32>,
    pub counts: Buffer<u32>,
    pub fractions: Buffer<f64>,
    pub bootstrap_totals: Buffer<u64>,
    pub monotonic: Buffer<i8>,
    pub x_log2_x: Buffer<f64>,
}

impl Table {
    pub fn upload(stream: &Stream, job: &Job, kernels: &Kernels, watch: &Watch) -> Result<Self> {
        let mut first_channels = vec![0];
        for classes in &job.data.classes {
            first_channels.push(first_channels[first_channels.len() - 1] + classes);
        }
        let (mut values, mut counts, mut fractions, mut totals) =
            (&[][..], &[][..], &[][..], &[][..]);
        if let Target::Values(all) = job.data.target {
            values = all;
        }
        match &job.sampler {
            Sampler::Counts(all) => counts = all,
            Sampler::Fractions(all) => fractions = all,
            Sampler::Bootstrap(bootstrap) => totals = &bootstrap.totals,
            Sampler::Plain | Sampler::Balanced(_) => {}
        }
        let entropy = job.params.criterion == Criterion::Entropy;
        let table = Self {
            ranks: Ranks::new(stream, &job.data.x, kernels, watch)?,
            labels: stream.to_device(job.data.labels())?,
            values: stream.to_device(values)?,
            first_channels: stream.to_device(&first_channels)?,
            counts: stream.to_device(counts)?,
            fractions: stream.to_device(fractions)?,
            bootstrap_totals: stream.to_device(totals)?,
            monotonic: stream.to_device(&job.params.monotonic)?,
            x_log2_x: stream.to_device(if entropy { x_log2_x_table() } else { &[] })?,
        };
        stream.synchronize()?;
        Ok(table)
    }
}
