//! The choice between the CPU and a GPU.

pub use woodlot_gpu::Device;
use woodlot_gpu::{Error as GpuError, Gpu, gpu_pays, notice_of};

use crate::error::{Error, Result, require};
use crate::matrix::Matrix;

/// What decides where a job runs.
pub(crate) struct Need<'a> {
    pub x: &'a Matrix<'a>,
    /// The part of the job that the GPU cannot do, if any.
    pub cpu_only: Option<&'static str>,
    /// How many seconds a GPU that is already open would save; negative if it would lose.
    pub saving: f64,
}

/// A result, where it was computed, and anything that the user should hear about that choice.
pub(crate) struct Placed<T> {
    pub result: T,
    pub device: Device,
    pub notice: Option<String>,
}

impl Need<'_> {
    /// Runs `work` on the chosen GPU, or with `None` on the CPU.
    pub(crate) fn place<T>(
        &self,
        device: Device,
        work: impl Fn(Option<&'static Gpu>) -> Result<T>,
    ) -> Result<Placed<T>> {
        let on_cpu = |notice| Ok(Placed { result: work(None)?, device: Device::Cpu, notice });
        let on_gpu = |number| {
            let result = work(Some(Gpu::open(number)?))?;
            Ok(Placed { result, device: Device::Cuda(number), notice: None })
        };
        let cpu_only = self.cpu_only.or(self.x.dense().is_none().then_some("a sparse matrix"));
        let holder = self.x.dense().and_then(|dense| dense.gpu);
        match (device, cpu_only) {
            (Device::Cuda(_), Some(part)) => Err(Error::CpuOnly(part)),
            (Device::Cpu, _) | (_, Some(_)) => on_cpu(None),
            (Device::Cuda(number), None) => {
                let holder = holder.unwrap_or(number);
                require!(
                    holder == number,
                    "the data is on cuda:{holder}, not on cuda:{number}; move it, or choose the \
                     device \"auto\""
                );
                on_gpu(number)
            }
            _ if holder.is_none() && !gpu_pays(self.saving) => on_cpu(None),
            _ => match Gpu::open(holder.unwrap_or(0)) {
                Err(error) if holder.is_none() => on_cpu(notice_of(&error)),
                _ => match on_gpu(holder.unwrap_or(0)) {
                    Err(Error::Gpu(error @ GpuError::OutOfMemory { .. })) => {
                        on_cpu(notice_of(&error))
                    }
                    Err(error @ Error::GpuMemory { .. }) => {
                        on_cpu(Some(format!("using the CPU: {error}")))
                    }
                    placed => placed,
                },
            },
        }
    }
}
