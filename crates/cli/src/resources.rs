//! The arguments that say where work runs. None of them changes a result.

use std::num::NonZero;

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

/// kB, MB, GB and TB count in thousands; KiB and the rest, or just K, in 1024s.
fn bytes(text: &str) -> Result<usize, &'static str> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let power = |prefix: &u8| b"kmgt".iter().position(|own| own == prefix).map(|at| at as i32 + 1);
    let scale = match unit.as_bytes() {
        [] | [b'b'] => Some(1.0),
        [prefix, b'b'] => power(prefix).map(|power| 1000f64.powi(power)),
        [prefix] | [prefix, b'i', b'b'] => power(prefix).map(|power| 1024f64.powi(power)),
        _ => None,
    };
    let size = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| number * scale);
    let size = size.filter(|&size| size >= 1.0);
    size.map(|size| size as usize).ok_or("give a size such as 500MB or 8GiB")
}
