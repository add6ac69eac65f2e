//! The report's figures, as the saved file holds them.

use crate::profile::Profile;
use serde::Serialize;

/// Joules, with a 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The best figure.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

/// One NVTX range, with all that is nested in it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RangeRow {
    /// Its name after those of the ranges around it, as in `train/forward`.
    pub name: String,
    /// How many times it was opened.
    pub calls: u64,
    /// The time that its work ran, plus the time that the GPU sat idle while it was open.
    pub seconds: f64,
    /// The joules of that time, or `None` if the run was too short to measure.
    pub joules: Option<Estimate>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Summary {
    pub seconds: f64,
    pub joules: Option<Estimate>,
    pub ranges: Vec<RangeRow>,
}

impl Summary {
    pub fn new(profile: &Profile) -> Self {
        let seconds = profile.spans().iter().map(|span| (span.end - span.start) as f64 / 1e9).sum();
        Self { seconds, joules: None, ranges: Vec::new() }
    }
}
