//! Why a trace is absent or partial.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A reason why some or all of a program's work was not traced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// No CUPTI library was found.
    NoCupti,
    /// CUPTI gave this version number, whose records we cannot read.
    UnknownVersion(u32),
    /// Another profiler held CUPTI.
    OtherProfiler,
    /// A process ended before it could hand over its last records.
    Killed,
    /// No process started CUDA.
    NoCuda,
    /// Anything else, as whole sentences that say what to do.
    Other(String),
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoCupti => out.write_str(
                "CUPTI was not found, so kernels were not traced. To see them, install the CUDA \
                 toolkit or `pip install 'cuda-toolkit[cupti]'`, in the major release of your \
                 driver.",
            ),
            Self::UnknownVersion(version) => write!(
                out,
                "This woodlot cannot read the records of CUPTI version {version}, so kernels were \
                 not traced. Update woodlot, or install an earlier CUPTI, to see them."
            ),
            Self::OtherProfiler => out.write_str(
                "Another profiler, such as torch.profiler or Nsight, held CUPTI, which serves \
                 only one. Run without it to see every kernel.",
            ),
            Self::Killed => out.write_str(
                "A process ended abruptly, so its last operations may be missing from the table.",
            ),
            Self::NoCuda => out.write_str("The program never used CUDA."),
            Self::Other(text) => out.write_str(text),
        }
    }
}
