//! What every benchmark shares: its flags, and how a job is timed.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use woodlot_gpu::{Device, Error as GpuError, Gpu};

use crate::report::note;

/// The flags of every benchmark.
#[derive(clap::Args)]
pub struct Common {
    /// Only these jobs, with commas between them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// auto (the first GPU, if there is one), cpu (no GPU rows), cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,
    /// How long to repeat each measurement for
    #[arg(long, value_name = "N", default_value_t = 100)]
    milliseconds: u32,
    /// Write NAME.json and NAME.svg [default: bench- and the benchmark's name]
    #[arg(long, value_name = "NAME")]
    output: Option<PathBuf>,
}

impl Common {
    pub fn choose<J: Clone>(&self, jobs: &[(&'static str, J)]) -> Result<Vec<(&'static str, J)>> {
        let names: Vec<_> = jobs.iter().map(|&(name, _)| name).collect();
        if let Some(unknown) = self.only.iter().find(|name| !names.contains(&name.as_str())) {
            bail!("--only has no {unknown:?}; choose from {}", names.join(", "));
        }
        let is_wanted = |name| self.only.is_empty() || self.only.iter().any(|only| only == name);
        Ok(jobs.iter().filter(|(name, _)| is_wanted(*name)).cloned().collect())
    }

    pub fn gpu(&self) -> Result<Option<&'static Gpu>> {
        Ok(match self.device {
            Device::Cpu => None,
            Device::Cuda(number) => Some(Gpu::open(number)?),
            _ => Gpu::open(0).inspect_err(|why| note(format!("timing only the CPU: {why}"))).ok(),
        })
    }

    pub fn budget(&self) -> Duration {
        Duration::from_millis(self.milliseconds.into())
    }

    pub fn output(&self, benchmark: &str) -> PathBuf {
        self.output.clone().unwrap_or_else(|| format!("bench-{benchmark}").into())
    }
}

/// The median seconds of the runs that start within `budget`, and their number. One always does.
pub fn time<T, E>(
    budget: Duration,
    mut work: impl FnMut() -> Result<T, E>,
) -> Result<(f64, usize), E> {
    let (first, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || first.elapsed() < budget {
        let start = Instant::now();
        let _result = work()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok((times[times.len() / 2].as_secs_f64(), times.len()))
}

/// Whether the machine lacks something, as opposed to a fault of ours.
pub fn is_a_limit(error: &GpuError) -> bool {
    use GpuError::{NoCompiler, OutOfMemory, Unsupported};
    matches!(error, OutOfMemory { .. } | NoCompiler { .. } | Unsupported { .. })
}
