//! What this machine has, for `woodlot doctor`.

use std::fmt;
use std::path::PathBuf;

use crate::device::{Device, OLDEST_CAPABILITY};
use crate::driver::Driver;
use crate::error::size;
use crate::{Compiler, Error, Limits, Rejection, Result, Version, cache, search};

/// The driver, the GPUs and the compilers that were found. It prints as a short report.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The newest CUDA release that the driver supports.
    pub driver: Result<Version>,
    /// The GPUs, by number.
    pub devices: Vec<DeviceSurvey>,
    /// The NVRTC for the first supported GPU, or with none, the first that could serve any.
    pub compiler: Result<Compiler>,
    /// The libraries that were turned down before that one.
    pub rejected: Vec<Rejection>,
    /// Where compiled kernels are kept.
    pub cache_folder: Option<PathBuf>,
}

/// One GPU in a [`Survey`].
#[derive(Debug)]
#[non_exhaustive]
pub struct DeviceSurvey {
    /// What it is, if the driver would say.
    pub limits: Option<Limits>,
    /// Why it cannot be used, if it cannot.
    pub problem: Option<Error>,
}

/// Looks for everything that [`Gpu::open`](crate::Gpu::open) needs, but creates no context.
pub fn survey() -> Survey {
    let driver = Driver::get();
    let version = driver.clone().map(|driver| driver.version);
    let devices: Vec<_> = driver
        .into_iter()
        .flat_map(|driver| (0..driver.device_count).map(|ordinal| examine(driver, ordinal)))
        .collect();
    let capability = devices
        .iter()
        .filter_map(|device| Some(device.limits.as_ref()?.capability))
        .find(|&capability| capability >= OLDEST_CAPABILITY);
    let choice = match capability {
        Some(capability) => search::choose(version.clone().ok(), capability),
        None => search::choose(None, OLDEST_CAPABILITY),
    };
    let (compiler, rejected) = (choice.chosen, choice.rejected);
    Survey { driver: version, devices, compiler, rejected, cache_folder: cache::folder() }
}

fn examine(driver: &'static Driver, ordinal: usize) -> DeviceSurvey {
    let limits = Device::get(driver, ordinal).and_then(|device| device.limits());
    let usable = limits.clone().and_then(|limits| {
        limits.check_supported()?;
        search::choose(Some(driver.version), limits.capability).chosen
    });
    DeviceSurvey { limits: limits.ok(), problem: usable.err() }
}

impl Survey {
    /// Whether any GPU can be used.
    pub fn is_usable(&self) -> bool {
        self.devices.iter().any(|device| device.problem.is_none())
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.driver {
            Ok((major, minor)) => writeln!(f, "driver    CUDA {major}.{minor}")?,
            Err(error) => writeln!(f, "driver    {error}")?,
        }
        if self.driver.is_ok() && self.devices.is_empty() {
            writeln!(f, "GPU       {}", Error::NoDevice { ordinal: 0, count: 0 })?;
        }
        for (ordinal, device) in self.devices.iter().enumerate() {
            if let Some(limits) = &device.limits {
                let Limits { name, capability: (major, minor), multiprocessors, .. } = limits;
                writeln!(
                    f,
                    "GPU {ordinal:<5} {name}: compute capability {major}.{minor}, \
                     {multiprocessors} multiprocessors, {}, {} shared a block",
                    size(limits.total_bytes),
                    size(limits.shared_bytes)
                )?;
            }
            match &device.problem {
                Some(Error::NoCompiler { .. }) if self.compiler.is_err() => {
                    writeln!(f, "GPU {ordinal:<5} cannot be used without a compiler")?;
                }
                Some(problem) => writeln!(f, "GPU {ordinal:<5} cannot be used: {problem}")?,
                None => {}
            }
        }
        match &self.compiler {
            Ok(compiler) => {
                writeln!(f, "compiler  {compiler}")?;
                self.rejected.iter().try_for_each(|other| writeln!(f, "rejected  {other}"))?;
            }
            Err(error) => writeln!(f, "compiler  {error}")?,
        }
        match &self.cache_folder {
            Some(folder) => write!(f, "cache     {}", folder.display()),
            None => write!(f, "cache     none; set WOODLOT_CACHE to a folder to keep kernels"),
        }
    }
}
