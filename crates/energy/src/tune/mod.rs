//! Finds the setting of some work that uses least energy.
//!
//! A [`Space`] lists the values to try, and each combination of them is a [`Setting`]. [`tune`]
//! measures every setting once a round, in shuffled order, until the intervals are tight. The
//! [`Tuning`] has an [`Outcome`] for each.
//!
//! ```no_run
//! use woodlot_energy::tune::{Options, Space, tune};
//!
//! # fn solve(block: u32) -> std::io::Result<()> { Ok(()) }
//! let blocks = [128, 256, 512];
//! let space = Space::new().with("BLOCK", blocks)?;
//! let tuning = tune(&space, &Options::default(), |setting| Ok(solve(blocks[setting.places()[0]])?))?;
//! println!("{tuning}");
//! # Ok::<(), woodlot_energy::Error>(())
//! ```

mod estimate;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod ranges;
mod search;
mod space;
#[cfg(target_os = "linux")]
mod sweep;
#[cfg(target_os = "linux")]
mod template;
mod text;
mod tuning;

use std::time::Duration;

pub use estimate::Estimate;
#[doc(hidden)]
pub use search::{Trial, search};
pub use space::{MAX_SETTINGS, Setting, Space};
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use sweep::{Sweep, Swept};
pub use tuning::{End, Outcome, Tuning};

use crate::readings::SHORTEST;
use crate::sensors::Sensors;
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
    fn check(&self) -> Result<()> {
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

/// Measures `work` with each setting of `space`. It must wait for its kernels before it returns.
pub fn tune(
    space: &Space,
    options: &Options,
    mut work: impl FnMut(&Setting) -> Result<(), Failure>,
) -> Result<Tuning> {
    options.check()?;
    let sensors = Sensors::open()?;
    // A card without sensors is the caller's error, and no setting's.
    sensors.start()?;
    search(space, options, |setting, round| Trial::of(&sensors, options, round, || work(setting)))
}
