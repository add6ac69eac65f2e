//! The rounds of a search.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use super::{End, Failure, Options, Outcome, Setting, Space, Trial, Tuning};
use crate::{Error, Result};

/// Two measurements can agree by chance.
const MIN_ROUNDS: usize = 3;

/// Asks for a trial of each setting that is still in the running, in rounds counted from 1.
pub fn search(
    space: &Space,
    options: &Options,
    mut trial: impl FnMut(&Setting, u32) -> Result<Trial, Failure>,
) -> Result<Tuning> {
    options.check()?;
    if space.names().next().is_none() {
        return Err(Error::Invalid(
            "there is nothing to try: name at least one list of values".into(),
        ));
    }
    let mut outcomes: Vec<_> = space.settings().into_iter().map(Outcome::new).collect();
    let (start, mut rounds) = (Instant::now(), 0);
    let end = 'search: loop {
        // Worked out afresh, since a setting that beat others may have failed since.
        let mut running = super::tuning::unbeaten(&outcomes);
        let is_tight = |outcome: &Outcome| {
            let estimates = [outcome.seconds, outcome.joules].into_iter().flatten();
            outcome.measurements >= MIN_ROUNDS && { estimates }
                .all(|of| of.is_within(options.precision))
        };
        if running.iter().all(|&place| is_tight(&outcomes[place])) {
            break End::Settled;
        } else if rounds == options.max_rounds {
            break End::MaxRounds;
        }
        rounds += 1;
        // A card warms up and a machine's load drifts: no setting may always come first or last.
        let shuffle = RandomState::new();
        running.sort_by_cached_key(|place| shuffle.hash_one(place));
        for place in running {
            if options.max_time.is_some_and(|most| start.elapsed() >= most) {
                break 'search End::MaxTime;
            }
            let outcome = &mut outcomes[place];
            match trial(&outcome.setting, rounds) {
                Ok(trial) => outcome.add(trial),
                Err(Failure::Skip(reason)) => outcome.fail(reason),
                Err(Failure::Abort) => break 'search End::Aborted,
            }
        }
    };
    Ok(Tuning::of(outcomes, options.max_slowdown, end))
}
