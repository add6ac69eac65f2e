//! Woodlot's GPU runtime. It builds without CUDA, and finds the driver and NVRTC at run time.
//!
//! A [`Gpu`] is one device. It loads a [`Program`] (CUDA C++ source) as a [`Module`] of
//! [`Kernel`]s, compiling only what its cache lacks. A [`Stream`] orders the work: it allocates
//! [`Buffer`]s, copies, and launches kernels. A kernel takes one struct, declared with
//! [`device_struct!`], whose layout is checked when the kernel is compiled.
//!
//! ```no_run
//! use woodlot_gpu::{Gpu, Grid, Program, Ptr, device_struct};
//!
//! device_struct! {
//!     struct Args { items: Ptr<u32>, len: u32 }
//! }
//! const SOURCE: &str = r#"
//!     struct Args { unsigned* items; unsigned len; };
//!     extern "C" __global__ void twice(Args args) {
//!       if (threadIdx.x < args.len) args.items[threadIdx.x] *= 2;
//!     }"#;
//!
//! let gpu = Gpu::open(0)?;
//! let module = gpu.module(&Program::new("twice.cu", SOURCE).check::<Args>())?;
//! let stream = gpu.stream()?;
//! let items = stream.to_device(&[1, 2, 3])?;
//! let args = Args { items: items.ptr(), len: 3 };
//! // SAFETY: the kernel touches only the three items.
//! unsafe { stream.launch(&module.kernel("twice")?, Grid::new(1, 32), &args) }?;
//! assert_eq!(items.to_vec()?, [2, 4, 6]);
//! # Ok::<(), woodlot_gpu::Error>(())
//! ```

mod cache;
mod choice;
mod compiler;
mod context;
mod copy;
mod device;
mod driver;
mod error;
mod foreign;
mod launch;
mod layout;
#[doc(hidden)]
pub mod library;
mod link;
mod load;
mod memory;
mod module;
mod nvjitlink;
mod nvrtc;
mod pool;
mod profile;
mod program;
mod ptr;
mod range;
mod search;
mod staging;
mod stop_flag;
mod stream;
mod survey;
mod synchronize;
#[doc(hidden)]
pub mod tracing;

pub use choice::Device;
pub use device::{Gpu, Limits};
pub use error::{Error, Result};
pub use launch::{Argument, Grid};
pub use layout::Layout;
pub use memory::Buffer;
pub use module::{Kernel, Module};
pub use program::Program;
pub use ptr::Ptr;
pub use search::add_library_folder;
pub use stream::Stream;
// These serve woodlot's other crates, and may change in any release.
#[doc(hidden)]
pub use {
    choice::{Attempt, try_gpu},
    compiler::Compiler,
    copy::ask_for_huge_pages,
    layout::Field,
    range::Range,
    search::{Rejection, compile},
    stop_flag::StopFlag,
    survey::{DeviceSurvey, Survey, survey},
    synchronize::synchronize_all,
};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A major and a minor number: a CUDA release, or a compute capability.
pub type Version = (u32, u32);

/// Locks `mutex`. No update made under our locks can be left half done, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An environment variable's value, unless it is unset or empty.
fn setting(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Whether an environment variable is set to anything but 0.
fn flag(name: &str) -> bool {
    setting(name).is_some_and(|value| value != "0")
}
