//! The choice between the CPU and a GPU.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use woodlot_gpu::{Error as GpuError, Gpu};

use crate::error::{Error, Result, require};
use crate::matrix::Matrix;

/// Where work runs. Parses from `auto`, `cpu`, `cuda` and `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The GPU that holds the data; else the first GPU if the job is large enough to pay for it;
    /// else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number. Work never moves to the CPU instead.
    Cuda(usize),
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbered = text.strip_prefix("cuda:").and_then(|number| number.parse().ok());
        match (text, numbered) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(number)) => Ok(Self::Cuda(number)),
            _ => Err(Error::Invalid(format!(
                "the device must be \"auto\", \"cpu\", \"cuda\" or \"cuda:N\", not {text:?}"
            ))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => write!(out, "auto"),
            Self::Cpu => write!(out, "cpu"),
            Self::Cuda(number) => write!(out, "cuda:{number}"),
        }
    }
}

/// What creating a context and loading the kernels add to a process's first GPU job.
const COLD_START_SECONDS: f64 = 0.5;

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

impl Device {
    /// Runs `work` on the chosen GPU, or with `None` on the CPU.
    pub(crate) fn place<T>(
        self,
        need: &Need,
        work: impl Fn(Option<&'static Gpu>) -> Result<T>,
    ) -> Result<Placed<T>> {
        let on_cpu = |notice| Ok(Placed { result: work(None)?, device: Self::Cpu, notice });
        let on_gpu = |number| {
            let result = work(Some(Gpu::open(number)?))?;
            Ok(Placed { result, device: Self::Cuda(number), notice: None })
        };
        let cpu_only = need.cpu_only.or(need.x.dense().is_none().then_some("a sparse matrix"));
        let holder = need.x.dense().and_then(|dense| dense.gpu);
        let pays = || need.saving > if Gpu::is_open(0) { 0.0 } else { COLD_START_SECONDS };
        match (self, cpu_only) {
            (Self::Cpu, _) | (Self::Auto, Some(_)) => on_cpu(None),
            (Self::Cuda(_), Some(part)) => Err(Error::CpuOnly(part)),
            (Self::Cuda(number), None) => {
                let holder = holder.unwrap_or(number);
                require!(
                    holder == number,
                    "the data is on cuda:{holder}, not on cuda:{number}; move it, or choose the \
                     device \"auto\""
                );
                on_gpu(number)
            }
            (Self::Auto, None) if holder.is_none() && !pays() => on_cpu(None),
            (Self::Auto, None) => match Gpu::open(holder.unwrap_or(0)) {
                Err(error) if holder.is_none() => on_cpu(notice_of(&error)),
                _ => match on_gpu(holder.unwrap_or(0)) {
                    Err(Error::Gpu(error @ GpuError::OutOfMemory { .. })) => {
                        on_cpu(notice_of(&error))
                    }
                    placed => placed,
                },
            },
        }
    }
}

/// What to say when `auto` takes the CPU because of `error`. A fault of the set-up is told once.
fn notice_of(error: &GpuError) -> Option<String> {
    static TOLD: AtomicBool = AtomicBool::new(false);
    let quiet = match error {
        GpuError::NoDriver { .. } | GpuError::NoDevice { .. } | GpuError::Forked => true,
        GpuError::OutOfMemory { .. } => false,
        _ => TOLD.swap(true, Relaxed),
    };
    (!quiet).then(|| format!("using the CPU: {error}"))
}
