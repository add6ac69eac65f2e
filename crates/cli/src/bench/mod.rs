//! `woodlot bench`: times jobs over a range of sizes on this machine.
//!
//! A benchmark adds a row to a [`report::Report`] for each job, contender and size. The report
//! prints the rows as they come, finds the crossovers, and keeps the JSON and the plot up to date.

mod arrays;
mod common;
mod jobs;
mod keys;
mod plot;
mod report;
mod tree;

use std::io::Write;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Benchmark {
    /// Time each array operation on the CPU, and on the GPU with and without copies
    Arrays(arrays::Arguments),
    /// Time each sort algorithm on the CPU, and on the GPU with and without copies
    Sort(arrays::Arguments),
    /// Time a tree and a forest on one CPU thread, on all, and with both ways to launch on the GPU
    Tree(tree::Arguments),
}

pub fn run(benchmark: &Benchmark, out: &mut impl Write) -> Result<()> {
    match benchmark {
        Benchmark::Arrays(arguments) => arrays::run("arrays", &jobs::OPERATIONS, arguments, out),
        Benchmark::Sort(arguments) => arrays::run("sort", &jobs::SORTS, arguments, out),
        Benchmark::Tree(arguments) => tree::run(arguments, out),
    }
}
