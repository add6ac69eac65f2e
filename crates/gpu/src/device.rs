//! One GPU: opening it, and what it can do.

use std::ffi::{CStr, c_int};
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::{Mutex, OnceLock};

use crate::context::Context;
use crate::driver::{self, Driver, call};
use crate::module::Modules;
use crate::pool::Memory;
use crate::profile::Profile;
use crate::staging::Staging;
use crate::{Compiler, Error, Result, Version, flag, lock, search};

const ATTRIBUTE_MULTIPROCESSORS: c_int = 16;
const ATTRIBUTE_CAPABILITY_MAJOR: c_int = 75;
const ATTRIBUTE_CAPABILITY_MINOR: c_int = 76;
const ATTRIBUTE_FLOAT64_RATIO: c_int = 87;
const ATTRIBUTE_SHARED_BYTES_OPT_IN: c_int = 97;
const ATTRIBUTE_HAS_MEMORY_POOLS: c_int = 115;

pub(crate) const OLDEST_CAPABILITY: Version = (7, 5);

/// A place for each of the driver's devices.
static GPUS: OnceLock<Vec<OnceLock<Gpu>>> = OnceLock::new();

/// What a GPU is, as read off the device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The product's name.
    pub name: String,
    /// The compute capability.
    pub capability: Version,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// How many times as fast it is in float32 as in float64.
    pub float64_ratio: u32,
    /// The most shared memory that one block may use, static and dynamic together.
    pub shared_bytes: usize,
    /// The size of the device's memory.
    pub total_bytes: usize,
}

impl Limits {
    pub(crate) fn check_supported(&self) -> Result<()> {
        if self.capability >= OLDEST_CAPABILITY {
            return Ok(());
        }
        let Self { name, capability: (major, minor), .. } = self;
        let reason = format!(
            "{name} has compute capability {major}.{minor}, and woodlot needs 7.5 or later; \
             use a newer GPU, or the CPU"
        );
        Err(Error::Unsupported { reason })
    }
}

/// A device that the driver shows. Asking about it creates no context.
pub(crate) struct Device {
    driver: &'static Driver,
    handle: c_int,
}

impl Device {
    pub fn get(driver: &'static Driver, ordinal: usize) -> Result<Self> {
        if ordinal >= driver.device_count {
            return Err(Error::NoDevice { ordinal, count: driver.device_count });
        }
        let mut handle = 0;
        // SAFETY: the call writes only the handle.
        unsafe { call!(driver, cuDeviceGet(&mut handle, ordinal as c_int)) }?;
        Ok(Self { driver, handle })
    }

    fn attribute(&self, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the call writes only the value.
        unsafe { call!(self.driver, cuDeviceGetAttribute(&mut value, attribute, self.handle)) }?;
        Ok(value as u32)
    }

    pub fn limits(&self) -> Result<Limits> {
        let (mut name, mut total_bytes) = ([0u8; 256], 0);
        // SAFETY: the calls write only the size, and at most 255 bytes of the name.
        unsafe {
            call!(self.driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.handle))?;
            call!(self.driver, cuDeviceTotalMem_v2(&mut total_bytes, self.handle))?;
        }
        Ok(Limits {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            capability: (
                self.attribute(ATTRIBUTE_CAPABILITY_MAJOR)?,
                self.attribute(ATTRIBUTE_CAPABILITY_MINOR)?,
            ),
            multiprocessors: self.attribute(ATTRIBUTE_MULTIPROCESSORS)?,
            float64_ratio: self.attribute(ATTRIBUTE_FLOAT64_RATIO)?,
            shared_bytes: self.attribute(ATTRIBUTE_SHARED_BYTES_OPT_IN)? as usize,
            total_bytes,
        })
    }
}

/// An open GPU. It lasts as long as the process, and any thread may use it.
///
/// Each call makes the device's primary context current, and restores the thread's earlier one.
pub struct Gpu {
    ordinal: usize,
    limits: Limits,
    pub(crate) context: Context,
    pub(crate) compiler: Compiler,
    pub(crate) modules: Modules,
    pub(crate) memory: Memory,
    pub(crate) staging: Staging,
    /// Pinning is slow, and unpinning waits for the GPU, so stop flags' words are kept for reuse.
    pub(crate) idle_flags: Mutex<Vec<&'static AtomicU32>>,
    pub(crate) profile: Option<Profile>,
}

impl Gpu {
    /// Opens a GPU. The first call creates its context, which takes some tenths of a second.
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPENING: Mutex<()> = Mutex::new(());

        let driver = Driver::get()?;
        let device = Device::get(driver, ordinal)?;
        let places = || (0..driver.device_count).map(|_| OnceLock::new()).collect();
        let place = &GPUS.get_or_init(places)[ordinal];
        if let Some(gpu) = place.get() {
            return Ok(gpu);
        }
        let _alone = lock(&OPENING);
        match place.get() {
            Some(gpu) => Ok(gpu),
            None => Self::start(&device, ordinal).map(|gpu| place.get_or_init(|| gpu)),
        }
    }

    /// Whether this process has already opened the GPU. It never loads a library or waits.
    pub fn is_open(ordinal: usize) -> bool {
        let place = GPUS.get().and_then(|places| places.get(ordinal));
        place.is_some_and(|place| place.get().is_some()) && !driver::is_forked()
    }

    fn start(device: &Device, ordinal: usize) -> Result<Self> {
        // Whatever can rule the GPU out comes before the costly context.
        let limits = device.limits()?;
        limits.check_supported()?;
        let compiler = search::choose(Some(device.driver.version), limits.capability).chosen?;
        let context = Context::retain(device.driver, device.handle)?;
        let memory = match device.attribute(ATTRIBUTE_HAS_MEMORY_POOLS)? {
            0 => Memory::default(),
            _ => Memory::pooled(&context.enter()?, device.handle)?,
        };
        Ok(Self {
            ordinal,
            limits,
            context,
            compiler,
            modules: Modules::default(),
            memory,
            staging: Staging::new(),
            idle_flags: Mutex::default(),
            profile: flag("WOODLOT_PROFILE").then(Profile::default),
        })
    }

    /// The GPU's number among those that the driver shows.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// What the GPU is and can do.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gpu({}, {})", self.ordinal, self.limits.name)
    }
}
