//! `woodlot tune`: the setting that uses least energy.

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;

#[derive(Args)]
pub struct Arguments {}

pub fn run(_: &Arguments, _: &mut impl Write) -> Result<()> {
    bail!("this build cannot tune")
}
