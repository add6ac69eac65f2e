//! Removes unfinished files when a signal ends the process.
//!
//! A handler is set only while there is a draft, and only for a signal that would end the process
//! at once. A program with a handler of its own goes on, and its draft is dropped as usual.

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};

/// Keeps a file on the list of those that a signal, or [`abandon`], removes.
pub struct Listed(Option<usize>);

const SIGNALS: [c_int; 5] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGXFSZ];

/// Each path belongs to whoever swaps it out.
static DRAFTS: [AtomicPtr<c_char>; 64] = [const { AtomicPtr::new(null_mut()) }; 64];
/// A forked child has its parent's list, and must leave those files alone.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// It does not allocate or lock, so a signal handler may call it.
fn remove_drafts() {
    let paths = DRAFTS.iter().filter(|_| PROCESS.load(SeqCst) == std::process::id());
    for path in paths.map(|slot| slot.swap(null_mut(), SeqCst)).filter(|path| !path.is_null()) {
        // SAFETY: the path is a C string, and is now ours.
        unsafe { libc::unlink(path) };
    }
}

/// Removes every unfinished file and ends the process, with no exit handler that could allocate.
pub fn abandon(status: i32) -> ! {
    remove_drafts();
    // SAFETY: it may be called at any time.
    unsafe { libc::_exit(status) }
}

extern "C" fn end(signal: c_int) {
    remove_drafts();
    // SAFETY: both calls may be made from a handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn handler() -> libc::sighandler_t {
    end as extern "C" fn(c_int) as libc::sighandler_t
}

fn replace_handlers(from: libc::sighandler_t, to: libc::sighandler_t) {
    for signal in SIGNALS {
        // SAFETY: zeros are a valid `sigaction`, and `to` is a valid handler.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == from
            {
                libc::signal(signal, to);
            }
        }
    }
}

impl Listed {
    pub fn new(path: &Path) -> Self {
        let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return Self(None) };
        if PROCESS.swap(std::process::id(), SeqCst) != std::process::id() {
            DRAFTS.iter().for_each(|slot| slot.store(null_mut(), SeqCst));
        }
        let take = |slot: &AtomicPtr<_>| {
            slot.compare_exchange(null_mut(), path.as_ptr().cast_mut(), SeqCst, SeqCst).is_ok()
        };
        let slot =
            DRAFTS.iter().position(take).inspect(|_| replace_handlers(libc::SIG_DFL, handler()));
        if slot.is_some() {
            let _owned_by_the_slot = path.into_raw();
        }
        Self(slot)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let path = self.0.map_or(null_mut(), |slot| DRAFTS[slot].swap(null_mut(), SeqCst));
        if !path.is_null() {
            // SAFETY: it came from `into_raw`, and is now ours.
            drop(unsafe { CString::from_raw(path) });
        }
        if DRAFTS.iter().all(|slot| slot.load(SeqCst).is_null()) {
            replace_handlers(handler(), libc::SIG_DFL);
        }
    }
}
