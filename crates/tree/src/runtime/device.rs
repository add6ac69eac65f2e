//! The choice between the CPU and a GPU.

use woodlot_gpu::{Attempt, Device, Gpu, try_gpu};

use crate::error::{Error, Result, require};

/// What decides where a job runs.
pub(crate) struct Workload {
    /// The GPU that holds the data, if one does.
    pub holder: Option<usize>,
    /// The part of the job that the GPU cannot do, if any.
    pub cpu_only: Option<&'static str>,
    /// How many seconds an H100 that is already open would save; negative if it would lose.
    pub saving: f64,
    pub kernels: KernelTime,
}

/// The part of a job that takes longer on a lesser card.
#[derive(Clone, Copy, Default)]
pub(crate) struct KernelTime {
    /// On an H100.
    pub seconds: f64,
    /// The share of that for which its float64 units are busy.
    pub float64_share: f64,
}

impl KernelTime {
    /// How many more seconds it takes on a card with these `Limits`. An H100 has 132 and 2.
    fn delay(self, multiprocessors: u32, float64_ratio: u32) -> f64 {
        let narrower = 132.0 / f64::from(multiprocessors.clamp(16, 132));
        let slower = 1.0 + self.float64_share * (f64::from(float64_ratio.max(2)) / 2.0 - 1.0);
        self.seconds * (narrower * slower - 1.0)
    }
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
                let if_it_pays = |gpu: &'static Gpu| {
                    let card = gpu.limits();
                    let delay = self.kernels.delay(card.multiprocessors, card.float64_ratio);
                    (saving > delay).then(|| on_gpu(gpu)).transpose()
                };
                match try_gpu(self.holder.unwrap_or(0), saving, if_it_pays, calls_for_the_cpu)? {
                    Attempt::Done(placed) => placed.map_or_else(|| on_cpu(None), Ok),
                    Attempt::UseCpu { notice } => on_cpu(notice),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_slower_for_fewer_multiprocessors_and_as_far_as_a_job_needs_float64() {
        let job = |float64_share| KernelTime { seconds: 2.0, float64_share };
        assert_eq!(job(0.5).delay(132, 2), 0.0);
        assert_eq!(job(0.0).delay(170, 64), 0.0);
        assert_eq!(job(0.0).delay(66, 64), 2.0);
        assert_eq!(job(0.5).delay(132, 64), 31.0);
    }
}
