//! The best clock for each NVTX range. Tracing has a cost, so these runs come after the search.

use std::collections::BTreeMap;
use std::fmt;
use std::process::Command;

use serde::Serialize;

use super::sweep::{Bench, CLOCK};
use super::text::printable;
use super::{End, Failure, Options, Outcome, Setting, Space, Trial, Tuning, search};
use crate::report::Report;

const ROUNDS: u32 = 3;

#[derive(Serialize)]
pub(super) struct RangeTuning {
    name: String,
    #[serde(flatten)]
    tuning: Tuning,
}

impl fmt::Display for RangeTuning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:<12} {}", printable(&self.name), self.tuning.verdict())?;
        match self.tuning.ties.len() {
            0 => Ok(()),
            ties => write!(out, "; its lead over {ties} more is noise"),
        }
    }
}

/// Traces the best setting at each clock. Fails with the reason if there are no ranges.
pub(super) fn tune(bench: &mut Bench, tuning: &Tuning) -> Result<Vec<RangeTuning>, String> {
    let best = &tuning.outcomes[tuning.best.ok_or("no setting works")?].setting;
    let is_best_but_for_clock = |outcome: &&Outcome| {
        let mut pairs = outcome.setting.iter().zip(best.iter());
        outcome.failure.is_none() && pairs.all(|(its, best)| its.0 == CLOCK || its == best)
    };
    let settings = tuning.outcomes.iter().filter(is_best_but_for_clock);
    let settings: Vec<&Setting> = settings.map(|outcome| &outcome.setting).collect();
    let clocks = Space::new().with(CLOCK, settings.iter().flat_map(|setting| setting.get(CLOCK)));
    let clocks = clocks.map_err(|error| error.to_string())?;

    let mut ranges = BTreeMap::<String, Vec<Outcome>>::new();
    let mut reason = "the program has none that could be measured".to_string();
    let options = Options { max_rounds: ROUNDS, ..Options::default() };
    let rounds = search(&clocks, &options, |clock, _| {
        let place = clock.places()[0];
        bench.prepare(settings[place])?;
        let report =
            bench.runner.run_with(bench.template.command(settings[place]), |_, run| trace(run))?;
        for range in report.ranges() {
            let Some(joules) = range.joules.filter(|joules| joules.value > 0.0) else { continue };
            let outcomes = ranges.entry(range.name.clone());
            let outcomes = outcomes
                .or_insert_with(|| clocks.settings().into_iter().map(Outcome::new).collect());
            outcomes[place].add(Trial {
                seconds: range.seconds,
                joules: joules.value,
                ..Trial::default()
            });
        }
        if ranges.is_empty() {
            reason = no_ranges(&report);
            return Err(Failure::Abort);
        }
        // All clocks tie here, so none is dropped: one that loses overall may win a range.
        Ok(Trial::default())
    });
    let rounds = rounds.map_err(|error| error.to_string())?;
    if ranges.is_empty() {
        let failure = rounds.outcomes.into_iter().find_map(|outcome| outcome.failure);
        return Err(printable(&failure.unwrap_or(reason)));
    }
    let end = if rounds.end == End::Aborted { End::Aborted } else { End::MaxRounds };
    let of = |(name, outcomes)| RangeTuning {
        name,
        tuning: Tuning::of(outcomes, tuning.max_slowdown, end),
    };
    Ok(ranges.into_iter().map(of).collect())
}

fn no_ranges(_: &Report) -> String {
    "the trace shows none; `woodlot energy` says if the program cannot be traced".into()
}

fn trace(_: Command) -> Result<Result<Report, String>, Failure> {
    Err(Failure::Skip("this build cannot trace".into()))
}
