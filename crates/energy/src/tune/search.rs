//! The rounds of a search.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use super::{End, Failure, Options, Outcome, Setting, Space, Tuning};
use crate::sensors::Sensors;
use crate::{Energy, Error, Meter, Result};

/// Two measurements can agree by chance.
const MIN_ROUNDS: usize = 3;

/// One measurement of a setting, for one call of its work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trial {
    /// The time.
    pub seconds: f64,
    /// The GPUs' energy.
    pub joules: f64,
    /// As in an [`Outcome`].
    pub integrated: bool,
    /// As in an [`Outcome`].
    pub throttled: bool,
    /// As in an [`Outcome`].
    pub shared: bool,
}

impl Trial {
    /// Measures `work`, repeated until the sensors resolve it well.
    pub(super) fn of(
        sensors: &Sensors,
        options: &Options,
        round: u32,
        mut work: impl FnMut() -> Result<(), Failure>,
    ) -> Result<Self, Failure> {
        if options.warm_up && round == 1 {
            work()?;
        }
        let meter = Meter::on(sensors)?;
        let (start, mut calls) = (Instant::now(), 0.0);
        while calls == 0.0 || start.elapsed() < options.min_time {
            work()?;
            calls += 1.0;
        }
        let measured = meter.stop();
        let unread = || Failure::Skip(format!("its energy was {}", measured.energy));
        Ok(Self {
            seconds: measured.seconds / calls,
            joules: measured.joules().ok_or_else(unread)? / calls,
            integrated: matches!(measured.energy, Energy::Integrated(_)),
            throttled: measured.throttled,
            shared: measured.shared,
        })
    }
}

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
