//! A matrix with the ranks of its cells, which any number of fits can share.

use std::fmt;

use woodlot_gpu::{Device, Gpu};

use super::cpu::ranks::HostRanks;
use super::gpu::matrix::with_host_matrix;
use super::gpu::ranks::GpuRanks;
use super::limits::check_shape;
use super::matrix::Matrix;
use super::wide::WideFeature;
use crate::error::Result;
use crate::runtime::budget::{Budget, trim};
use crate::runtime::control::Control;
use crate::runtime::device::Workload;
use crate::runtime::options::Options;

/// Roughly the seconds that a GPU saves on a cell, over the several fits that ranks are kept for.
const SAVING_A_CELL: f64 = 1e-7;

/// The most host memory that a thread takes to rank a column, for each of its rows.
const ROW_BYTES: usize = 64;

/// A matrix in which each cell has been replaced by its rank among its column's distinct values.
///
/// Every fit starts by ranking. Fits that are given one of these through
/// [`Dataset::with_ranks`](crate::Dataset::with_ranks) skip that step, and each may learn from
/// [its own rows](crate::Dataset::with_rows). The models are the same either way.
pub struct RankedData<'a> {
    pub(crate) x: Matrix<'a>,
    pub(crate) ranks: Ranks,
    /// Why `auto` passed over a GPU that is present. Show it to the user.
    pub notice: Option<String>,
}

pub(crate) enum Ranks {
    Host(HostRanks),
    Gpu(usize, GpuRanks),
}

impl<'a> RankedData<'a> {
    /// Ranks `x` on the device that `options` choose, where the ranks then stay.
    pub fn new(x: Matrix<'a>, options: &Options) -> Result<Self> {
        Self::placed(x, x.workload(x.rows() as f64 * x.features() as f64 * SAVING_A_CELL), options)
    }

    pub(crate) fn placed(x: Matrix<'a>, workload: Workload, options: &Options) -> Result<Self> {
        check_shape(x.rows(), x.features())?;
        let (threads, limit) = (options.thread_limit().min(x.features()), options.memory_limit);
        let working_bytes = ROW_BYTES * x.rows() + 256 * x.features() + (2 << 20);
        let placed = workload.place(options.device, &|gpu| {
            options.run(threads, working_bytes, 0, |control| match gpu {
                None => HostRanks::new(&x, None, control).map(Ranks::Host),
                Some(gpu) => {
                    let ranks = on_gpu(gpu, &x, limit, control);
                    trim(gpu).and(ranks).map(|ranks| Ranks::Gpu(gpu.ordinal(), ranks))
                }
            })
        })?;
        Ok(Self { x, ranks: placed.result, notice: placed.notice })
    }

    /// Where the ranks are. Under [`Device::Auto`] a fit runs there too; elsewhere it ranks again.
    pub fn device(&self) -> Device {
        if let Ranks::Gpu(number, _) = self.ranks { Device::Cuda(number) } else { Device::Cpu }
    }

    /// Whether these ranks serve a fit on `subset`. They do not if a feature is wide in it or in the
    /// whole matrix, because stand-ins depend on which values there are.
    pub(crate) fn serve(&self, subset: Option<&[u32]>) -> Result<bool> {
        let large = match &self.ranks {
            Ranks::Host(ranks) => &ranks.large,
            Ranks::Gpu(_, ranks) => &ranks.large,
        };
        if subset.is_none() || large.candidates.is_empty() {
            return Ok(true);
        }
        with_host_matrix(&self.x, |x| {
            large.candidates.iter().try_fold(large.wide.is_empty(), |serve, &feature| {
                Ok(serve && WideFeature::read(x, feature, subset)?.is_none())
            })
        })
    }
}

fn on_gpu(
    gpu: &'static Gpu,
    x: &Matrix,
    limit: Option<usize>,
    control: &Control,
) -> Result<GpuRanks> {
    let (stream, budget) = (gpu.stream()?, Budget::new(gpu, limit, 0)?);
    let ranks = GpuRanks::new(&stream, x, None, budget.bytes, control)?;
    stream.synchronize()?;
    if ranks.peak <= budget.bytes { Ok(ranks) } else { Err(budget.refusal(ranks.peak)) }
}

impl fmt::Debug for RankedData<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "RankedData({} x {}, {})", self.x.rows(), self.x.features(), self.device())
    }
}
