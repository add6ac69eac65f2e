//! What tracing another program needs to know of this machine. None of it starts CUDA.

use std::ffi::c_int;
use std::path::{Path, PathBuf};

pub use crate::cache::folder as cache_folder;
use crate::library::{self, function_table};
use crate::{Version, driver, search};

/// Every CUPTI library worth trying, best first: those of the Python `environment`, if there is
/// one, and then those in the places where NVRTC is looked for.
pub fn cupti_candidates(environment: Option<&Path>) -> Vec<PathBuf> {
    let is_cupti = |name: &str| name.starts_with("libcupti.so.");
    search::files(environment, is_cupti, ["libcupti.so.13", "libcupti.so.12"])
}

/// The newest CUDA release that the driver supports, if there is a driver.
pub fn driver_version() -> Option<Version> {
    function_table!(Functions { cuDriverGetVersion(*mut c_int); });
    let functions = Functions::load(library::open(&driver::library_name().ok()?).ok()?).ok()?;
    let mut version = 0;
    // SAFETY: the call writes only to this integer.
    let status = unsafe { (functions.cuDriverGetVersion)(&mut version) };
    (status == 0).then(|| driver::release(version))
}
