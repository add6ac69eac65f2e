//! Waits for the work of every CUDA library in the process, without starting CUDA.

use std::ffi::c_int;
use std::sync::LazyLock;

use crate::Result;
use crate::context::Context;
use crate::driver::{self, Driver, call};
use crate::library::{self, function_table};

function_table!(Probe {
    cuDeviceGetCount(*mut c_int);
});

/// Whether any library has started the driver, which refuses this call until then.
fn is_started() -> bool {
    static PROBE: LazyLock<Option<Probe>> =
        LazyLock::new(|| Probe::load(library::open(&driver::library_name().ok()?).ok()?).ok());
    // SAFETY: the call writes only the count.
    PROBE.as_ref().is_some_and(|probe| unsafe { (probe.cuDeviceGetCount)(&mut 0) } == 0)
}

/// Waits for all that is queued in the primary contexts that this process has made.
pub fn synchronize_all() -> Result<()> {
    if driver::is_forked() || !is_started() {
        return Ok(());
    }
    let driver = Driver::get()?;
    for ordinal in 0..driver.device_count as c_int {
        let (mut device, mut flags, mut active) = (0, 0, 0);
        // SAFETY: the calls write only these three, and the last has its context current.
        unsafe {
            call!(driver, cuDeviceGet(&mut device, ordinal))?;
            call!(driver, cuDevicePrimaryCtxGetState(device, &mut flags, &mut active))?;
            if active != 0 {
                let cuda = Context::retain(driver, device)?.enter()?;
                call!(cuda, cuCtxSynchronize())?;
            }
        }
    }
    Ok(())
}
