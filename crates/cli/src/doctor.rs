//! `woodlot doctor`: what was found of CUDA, and what to do about the rest.

use std::io::Write;

use anyhow::Result;

pub fn run(out: &mut impl Write) -> Result<()> {
    let survey = woodlot_gpu::survey();
    let verdict = match survey.is_usable() {
        true => "A GPU is ready.",
        false => "No GPU can be used, so work runs on the CPU and gives the same models.",
    };
    Ok(writeln!(out, "woodlot   {}\n{survey}\n\n{verdict}", env!("CARGO_PKG_VERSION"))?)
}
