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
mod options;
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
mod trial;
mod tuning;

pub use estimate::Estimate;
pub use options::Options;
#[doc(hidden)]
pub use search::search;
pub use space::{MAX_SETTINGS, Setting, Space};
#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use sweep::{Sweep, Swept};
pub use trial::Failure;
#[doc(hidden)]
pub use trial::Trial;
pub use tuning::{End, Outcome, Tuning};

use crate::Result;
use crate::sensors::Sensors;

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
