//! The choice between the CPU and a GPU.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Gpu, Result};

/// Where work runs. Parses from `auto`, `cpu`, `cuda` and `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The GPU that holds the data; else the first GPU if the job, with the process's earlier ones,
    /// is large enough to pay for starting it; else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this number. Work never moves to the CPU instead.
    Cuda(usize),
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbered = text.strip_prefix("cuda:").and_then(|number| number.parse().ok());
        match (text, numbered) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            (_, Some(number)) => Ok(Self::Cuda(number)),
            _ => Err(Error::UnknownDevice { text: text.into() }),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => write!(out, "auto"),
            Self::Cpu => write!(out, "cpu"),
            Self::Cuda(number) => write!(out, "cuda:{number}"),
        }
    }
}

/// What creating a context and loading the kernels add to a process's first GPU job.
const COLD_START_SECONDS: f64 = 0.35;

/// The microseconds that a GPU would have saved on the jobs that were each too small to start it.
struct Forgone(AtomicU64);

impl Forgone {
    /// Counts one more job, and says whether they now pay for a start. Many small jobs then lose at
    /// most that time to the better choice.
    fn pays_for_a_start(&self, saving: f64) -> bool {
        let own = (saving.min(COLD_START_SECONDS) * 1e6) as u64;
        let pays = self.0.fetch_add(own, Relaxed) + own >= (COLD_START_SECONDS * 1e6) as u64;
        if pays {
            self.0.store(0, Relaxed);
        }
        pays
    }
}

/// What came of offering a job to a GPU under `auto`.
pub enum Attempt<T> {
    /// The GPU did it.
    Done(T),
    /// The CPU must do it.
    UseCpu {
        /// Why, if the user should hear of it.
        notice: Option<String>,
    },
}

/// The rule of `auto`: does `work` on a GPU if that pays, and if the GPU opens, loads the
/// kernels and has the memory. `saving` is the seconds that the GPU would save if it were open.
pub fn try_gpu<T, E: fmt::Display>(
    ordinal: usize,
    saving: f64,
    work: impl FnOnce(&'static Gpu) -> Result<T, E>,
    calls_for_the_cpu: fn(&E) -> bool,
) -> Result<Attempt<T>, E> {
    static FORGONE: Forgone = Forgone(AtomicU64::new(0));
    if !(saving > 0.0 && (Gpu::is_open(0) || FORGONE.pays_for_a_start(saving))) {
        return Ok(Attempt::UseCpu { notice: None });
    }
    match Gpu::open(ordinal).map(work) {
        Err(error) => Ok(Attempt::UseCpu { notice: notice_of(&error) }),
        Ok(Err(error)) if calls_for_the_cpu(&error) => {
            Ok(Attempt::UseCpu { notice: Some(format!("using the CPU: {error}")) })
        }
        Ok(done) => done.map(Attempt::Done),
    }
}

/// What to say when `auto` takes the CPU because of `error`. A fault of the set-up is told once.
fn notice_of(error: &Error) -> Option<String> {
    static TOLD: AtomicBool = AtomicBool::new(false);
    let quiet = match error {
        Error::NoDriver { .. } | Error::NoDevice { .. } | Error::Forked => true,
        Error::OutOfMemory { .. } => false,
        _ => TOLD.swap(true, Relaxed),
    };
    (!quiet).then(|| format!("using the CPU: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_jobs_pay_for_a_start_together() {
        let forgone = Forgone(AtomicU64::new(0));
        let paid =
            [0.1, 0.1, 0.1, 0.1, 0.1, f64::INFINITY].map(|own| forgone.pays_for_a_start(own));
        assert_eq!(paid, [false, false, false, true, false, true]);
    }
}
