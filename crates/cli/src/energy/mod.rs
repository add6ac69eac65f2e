//! `woodlot energy`: where a program's joules go.

mod exports;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::{ArgGroup, Args};
use woodlot_energy::profile::{Exit, Profile};
use woodlot_energy::record;
use woodlot_energy::report::Report;
use woodlot_energy::settings::{self, Settings};

use crate::report::{fail, note};
use exports::Exports;

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true).args(["command", "report", "compare"])))]
#[command(override_usage = "woodlot energy [OPTIONS] -- PROGRAM [ARGUMENT]...\n       \
    woodlot energy [OPTIONS] --report FILE|DIR\n       \
    woodlot energy --compare BEFORE AFTER")]
pub struct Arguments {
    /// The program to run, and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    exports: Exports,
    /// Save the run in this folder, under a name of its own: one file for each MPI rank
    #[arg(long, value_name = "DIR", conflicts_with_all = ["report", "compare"])]
    output: Option<PathBuf>,
    /// Also run a loop's costly kernels one at a time, to give each its own joules; takes up to a minute longer
    #[arg(long, conflicts_with_all = ["report", "compare"])]
    replay: bool,
    /// Report a saved run, or merge all those in a folder; this needs no GPU
    #[arg(long, value_name = "FILE|DIR")]
    report: Option<PathBuf>,
    /// Show what changed between two saved runs, or folders of them
    #[arg(long, num_args = 2, value_names = ["BEFORE", "AFTER"], action = clap::ArgAction::Set)]
    #[arg(conflicts_with = "Exports")]
    compare: Vec<PathBuf>,
    /// Lock the SM clock for this run; needs root
    #[cfg(feature = "gpu-settings")]
    #[arg(long, value_name = "MHZ", conflicts_with_all = ["report", "compare"])]
    clock: Option<u32>,
    /// Set the power limit for this run; needs root
    #[cfg(feature = "gpu-settings")]
    #[arg(long, value_name = "WATTS", conflicts_with_all = ["report", "compare"])]
    power_limit: Option<u32>,
}

impl Arguments {
    fn settings(&self) -> Settings {
        #[cfg(feature = "gpu-settings")]
        return Settings { clock: self.clock, power_limit: self.power_limit };
        #[cfg(not(feature = "gpu-settings"))]
        return Settings::default();
    }
}

/// Returns the exit status of the program that it ran.
pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<u8> {
    let load = |path: &Path| Profile::load(path).map(Report::new);
    if let Some(path) = &arguments.report {
        arguments.exports.check(Some(path), &[])?;
        let report = load(path)?;
        let failures = arguments.exports.write(&report);
        arguments.exports.note_cap(&report);
        let status = failures.into_iter().map(fail).max().unwrap_or(0);
        return match out.write_all(report.text().as_bytes()) {
            Err(cause) if status == 0 => Err(cause.into()),
            _ => Ok(status),
        };
    }
    if let [before, after] = &arguments.compare[..] {
        out.write_all(Report::compare(&load(before)?, &load(after)?).as_bytes())?;
        return Ok(0);
    }
    measure(arguments)
}

fn measure(arguments: &Arguments) -> Result<u8> {
    let exports = arguments.exports.of_rank(record::rank());
    exports.check(None, &arguments.command)?;
    let saved = arguments.output.as_deref().map(exports::new_file_in).transpose()?;
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);

    let held = settings::hold(&arguments.settings())?;
    let run = record::run(command, arguments.replay);
    if let Err(error) = held.release() {
        fail(error);
    }
    let run = match run {
        // The statuses that a shell gives.
        Err(ref error @ record::Error::Program { ref cause, .. }) => {
            fail(error);
            return Ok(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 });
        }
        run => run?,
    };
    // Whatever goes wrong from here on, the status is the program's.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| {
        tell(&Report::new(run.profile), run.shield, saved.as_deref(), &exports);
    }));
    Ok(match run.exit {
        Exit::Code(status) => status as u8,
        Exit::Signal(signal) => record::die_of(signal),
    })
}

/// Saves first, since writing to stderr may wait for ever.
fn tell(report: &Report, shield: record::Shield, saved: Option<&Path>, exports: &Exports) {
    let mut failures = Vec::from_iter(saved.and_then(|path| report.save_json(path).err()));
    failures.extend(exports.write(report));
    let rescued = (!failures.is_empty()).then(|| exports::rescue(report));
    shield.lower();

    match (record::rank(), saved.and_then(Path::parent)) {
        // Ranks may share a GPU, so only their merged report is right.
        (Some(0), Some(folder)) if failures.is_empty() => note(format_args!(
            "`woodlot energy --report {}` reports on all ranks",
            folder.display()
        )),
        (Some(_), Some(_)) if failures.is_empty() => {}
        (rank, _) => {
            let _ = io::stderr().write_all(report.text().as_bytes());
            if rank == Some(0) {
                note("each rank counts all of its GPUs' energy; use --output to count it once");
            }
        }
    }
    exports.note_cap(report);
    for failure in failures {
        fail(failure);
    }
    match rescued {
        Some(Ok(path)) => note(format_args!("the run is saved in {}", path.display())),
        Some(Err(error)) => _ = fail(error),
        None => {}
    }
}
