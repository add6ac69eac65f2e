//! What was measured when a kernel ran by itself, or why it did not.

use crate::readings::Span;
use serde::{Deserialize, Serialize};

/// Why a kernel is not replayed, or its replay not used, on a GPU that two processes work on.
pub(crate) const SHARED_GPU: &str = "another process works on its GPU";

/// The replay of a kernel's launches of one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// How many launches of that size the program made.
    pub calls: u64,
    /// The time that they took.
    pub nanoseconds: u64,
    /// What came of it.
    pub outcome: Outcome,
}

/// The bursts of a replay, or why there are none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The launch was repeated.
    Measured {
        /// When the GPU was left idle.
        idle: Span,
        /// The restoring of the kernel's memory by itself, unless the kernel changed none.
        restoring: Option<Burst>,
        /// The kernel, with that restoring before each launch.
        repeating: Burst,
    },
    /// It was not, for this reason.
    Refused(String),
}

/// A stretch of evenly repeated work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Burst {
    /// When it ran.
    pub span: Span,
    /// How many times the work was repeated.
    pub repeats: u64,
    /// The nanoseconds of it in which the kernel ran.
    pub kernel: u64,
    /// The nanoseconds of it in which memory was being restored.
    pub restore: u64,
}

impl Replay {
    pub(super) fn spans(&self) -> Vec<Span> {
        let Outcome::Measured { idle, restoring, repeating } = &self.outcome else {
            return Vec::new();
        };
        restoring.iter().chain([repeating]).map(|burst| burst.span).chain([*idle]).collect()
    }
}
