//! The sensors and the tuner, on made-up readings and on the stand-in NVML.

mod energy;
mod meter;
mod search;
mod visible;

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use woodlot_emulator::nvml::{Machine, STATE};

/// Runs `test` in a process of its own, with a fresh stand-in machine and a folder for RAPL.
fn on_stand_in(cards: usize, test: impl FnOnce(&Machine, &Path)) {
    woodlot_emulator::isolated(&[("WOODLOT_EMULATOR_DEVICES", &cards.to_string())], || {
        let folder = tempfile::tempdir().unwrap();
        let machine = Machine::create(folder.path());
        set(STATE, machine.path());
        set("WOODLOT_RAPL", folder.path());
        set("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7");
        set("CUDA_DEVICE_ORDER", "FASTEST_FIRST");
        test(&machine, folder.path());
    });
}

fn set(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: an isolated test sets variables only while it is the one thread at work.
    unsafe { std::env::set_var(name, value) };
}

fn pause(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

#[track_caller]
fn assert_near(found: f64, right: f64, share: f64) {
    assert!((found - right).abs() <= share * right, "{found} is not within {share} of {right}");
}
