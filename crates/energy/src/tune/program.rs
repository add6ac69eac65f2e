//! Runs the program that is being tuned with one setting, and stops the search on a signal.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, Stdio};

use super::template::Template;
use super::{Failure, Setting};
use crate::record::signals::{Relay, SecondInterrupt};
use crate::settings::{Held, Settings};

// No name of a program's own has a hyphen.
pub(super) const CLOCK: &str = "gpu-clock";
pub(super) const POWER_LIMIT: &str = "power-limit";

/// How much of the end of a failed program's stderr is shown.
const TAIL_BYTES: u64 = 1000;
const TAIL_LINES: usize = 5;

/// What it takes to run the program with a setting.
pub(super) struct Harness {
    pub template: Template,
    pub runner: Runner,
    pub held: Option<Held>,
}

impl Harness {
    /// Gives the cards the clock and the power limit of `setting`.
    pub fn prepare(&mut self, setting: &Setting) -> Result<(), Failure> {
        let Some(held) = &mut self.held else { return Ok(()) };
        let number = |name| setting.get(name)?.parse().ok();
        Ok(held.change(&Settings { clock: number(CLOCK), power_limit: number(POWER_LIMIT) })?)
    }
}

pub(super) struct Runner(Relay);

impl Runner {
    pub fn new() -> Self {
        Self(Relay::start(SecondInterrupt::Kill))
    }

    /// The signal that asked us to stop.
    pub fn stopped_by(&self) -> Option<i32> {
        self.0.interrupt()
    }

    /// Runs `command` to its end.
    pub fn run(&mut self, command: Command) -> Result<(), Failure> {
        self.run_with(command, |relay, mut command| {
            let status = relay.run(&mut command).map_err(|error| {
                Failure::Skip(format!("cannot start {}: {error}", command.get_program().display()))
            })?;
            Ok(if status.success() { Ok(()) } else { Err(status.to_string()) })
        })
    }

    /// Gives `command` no input and hides its output. `run` says how it ended, if badly.
    pub fn run_with<T>(
        &mut self,
        mut command: Command,
        run: impl FnOnce(&mut Relay, Command) -> Result<Result<T, String>, Failure>,
    ) -> Result<T, Failure> {
        self.go_on()?;
        // A pipe would have to be read until the last of the program's children had closed it.
        let errors = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone()?);
        let ended = run(&mut self.0, command);
        // A run that was cut short is no measurement, whatever its status.
        self.go_on()?;
        ended?.or_else(|status| Err(Failure::Skip(status + &tail(errors)?)))
    }

    fn go_on(&self) -> Result<(), Failure> {
        self.stopped_by().map_or(Ok(()), |_| Err(Failure::Abort))
    }
}

/// The last lines of `file`, each after a newline.
fn tail(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.trim_end().lines().map(|line| format!("\n{line}")).collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].concat())
}
