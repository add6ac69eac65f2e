//! The part of NVML that reads a card. Every driver for CUDA 12.0 or later has these functions.
//!
//! `nvml-wrapper` is not used because it looks up all of NVML's functions, setters included. A
//! build without the feature `gpu-settings` must not contain even their names, which a test checks.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use libloading::Library;
use woodlot_gpu::library::{self, function_table};

pub(crate) use super::types::Handle;
use super::types::{Field, Pci, Sample};
use crate::readings::Time;
use crate::{Error, Result};

function_table!(Functions {
    nvmlInit_v2();
    nvmlShutdown();
    nvmlDeviceGetCount_v2(*mut c_uint);
    nvmlDeviceGetHandleByIndex_v2(c_uint, *mut Handle);
    nvmlDeviceGetUUID(Handle, *mut c_char, c_uint);
    nvmlDeviceGetName(Handle, *mut c_char, c_uint);
    nvmlDeviceGetPciInfo_v3(Handle, *mut Pci);
    nvmlDeviceGetCudaComputeCapability(Handle, *mut c_int, *mut c_int);
    nvmlDeviceGetNumGpuCores(Handle, *mut c_uint);
    nvmlDeviceGetMaxClockInfo(Handle, c_int, *mut c_uint);
    nvmlDeviceGetMigMode(Handle, *mut c_uint, *mut c_uint);
    nvmlDeviceGetMaxMigDeviceCount(Handle, *mut c_uint);
    nvmlDeviceGetMigDeviceHandleByIndex(Handle, c_uint, *mut Handle);
    nvmlDeviceGetTotalEnergyConsumption(Handle, *mut u64);
    nvmlDeviceGetSamples(Handle, c_int, u64, *mut c_int, *mut c_uint, *mut Sample);
    nvmlDeviceGetFieldValues(Handle, c_int, *mut Field);
    nvmlDeviceGetPowerUsage(Handle, *mut c_uint);
    nvmlDeviceGetEnforcedPowerLimit(Handle, *mut c_uint);
    nvmlDeviceGetCurrentClocksThrottleReasons(Handle, *mut u64);
    nvmlDeviceGetComputeRunningProcesses_v3(Handle, *mut c_uint, *mut c_void);
});

const LIBRARY: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
pub(crate) const INSUFFICIENT_SIZE: c_int = 7;
const UNSIGNED_INT: c_int = 1;
const TOTAL_POWER_SAMPLES: c_int = 0;
const POWER_INSTANT: c_uint = 186;
const SM_CLOCK: c_int = 1;
/// The power cap, the hardware's slowdown, heat (by software and hardware), and the power brake.
const POWER_OR_HEAT: u64 = 0x4 | 0x8 | 0x20 | 0x40 | 0x80;

/// An `nvmlReturn_t` in words.
pub(crate) fn explain(status: c_int) -> String {
    match status {
        3 => "the card does not support it".into(),
        4 => "permission was denied".into(),
        9 => "the NVIDIA driver is not loaded".into(),
        15 => "the card has fallen off the bus".into(),
        18 => "the NVIDIA driver and its libraries differ in version; reboot".into(),
        _ => format!("NVML error {status}"),
    }
}

/// The library, which `WOODLOT_NVML` may name.
pub(crate) fn library() -> Result<&'static Library> {
    static LOADED: OnceLock<Result<&Library, String>> = OnceLock::new();
    let name = std::env::var_os("WOODLOT_NVML").filter(|name| !name.is_empty());
    LOADED.get_or_init(|| library::open(&name.unwrap_or(LIBRARY.into()))).clone().map_err(
        |reason| {
            Error::NoGpu(format!(
                "NVML, which comes with the NVIDIA driver, was not found ({reason})"
            ))
        },
    )
}

/// The error for a driver that lacks a function.
pub(crate) fn lacks(name: &str) -> Error {
    Error::Sensors(format!("NVML lacks {name}; install an NVIDIA driver for CUDA 12 or later"))
}

/// One of NVML's counted initialisations. With none left, a forked child can start NVML afresh.
struct Session(Functions);

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: no card outlives its session.
        unsafe { (self.0.nvmlShutdown)() };
    }
}

/// One GPU. A reading that it cannot give is `None`.
#[derive(Clone)]
pub(crate) struct Card {
    session: Arc<Session>,
    pub handle: Handle,
    pub uuid: String,
    pub name: String,
}

/// What `get` writes, if it returns success.
pub(crate) fn read<T: Default>(get: impl FnOnce(*mut T) -> c_int) -> Option<T> {
    let mut value = T::default();
    (get(&mut value) == 0).then_some(value)
}

/// Calls a getter of a card, whose last argument is where to write.
macro_rules! get {
    ($card:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: the card keeps NVML initialised, and each pointer is to a live value of its type.
        read(|value| unsafe { ($card.session.0.$name)($card.handle, $($argument,)* value) })
    };
}

fn text(
    get: unsafe extern "C" fn(Handle, *mut c_char, c_uint) -> c_int,
    of: Handle,
) -> Option<String> {
    // SAFETY: NVML writes at most the 96 bytes that it is told of.
    let bytes: [[u8; 32]; 3] =
        read(|bytes: *mut [[u8; 32]; 3]| unsafe { get(of, bytes.cast(), 96) })?;
    Some(CStr::from_bytes_until_nul(bytes.as_flattened()).ok()?.to_string_lossy().into())
}

impl Card {
    /// Every card that this process may open, in the order of the PCI bus.
    pub fn all() -> Result<Vec<Self>> {
        let functions = Functions::load(library()?).map_err(lacks)?;
        // SAFETY: it has no preconditions.
        let status = unsafe { (functions.nvmlInit_v2)() };
        if status != 0 {
            return Err(Error::NoGpu(explain(status)));
        }
        let session = Arc::new(Session(functions));
        let nvml = &session.0;
        // SAFETY: NVML is initialised, and writes one number.
        let count = read(|count| unsafe { (nvml.nvmlDeviceGetCount_v2)(count) });
        // A card that a cgroup hides fails to open, and CUDA does not number it either.
        let cards = (0..count.unwrap_or(0)).filter_map(|index| {
            let mut handle = Handle(null_mut());
            // SAFETY: as above, and it writes one handle.
            (unsafe { (nvml.nvmlDeviceGetHandleByIndex_v2)(index, &mut handle) } == 0)
                .then_some(())?;
            let uuid = text(nvml.nvmlDeviceGetUUID, handle)?;
            let name = text(nvml.nvmlDeviceGetName, handle).unwrap_or("NVIDIA GPU".into());
            Some(Self { session: session.clone(), handle, uuid, name })
        });
        let mut cards: Vec<_> = cards.collect();
        cards.sort_by_key(|card| {
            get!(card, nvmlDeviceGetPciInfo_v3()).map(|pci| pci.domain_bus_device)
        });
        Ok(cards)
    }

    pub fn capability(&self) -> Option<(c_int, c_int)> {
        let mut major = 0;
        let minor = get!(self, nvmlDeviceGetCudaComputeCapability(&mut major))?;
        Some((major, minor))
    }

    /// Its cores times their highest clock.
    pub fn speed(&self) -> Option<u64> {
        let cores = get!(self, nvmlDeviceGetNumGpuCores())?;
        Some(u64::from(cores) * u64::from(get!(self, nvmlDeviceGetMaxClockInfo(SM_CLOCK))?))
    }

    pub fn is_sliced(&self) -> bool {
        let mut current = 0;
        get!(self, nvmlDeviceGetMigMode(&mut current)).is_some() && current == 1
    }

    /// The UUIDs of its MIG slices.
    pub fn slices(&self) -> Vec<String> {
        let nvml = &self.session.0;
        let slice = |index| {
            let mut slice = Handle(null_mut());
            // SAFETY: the card keeps NVML initialised, which writes one handle.
            let status = unsafe {
                (nvml.nvmlDeviceGetMigDeviceHandleByIndex)(self.handle, index, &mut slice)
            };
            (status == 0).then(|| text(nvml.nvmlDeviceGetUUID, slice))?
        };
        (0..get!(self, nvmlDeviceGetMaxMigDeviceCount()).unwrap_or(0)).filter_map(slice).collect()
    }

    /// Millijoules. A call takes milliseconds.
    pub fn counter(&self) -> Option<u64> {
        get!(self, nvmlDeviceGetTotalEnergyConsumption())
    }

    /// The driver's log of watts, from after `seen`, in order of time.
    pub fn power_log(&self, seen: Time) -> Option<Vec<(Time, f32)>> {
        let ask = |count: &mut c_uint, samples| {
            let get = self.session.0.nvmlDeviceGetSamples;
            // SAFETY: `samples` is null, which asks for the count, or has room for `count`.
            read(|kind| unsafe {
                get(self.handle, TOTAL_POWER_SAMPLES, seen / 1000, kind, count, samples)
            })
        };
        let mut count = 0;
        ask(&mut count, null_mut())?;
        let mut samples = vec![Sample::default(); count as usize];
        (count > 0 && ask(&mut count, samples.as_mut_ptr())? == UNSIGNED_INT).then_some(())?;
        samples.truncate(count as usize);
        samples.sort_by_key(|sample| sample.microseconds);
        let convert =
            |sample: &Sample| (sample.microseconds.saturating_mul(1000), watts(sample.value.0));
        Some(samples.iter().map(convert).collect())
    }

    /// The watts now.
    pub fn power(&self) -> Option<f32> {
        let mut field = Field { id: POWER_INSTANT, ..Field::default() };
        // SAFETY: the card keeps NVML initialised, which fills in the one field.
        let status =
            unsafe { (self.session.0.nvmlDeviceGetFieldValues)(self.handle, 1, &mut field) };
        match (status, field.status, field.value_type) {
            (0, 0, UNSIGNED_INT) => Some(watts(field.value.0)),
            _ => get!(self, nvmlDeviceGetPowerUsage()).map(watts),
        }
    }

    pub fn limit(&self) -> Option<f32> {
        get!(self, nvmlDeviceGetEnforcedPowerLimit()).map(watts)
    }

    pub fn is_throttled(&self) -> bool {
        get!(self, nvmlDeviceGetCurrentClocksThrottleReasons())
            .is_some_and(|why| why & POWER_OR_HEAT != 0)
    }

    /// How many processes have a context on it.
    pub fn users(&self) -> u32 {
        let mut count = 0;
        let get = self.session.0.nvmlDeviceGetComputeRunningProcesses_v3;
        // SAFETY: with no room for processes, NVML writes only how many there are.
        let status = unsafe { get(self.handle, &mut count, null_mut()) };
        if status == INSUFFICIENT_SIZE { count } else { 0 }
    }
}

fn watts(milliwatts: c_uint) -> f32 {
    milliwatts as f32 / 1000.0
}
