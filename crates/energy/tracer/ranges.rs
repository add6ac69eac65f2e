//! The open NVTX ranges, and the range of each launch.
//!
//! A range lies in the newest one that its thread has open, and is known by that whole path. A
//! launch belongs to its thread's newest range. A thread that has none, such as the one that runs
//! PyTorch's backward pass, is taken to work for the newest range of the process.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::outbox::Outbox;
use crate::paths::{Path, Paths};
use crate::system::{self, now};
use crate::wire::Message;

/// Past this many, the oldest is closed: some programs never close theirs.
const MAX_OPEN: usize = 1024;

/// How a range will be closed.
#[derive(Clone, Copy, PartialEq)]
pub enum Closer {
    /// By a pop on its thread, in this domain.
    Pop(&'static CStr),
    /// By this number, from any thread.
    End(u64),
}

struct Open {
    name: Vec<u8>,
    closer: Closer,
    thread: Thread,
    start: u64,
    path: Path,
}

#[derive(Default)]
pub struct Ranges {
    pub outbox: Outbox,
    /// Oldest first.
    open: Vec<Open>,
    paths: Paths,
    strings: HashSet<&'static CStr>,
}

/// Counts the changes to the open ranges, so that a launch seldom needs their lock.
static CHANGES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The range of this thread's launches, and the count of changes that it holds for.
    static CURRENT: Cell<(u32, u64)> = const { Cell::new((0, 0)) };
    static THREAD: Cell<Option<Thread>> = const { Cell::new(None) };
}

impl Ranges {
    pub fn open(&mut self, name: Vec<u8>, closer: Closer) {
        if self.open.len() == MAX_OPEN {
            self.close_at(0);
        }
        let (thread, path) = (Thread::current(), Path::default());
        self.open.push(Open { name, closer, thread, start: now(), path });
        self.place(self.open.len() - 1);
        CHANGES.fetch_add(1, Relaxed);
    }

    /// Returns whether there was such a range.
    pub fn close(&mut self, closer: Closer) -> bool {
        let index = self.closed_by(closer).next_back();
        index.map(|index| self.close_at(index)).is_some()
    }

    /// The open ranges that this thread would close with `closer`.
    pub fn closed_by(&self, closer: Closer) -> impl DoubleEndedIterator<Item = usize> {
        let (anywhere, thread) = (matches!(closer, Closer::End(_)), Thread::current());
        (0..self.open.len()).filter(move |&index| {
            (anywhere || self.open[index].thread == thread) && self.open[index].closer == closer
        })
    }

    pub fn close_all(&mut self) {
        (0..self.open.len()).rev().for_each(|index| self.close_at(index));
    }

    fn close_at(&mut self, index: usize) {
        let Open { thread, start, path, .. } = self.open.remove(index);
        let (range, end) = (path.number, now());
        // One that counts as part of its parent has no span of its own.
        if self.parent(index, thread).number != range {
            self.outbox.offer(&Message::Span { range, thread: thread.number, start, end });
        }
        // Ranges may overlap, and those that lay in this one no longer do.
        for later in index..self.open.len() {
            if self.open[later].thread == thread {
                self.place(later);
            }
        }
        CHANGES.fetch_add(1, Relaxed);
    }

    /// Works out the path of an open range.
    fn place(&mut self, index: usize) {
        let Open { ref name, closer, thread, .. } = self.open[index];
        let parent = self.parent(index, thread);
        // Overlapping ranges of one name, such as requests in flight, lie side by side.
        if let Some(twin) = self.newest(index, thread).filter(|twin| twin.name == *name)
            && matches!((closer, twin.closer), (Closer::End(_), Closer::End(_)))
        {
            self.open[index].path = twin.path;
            return;
        }
        self.open[index].path = self.paths.below(parent, name, &mut self.outbox);
    }

    /// Of the first `count` open ranges, the newest that is the thread's own.
    fn newest(&self, count: usize, thread: Thread) -> Option<&Open> {
        self.open[..count].iter().rfind(|open| open.thread == thread)
    }

    fn parent(&self, index: usize, thread: Thread) -> Path {
        let caller = || self.open[..index].iter().rfind(|open| !open.thread.is_autograd);
        let parent = self.newest(index, thread).or_else(|| caller().filter(|_| thread.is_autograd));
        parent.map_or_else(Path::default, |open| open.path)
    }

    /// A copy of `text` that is never freed, so that it outlasts a fork too.
    pub fn keep(&mut self, text: CString) -> &'static CStr {
        self.strings.get(text.as_c_str()).copied().unwrap_or_else(|| {
            let kept = &*Box::leak(text.into_boxed_c_str());
            self.strings.insert(kept);
            kept
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Thread {
    number: u32,
    /// It runs PyTorch's backward pass for a thread that waits, so its ranges lie in that one's.
    is_autograd: bool,
}

impl Thread {
    fn current() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        THREAD.get().unwrap_or_else(|| {
            let mut name = [0u8; 16];
            // SAFETY: a thread's name takes at most 16 bytes.
            unsafe { system::prctl(system::PR_GET_NAME, name.as_mut_ptr()) };
            let is_autograd = name.starts_with(b"pt_autograd");
            let thread = Self { number: NEXT.fetch_add(1, Relaxed), is_autograd };
            THREAD.set(Some(thread));
            thread
        })
    }
}

/// Recent launches' correlation ids, each with its range. A record arrives long before its id's
/// place is used again; if not, the ids differ, and it has no range.
static LAUNCHES: [AtomicU64; 1 << 20] = [const { AtomicU64::new(0) }; _];

/// Runs on the launching thread at every launch, so it must be quick.
pub fn note_launch(correlation: u32, lock: impl FnOnce() -> MutexGuard<'static, Ranges>) {
    let (mut range, changes) = CURRENT.get();
    if changes != CHANGES.load(Relaxed) {
        let ranges = lock();
        let open = ranges.newest(ranges.open.len(), Thread::current()).or(ranges.open.last());
        range = open.map_or(0, |open| open.path.number);
        CURRENT.set((range, CHANGES.load(Relaxed)));
    }
    let entry = u64::from(correlation) << 32 | u64::from(range);
    LAUNCHES[correlation as usize % LAUNCHES.len()].store(entry, Relaxed);
}

pub fn of_launch(correlation: u32) -> u32 {
    let entry = LAUNCHES[correlation as usize % LAUNCHES.len()].load(Relaxed);
    if entry >> 32 == u64::from(correlation) { entry as u32 } else { 0 }
}
