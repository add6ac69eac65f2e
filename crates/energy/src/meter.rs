//! The energy of a stretch of the calling program.

use serde::Serialize;

use crate::readings::{Readings, Span, Time, now};
use crate::sensors::{Sampler, Sensors};
use crate::{Energy, Result};

/// Runs `work` and measures it. `work` must wait for its kernels before it returns.
pub fn measure<T>(work: impl FnOnce() -> T) -> Result<(T, Measurement)> {
    let meter = Meter::start()?;
    let result = work();
    Ok((result, meter.stop()))
}

/// A measurement in progress. Meters may overlap; dropping one abandons it.
pub struct Meter {
    sampler: Sampler,
    start: Time,
}

impl Meter {
    /// Starts to measure the visible GPUs, and the CPU packages where they can be read.
    pub fn start() -> Result<Self> {
        Self::on(&Sensors::open()?)
    }

    /// Starts to measure the CPU packages alone, which needs no NVML.
    #[doc(hidden)]
    pub fn start_on_cpu() -> Result<Self> {
        Self::on(&Sensors::of_cpu())
    }

    fn on(sensors: &Sensors) -> Result<Self> {
        Ok(Self { sampler: sensors.start()?, start: now() })
    }

    /// Ends the measurement. It waits for the counters' next step, about 0.1 s at most, unless the
    /// time was [too short](Energy::TooShort) anyway.
    pub fn stop(self) -> Measurement {
        let span = Span { start: self.start, end: now() };
        Measurement::of(&self.sampler.finish(span))
    }
}

/// What a stretch of time cost. The sensors see whole devices, with all their users.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// Its length.
    pub seconds: f64,
    /// The sum over the GPUs. The CPU is left out, since few machines let it be read.
    pub energy: Energy,
    /// Each visible GPU, in CUDA's order.
    pub gpus: Vec<Part>,
    /// Each CPU package; none where RAPL is absent or unreadable.
    pub packages: Vec<Part>,
    /// Whether power or heat held a GPU's clock down.
    pub throttled: bool,
    /// Whether another process held one of the GPUs, or one is split by MIG.
    pub shared: bool,
}

/// One GPU or CPU package.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// A GPU's product name, or a package's name, such as `package-0`.
    pub name: String,
    /// A GPU's UUID.
    pub uuid: Option<String>,
    /// What it used.
    pub energy: Energy,
}

impl Measurement {
    /// The GPUs' joules. [`energy`](Self::energy) says why there are none.
    pub fn joules(&self) -> Option<f64> {
        self.energy.joules()
    }

    /// The GPUs' mean power.
    pub fn watts(&self) -> Option<f64> {
        Some(self.joules()? / self.seconds)
    }

    /// The sum over the CPU packages.
    pub fn cpu_energy(&self) -> Energy {
        self.packages.iter().map(|package| package.energy).sum()
    }

    #[doc(hidden)]
    pub fn of(readings: &Readings) -> Self {
        let span = readings.span;
        let gpus = readings.gpus.iter().map(|gpu| Part {
            name: gpu.name.clone(),
            uuid: Some(gpu.uuid.clone()),
            energy: gpu.energy(span),
        });
        let gpus: Vec<_> = gpus.collect();
        let packages = readings.packages.iter().map(|package| Part {
            name: package.name.clone(),
            uuid: None,
            energy: package.energy(span),
        });
        Self {
            seconds: span.seconds(),
            energy: gpus.iter().map(|gpu| gpu.energy).sum(),
            gpus,
            packages: packages.collect(),
            throttled: readings.gpus.iter().any(|gpu| !gpu.throttled.is_empty()),
            shared: readings.gpus.iter().any(|gpu| gpu.other_users > 0 || gpu.sliced),
        }
    }
}
