//! The choice between the CPU and a GPU.

use woodlot_gpu::{Attempt, Device, Gpu, try_gpu};

use crate::error::{Error, Result, require};

/// What decides where a job runs.
pub(crate) struct Workload {
    /// The GPU that holds the data, if one does.
    pub holder: Option<usize>,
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

impl Workload {
    /// Runs `work` on the chosen GPU, or with `None` on the CPU.
    pub fn place<T>(
        &self,
        device: Device,
        work: &dyn Fn(Option<&'static Gpu>) -> Result<T>,
    ) -> Result<Placed<T>> {
        let on_cpu = |notice| Ok(Placed { result: work(None)?, device: Device::Cpu, notice });
        let on_gpu = |gpu: &'static Gpu| {
            let device = Device::Cuda(gpu.ordinal());
            Ok(Placed { result: work(Some(gpu))?, device, notice: None })
        };
        let calls_for_the_cpu = |error: &Error| match error {
            Error::Gpu(error) => error.calls_for_the_cpu(),
            _ => matches!(error, Error::GpuMemory { .. }),
        };
        match (device, self.cpu_only) {
            (Device::Cuda(_), Some(part)) => Err(Error::CpuOnly(part)),
            (Device::Cpu, _) | (_, Some(_)) => on_cpu(None),
            (Device::Cuda(number), None) => {
                let holder = self.holder.unwrap_or(number);
                require!(
                    holder == number,
                    "the data is on cuda:{holder}, not on cuda:{number}; move it, or choose the \
                     device \"auto\""
                );
                on_gpu(Gpu::open(number)?)
            }
            _ => {
                let saving = self.holder.map_or(self.saving, |_| f64::INFINITY);
                match try_gpu(self.holder.unwrap_or(0), saving, on_gpu, calls_for_the_cpu)? {
                    Attempt::Done(placed) => Ok(placed),
                    Attempt::UseCpu { notice } => on_cpu(notice),
                }
            }
        }
    }
}
