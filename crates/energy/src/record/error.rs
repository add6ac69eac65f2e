//! What can go wrong in recording a program.

use std::io;

/// Why a program was not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Sensors(#[from] crate::Error),
    #[error("cannot run {program:?}: {cause}")]
    Program { program: String, cause: io::Error },
    #[error("cannot replay kernels: {0}")]
    Replay(String),
    #[error("programs can be recorded only on Linux")]
    Unsupported,
}
