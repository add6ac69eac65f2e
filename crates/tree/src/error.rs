//! What can go wrong, in words that name the cause.

use std::path::PathBuf;

use bytesize::ByteSize;
use woodlot_memory::Shortage;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a fit, a prediction, a save or a load failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data or the parameters cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A GPU was asked for, and this job runs on the CPU only.
    #[error("{0} runs on the CPU only; choose the device \"auto\" or \"cpu\"")]
    CpuOnly(&'static str),
    /// The GPU is missing or failed.
    #[error(transparent)]
    Gpu(#[from] woodlot_gpu::Error),
    /// Even one tree at a time takes more of the GPU's memory than is free, or is allowed.
    #[error(
        "the GPU is out of memory: this job needs {} MiB, and {} {}; {} or use the CPU",
        needed.div_ceil(1 << 20),
        if *limited { "memory_limit is" } else { "what is free is" },
        ByteSize(*available as u64),
        if *limited { "raise it," } else { "free some, make the job smaller," }
    )]
    #[non_exhaustive]
    GpuMemory {
        /// With this many bytes free and allowed, the job runs.
        needed: usize,
        /// The bytes that were.
        available: usize,
        /// Whether the cause is [`Options::memory_limit`](crate::Options::memory_limit) alone.
        limited: bool,
    },
    /// The first trees show that the forest will not fit in the host's memory.
    #[error(
        "the forest will not fit in memory: to judge by its first {grown} trees it needs {}, and \
         {} is available; raise min_samples_leaf, which shrinks trees about in proportion, or grow \
         fewer trees",
        ByteSize(*needed as u64),
        ByteSize(*available as u64)
    )]
    #[non_exhaustive]
    ForestTooLarge {
        /// The bytes that all its trees are expected to take.
        needed: usize,
        /// The bytes that they could have.
        available: usize,
        /// The trees that were grown.
        grown: usize,
    },
    /// The monitor asked to stop.
    #[error("stopped on request")]
    Stopped,
    /// The bytes are not a whole model of a format that this release reads.
    #[error("not a usable woodlot model: {0}")]
    Format(String),
    /// A model file could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The system would not give this much memory.
    #[error("could not reserve {} of memory: {cause}", ByteSize(*bytes as u64))]
    Memory {
        /// The bytes asked for.
        bytes: usize,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The system would not start the worker threads.
    #[error("could not start worker threads ({0}); ask for fewer")]
    Threads(String),
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;

impl Error {
    pub(crate) fn infinite(row: usize, feature: usize) -> Self {
        Self::Invalid(format!(
            "Input X contains infinity or a value too large for float32, at row {row}, feature \
             {feature} (counted from 0); use NaN for a missing value"
        ))
    }
}

impl From<Shortage> for Error {
    #[cold]
    fn from(shortage: Shortage) -> Self {
        Self::Memory { bytes: shortage.bytes, cause: shortage.cause() }
    }
}

/// A table of default items, or an error where `vec!` would abort: a result can be far larger than
/// the input that asks for it.
pub(crate) fn try_table<T: Clone + Default>(rows: usize, width: usize) -> Result<Vec<T>> {
    Ok(woodlot_memory::filled(T::default(), rows.saturating_mul(width))?)
}
