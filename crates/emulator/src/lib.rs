//! An emulated GPU for tests: stand-ins for the CUDA driver and NVRTC, which run the real kernels
//! on the CPU with a fiber for each CUDA thread, and for nvJitLink, CUPTI and [`nvml`]. It checks
//! logic, not races.
//!
//! A test calls [`install`] first. With `WOODLOT_TEST_GPU=1` that installs nothing, so the same test
//! binary runs on a real card. On either, it gives the test a deadline of ten minutes. A test that
//! needs the stand-ins is marked `#[cfg_attr(real_gpu, ignore)]`. The stand-ins are built with g++ on first use.
//!
//! The machine is read from these variables when the driver starts; [`isolated`] sets them for
//! one test.
//!
//! | Variable | Default | Meaning |
//! |---|---|---|
//! | `WOODLOT_EMULATOR_DEVICES` | 1 | The number of GPUs, which share one memory |
//! | `WOODLOT_EMULATOR_DRIVER` | 12000 | The driver's CUDA version |
//! | `WOODLOT_EMULATOR_CAPABILITY` | 75 | The compute capability |
//! | `WOODLOT_EMULATOR_MEMORY` | 2 GiB | The memory, in bytes |
//! | `WOODLOT_EMULATOR_POOLS` | 1 | Whether there are memory pools |
//! | `WOODLOT_EMULATOR_PAGEABLE_ACCESS` | 0 | Whether kernels are said to reach the host's ordinary memory |
//! | `WOODLOT_EMULATOR_MODULES` | 1 | Whether the driver loads modules |
//! | `WOODLOT_EMULATOR_PENDING_LAUNCHES` | 2048 | The launches that a kernel and its descendants can make between tail launches |
//! | `WOODLOT_EMULATOR_FAIL_ALLOCATION` | 0 | As [`fail_allocation`] |
//! | `WOODLOT_EMULATOR_CUPTI` | 18 | CUPTI's version |
//! | `WOODLOT_EMULATOR_CUPTI_DROP` | None | CUPTI drops one record in this many |
//! | `CUDA_VISIBLE_DEVICES` | All | The GPUs that the driver shows, by index |

mod browser;
mod controls;
mod deadline;
mod libraries;
pub mod nvml;
mod real_nvrtc;

pub use browser::rendered;
pub use controls::{allocations, fail_allocation, grids, launches, live_allocations, set_memory};
pub use real_nvrtc::compile_with_real_nvrtc;

use std::ffi::OsString;
use std::process::Command;
use std::sync::{Mutex, Once};

/// Whether tests use the emulated device, and not a real one.
pub fn is_emulated() -> bool {
    std::env::var_os("WOODLOT_TEST_GPU").is_none_or(|value| value != "1")
}

/// The variables that point a process at the emulated device; none for a real one.
pub fn environment() -> Vec<(&'static str, OsString)> {
    deadline::renew();
    if !is_emulated() {
        return Vec::new();
    }
    let folder = libraries::folder();
    vec![
        ("WOODLOT_CUDA_DRIVER", folder.join(libraries::DRIVER).into()),
        ("WOODLOT_CUPTI", folder.join(libraries::CUPTI).into()),
        ("WOODLOT_NVML", folder.join(libraries::NVML).into()),
        ("WOODLOT_NVRTC", folder.join(libraries::NVRTC).into()),
        ("WOODLOT_CACHE", folder.join("cache").into()),
    ]
}

/// Points this process, and its children, at the emulated device. Call it first in every test.
pub fn install() {
    static INSTALL: Once = Once::new();
    deadline::renew();
    INSTALL.call_once(|| {
        // An isolated test was given its variables by its parent.
        for (name, value) in environment().into_iter().filter(|_| !is_isolated()) {
            // SAFETY: Rust's own readers take a lock, and the only others are the stand-ins, which
            // no test reaches before this has returned.
            unsafe { std::env::set_var(name, value) };
        }
    });
}

/// As [`install`], for a test that must not reach a real card.
///
/// # Panics
/// If tests use a real one.
pub fn require() {
    assert!(is_emulated(), "this test needs the stand-ins; mark it #[cfg_attr(real_gpu, ignore)]");
    install();
}

const ISOLATED: &str = "WOODLOT_EMULATOR_ISOLATED";

fn is_isolated() -> bool {
    std::env::var_os(ISOLATED).is_some()
}

/// Runs `test` in a process of its own, with the emulated device installed and these `variables`
/// set, and returns what it wrote to standard error.
///
/// The child runs the calling `#[test]` again from its start, and exits after `test`. So a test
/// makes one call, or repeats a call with the same closure.
///
/// # Panics
/// If `test` does.
pub fn isolated(variables: &[(&str, &str)], test: impl FnOnce()) -> String {
    let output = isolated_output(variables, test);
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    let finished = String::from_utf8_lossy(&output.stdout).contains(ISOLATED);
    assert!(output.status.success() && finished, "the test's process {}:\n{log}", output.status);
    log
}

/// As [`isolated`], for a process that is meant to fail.
pub fn isolated_output(variables: &[(&str, &str)], test: impl FnOnce()) -> std::process::Output {
    require();
    if is_isolated() {
        // The test may start several children at once, from threads that bear its name.
        static FIRST_CALL: Mutex<()> = Mutex::new(());
        let _first = FIRST_CALL.lock();
        test();
        println!("{ISOLATED}");
        std::process::exit(0);
    }
    let thread = std::thread::current();
    Command::new(std::env::current_exe().expect("a test knows its own binary"))
        .args(["--exact", "--include-ignored", "--nocapture"])
        .arg(thread.name().expect("the harness names a test's thread after it"))
        .env(ISOLATED, "1")
        .envs(variables.iter().copied())
        .output()
        .expect("the test binary starts again")
}
