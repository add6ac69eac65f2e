//! The `woodlot` command, as a library so that the Python wheel can carry it too. Only the
//! command line is a promise: the library may change in any release.
//!
//! Each subcommand is a module with its `Arguments` and a `run`. Results go to stdout; progress,
//! notes and errors go to stderr.

mod answers;
mod bench;
mod doctor;
mod energy;
mod explain;
mod export;
mod fit;
mod input;
mod joules;
mod output;
mod predict;
mod report;
mod resources;
mod saved;
mod score;
mod scorer;
mod show;
mod tune;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use report::fail;

/// Decision trees, forests and boosting, the same bit for bit on an NVIDIA GPU or the CPU.
#[derive(Parser)]
#[command(name = "woodlot", bin_name = "woodlot", version)]
enum Command {
    /// Fit a forest, a booster or a tree to a CSV, .xlsx or Parquet file, and save it
    Fit(Box<fit::Arguments>),
    /// Predict each row of a table, and write CSV
    Predict(predict::Arguments),
    /// Tell how far each column moves each row's prediction, as CSV or as a page of plots
    Explain(explain::Arguments),
    /// Compare a model's predictions with a table's own targets
    Score(score::Arguments),
    /// Describe a model, or print one of its trees
    Show(show::Arguments),
    /// Write a model, with the encodings of its columns, as an ONNX file
    Export(export::Arguments),
    /// Run a CUDA program, and show which kernels and phases use its energy
    Energy(energy::Arguments),
    /// Run a program with each of several settings, and find the one that uses least energy
    Tune(tune::Arguments),
    /// Time the CPU and the GPU of this machine over a range of sizes
    #[command(subcommand)]
    Bench(bench::Benchmark),
    /// Show the NVIDIA driver, GPUs and kernel compiler that woodlot finds
    Doctor,
}

/// Runs the command line `args`, program name first, and returns the exit status.
#[doc(hidden)]
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    woodlot_memory::exit_when_short(out_of_memory);
    let command = match Command::try_parse_from(args) {
        Ok(command) => command,
        Err(usage) => {
            // There is nowhere left to report a failure to print.
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let out = &mut io::stdout().lock();
    let mut status = 0;
    let outcome = match command {
        Command::Fit(arguments) => fit::run(&arguments, out),
        Command::Predict(arguments) => predict::run(&arguments, out),
        Command::Explain(arguments) => explain::run(&arguments, out),
        Command::Export(arguments) => export::run(&arguments, out),
        Command::Score(arguments) => score::run(&arguments, out),
        Command::Show(arguments) => show::run(&arguments, out),
        Command::Energy(arguments) => energy::run(&arguments, out).map(|its| status = its),
        Command::Tune(arguments) => tune::run(&arguments, out),
        Command::Bench(benchmark) => bench::run(&benchmark, out),
        Command::Doctor => doctor::run(out),
    };
    match outcome.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => status,
        Err(error) => match error.downcast_ref::<io::Error>() {
            // Files are read and written under errors of their own, so this is about stdout.
            Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => 0,
            Some(cause) => fail(format_args!("cannot write to stdout: {cause}")),
            None => fail(error),
        },
    }
}

/// Ends the process from whichever thread was refused memory.
fn out_of_memory() -> ! {
    let message = "error: out of memory; use fewer --threads, rows or trees, or raise the limit\n";
    // The lock is never given back, so only one thread tells.
    let mut stderr = io::stderr().lock();
    let _ = stderr.write_all(message.as_bytes());
    woodlot_file::abandon(1)
}
