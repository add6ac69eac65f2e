//! Our use of CUPTI, from the start of CUDA until exit, or until the program wants it for itself.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::cupti::{self, Cupti};
use crate::process::Process;
use crate::system::Library;
use crate::wire::Problem;
use crate::{enter, loaded, lock, ranges, records};

/// Nsight Systems and Nsight Compute set these for the programs that they run.
const NSIGHT_VARIABLES: [&str; 2] = ["NSYS_PROFILING_SESSION_ID", "NV_NSIGHT_INJECTION_PORT_BASE"];

const DRIVER_DOMAIN: u32 = 1;
const RESOURCE_DOMAIN: u32 = 3;
const CONTEXT_CREATED: u32 = 1;

/// Set before CUPTI can call back.
pub static CUPTI: OnceLock<Cupti> = OnceLock::new();

pub struct Session {
    cupti: &'static Cupti,
    subscriber: usize,
}

pub fn start(process: &Process) -> Result<(), Problem> {
    if NSIGHT_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) {
        return Err(Problem::OtherProfiler);
    }
    let (library, cupti) = cupti::find()?;
    let cupti = CUPTI.get_or_init(|| cupti);
    let mut subscriber = 0;
    cupti.check((cupti.cuptiSubscribe)(&mut subscriber, called, 0))?;
    let session = Session { cupti, subscriber };
    session.enable()?;
    let mut slot = lock(&process.session);
    if process.has_ranges.load(Acquire) {
        session.watch_launches();
    }
    *slot = Some(session);
    drop(slot);
    yield_to_profilers(&library);
    Ok(())
}

impl Session {
    fn enable(&self) -> Result<(), Problem> {
        let Self { cupti, subscriber } = *self;
        cupti.check((cupti.cuptiActivityRegisterCallbacks)(records::lend, records::take_back))?;
        // Should this fail, the first record tells the same.
        (cupti.cuptiEnableCallback)(1, subscriber, RESOURCE_DOMAIN, CONTEXT_CREATED);
        records::KINDS
            .into_iter()
            .try_for_each(|kind| cupti.check((cupti.cuptiActivityEnable)(kind)))
    }

    /// Has each call that gives the GPU work report to `called`. The runtime's go through these.
    fn watch_launches(&self) {
        const MOST_FUNCTIONS: u32 = 2048;
        const FAMILIES: [&[u8]; 4] = [b"cuLaunch", b"cuGraphLaunch", b"cuMemcpy", b"cuMemset"];
        for id in 1..MOST_FUNCTIONS {
            let name =
                cupti::text(|name| (self.cupti.cuptiGetCallbackName)(DRIVER_DOMAIN, id, name));
            let name = name.unwrap_or_default().to_bytes();
            if FAMILIES.iter().any(|family| name.starts_with(family)) {
                (self.cupti.cuptiEnableCallback)(1, self.subscriber, DRIVER_DOMAIN, id);
            }
        }
    }

    /// An unforced flush leaves the buffers that hold unfinished work.
    fn flush(&self, forced: bool) {
        (self.cupti.cuptiActivityFlushAll)(forced.into());
        let mut dropped = 0;
        (self.cupti.cuptiActivityGetNumDroppedRecords)(0, 0, &mut dropped);
        lock(&Process::get().records).outbox.dropped += dropped as u64;
    }
}

impl Drop for Session {
    /// Leaves CUPTI free for another user, and holding none of our buffers.
    fn drop(&mut self) {
        for kind in records::KINDS {
            (self.cupti.cuptiActivityDisable)(kind);
        }
        self.flush(true);
        (self.cupti.cuptiUnsubscribe)(self.subscriber);
    }
}

/// Has CUPTI hand over its records; unfinished ones too, if it is the `last` time.
pub fn flush(process: &Process, last: bool) {
    if let Some(session) = &*lock(&process.session)
        && !process.finished.load(Acquire)
    {
        session.flush(last);
    }
}

/// Ends the session, and returns whether there was one. CUPTI is not safe to call during an exit.
pub fn stop(process: &Process) -> bool {
    let mut session = lock(&process.session);
    !process.exiting.load(Acquire) && session.take().is_some()
}

/// Called as a range opens. A program pays for tying launches to ranges only from its first one.
pub fn expect_ranges(process: &Process) {
    if !process.has_ranges.load(Acquire) {
        let session = lock(&process.session);
        if !process.has_ranges.load(Acquire) {
            session.as_ref().map(Session::watch_launches);
            process.has_ranges.store(true, Release);
        }
    }
}

pub fn note_context(process: &Process) {
    if !process.has_context.swap(true, AcqRel) {
        process.wake_courier();
    }
}

/// `CUpti_CallbackData`.
#[repr(C)]
struct Call {
    is_return: u32,
    unused: [u64; 7],
    correlation: u32,
}

unsafe extern "C" fn called(_: usize, domain: u32, _: u32, data: *const c_void) {
    if domain == RESOURCE_DOMAIN {
        enter(note_context);
    } else if domain == DRIVER_DOMAIN {
        // SAFETY: that is what this domain passes.
        let call = unsafe { &*data.cast::<Call>() };
        if call.is_return == 0 {
            enter(|process| ranges::note_launch(process, call.correlation));
        }
    }
}

/// The functions with which a profiler takes CUPTI over.
const TAKEOVERS: [&CStr; 7] = [
    c"cuptiSubscribe",
    c"cuptiSubscribe_v2",
    c"cuptiActivityRegisterCallbacks",
    c"cuptiActivityRegisterTimestampCallback",
    c"cuptiActivitySetAttribute",
    c"cuptiActivityEnable",
    c"cuptiFinalize",
];

static REAL: [AtomicUsize; TAKEOVERS.len()] = [const { AtomicUsize::new(0) }; _];

/// Fits each of them, since none takes more than four arguments, all of them in registers.
type Takeover = extern "C" fn(usize, usize, usize, usize) -> c_int;

/// CUPTI would refuse a second user, such as torch.profiler, or mix its records with ours, and
/// does not tell the first. So the program's calls are sent through `give_way`.
fn yield_to_profilers(library: &Library) {
    extern "C" fn give_way<const N: usize>(a: usize, b: usize, c: usize, d: usize) -> c_int {
        enter(|process| stop(process).then(|| process.tell(Problem::OtherProfiler)));
        // SAFETY: it was stored before this function was handed out.
        unsafe { std::mem::transmute::<usize, Takeover>(REAL[N].load(Relaxed))(a, b, c, d) }
    }
    #[rustfmt::skip]
    let ours: [Takeover; TAKEOVERS.len()] = [
        give_way::<0>, give_way::<1>, give_way::<2>, give_way::<3>, give_way::<4>, give_way::<5>,
        give_way::<6>,
    ];

    let mut redirects = Vec::new();
    for ((name, real), ours) in TAKEOVERS.into_iter().zip(&REAL).zip(ours) {
        // SAFETY: any function has an address.
        if let Some(address) = unsafe { library.function(name) } {
            real.store(address, Release);
            loaded::redirect_export(address, ours as usize);
            redirects.push((name, ours as usize));
        }
    }
    loaded::redirect_imports(&redirects);
}
