//! Measures one setting once.

use std::time::Instant;

use super::Options;
use crate::readings::{Span, now};
use crate::sensors::Sensors;
use crate::{Energy, Measurement};

/// Why the work was not done. With `?`, any error becomes [`Skip`](Self::Skip).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// This setting does not work, for this reason. The others go on.
    Skip(String),
    /// The search ends, with what has been measured so far.
    Abort,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Skip(error.to_string())
    }
}

/// One measurement of a setting, for one call of its work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Trial {
    /// The time.
    pub seconds: f64,
    /// The energy of the GPUs that were in use.
    pub joules: f64,
    /// As in an [`Outcome`](super::Outcome).
    pub integrated: bool,
    /// As in an [`Outcome`](super::Outcome).
    pub throttled: bool,
    /// As in an [`Outcome`](super::Outcome).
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
        let (sampler, began) = (sensors.start()?, now());
        let (start, mut calls) = (Instant::now(), 0.0);
        while calls == 0.0 || start.elapsed() < options.min_time {
            work()?;
            calls += 1.0;
        }
        let measured = Measurement::of(&sampler.finish_held(Span { start: began, end: now() }));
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
