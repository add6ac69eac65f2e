//! NVML's C types.

use std::ffi::{c_int, c_uint, c_void};

/// A card, or a MIG slice of one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Handle(pub *mut c_void);

// SAFETY: we never read through a handle, and NVML takes one from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// `nvmlValue_t`, of which power uses the `unsigned int`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Value(pub c_uint, c_uint);

/// `nvmlSample_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Sample {
    pub microseconds: u64,
    pub value: Value,
}

/// `nvmlFieldValue_t`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Field {
    pub id: c_uint,
    pub scope: c_uint,
    pub microseconds: i64,
    pub latency: i64,
    pub value_type: c_int,
    pub status: c_int,
    pub value: Value,
}

/// `nvmlPciInfo_t`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Pci {
    pub short_text: [u8; 16],
    pub domain_bus_device: [c_uint; 3],
    pub ids: [c_uint; 2],
    pub text: [u8; 32],
}

const _: () =
    assert!(size_of::<Sample>() == 16 && size_of::<Field>() == 40 && size_of::<Pci>() == 68);
