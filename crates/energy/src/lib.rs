//! Measures the energy of NVIDIA GPUs and CPU packages.
//!
//! [`measure`] gives the [`Measurement`] of a closure, and a [`Meter`] that of any stretch of a
//! program. Both read the GPUs that `CUDA_VISIBLE_DEVICES` allows, and never start CUDA.
//! The module [`tune`] finds the setting of some work that uses least energy.
//!
//! ```no_run
//! # fn train() {}
//! let ((), measured) = woodlot_energy::measure(train)?;
//! println!("{} in {:.1} s", measured.energy, measured.seconds);
//! # Ok::<(), woodlot_energy::Error>(())
//! ```

mod energy;
mod error;
mod meter;
// The hidden modules serve the `woodlot` command, and may change in any release.
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod readings;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod sensors;
#[doc(hidden)]
pub mod settings;
pub mod tune;

pub use energy::Energy;
pub use error::{Error, Result};
pub use meter::{Measurement, Meter, Part, measure};
