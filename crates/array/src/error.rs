//! What can go wrong.

/// The result of an array operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),

    /// An allocation on the host failed.
    #[error("the host is out of memory: {0} more bytes were needed; make the job smaller")]
    OutOfMemory(usize),

    /// The CPU's threads could not be started.
    #[error("no threads could be started ({0}); ask for one thread")]
    Threads(String),

    /// The GPU could not be used.
    #[error(transparent)]
    Gpu(#[from] woodlot_gpu::Error),
}

impl From<woodlot_memory::Shortage> for Error {
    fn from(shortage: woodlot_memory::Shortage) -> Self {
        Self::OutOfMemory(shortage.bytes)
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
