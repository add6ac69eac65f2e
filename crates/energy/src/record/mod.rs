//! Runs a program, and records what its GPUs did and drew.
//!
//! The program is pointed at the tracer, a `library` that CUDA loads into it and its children, and
//! at a `cupti` in case it has none. Each process sends its records over a socket, and `collect`
//! feeds them to a [`Recorder`](crate::profile::Recorder), so nothing grows with the run.

#[cfg(target_os = "linux")]
mod collect;
#[cfg(target_os = "linux")]
mod cupti;
mod environment;
mod error;
#[cfg(target_os = "linux")]
pub(crate) mod launch;
#[cfg(target_os = "linux")]
mod library;
#[cfg(target_os = "linux")]
mod replay;
#[cfg(target_os = "linux")]
pub(crate) mod signals;
#[cfg(target_os = "linux")]
#[path = "../../tracer/wire.rs"]
mod wire;

use std::process::Command;

pub use environment::rank;
pub use error::Error;

use crate::profile::{Exit, Profile};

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
///
/// With `replay`, the kernels of its loops are also measured one at a time.
pub fn run(command: Command, replay: bool) -> Result<Run, Error> {
    #[cfg(target_os = "linux")]
    {
        let replay = replay.then(replay::Kernels::compile).transpose()?;
        let sampler = crate::sensors::Sampler::start()?;
        let mut relay = signals::Relay::start(signals::SecondInterrupt::PassOn);
        let (profile, exit) = launch::record(command, sampler, &mut relay, replay.as_ref())?;
        Ok(Run { profile, exit, shield: Shield { _relay: relay } })
    }
    #[cfg(not(target_os = "linux"))]
    return Err((command, replay, Error::Unsupported).2);
}

/// Ends this process as `signal` would have, so that a shell or a scheduler sees what the program
/// died of. If it does not end, this returns the status that a shell would show.
pub fn die_of(signal: i32) -> u8 {
    #[cfg(target_os = "linux")]
    signals::die_of(signal);
    (128 + signal) as u8
}
