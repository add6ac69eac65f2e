//! Memory that another library allocated, of which only the address is known.

use std::ffi::{c_int, c_uint};

use crate::driver::{Driver, Handle, call};
use crate::{Gpu, Result};

const POINTER_CONTEXT: c_int = 1;
const POINTER_MEMORY_TYPE: c_int = 2;
const POINTER_DEVICE_ORDINAL: c_int = 9;

impl Gpu {
    /// Opens the GPU that holds `address`. There is none if the address is not CUDA's, or belongs
    /// to a context other than the primary one.
    #[doc(hidden)]
    pub fn holding(address: u64) -> Result<Option<&'static Self>> {
        let driver = Driver::get()?;
        let (mut context, mut kind, mut ordinal): (_, c_uint, c_int) = (Handle::NULL, 0, 0);
        let asked = [POINTER_CONTEXT, POINTER_MEMORY_TYPE, POINTER_DEVICE_ORDINAL];
        let answers =
            [(&raw mut context).cast(), (&raw mut kind).cast(), (&raw mut ordinal).cast()];
        // SAFETY: each answer has its attribute's type, and any address may be asked about.
        unsafe {
            call!(driver, cuPointerGetAttributes(3, asked.as_ptr(), answers.as_ptr(), address))
        }?;
        if kind == 0 {
            return Ok(None);
        }
        let gpu = Self::open(ordinal.max(0) as usize)?;
        // A pool's memory belongs to no context, and all of the device's can use it.
        Ok((context.0.is_null() || gpu.context.is(context)).then_some(gpu))
    }
}
