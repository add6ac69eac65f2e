//! The training data on the device, which every batch reads.

use woodlot_gpu::{Buffer, Stream};

use crate::data::dataset::Target;
use crate::data::gpu::by_row::ByRow;
use crate::data::gpu::ranks::GpuRanks;
use crate::error::Result;
use crate::model::Criterion;
use crate::numeric::fixed::x_log2_x_table;
use crate::train::cart::job::Job;
use crate::train::cart::sample::Sampler;

/// Whatever a fit does not need is empty, and so a null pointer. So is whatever would pass the
/// budget: that is only counted, and no plan will then fit.
pub(super) struct DeviceData<'a> {
    /// What all of it takes, or would take.
    pub bytes: usize,
    pub ranks: &'a GpuRanks,
    /// Added later, from the memory that a plan can spare.
    pub by_row: Option<ByRow>,
    pub labels: Buffer<u32>,
    pub values: Buffer<f64>,
    pub first_channels: Buffer<u32>,
    pub counts: Buffer<u32>,
    pub fractions: Buffer<f64>,
    pub bootstrap_totals: Buffer<u64>,
    pub monotonic: Buffer<i8>,
    pub x_log2_x: Buffer<f64>,
    pub categorical: Buffer<u32>,
}

impl<'a> DeviceData<'a> {
    pub fn upload(stream: &Stream, job: &Job, ranks: &'a GpuRanks, budget: usize) -> Result<Self> {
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
        let mut categorical =
            vec![u32::MAX; job.categories.as_ref().map_or(0, |_| job.data.x.features())];
        job.params
            .categorical
            .iter()
            .zip(0..)
            .for_each(|(&own, number)| categorical[own as usize] = number);
        let entropy = job.params.criterion == Criterion::Entropy;
        let mut uploads = Uploads { stream, budget, bytes: ranks.bytes };
        let data = Self {
            ranks,
            by_row: None,
            labels: uploads.add(job.data.labels())?,
            values: uploads.add(values)?,
            first_channels: uploads.add(&first_channels)?,
            counts: uploads.add(counts)?,
            fractions: uploads.add(fractions)?,
            bootstrap_totals: uploads.add(totals)?,
            monotonic: uploads.add(&job.params.monotonic)?,
            x_log2_x: uploads.add(if entropy { x_log2_x_table() } else { &[] })?,
            categorical: uploads.add(&categorical)?,
            bytes: uploads.bytes,
        };
        stream.synchronize()?;
        Ok(data)
    }
}

struct Uploads<'a> {
    stream: &'a Stream,
    budget: usize,
    bytes: usize,
}

impl Uploads<'_> {
    fn add<T: Copy + Sync>(&mut self, items: &[T]) -> Result<Buffer<T>> {
        self.bytes += size_of_val(items);
        Ok(self.stream.to_device(if self.bytes <= self.budget { items } else { &[] })?)
    }
}
