//! The goal and the limits of a search.

use std::time::Duration;

use crate::readings::SHORTEST;
use crate::{Error, Result};

/// How hard to search, and for what.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// How much slower than the fastest the best setting may be: 0.05 is 5%. By default, any.
    pub max_slowdown: Option<f64>,
    /// An interval is tight when it reaches no further than this share of its mean: 0.02.
    pub precision: f64,
    /// The most rounds: 20.
    pub max_rounds: u32,
    /// No measurement starts after this long. By default there is no such limit.
    pub max_time: Option<Duration>,
    /// Work is repeated within one measurement until it has taken this long: 1 s.
    pub min_time: Duration,
    /// Whether each setting first runs once unmeasured, which keeps compilation out: yes.
    pub warm_up: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_slowdown: None,
            precision: 0.02,
            max_rounds: 20,
            max_time: None,
            min_time: Duration::from_secs(1),
            warm_up: true,
        }
    }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        let rules = [
            (self.max_slowdown.is_none_or(|share| share >= 0.0), "the slowdown must be 0 or more"),
            (self.precision > 0.0, "the precision must be above 0"),
            (self.max_rounds > 0, "there must be at least one round"),
            (
                self.min_time.as_nanos() >= SHORTEST.into(),
                "a measurement must last at least 0.2 s, which is what the sensors resolve",
            ),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, rule)| Err(Error::Invalid(rule.into())))
    }
}
