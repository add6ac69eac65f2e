//! What can go wrong in measuring and tuning.

/// Why energy could not be measured or tuned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no NVIDIA driver, no GPU, or none that `CUDA_VISIBLE_DEVICES` allows.
    #[error("no NVIDIA GPU to measure: {0}")]
    NoGpu(String),
    /// A GPU is there, but its sensors cannot be read.
    #[error("cannot read the GPU's sensors: {0}")]
    Sensors(String),
    /// A clock or a power limit could not be set or restored.
    #[error("{0}")]
    Settings(String),
    /// The search that was asked for makes no sense.
    #[error("{0}")]
    Invalid(String),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
