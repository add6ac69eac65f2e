//! The library that CUDA and NVTX load into a traced program. `build.rs` compiles it with no
//! dependencies, and it is embedded in the *launcher*: the woodlot that runs the program.
//!
//! When CUDA starts, the tracer opens a `session` with CUPTI, whose `records` go into an `outbox`.
//! NVTX calls into `nvtx`, which keeps the open `ranges`. The `sender`, a thread of our own, sends
//! both to the launcher in the format of `wire`. All this state belongs to one `process`.
//!
//! Tracing must not change how the program behaves. Nothing here prints or lets a panic out, and
//! the program's threads wait for the launcher only at exit. Only `replay`, if it is asked for, holds them up.
#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

mod cupti;
mod loaded;
mod nvtx;
mod outbox;
mod paths;
mod process;
mod ranges;
mod records;
mod replay;
mod sender;
mod session;
mod system;
mod threads;
mod wire;

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use process::enter;

/// The driver calls this once, as it starts.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    enter(|process| {
        let Some(socket) = std::env::var_os(wire::SOCKET_VARIABLE) else { return };
        if process.sender.get().is_some() || sender::start(process, socket.into()).is_err() {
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
