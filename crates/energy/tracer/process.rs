//! The tracer's state in one process. A forked child resets it, and an exit flushes it.

use std::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::cupti::Subscriber;
use crate::loaded;
use crate::ranges::Ranges;
use crate::records::{Buffers, Records};
use crate::replay::Replay;
use crate::system::{self, Library};
use crate::threads::lock;
use crate::wire::{Message, Problem};

/// The longest that an exit waits for a replay to end, and then for the last records to be sent.
const EXIT_WAIT: Duration = Duration::from_secs(3);

/// Everything that a forked child must not inherit, since it lacks the threads that hold the locks.
#[derive(Default)]
pub struct Process {
    pub id: u32,
    /// Held around every call that controls CUPTI.
    pub subscriber: Mutex<Option<Subscriber>>,
    pub buffers: Mutex<Buffers>,
    pub records: Mutex<Records>,
    pub ranges: Mutex<Ranges>,
    pub replay: Replay,
    pub sender: OnceLock<Thread>,
    /// The sender's socket, or 0.
    pub socket: AtomicI32,
    /// The driver has finished starting.
    pub has_context: AtomicBool,
    pub has_ranges: AtomicBool,
    pub exiting: AtomicBool,
    /// The sender has nothing more to do, or its time is up.
    pub finished: AtomicBool,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

impl Process {
    pub fn get() -> &'static Self {
        Self::existing().unwrap_or_else(|| {
            static PREPARED: AtomicBool = AtomicBool::new(false);
            if !PREPARED.swap(true, AcqRel) {
                // This library has its own copy of `std`, so the program's hook is not touched.
                panic::set_hook(Box::new(|_| {}));
                system::pthread_atfork(0, 0, start_afresh);
            }
            let new = Box::into_raw(Box::new(Self { id: std::process::id(), ..Self::default() }));
            let first = CURRENT.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire);
            // SAFETY: none is ever freed.
            unsafe { &*first.err().unwrap_or(new) }
        })
    }

    fn existing() -> Option<&'static Self> {
        // SAFETY: none is ever freed.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    /// Tells the user why the process is not traced.
    pub fn tell(&self, problem: Problem) {
        lock(&self.records).outbox.put(&Message::Problem(problem));
    }

    pub fn wake_sender(&self) {
        self.sender.get().map(Thread::unpark);
    }
}

/// Runs the body of a function that C calls. A panic only ends the call.
pub fn enter<T: Default>(body: impl FnOnce(&'static Process) -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(|| body(Process::get()))).unwrap_or_default()
}

/// Runs in a forked child. One forked before CUDA started can go on to be traced by itself.
extern "C" fn start_afresh() {
    let socket = Process::existing().map_or(0, |parent| parent.socket.load(Acquire));
    CURRENT.store(ptr::null_mut(), Release);
    if socket != 0 {
        // SAFETY: its owner, the sender, does not exist in the child.
        unsafe { system::close(socket) };
    }
}

static REAL_EXIT: OnceLock<extern "C" fn(c_int) -> !> = OnceLock::new();

/// Has the last records sent at `exit`, and at `_exit`, which Python's `multiprocessing` ends with.
pub fn finish_at_exit() {
    extern "C" fn finish_and_exit(status: c_int) {
        finish();
        REAL_EXIT.wait()(status)
    }

    system::atexit(finish);
    // SAFETY: that is its type, and glibc is never unloaded.
    let real = Library::find(c"libc.so.6").and_then(|libc| unsafe { libc.function(c"_exit") });
    if real.is_some_and(|real| REAL_EXIT.set(real).is_ok()) {
        let ours = finish_and_exit as *const () as usize;
        loaded::redirect_imports(&[(c"_exit", ours), (c"_Exit", ours)]);
    }
}

/// Waits for the sender's last round. It takes no lock, so a signal handler may call it.
extern "C" fn finish() {
    // A child of `vfork` shares its parent's memory.
    let own = |process: &Process| process.id == std::process::id();
    if Process::existing().is_some_and(|process| own(process) && process.sender.get().is_some()) {
        enter(|process| {
            let wait_until = |is_done: &dyn Fn() -> bool| {
                let start = Instant::now();
                while !is_done() && start.elapsed() < EXIT_WAIT {
                    thread::sleep(Duration::from_millis(1));
                }
            };
            process.replay.end();
            wait_until(&|| !process.replay.is_under_way());
            process.exiting.store(true, Release);
            process.wake_sender();
            wait_until(&|| process.finished.load(Acquire));
            process.finished.store(true, Release);
        });
    }
}
