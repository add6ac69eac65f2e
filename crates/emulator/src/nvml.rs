//! A stand-in for NVML, with `WOODLOT_EMULATOR_DEVICES` cards.
//!
//! As on an H100, a card's energy counter steps every 100 ms, and its log has a 30 ms mean every
//! 20 ms for the last 2.4 s. It takes clocks of 600 to 1,800 MHz in steps of 15, and power limits of
//! 100 to 400 W.
//!
//! Its state is the file that `WOODLOT_EMULATOR_NVML` names, which a [`Machine`] makes. Any process
//! may append a line of nanoseconds since 1970, a card's index, a key and a value; from C,
//! `int emulator_draw(int index, double watts)` does so. With no file, nothing can change.
//!
//! | Key | Default | Meaning |
//! |---|---|---|
//! | `watts` | 100 | What it draws from then on |
//! | `limit`, `clock` | 300, 0 | The power limit, and the locked clock or 0 |
//! | `privileged` | 1 | Whether those may be set |
//! | `counter`, `log`, `instant`, `usage` | 1 | Whether it has each sensor |
//! | `counter_delay`, `counter_reads` | 0 | The milliseconds that a reading takes; how many there were |
//! | `throttled`, `mig`, `hidden` | 0 | Whether it is so |
//! | `users` | 0 | The processes that have a context on it |
//! | `bus`, `cores`, `capability` | Its index, 128, 75 | What CUDA orders cards by |

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// The variable that names the state file.
pub const STATE: &str = "WOODLOT_EMULATOR_NVML";

/// The UUID of a card: each of its 16 bytes is its index plus one.
pub fn uuid(index: usize) -> String {
    let group = |bytes| format!("-{}", format!("{:02x}", index + 1).repeat(bytes));
    format!("GPU{}", [4, 2, 2, 2, 6].map(group).concat())
}

/// A state file.
pub struct Machine(PathBuf);

impl Machine {
    /// Makes an empty one in `folder`.
    pub fn create(folder: &Path) -> Self {
        let path = folder.join("nvml-state");
        File::create(&path).expect("the folder can be written");
        Self(path)
    }

    /// The one that this process was pointed at.
    pub fn inherited() -> Self {
        Self(std::env::var_os(STATE).expect("the state file is named").into())
    }

    /// The value for [`STATE`].
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Changes a card from now on.
    pub fn set(&self, index: usize, key: &str, value: impl Into<f64>) {
        let now = UNIX_EPOCH.elapsed().expect("it is after 1970").as_nanos();
        let line = format!("{now} {index} {key} {}\n", value.into());
        let file = File::options().append(true).open(&self.0);
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("the state file is there");
    }

    /// Each value that a card's `key` has been given, with its time.
    pub fn history(&self, index: usize, key: &str) -> Vec<(u64, f64)> {
        let text = fs::read_to_string(&self.0).expect("the state file is there");
        let event = |line: &str| {
            let (time, value) = line.split_once(&format!(" {index} {key} "))?;
            Some((time.parse().ok()?, value.parse().ok()?))
        };
        text.lines().filter_map(event).collect()
    }

    /// The value that a card's `key` was last given.
    pub fn get(&self, index: usize, key: &str) -> Option<f64> {
        self.history(index, key).last().map(|&(_, value)| value)
    }
}
