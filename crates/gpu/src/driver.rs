//! The CUDA driver: the functions we use, all present in CUDA 12.0, and its start-up.
//!
//! These are not `cudarc`'s bindings, because it chooses a CUDA release when it is built and panics if the
//! driver is missing. One woodlot binary must run under any driver from 12.0 on, or under none.

use std::ffi::{CStr, OsString, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::library::{self, function_table};
use crate::{Error, Result, Version, setting};

/// One of the driver's opaque objects: a context, stream, event, module, function or pool.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Handle(pub *mut c_void);

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

// SAFETY: we never read through a handle, and the driver takes one from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// `CUmemPoolProps`.
#[repr(C)]
pub(crate) struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub device: c_int,
    /// A pointer that only Windows uses, and 64 reserved bytes.
    pub zeros: [u64; 9],
}

function_table!(Functions {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(c_int, *mut *const c_char);
    cuGetErrorString(c_int, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDevicePrimaryCtxGetState(c_int, *mut c_uint, *mut c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxSynchronize();
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolSetAttribute(Handle, c_int, *mut u64);
    cuMemPoolGetAttribute(Handle, c_int, *mut u64);
    cuMemPoolTrimTo(Handle, usize);
    cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle);
    cuMemFreeAsync(u64, Handle);
    cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_void, u64);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuLinkCreate_v2(c_uint, *mut c_int, *mut usize, *mut Handle);
    cuLinkAddData_v2(
        Handle, c_int, *const u8, usize, *const c_char, c_uint, *mut c_int, *mut usize
    );
    cuLinkAddFile_v2(Handle, c_int, *const c_char, c_uint, *mut c_int, *mut usize);
    cuLinkComplete(Handle, *mut *const u8, *mut usize);
    cuLinkDestroy(Handle);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
});

/// Calls a driver function, and turns its status into a [`Result`]. Needs an `unsafe` block.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.check(stringify!($name), ($driver.functions.$name)($($argument),*))
    };
}
pub(crate) use call;

pub(crate) const ERROR_OUT_OF_MEMORY: i32 = 2;
const ERROR_NOT_INITIALIZED: i32 = 3;
const ERROR_STUB_LIBRARY: i32 = 34;
const ERROR_NO_DEVICE: i32 = 100;
pub(crate) const ERROR_NOT_FOUND: i32 = 500;

const OLDEST_DRIVER: Version = (12, 0);

static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

/// The process that first asked for the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether this process was forked after its parent asked for the driver. Such a child must touch
/// neither the driver nor our locks, which threads that it lacks may hold.
pub(crate) fn is_forked() -> bool {
    let owner = OWNER.load(Ordering::SeqCst);
    owner != 0 && owner != std::process::id()
}

/// The loaded and initialised driver.
pub(crate) struct Driver {
    pub functions: Functions,
    pub version: Version,
    pub device_count: usize,
}

impl Driver {
    /// Starts the driver, once a process.
    pub fn get() -> Result<&'static Self> {
        let _ = OWNER.compare_exchange(0, std::process::id(), Ordering::SeqCst, Ordering::SeqCst);
        if !is_forked() {
            return DRIVER.get_or_init(Self::start).as_ref().map_err(Error::clone);
        }
        // A parent that found no GPU started nothing, and its answer holds for the child.
        match DRIVER.get() {
            Some(Err(error)) => Err(error.clone()),
            Some(Ok(driver)) if driver.device_count == 0 => Ok(driver),
            _ => Err(Error::Forked),
        }
    }

    fn start() -> Result<Self> {
        let name = library_name()?;
        let library = library::open(&name).map_err(|reason| Error::NoDriver { reason })?;
        let functions = Functions::load(library).map_err(|missing| match missing {
            "cuInit" => Error::NoDriver { reason: format!("{} is not one", name.display()) },
            _ => too_old(&format!("lacks {missing}")),
        })?;
        let mut driver = Self { functions, version: (0, 0), device_count: 0 };

        let (mut version, mut count) = (0, 0);
        // SAFETY: the calls write only to these two integers.
        let started = unsafe {
            call!(driver, cuDriverGetVersion(&mut version))
                .and_then(|()| call!(driver, cuInit(0)))
                .and_then(|()| call!(driver, cuDeviceGetCount(&mut count)))
        };
        match started {
            Ok(()) | Err(Error::Driver { code: ERROR_NO_DEVICE, .. }) => {}
            // This is how the driver answers when another library started it before a fork.
            Err(Error::Driver { code: ERROR_NOT_INITIALIZED, .. }) => return Err(Error::Forked),
            Err(Error::Driver { code: ERROR_STUB_LIBRARY, .. }) => {
                let reason = format!("{} is the toolkit's stub for linking", name.display());
                return Err(Error::NoDriver { reason });
            }
            Err(error) => return Err(error),
        }

        let (major, minor) = release(version);
        if count > 0 && (major, minor) < OLDEST_DRIVER {
            return Err(too_old(&format!("supports CUDA {major}.{minor}")));
        }
        driver.version = (major, minor);
        driver.device_count = count as usize;
        Ok(driver)
    }

    /// Turns the status that `call` returned into a result.
    pub fn check(&self, call: &'static str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let text = |describe: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver points `text` at a static C string.
            unsafe {
                (describe(code, &mut text) == 0 && !text.is_null())
                    .then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        let texts = (text(self.functions.cuGetErrorString), text(self.functions.cuGetErrorName));
        let message = match texts {
            (Some(words), Some(name)) => format!("{words} ({name})"),
            _ => format!("error {code}"),
        };
        Err(Error::Driver { call, code, message })
    }
}

pub(crate) fn library_name() -> Result<OsString> {
    match setting("WOODLOT_CUDA_DRIVER") {
        Some(name) => Ok(name),
        None if cfg!(target_os = "macos") => {
            Err(Error::NoDriver { reason: "there is none for macOS".into() })
        }
        None if cfg!(windows) => Ok("nvcuda.dll".into()),
        None => Ok("libcuda.so.1".into()),
    }
}

/// Splits what `cuDriverGetVersion` gives.
pub(crate) fn release(version: c_int) -> Version {
    (version as u32 / 1000, version as u32 % 1000 / 10)
}

fn too_old(finding: &str) -> Error {
    let reason = format!(
        "the NVIDIA driver {finding}, and woodlot needs one for CUDA 12.0 or later (release 525); \
         update the driver, or use the CPU"
    );
    Error::Unsupported { reason }
}
