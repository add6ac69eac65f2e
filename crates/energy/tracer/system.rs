//! The parts of glibc that `std` lacks, since the tracer is built without crates such as `libc`.
//! The constants are the same on x86-64 and Arm.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::time::SystemTime;

pub const MSG_DONTWAIT: c_int = 0x40;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const SIG_BLOCK: c_int = 0;
pub const SIG_SETMASK: c_int = 2;
pub const PR_GET_NAME: c_int = 16;

/// `sigset_t`.
pub type Signals = [u64; 16];

unsafe extern "C" {
    pub safe fn atexit(handler: extern "C" fn()) -> c_int;
    pub safe fn getpagesize() -> c_int;
    pub safe fn pthread_atfork(before: usize, parent: usize, child: extern "C" fn()) -> c_int;
    pub safe fn pthread_sigmask(how: c_int, new: &Signals, old: Option<&mut Signals>) -> c_int;
    pub safe fn sigfillset(set: &mut Signals) -> c_int;
    pub fn close(file: c_int) -> c_int;
    pub fn mprotect(address: usize, bytes: usize, protection: c_int) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn recv(socket: c_int, data: *mut u8, bytes: usize, flags: c_int) -> isize;
    pub fn send(socket: c_int, data: *const u8, bytes: usize, flags: c_int) -> isize;
    pub fn wcslen(text: *const u32) -> usize;
    fn dlclose(library: NonNull<c_void>) -> c_int;
    fn dlopen(name: *const c_char, flags: c_int) -> Option<NonNull<c_void>>;
    fn dlsym(library: NonNull<c_void>, name: *const c_char) -> Option<NonNull<c_void>>;
}

/// Nanoseconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// A shared library, which stays loaded while this lives.
pub struct Library(NonNull<c_void>);

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

impl Library {
    pub fn load(name: &CStr) -> Option<Self> {
        // SAFETY: it is NVIDIA's, or one that the user named.
        unsafe { dlopen(name.as_ptr(), RTLD_LAZY) }.map(Self)
    }

    /// One that the program has loaded. If another thread is still loading it, this waits.
    pub fn find(name: &CStr) -> Option<Self> {
        // SAFETY: nothing new is loaded.
        unsafe { dlopen(name.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) }.map(Self)
    }

    /// # Safety
    /// `F` is the function's own type, or `usize`.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        // SAFETY: as the caller promised.
        unsafe { dlsym(self.0, name.as_ptr()).map(|found| std::mem::transmute_copy(&found)) }
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this gives up only our own hold on it.
        unsafe { dlclose(self.0) };
    }
}
