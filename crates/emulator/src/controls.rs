//! Counters and faults of the emulated device. They cover the whole process, so a test that
//! relies on them runs [`isolated`](crate::isolated), or alone in its binary.

use std::sync::LazyLock;

use libloading::Library;

use crate::libraries;

/// Calls one of the stand-in driver's `uint64_t name(uint64_t)` functions.
fn control(name: &str, argument: usize) -> usize {
    static DRIVER: LazyLock<Library> = LazyLock::new(|| {
        assert!(crate::is_emulated(), "a real GPU has no controls; check is_emulated() first");
        // SAFETY: the library is our own.
        unsafe { Library::new(libraries::folder().join(libraries::DRIVER)) }.expect("it was built")
    });
    // SAFETY: every control has this signature.
    let function = unsafe { DRIVER.get::<extern "C" fn(u64) -> u64>(name.as_bytes()) };
    function.expect("the stand-in driver has its controls")(argument as u64) as usize
}

/// Makes the `nth` device allocation from now fail, once. 1 is the next, and 0 is none.
pub fn fail_allocation(nth: usize) {
    control("emulator_fail_allocation", nth);
}

/// Sets the size of the device's memory. An open `Gpu` keeps the total that it first read.
pub fn set_memory(bytes: usize) {
    control("emulator_set_memory", bytes);
}

/// The device allocations asked for so far, failed ones included.
pub fn allocations() -> usize {
    control("emulator_allocations", 0)
}

/// The device allocations not yet freed.
pub fn live_allocations() -> usize {
    control("emulator_live_allocations", 0)
}

/// The kernels that the host has launched so far.
pub fn launches() -> usize {
    control("emulator_launches", 0)
}

/// The grids run so far, including those that kernels launched.
pub fn grids() -> usize {
    control("emulator_grids", 0)
}
