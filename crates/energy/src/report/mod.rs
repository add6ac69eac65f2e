//! Says where a run's energy went.

mod advice;
mod attribution;
mod categories;
mod chart;
mod compare;
mod estimate;
mod labels;
mod names;
mod page;
mod period;
mod rows;
mod summary;
mod table;
mod text;
mod trace;
mod units;

pub(crate) use advice::summarize;
pub use estimate::Estimate;
pub(crate) use names::plain;
pub use rows::RangeRow;
pub(crate) use summary::Summary;

use crate::profile::{Error, Profile, replace};
use std::path::Path;

/// A run, with its energy shared out among operations and ranges.
#[derive(Clone, Debug)]
pub struct Report {
    profile: Profile,
    summary: Summary,
}

impl Report {
    /// Works out the report. This needs no GPU.
    pub fn new(profile: Profile) -> Self {
        Self { summary: summarize(&profile), profile }
    }

    /// The run itself.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// How long the run took.
    pub fn seconds(&self) -> f64 {
        self.summary.seconds
    }

    /// The joules of all the GPUs, or `None` if the run was too short to measure.
    pub fn joules(&self) -> Option<Estimate> {
        self.summary.total.joules
    }

    /// Every NVTX range, each after its parent.
    pub fn ranges(&self) -> &[RangeRow] {
        &self.summary.ranges
    }

    /// The report for a terminal. It ends with a newline.
    pub fn text(&self) -> String {
        text::text(&self.profile, &self.summary)
    }

    /// What changed from one run to another, for a terminal. It ends with a newline.
    pub fn compare(before: &Self, after: &Self) -> String {
        compare::compare([before, after].map(|report| (&report.profile, &report.summary)))
    }

    /// Writes the same file as [`Profile::save`], without working out the report again.
    pub fn save_json(&self, path: &Path) -> Result<(), Error> {
        self.profile.save_with(&self.summary, path)
    }

    /// Writes one self-contained web page.
    pub fn save_html(&self, path: &Path) -> Result<(), Error> {
        replace(path, |out| out.write_all(page::page(&self.profile, &self.summary).as_bytes()))
    }

    /// Writes a Chrome trace.
    pub fn save_trace(&self, path: &Path) -> Result<(), Error> {
        replace(path, |out| trace::write(&self.profile, &self.summary, out))
    }

    /// If the Chrome trace leaves events out, a sentence or two that say so.
    pub fn trace_cap(&self) -> Option<String> {
        trace::cap(&self.profile)
    }
}
