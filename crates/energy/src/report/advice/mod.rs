//! Adds notes and suggestions to a run's summary. A small rule makes each one.

mod notes;
mod suggestions;

use super::summary::{Remark, Rule, Summary};
use crate::profile::Profile;

/// The figures of a run, with the remarks that apply to them.
pub(crate) fn summarize(profile: &Profile) -> Summary {
    let summary = Summary::without_remarks(profile);
    let apply = |(kind, rule): Rule| Some(Remark { kind, text: rule(profile, &summary)? });
    let gaps = profile.gaps.iter().map(|gap| Remark { kind: "gap", text: gap.to_string() });
    let notes = gaps.chain(notes::RULES.into_iter().filter_map(apply)).collect();
    let suggestions = suggestions::RULES.into_iter().filter_map(apply).collect();
    Summary { notes, suggestions, ..summary }
}
