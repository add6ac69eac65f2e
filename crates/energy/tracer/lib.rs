//! The library that CUDA and NVTX load into a traced program. `build.rs` compiles it, with no
//! dependencies, and the launcher carries it.
//!
//! CUDA starts a `session` with CUPTI, whose `records` go into an outbox. NVTX calls into `nvtx`,
//! which keeps the open `ranges`. The `courier`, a thread of our own, sends both to the launcher
//! in the format of `wire`.
//!
//! The program must not be able to tell: nothing here prints, lets a panic out, or makes one of
//! the program's threads wait for the launcher before it exits.
#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

mod courier;
mod cupti;
mod loaded;
mod nvtx;
mod paths;
mod process;
mod ranges;
mod records;
mod session;
mod system;
mod wire;

use std::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use process::Process;

/// The driver calls this once, as it starts.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    enter(|process| {
        let Some(socket) = std::env::var_os(wire::SOCKET_VARIABLE) else { return };
        if process.courier.get().is_some() || courier::start(process, socket.into()).is_err() {
            return;
        }
        if let Err(problem) = session::start(process) {
            process.tell(problem);
        }
        if process.finished.load(Ordering::Acquire) {
            // The launcher had gone before the session began.
            session::stop(process);
        }
        // Exit handlers run last to first, so this one runs while CUPTI is still whole.
        process::finish_at_exit();
    });
    1
}

/// Runs the body of a function that C calls. A panic only ends the call.
fn enter<T: Default>(body: impl FnOnce(&'static Process) -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(|| body(Process::get()))).unwrap_or_default()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
