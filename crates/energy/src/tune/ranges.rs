//! The best clock for each NVTX range. Tracing has a cost, so these runs come after the search.

use std::collections::BTreeMap;
use std::fmt;
use std::process::Command;

use serde::Serialize;

use super::program::{CLOCK, Harness};
use super::{End, Estimate, Failure, Options, Outcome, Setting, Space, Trial, Tuning, search};
use crate::profile::Exit;
use crate::record::launch::record;
use crate::record::signals::Relay;
use crate::report::{Report, plain};
use crate::sensors::Sampler;

const ROUNDS: u32 = 3;
const NO_RANGES: &str = "none was traced; `woodlot energy` says if the program cannot be";

#[derive(Serialize)]
pub(super) struct RangeTuning {
    name: String,
    #[serde(flatten)]
    tuning: Tuning,
}

impl fmt::Display for RangeTuning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:<12} {}", plain(&self.name), self.tuning.verdict())?;
        match self.tuning.ties.len() {
            0 => Ok(()),
            ties => write!(out, "; its lead over {ties} more is noise"),
        }
    }
}

/// Traces the best setting at each clock. Fails with the reason if there are no ranges.
pub(super) fn tune(harness: &mut Harness, tuning: &Tuning) -> Result<Vec<RangeTuning>, String> {
    let best = &tuning.outcomes[tuning.best.ok_or("no setting works")?].setting;
    let is_best_but_for_clock = |outcome: &&Outcome| {
        let mut pairs = outcome.setting.iter().zip(best.iter());
        outcome.failure.is_none() && pairs.all(|(its, best)| its.0 == CLOCK || its == best)
    };
    let settings = tuning.outcomes.iter().filter(is_best_but_for_clock);
    let settings: Vec<&Setting> = settings.map(|outcome| &outcome.setting).collect();
    let clocks = Space::new().with(CLOCK, settings.iter().flat_map(|setting| setting.get(CLOCK)));
    let clocks = clocks.map_err(|error| error.to_string())?;

    // For each range and clock: its trials, and the widest margin that a report gave it.
    let unmeasured: Vec<_> =
        clocks.settings().into_iter().map(|clock| (Outcome::new(clock), 0.0)).collect();
    let mut ranges = BTreeMap::new();
    let options = Options { max_rounds: ROUNDS, ..Options::default() };
    let rounds = search(&clocks, &options, |clock, _| {
        let place = clock.places()[0];
        harness.prepare(settings[place])?;
        let report = harness.runner.run_with(harness.template.command(settings[place]), trace)?;
        for range in report.ranges() {
            let Some(joules) = range.joules.filter(|joules| joules.value > 0.0) else { continue };
            let (outcome, uncertainty) =
                &mut ranges.entry(range.name.clone()).or_insert_with(|| unmeasured.clone())[place];
            outcome.add(Trial { seconds: range.seconds, joules: joules.value, ..Trial::default() });
            *uncertainty = f64::max(*uncertainty, (joules.high - joules.low) / 2.0);
        }
        // All clocks tie here, so none is dropped: one that loses overall may win a range.
        if ranges.is_empty() { Err(Failure::Abort) } else { Ok(Trial::default()) }
    });
    let rounds = rounds.map_err(|error| error.to_string())?;
    if ranges.is_empty() {
        let failure = rounds.outcomes.into_iter().find_map(|outcome| outcome.failure);
        return Err(plain(&failure.as_deref().unwrap_or(NO_RANGES).replace('\n', " ")));
    }

    // Repeats agree with each other even where the attribution is unsure, so its uncertainty is kept.
    let widen = |(mut outcome, uncertainty): (Outcome, f64)| {
        if let Some(Estimate { margin: Some(margin), .. }) = &mut outcome.joules {
            *margin = margin.max(uncertainty);
        }
        outcome
    };
    let end = if rounds.end == End::Aborted { End::Aborted } else { End::MaxRounds };
    let of = |(name, outcomes): (String, Vec<_>)| {
        let outcomes = outcomes.into_iter().map(widen).collect();
        RangeTuning { name, tuning: Tuning::of(outcomes, tuning.max_slowdown, end) }
    };
    Ok(ranges.into_iter().map(of).collect())
}

fn trace(relay: &mut Relay, command: Command) -> Result<Result<Report, String>, Failure> {
    let (profile, exit) = record(command, Sampler::start()?, relay, None)?;
    Ok(match exit {
        Exit::Code(0) => Ok(Report::new(profile)),
        Exit::Code(status) => Err(format!("traced, it had the exit status {status}")),
        Exit::Signal(signal) => Err(format!("traced, it died of signal {signal}")),
    })
}
