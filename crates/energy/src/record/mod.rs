//! Runs a program, and records what its GPUs did and drew.
//!
//! The program is pointed at the tracer, a `library` that CUDA loads into it and its children, and
//! at a `cupti` in case it has none. Each process sends its records over a socket, and `collect`
//! feeds them to a [`Recorder`](crate::profile::Recorder), so nothing grows with the run.

#[cfg(target_os = "linux")]
mod collect;
#[cfg(target_os = "linux")]
mod cupti;
#[cfg(target_os = "linux")]
pub(crate) mod launch;
#[cfg(target_os = "linux")]
mod library;
#[cfg(target_os = "linux")]
pub(crate) mod signals;
#[cfg(target_os = "linux")]
#[path = "../../tracer/wire.rs"]
mod wire;

use std::io;
use std::process::Command;

use crate::profile::{Exit, Profile};

/// Why a program was not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Sensors(#[from] crate::Error),
    #[error("cannot run {program:?}: {cause}")]
    Program { program: String, cause: io::Error },
    #[error("programs can be recorded only on Linux")]
    Unsupported,
}

/// A program that has ended.
#[non_exhaustive]
pub struct Run {
    /// What it did. GPUs that it is known not to have used are left out.
    pub profile: Profile,
    /// How it ended.
    pub exit: Exit,
    /// Keep it until the profile is saved, so that a second Ctrl-C does not lose the run.
    pub shield: Shield,
}

/// While this lasts, the signals that were passed on to the program do not end this process.
pub struct Shield {
    #[cfg(target_os = "linux")]
    _relay: signals::Relay,
}

impl Shield {
    /// Ends it.
    pub fn lower(self) {}
}

/// Runs `command` to its end, with the arguments, variables and files that it has been given.
/// Meanwhile the signals that would end this process go to the program instead.
pub fn run(command: Command) -> Result<Run, Error> {
    #[cfg(target_os = "linux")]
    return launch::run(command);
    #[cfg(not(target_os = "linux"))]
    return Err((command, Error::Unsupported).1);
}

/// Ends this process as `signal` would have, so that a shell or a scheduler sees what the program
/// died of. If it does not end, this returns the status that a shell would show.
pub fn die_of(signal: i32) -> u8 {
    #[cfg(target_os = "linux")]
    signals::die_of(signal);
    (128 + signal) as u8
}

/// This process's rank, if it is one of several that a launcher started.
pub fn rank() -> Option<u32> {
    rank_and_size().map(|(rank, _)| rank)
}

fn rank_and_size() -> Option<(u32, u32)> {
    // A launcher inside a Slurm job inherits Slurm's variables, so those come last.
    const LAUNCHERS: [[&str; 2]; 5] = [
        ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
        ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"],
        ["PMI_RANK", "PMI_SIZE"],
        ["RANK", "WORLD_SIZE"],
        ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
    ];
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    let (rank, size) = LAUNCHERS.iter().find_map(|[rank, size]| number(rank).zip(number(size)))?;
    (size > 1).then_some((rank, size))
}
