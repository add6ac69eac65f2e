//! Loads CUPTI, and declares the functions of it that the tracer calls.
//!
//! These bindings are our own because `build.rs` compiles the tracer with plain `rustc`, so it can
//! use no crate, and because they must bind to whichever CUPTI the program has already loaded.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStringExt;

use crate::loaded;
use crate::system::Library;
use crate::wire::{self, Problem};

pub type Requested = extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub type Completed = unsafe extern "C" fn(usize, u32, *mut u8, usize, usize);
pub type Callback = unsafe extern "C" fn(usize, u32, u32, *const c_void);

pub const DRIVER_DOMAIN: u32 = 1;
/// No function of the driver has a higher number.
pub const MOST_FUNCTIONS: u32 = 2048;
pub const RESOURCE_DOMAIN: u32 = 3;
pub const CONTEXT_CREATED: u32 = 1;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Cupti {
            $(pub $name: extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Cupti {
            fn of(library: &Library) -> Option<Self> {
                // SAFETY: the types are NVIDIA's own.
                Some(unsafe {
                    Self { $($name: library.function(&CString::new(stringify!($name)).ok()?)?,)* }
                })
            }
        }
    };
}

functions! {
    cuptiGetVersion(&mut u32);
    cuptiGetResultString(c_int, &mut *const c_char);
    cuptiGetCallbackName(u32, u32, &mut *const c_char);
    cuptiSubscribe(&mut usize, Callback, usize);
    cuptiUnsubscribe(usize);
    cuptiEnableCallback(u32, usize, u32, u32);
    cuptiActivityRegisterCallbacks(Requested, Completed);
    cuptiActivityEnable(u32);
    cuptiActivityDisable(u32);
    cuptiActivityFlushAll(u32);
    cuptiActivityGetNextRecord(*mut u8, usize, &mut *const u8);
    cuptiActivityGetNumDroppedRecords(usize, u32, &mut usize);
}

/// A subscription to CUPTI's callbacks. A process can have only one.
#[derive(Clone, Copy)]
pub struct Subscriber {
    pub cupti: &'static Cupti,
    pub handle: usize,
}

/// The program's own CUPTI if it has one, since a process must never hold two; or else the
/// launcher's. It is never unloaded.
pub fn find() -> Result<(ManuallyDrop<Library>, Cupti), Problem> {
    let is_cupti = |path: &CString| {
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next();
        file.is_some_and(|file| file.starts_with(b"libcupti.so") || file.starts_with(b"libcupti-"))
    };
    let offered = || CString::new(std::env::var_os(wire::CUPTI_VARIABLE)?.into_vec()).ok();
    let path = loaded::paths().find(is_cupti).or_else(offered).ok_or(Problem::NoCupti)?;
    let unusable = || Problem::Failed(format!("{} could not be loaded", path.to_string_lossy()));
    let library = Library::load(&path).ok_or_else(unusable)?;
    let cupti = Cupti::of(&library).ok_or_else(unusable)?;

    let mut version = 0;
    cupti.check((cupti.cuptiGetVersion)(&mut version))?;
    wire::release(version).ok_or(Problem::UnknownVersion(version))?;
    Ok((ManuallyDrop::new(library), cupti))
}

impl Cupti {
    /// Turns a status into a result.
    pub fn check(&self, status: c_int) -> Result<(), Problem> {
        const NOT_INITIALIZED: c_int = 15;
        const MULTIPLE_SUBSCRIBERS: c_int = 39;
        let hint = match status {
            0 => return Ok(()),
            MULTIPLE_SUBSCRIBERS => return Err(Problem::OtherProfiler),
            NOT_INITIALIZED => ", as it does when the driver is too old for it",
            _ => "",
        };
        let name = text(|name| (self.cuptiGetResultString)(status, name));
        let name =
            name.map_or_else(|| format!("error {status}"), |name| name.to_string_lossy().into());
        Err(Problem::Failed(format!("CUPTI answered {name}{hint}")))
    }
}

/// The constant string that one of CUPTI's functions gives.
pub fn text(get: impl FnOnce(&mut *const c_char) -> c_int) -> Option<&'static CStr> {
    let mut text = std::ptr::null();
    // SAFETY: on success it points at a static C string.
    (get(&mut text) == 0 && !text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}
