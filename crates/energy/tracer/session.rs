//! Traces with CUPTI from the start of CUDA until exit, or until another profiler starts.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::cupti::{
    self, CONTEXT_CREATED, Cupti, DRIVER_DOMAIN, MOST_FUNCTIONS, RESOURCE_DOMAIN, Subscriber,
};
use crate::process::{Process, enter};
use crate::replay::Call;
use crate::system::Library;
use crate::threads::lock;
use crate::wire::Problem;
use crate::{loaded, ranges, records};

/// Nsight Systems and Nsight Compute set these for the programs that they run.
const NSIGHT_VARIABLES: [&str; 2] = ["NSYS_PROFILING_SESSION_ID", "NV_NSIGHT_INJECTION_PORT_BASE"];

/// Set before CUPTI can call back.
static CUPTI: OnceLock<Cupti> = OnceLock::new();

pub fn start(process: &Process) -> Result<(), Problem> {
    if NSIGHT_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) {
        return Err(Problem::OtherProfiler);
    }
    let (library, cupti) = cupti::find()?;
    let cupti = CUPTI.get_or_init(|| cupti);
    let mut handle = 0;
    cupti.check((cupti.cuptiSubscribe)(&mut handle, callback, 0))?;
    let subscriber = Subscriber { cupti, handle };
    let enabled = enable(subscriber).and_then(|()| process.replay.start(subscriber));
    enabled.inspect_err(|_| unsubscribe(subscriber))?;
    let mut slot = lock(&process.subscriber);
    if process.has_ranges.load(Acquire) {
        watch_launches(subscriber);
    }
    *slot = Some(subscriber);
    drop(slot);
    intercept_profilers(&library);
    Ok(())
}

fn enable(Subscriber { cupti, handle }: Subscriber) -> Result<(), Problem> {
    cupti.check((cupti.cuptiActivityRegisterCallbacks)(buffer_requested, buffer_completed))?;
    // Should this fail, the first record tells the same.
    (cupti.cuptiEnableCallback)(1, handle, RESOURCE_DOMAIN, CONTEXT_CREATED);
    records::KINDS.into_iter().try_for_each(|kind| cupti.check((cupti.cuptiActivityEnable)(kind)))
}

/// Has each call that gives the GPU work report to `callback`. The runtime's go through these.
fn watch_launches(Subscriber { cupti, handle }: Subscriber) {
    const PREFIXES: [&[u8]; 4] = [b"cuLaunch", b"cuGraphLaunch", b"cuMemcpy", b"cuMemset"];
    for id in 1..MOST_FUNCTIONS {
        let name = cupti::text(|name| (cupti.cuptiGetCallbackName)(DRIVER_DOMAIN, id, name));
        let name = name.unwrap_or_default().to_bytes();
        if PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            (cupti.cuptiEnableCallback)(1, handle, DRIVER_DOMAIN, id);
        }
    }
}

/// An unforced flush leaves the buffers that hold unfinished work.
fn flush_buffers(cupti: &Cupti, forced: bool) {
    (cupti.cuptiActivityFlushAll)(forced.into());
    let mut dropped = 0;
    (cupti.cuptiActivityGetNumDroppedRecords)(0, 0, &mut dropped);
    lock(&Process::get().records).outbox.dropped += dropped as u64;
}

/// Leaves CUPTI free for another user, and holding none of our buffers.
fn unsubscribe(Subscriber { cupti, handle }: Subscriber) {
    for kind in records::KINDS {
        (cupti.cuptiActivityDisable)(kind);
    }
    flush_buffers(cupti, true);
    (cupti.cuptiUnsubscribe)(handle);
}

/// Has CUPTI hand over its records; unfinished ones too, if it is the `last` time.
pub fn flush(process: &Process, last: bool) {
    if let Some(subscriber) = &*lock(&process.subscriber)
        && !process.finished.load(Acquire)
    {
        flush_buffers(subscriber.cupti, last);
    }
}

/// Ends the session, and returns whether there was one. CUPTI is not safe to call during an exit.
pub fn stop(process: &Process) -> bool {
    // A replay needs its callbacks to the end.
    process.replay.end();
    while process.replay.is_under_way() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let mut subscriber = lock(&process.subscriber);
    !process.exiting.load(Acquire) && subscriber.take().map(unsubscribe).is_some()
}

/// Called as a range opens. A program pays for tying launches to ranges only from its first one.
pub fn expect_ranges(process: &Process) {
    if !process.has_ranges.load(Acquire) {
        let subscriber = lock(&process.subscriber);
        if !process.has_ranges.load(Acquire) {
            subscriber.map(watch_launches);
            process.has_ranges.store(true, Release);
        }
    }
}

fn note_context(process: &Process) {
    if !process.has_context.swap(true, AcqRel) {
        process.wake_sender();
    }
}

/// If it gets no buffer, CUPTI drops records and counts them.
extern "C" fn buffer_requested(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    *most_records = 0;
    (*buffer, *size) = enter(|process| {
        note_context(process);
        lock(&process.buffers).lend()
    });
}

/// # Safety
/// `buffer` came from `buffer_requested`, and starts with `used` bytes of records.
unsafe extern "C" fn buffer_completed(_: usize, _: u32, buffer: *mut u8, size: usize, used: usize) {
    enter(|process| {
        let Some(cupti) = CUPTI.get().filter(|_| !buffer.is_null()) else { return };
        let (mut records, mut record) = (lock(&process.records), std::ptr::null());
        while used > 0 && (cupti.cuptiActivityGetNextRecord)(buffer, used, &mut record) == 0 {
            // SAFETY: CUPTI has just found it, and its version is one that we know.
            unsafe { records.add(record, &process.replay.log) };
        }
        drop(records);
        // SAFETY: as the caller promised.
        unsafe { lock(&process.buffers).take_back(buffer, size) };
    });
}

unsafe extern "C" fn callback(_: usize, domain: u32, id: u32, data: *const c_void) {
    if domain == RESOURCE_DOMAIN {
        enter(|process| {
            note_context(process);
            // SAFETY: that is what this domain passes.
            unsafe { process.replay.on_resource(id, data.cast()) };
        });
    } else if domain == DRIVER_DOMAIN {
        // SAFETY: that is what this domain passes.
        let call = unsafe { &*data.cast::<Call>() };
        enter(|process| {
            if call.is_return == 0 {
                ranges::note_launch(call.correlation, || lock(&process.ranges));
            }
            // SAFETY: CUPTI says which function it is.
            unsafe { process.replay.on_call(id, call) };
        });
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
/// does not tell the first. So the program's calls are sent through `stop_and_forward`.
fn intercept_profilers(library: &Library) {
    extern "C" fn stop_and_forward<const N: usize>(
        a: usize,
        b: usize,
        c: usize,
        d: usize,
    ) -> c_int {
        enter(|process| stop(process).then(|| process.tell(Problem::OtherProfiler)));
        // SAFETY: it was stored before this function was handed out.
        unsafe { std::mem::transmute::<usize, Takeover>(REAL[N].load(Relaxed))(a, b, c, d) }
    }
    #[rustfmt::skip]
    let ours: [Takeover; TAKEOVERS.len()] = [
        stop_and_forward::<0>, stop_and_forward::<1>, stop_and_forward::<2>, stop_and_forward::<3>, stop_and_forward::<4>, stop_and_forward::<5>,
        stop_and_forward::<6>,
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
