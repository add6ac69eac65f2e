//! Measures the energy of NVIDIA GPUs and CPU packages.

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
#[doc(hidden)]
pub mod tune;
