//! The part of NVML that changes a card. `sensors/nvml.rs` says why the bindings are our own.

use std::ffi::{c_int, c_uint};

use serde::{Deserialize, Serialize};
use woodlot_gpu::library::function_table;

use crate::sensors::nvml::{self, Card, Handle, read};
use crate::sensors::visible;
use crate::{Error, Result};

function_table!(Functions {
    nvmlDeviceGetSupportedMemoryClocks(Handle, *mut c_uint, *mut c_uint);
    nvmlDeviceGetSupportedGraphicsClocks(Handle, c_uint, *mut c_uint, *mut c_uint);
    nvmlDeviceGetPowerManagementLimitConstraints(Handle, *mut c_uint, *mut c_uint);
    nvmlDeviceGetPowerManagementLimit(Handle, *mut c_uint);
    nvmlDeviceSetPowerManagementLimit(Handle, c_uint);
    nvmlDeviceSetGpuLockedClocks(Handle, c_uint, c_uint);
    nvmlDeviceResetGpuLockedClocks(Handle);
});

const NO_PERMISSION: c_int = 4;
/// More than any card lists.
const MAX_CLOCKS: usize = 4096;

/// What it takes to put one card back as it was found.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Undo {
    /// The earlier limit in milliwatts, if it was changed.
    pub limit: Option<c_uint>,
    /// Whether the clock was locked.
    pub locked: bool,
}

/// A card that can be changed.
pub(super) struct Control {
    pub card: Card,
    nvml: Functions,
}

/// The numbers that `get` lists, given their count and room for them.
fn list(get: impl FnOnce(*mut c_uint, *mut c_uint) -> c_int) -> Vec<u32> {
    let (mut count, mut values) = (MAX_CLOCKS as c_uint, vec![0; MAX_CLOCKS]);
    let status = get(&mut count, values.as_mut_ptr());
    values.truncate(if status == 0 { count as usize } else { 0 });
    values
}

impl Control {
    pub fn of_visible_cards() -> Result<Vec<Self>> {
        let control =
            |card| Ok(Self { card, nvml: Functions::load(nvml::library()?).map_err(nvml::lacks)? });
        visible::cards()?.into_iter().map(control).collect()
    }

    /// The SM clocks, in MHz, that go with the fastest memory clock.
    pub fn clocks(&self) -> Vec<u32> {
        let (nvml, card) = (&self.nvml, self.card.handle);
        // SAFETY: the card keeps NVML initialised, which writes at most `count` clocks.
        let memory = list(|count, clocks| unsafe {
            (nvml.nvmlDeviceGetSupportedMemoryClocks)(card, count, clocks)
        });
        let Some(memory) = memory.into_iter().max() else { return Vec::new() };
        // SAFETY: as above.
        list(|count, clocks| unsafe {
            (nvml.nvmlDeviceGetSupportedGraphicsClocks)(card, memory, count, clocks)
        })
    }

    /// The power limits, in whole watts.
    pub fn limits(&self) -> Vec<u32> {
        let (get, mut least) = (self.nvml.nvmlDeviceGetPowerManagementLimitConstraints, 0);
        // SAFETY: the card keeps NVML initialised, which writes two numbers.
        let most = read(|most| unsafe { get(self.card.handle, &mut least, most) });
        most.map_or(Vec::new(), |most| (least.div_ceil(1000)..=most / 1000).collect())
    }

    /// The limit that is set now, in milliwatts.
    pub fn limit(&self) -> Result<c_uint> {
        let mut limit = 0;
        // SAFETY: the card keeps NVML initialised, which writes one number.
        let status =
            unsafe { (self.nvml.nvmlDeviceGetPowerManagementLimit)(self.card.handle, &mut limit) };
        self.check(status, "read the power limit").map(|()| limit)
    }

    pub fn set_limit(&self, milliwatts: c_uint) -> Result<()> {
        // SAFETY: the card keeps NVML initialised.
        let status =
            unsafe { (self.nvml.nvmlDeviceSetPowerManagementLimit)(self.card.handle, milliwatts) };
        self.check(status, &format!("set a power limit of {} W", f64::from(milliwatts) / 1000.0))
    }

    /// Locks the clock, or unlocks it.
    pub fn set_clock(&self, clock: Option<u32>) -> Result<()> {
        let (nvml, card) = (&self.nvml, self.card.handle);
        match clock {
            // SAFETY: the card keeps NVML initialised.
            Some(clock) => self.check(
                unsafe { (nvml.nvmlDeviceSetGpuLockedClocks)(card, clock, clock) },
                "lock the clock",
            ),
            // SAFETY: as above.
            None => self
                .check(unsafe { (nvml.nvmlDeviceResetGpuLockedClocks)(card) }, "unlock the clock"),
        }
    }

    /// Tries both parts, whatever becomes of the first.
    pub fn restore(&self, undo: Undo) -> Result<()> {
        let limit = undo.limit.map_or(Ok(()), |limit| self.set_limit(limit));
        limit.and(if undo.locked { self.set_clock(None) } else { Ok(()) })
    }

    fn check(&self, status: c_int, action: &str) -> Result<()> {
        let reason = match status {
            0 => return Ok(()),
            NO_PERMISSION => {
                "it takes root; run woodlot with sudo, or have the job's scheduler set it".into()
            }
            _ => nvml::explain(status),
        };
        Err(Error::Settings(format!("cannot {action} on {}: {reason}", self.card.uuid)))
    }
}
