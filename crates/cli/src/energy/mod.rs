//! `woodlot energy`: where a program's joules go.

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct Arguments {}

/// Returns the exit status of the program that it ran.
pub fn run(_: &Arguments, _: &mut impl Write) -> Result<u8> {
    bail!("this build cannot measure energy")
}
