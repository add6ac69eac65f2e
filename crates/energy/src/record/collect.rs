//! Reads the tracer's messages, with one thread for each traced process.

use std::collections::HashSet;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::environment::rank;
use super::replay::{GpuUsers, Replayer};
use super::wire::{self, Message, Problem};
use crate::profile::{
    Direction, Gap, GpuId, Memory, Operation, OperationId, RangeId, Recorder, Work,
};
use crate::readings::{Span, now};

/// How often we look for new processes.
const POLL: Duration = Duration::from_millis(10);
/// How long the processes that outlive the program get to send what they did during it.
const GRACE: Duration = Duration::from_millis(300);

pub struct Collector {
    shared: Arc<Mutex<Shared>>,
    /// Dropped to say that the program has ended.
    running: Sender<()>,
    thread: JoinHandle<()>,
}

pub struct Collected {
    pub recorder: Recorder,
    /// The UUIDs of the GPUs that did work, if that is known of every process.
    pub used: Option<HashSet<String>>,
}

impl Collected {
    pub fn nothing(gap: Gap) -> Self {
        let mut recorder = Recorder::new();
        recorder.gap(gap);
        Self { recorder, used: None }
    }
}

#[derive(Default)]
struct Shared {
    recorder: Recorder,
    used: HashSet<String>,
    has_problem: bool,
    /// We no longer listen to the processes that are left.
    hung_up: bool,
    /// Why we had no CUPTI to offer.
    no_cupti: Option<Gap>,
    /// Set if replay was asked for.
    users: Option<GpuUsers>,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Collector {
    pub fn start(socket: &Path, no_cupti: Option<Gap>, replay: bool) -> io::Result<Self> {
        let listener = UnixListener::bind(socket)?;
        listener.set_nonblocking(true)?;
        let users = replay.then(GpuUsers::default);
        let shared = Arc::new(Mutex::new(Shared { no_cupti, users, ..Shared::default() }));
        let ((running, ended), theirs) = (mpsc::channel(), shared.clone());
        let thread = thread::Builder::new().spawn(move || listen(&listener, &ended, &theirs))?;
        Ok(Self { shared, running, thread })
    }

    pub fn note(&self, gap: Gap) {
        lock(&self.shared).recorder.gap(gap);
    }

    pub fn finish(self) -> Collected {
        drop(self.running);
        // After a panic, which has been printed, what was collected is still worth having.
        let _ = self.thread.join();
        let Shared { mut recorder, used, has_problem, .. } =
            std::mem::take(&mut *lock(&self.shared));
        let is_blank = used.is_empty() && !has_problem;
        if is_blank && rank().is_some() {
            // A merged report leaves this out if another rank did work.
            recorder.gap(Gap::NoCuda);
        } else if is_blank {
            recorder.gap(Gap::Other(
                "No GPU work was traced. The program gave the GPU none, ran it under another \
                 profiler, or ran it where woodlot's variables do not reach, as in a container or \
                 on another machine."
                    .into(),
            ));
        }
        Collected { recorder, used: (!has_problem).then_some(used) }
    }
}

fn listen(listener: &UnixListener, ended: &Receiver<()>, shared: &Mutex<Shared>) {
    thread::scope(|scope| {
        let (mut open, mut count, mut end) = (Vec::<Weak<UnixStream>>::new(), 0, None);
        while end.is_none_or(|end: Instant| !open.is_empty() && end.elapsed() < GRACE) {
            match end {
                Some(_) => thread::sleep(POLL / 10),
                None if ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) => {}
                None => end = Some(Instant::now()),
            }
            while let Ok((socket, _)) = listener.accept() {
                count += 1;
                let socket = Arc::new(socket);
                open.push(Arc::downgrade(&socket));
                let process = Process { number: count, ..Process::default() };
                let read = move || process.read(&socket, shared);
                if let Err(cause) = thread::Builder::new().spawn_scoped(scope, read) {
                    lock(shared).problem(Problem::Failed(cause.to_string()));
                }
            }
            open.retain(|socket| socket.strong_count() > 0);
        }
        // What has been sent can still be read.
        lock(shared).hung_up = true;
        for socket in open.iter().filter_map(Weak::upgrade) {
            let _ = socket.shutdown(Shutdown::Read);
        }
    });
}

impl Shared {
    fn problem(&mut self, problem: Problem) {
        self.has_problem = true;
        self.recorder.gap(match problem {
            Problem::NoCupti => self.no_cupti.clone().unwrap_or(Gap::NoCupti),
            Problem::OtherProfiler => Gap::OtherProfiler,
            Problem::UnknownVersion(version) => Gap::UnknownVersion(version),
            Problem::Failed(cause) => Gap::Other(format!("Kernels were not traced: {cause}.")),
        });
    }
}

/// What one process's numbers stand for.
#[derive(Default)]
struct Process {
    /// Counts processes in the order that they started CUDA.
    number: u32,
    /// Each one's UUID, and its id once it has done work.
    gpus: Vec<(String, Option<GpuId>)>,
    kernels: Vec<OperationId>,
    ranges: Vec<RangeId>,
    replayer: Replayer,
    /// It has sent all that it ever will.
    is_done: bool,
}

impl Process {
    fn read(mut self, socket: &UnixStream, shared: &Mutex<Shared>) {
        let (mut messages, mut text) = (BufReader::with_capacity(1 << 16, socket), Vec::new());
        while let Ok(message) = Message::read(&mut messages, &mut text) {
            let mut shared = lock(shared);
            if self.take(message, &mut shared).is_none() {
                shared.recorder.dropped(1);
            }
            drop(shared);
            self.replayer.send(socket);
        }
        let shared = &mut *lock(shared);
        if let Some(start) = self.replayer.pausing {
            self.pause(Span { start, end: now() }, &mut shared.recorder);
        }
        for (key, replay) in self.replayer.replays() {
            if let Some(&(_, Some(gpu))) = self.gpus.get(key.gpu as usize) {
                shared.recorder.add_replay(gpu, self.kernels[key.kernel as usize], replay);
            }
        }
        match (self.is_done, shared.hung_up) {
            (true, _) => {}
            (false, false) => shared.recorder.gap(Gap::Killed),
            (false, true) => shared.recorder.gap(Gap::Other(
                "A process that the program started was still running when it ended. Its later \
                 work is not counted."
                    .into(),
            )),
        }
    }

    /// Fails on a record that names something unknown.
    fn take(&mut self, message: Message, shared: &mut Shared) -> Option<()> {
        let recorder = &mut shared.recorder;
        let text = String::from_utf8_lossy;
        match message {
            Message::Gpu(uuid) => self.gpus.push((spell(uuid), None)),
            Message::Kernel(name) => {
                if shared.users.is_some() {
                    self.replayer.names.push(name.into());
                }
                self.kernels.push(recorder.operation(&Operation::Kernel(text(name).into())));
            }
            Message::Range { name, parent } => {
                self.ranges.push(recorder.range(self.range(parent), &text(name)));
            }
            Message::Span { range, thread, start, end } => {
                recorder.add_range(self.range(range)?, Span { start, end }, self.number, thread);
            }
            Message::Operation(mut whole) => {
                if let Some(wait) = self.replayer.wait_in(Span { start: whole.start, end: whole.end }) {
                    self.pause(wait, recorder);
                    whole.start += wait.end - wait.start;
                }
                let wire::Operation { work, gpu, stream, range, start, end } = whole;
                let (operation, bytes) = match work {
                    wire::Work::Kernel { name, .. } => (*self.kernels.get(name as usize)?, 0),
                    wire::Work::Copy { kinds, bytes } => (recorder.operation(&copy(kinds)), bytes),
                    wire::Work::Memset { bytes } => (recorder.operation(&Operation::Memset), bytes),
                };
                let (uuid, id) = self.gpus.get_mut(gpu as usize)?;
                let gpu = *id.get_or_insert_with(|| {
                    shared.used.insert(uuid.clone());
                    recorder.gpu(uuid)
                });
                let (range, span, process) = (self.range(range), Span { start, end }, self.number);
                recorder.add(Work { gpu, operation, range, span, bytes, process, stream });
                if let Some(users) = &mut shared.users {
                    let is_alone = users.is_alone(gpu, process, end);
 self.replayer.watch(&whole, is_alone, users.gpus());
                }
            }
            Message::Dropped(records) => recorder.dropped(records),
            Message::Problem(problem) => {
                self.is_done = true;
                shared.problem(problem);
            }
            Message::Done => self.is_done = true,
            Message::Pause { start, end } => {
self.replayer.pausing = None;
self.pause(Span { start, end }, recorder);
}
            Message::Unrestored => recorder.gap(Gap::Other(
                "After a replay, the program's GPU memory could not be confirmed to be as it was. Do \
                 not rely on this run's results; run it without --replay."
                    .into(),
            )),
            answer => self.replayer.take(answer)?,
        }
        Some(())
    }

    /// A process that is held up leaves all its GPUs without work.
    fn pause(&self, span: Span, recorder: &mut Recorder) {
        self.gpus.iter().filter_map(|gpu| gpu.1).for_each(|gpu| recorder.add_pause(gpu, span));
    }

    fn range(&self, number: u32) -> Option<RangeId> {
        self.ranges.get((number as usize).checked_sub(1)?).copied()
    }
}

/// As NVML does.
fn spell(uuid: u128) -> String {
    let mut text = format!("GPU-{uuid:032x}");
    for place in [24, 20, 16, 12] {
        text.insert(place, '-');
    }
    text
}

/// From a `CUpti_ActivityMemcpyKind` and two `CUpti_ActivityMemoryKind`s. CUDA's arrays count as
/// device memory.
fn copy([direction, memories @ ..]: [u8; 3]) -> Operation {
    let direction = match direction {
        1 | 3 => Direction::ToDevice,
        2 | 4 => Direction::ToHost,
        5..=8 => Direction::OnDevice,
        10 => Direction::Peer,
        _ => Direction::Other,
    };
    let memory = match memories {
        [1, _] | [_, 1] => Memory::Pageable,
        [2, _] | [_, 2] => Memory::Pinned,
        _ => Memory::Other,
    };
    Operation::Copy(direction, memory)
}
