//! The functions of the CUDA driver that replay calls. Handles and addresses are plain words.

use std::ffi::{CString, c_char, c_int};
use std::sync::OnceLock;

use super::refusal::{NO_DEVICE_ROOM, OLD_DRIVER, Refusal, Result};
use crate::system::Library;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Driver {
            $(pub $name: extern "C" fn($($argument),*) -> c_int,)*
        }

        fn load(library: &Library) -> Option<Driver> {
            let name = |name: &str| CString::new(name).ok();
            // SAFETY: the types are NVIDIA's own.
            Some(unsafe { Driver { $($name: library.function(&name(stringify!($name))?)?,)* } })
        }
    };
}

functions! {
    cuCtxGetDevice(&mut c_int);
    cuCtxSetCurrent(usize);
    cuCtxSynchronize();
    cuDeviceGetAttribute(&mut c_int, c_int, c_int);
    cuFuncGetModule(&mut usize, usize);
    cuFuncGetParamInfo(usize, usize, &mut usize, &mut usize);
    cuKernelGetFunction(&mut usize, usize);
    cuLaunchCooperativeKernel(usize, u32, u32, u32, u32, u32, u32, u32, usize, usize);
    cuLaunchKernel(usize, u32, u32, u32, u32, u32, u32, u32, usize, usize, usize);
    cuLaunchKernelEx(usize, usize, usize, usize);
    cuMemAlloc_v2(&mut usize, usize);
    cuMemFree_v2(usize);
    cuMemGetInfo_v2(&mut usize, &mut usize);
    cuMemcpyDtoH_v2(*mut u8, usize, usize);
    cuMemcpyHtoD_v2(usize, *const u8, usize);
    cuModuleGetFunction(&mut usize, usize, *const c_char);
    cuModuleGetGlobal_v2(&mut usize, &mut usize, usize, *const c_char);
    cuModuleLoadData(&mut usize, *const u8);
    cuModuleUnload(usize);
    cuPointerGetAttributes(u32, *const c_int, *const *mut usize, usize);
    cuStreamCreate(&mut usize, u32);
    cuStreamDestroy_v2(usize);
    cuStreamSynchronize(usize);
}

pub fn driver() -> Result<&'static Driver> {
    static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();
    DRIVER.get_or_init(|| load(&Library::find(c"libcuda.so.1")?)).as_ref().ok_or(OLD_DRIVER)
}

pub fn check(function: &str, status: c_int) -> Result<()> {
    const OUT_OF_MEMORY: c_int = 2;
    match status {
        0 => Ok(()),
        OUT_OF_MEMORY => Err(NO_DEVICE_ROOM),
        _ => {
            let reason = format!("{function} answered error {status}").into();
            Err(Refusal { reason, is_transient: false })
        }
    }
}

/// Calls a function of the driver, and turns its status into a result.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        $crate::replay::driver::driver().and_then(|driver| {
            $crate::replay::driver::check(stringify!($name), (driver.$name)($($argument),*))
        })
    };
}
pub(super) use call;

/// The value that `call` writes.
pub fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// An attribute of the current context's GPU.
pub fn attribute(attribute: c_int) -> Result<c_int> {
    let gpu = output(|gpu| call!(cuCtxGetDevice(gpu)))?;
    output(|value| call!(cuDeviceGetAttribute(value, attribute, gpu)))
}
