//! `woodlot bench`: times jobs over a range of sizes on this machine.
//!
//! A benchmark adds a row to a [`report::Report`] for each job, contender and size. The report
//! prints the rows as they come, finds the crossovers, and keeps the JSON and the plot up to date.

mod arrays;
mod jobs;
mod keys;
mod plot;
mod report;

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Benchmark {
    /// Time each array operation on the CPU, and on the GPU with and without copies
    Arrays(arrays::Arguments),
    /// Time each sort algorithm on the CPU, and on the GPU with and without copies
    Sort(arrays::Arguments),
}

pub fn run(benchmark: &Benchmark, out: &mut impl Write) -> Result<()> {
    match benchmark {
        Benchmark::Arrays(arguments) => arrays::run("arrays", &jobs::OPERATIONS, arguments, out),
        Benchmark::Sort(arguments) => arrays::run("sort", &jobs::SORTS, arguments, out),
    }
}

/// The median seconds of the runs that start within `budget`, and their number. One always does.
fn time<T, E>(budget: Duration, work: impl Fn() -> Result<T, E>) -> Result<(f64, usize), E> {
    let (first, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || first.elapsed() < budget {
        let start = Instant::now();
        let _result = work()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok((times[times.len() / 2].as_secs_f64(), times.len()))
}
