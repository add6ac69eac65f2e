//! Builds rayon pools, after checking that their threads have memory to start in. The C library
//! ends the process if a new thread cannot allocate its own data.

use std::error::Error;
use std::io;
use std::sync::mpsc::sync_channel;

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::{Shortage, pages};

/// A thread's stack, and room to spare for what it allocates as it starts.
const START_BYTES: usize = 4 << 20;
/// The address space that glibc sets aside for a thread's heap, where there is room.
const HEAP_BYTES: usize = 64 << 20;

/// How many threads can run at once, which is what a job takes unless told otherwise.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The most of `threads`, but at least one, that `ulimit` leaves room for if each needs `bytes`.
pub fn threads_with_room(threads: usize, bytes: usize) -> usize {
    if threads < 2 || !pages::are_limited() {
        return threads;
    }
    // Each needs its bytes twice: to work in, and in reserve.
    let each = bytes.saturating_mul(2).saturating_add(START_BYTES + HEAP_BYTES);
    (2..=threads).rfind(|&count| pages::are_free(each.saturating_mul(count))).unwrap_or(1)
}

/// A pool for one job, so that a forked child never meets one that has lost its threads. If memory
/// is the cause, the error's kind is `OutOfMemory`.
pub fn pool(threads: usize) -> io::Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads.max(1));
    let pool = match pages::are_limited() {
        false => builder.build(),
        // An idle thread looks for work, which sets up the last of its data.
        true => (builder.spawn_handler(start_with_room).build())
            .inspect(|pool| drop(pool.broadcast(|_| rayon::yield_now()))),
    };
    pool.map_err(|error| {
        let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        io::Error::new(cause.map_or(io::ErrorKind::Other, io::Error::kind), error.to_string())
    })
}

/// Returns once the thread runs, so that the next one's room is measured after this one's is taken.
fn start_with_room(thread: ThreadBuilder) -> io::Result<()> {
    if !pages::are_free(START_BYTES) {
        return Err(Shortage::of(START_BYTES).into());
    }
    let (started, wait) = sync_channel::<()>(0);
    std::thread::Builder::new().spawn(move || {
        drop(started);
        thread.run();
    })?;
    let _ = wait.recv();
    Ok(())
}
