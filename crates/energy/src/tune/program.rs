//! Runs the program that is being tuned, and heeds a request to stop.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, ExitStatus, Stdio};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM, c_int};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Origin;

use super::Failure;

/// How much of the end of a failed program's stderr is shown.
const TAIL_BYTES: u64 = 1000;
const TAIL_LINES: usize = 5;

pub(super) struct Runner {
    signals: SignalsInfo<WithOrigin>,
    /// The signal that asked us to stop.
    pub stopped_by: Option<c_int>,
}

/// As SIGHUP is under nohup.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

impl Runner {
    pub fn new() -> io::Result<Self> {
        let stops = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        Ok(Self { signals: SignalsInfo::new(stops.chain([SIGCHLD]))?, stopped_by: None })
    }

    /// Runs `command` to its end.
    pub fn run(&mut self, command: Command) -> Result<(), Failure> {
        self.run_with(command, |runner, mut command| {
            let child = command.spawn().map_err(|error| {
                Failure::Skip(format!("cannot start {}: {error}", command.get_program().display()))
            })?;
            let status = runner.wait(child)?;
            Ok(if status.success() { Ok(()) } else { Err(status.to_string()) })
        })
    }

    /// Gives `command` no input and hides its output. `run` says how it ended, if badly.
    pub fn run_with<T>(
        &mut self,
        mut command: Command,
        run: impl FnOnce(&mut Self, Command) -> Result<Result<T, String>, Failure>,
    ) -> Result<T, Failure> {
        self.go_on()?;
        // A pipe would have to be read until the last of the program's children had closed it.
        let errors = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone()?);
        let ended = run(self, command);
        // A run that was cut short is no measurement, whatever its status.
        self.go_on()?;
        ended?.or_else(|status| Err(Failure::Skip(status + &tail(errors)?)))
    }

    fn go_on(&mut self) -> Result<(), Failure> {
        let stop = self.signals.pending().find(|origin| origin.signal != SIGCHLD);
        self.stopped_by = self.stopped_by.or(stop.map(|origin| origin.signal));
        self.stopped_by.map_or(Ok(()), |_| Err(Failure::Abort))
    }

    fn wait(&mut self, mut child: Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for Origin { signal, process, .. } in self.signals.wait() {
                // A terminal's signal has no sender, and has reached the program already.
                let pass_on = match self.stopped_by {
                    _ if signal == SIGCHLD => continue,
                    Some(SIGINT) if signal == SIGINT && process.is_none() => Some(SIGKILL),
                    _ => process.map(|_| signal),
                };
                self.stopped_by = Some(signal);
                // SAFETY: the child has not been reaped, so the id is still its own.
                pass_on.map(|signal| unsafe { libc::kill(child.id() as libc::pid_t, signal) });
            }
        }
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
