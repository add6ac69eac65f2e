//! Remarks on a run, each made by a small rule.

mod notes;
mod suggestions;

pub(super) use notes::notes;
pub(super) use suggestions::suggestions;

use super::summary::{Remark, Summary};
use crate::profile::Profile;

type Rule = (&'static str, fn(&Profile, &Summary) -> Option<String>);

fn apply(rules: &[Rule], profile: &Profile, summary: &Summary) -> Vec<Remark> {
    let remark = |&(kind, rule): &Rule| Some(Remark { kind, text: rule(profile, summary)? });
    rules.iter().filter_map(remark).collect()
}

/// The part of its time that the most throttled GPU was held down.
fn throttled_part(summary: &Summary) -> f64 {
    summary.gpus.iter().map(|gpu| gpu.throttled_seconds / gpu.seconds.max(1e-9)).fold(0.0, f64::max)
}
