//! Where work runs and who watches it. Nothing here changes a result.

use std::str::FromStr;

pub use woodlot_gpu::Device;

use crate::error::{Error, Result};

/// How far a fit or a prediction has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Trees grown, rounds boosted, or rows predicted.
    pub done: usize,
    /// How many there are in all.
    pub total: usize,
    pub(crate) loss_bits: Option<u64>,
}

impl Progress {
    /// A booster's loss on its validation rows so far, if it has any.
    pub fn validation_loss(&self) -> Option<f64> {
        self.loss_bits.map(f64::from_bits)
    }
}

/// Who launches the kernels of a level on a GPU. Parses from `auto`, `host` and `device`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launch {
    /// The one that has measured faster, which is the host.
    #[default]
    Auto,
    /// The host, which reads a few counts back at each level.
    Host,
    /// The GPU itself, from the root to the last leaf. This needs CUDA's `libcudadevrt.a`.
    Device,
}

impl FromStr for Launch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "host" => Ok(Self::Host),
            "device" => Ok(Self::Device),
            _ => Err(Error::Invalid(format!(
                "launch is \"auto\", \"host\" or \"device\", not {text:?}"
            ))),
        }
    }
}

/// How to run a fit or a prediction.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Where to run.
    pub device: Device,
    /// The most CPU threads to use. `None` takes the cores that the process may use, or
    /// `OMP_NUM_THREADS` if that is fewer.
    pub threads: Option<usize>,
    /// Who launches the kernels, if a fit runs on a GPU.
    pub launch: Launch,
    /// The most trees that the GPU grows at once, if fewer than it would choose.
    pub batch: Option<usize>,
    /// The most bytes of GPU memory that this call may hold at once, besides a matrix or a result
    /// that lies there. `None` allows what is free.
    pub memory_limit: Option<usize>,
    /// Called on the calling thread about 20 times a second. Returning `false` stops the work with
    /// [`Error::Stopped`].
    pub monitor: Option<&'a dyn Fn(Progress) -> bool>,
}

/// The options that bind the GPU, apart from the monitor, which cannot pass to another thread.
#[derive(Clone, Copy)]
pub(crate) struct GpuLimits {
    pub batch: Option<usize>,
    pub memory: Option<usize>,
    pub launch: Launch,
}

impl Options<'_> {
    pub(crate) fn gpu_limits(&self) -> GpuLimits {
        GpuLimits { batch: self.batch, memory: self.memory_limit, launch: self.launch }
    }
}
