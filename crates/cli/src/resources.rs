//! The arguments that say where work runs. None of them changes a result.

use std::num::NonZero;

use bytesize::ByteSize;
use clap::Args;
use woodlot_tree::{Device, Options};

#[derive(Args)]
#[command(next_help_heading = "Where to run")]
pub struct Resources {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: Device,
    /// The most CPU threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// The most GPU memory to use, such as 500MB or 8GiB [default: what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory_limit: Option<usize>,
}

impl Resources {
    pub fn options<'a>(&self) -> Options<'a> {
        let mut options = Options::default();
        options.device = self.device;
        options.threads = self.threads.map(usize::from);
        options.memory_limit = self.memory_limit;
        options
    }
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    match text.parse() {
        Ok(ByteSize(bytes @ 1..)) => Ok(bytes as usize),
        _ => Err("give a size such as 500MB or 8GiB"),
    }
}
