//! Asks one process for replays, and takes its answers.

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use super::answers::Answers;
use super::plan::{Key, Plan};
use crate::profile::{GpuId, Replay, SHARED_GPU};
use crate::readings::{MILLISECOND, Span, Time};
use crate::record::wire::{Message, Operation, Request, Work};

/// A process shares a GPU if another has given it work within this time.
const RECENT: Time = 2000 * MILLISECOND;
/// Work that ends this soon after a stall was waiting for a call that was held.
const RELEASE: Time = 20 * MILLISECOND;

/// When each process last gave each GPU work.
#[derive(Default)]
pub struct GpuUsers(HashMap<GpuId, HashMap<u32, Time>>);

impl GpuUsers {
    /// Notes work that ended `now`, and returns whether its process has the GPU to itself.
    pub fn is_alone(&mut self, gpu: GpuId, process: u32, now: Time) -> bool {
        let users = self.0.entry(gpu).or_default();
        users.insert(process, now);
        users.retain(|_, last| now.saturating_sub(*last) < RECENT);
        users.len() == 1
    }

    /// How many GPUs have had work.
    pub fn gpus(&self) -> usize {
        self.0.len()
    }
}

#[derive(Default)]
pub struct Replayer {
    /// The process's kernels, by its numbers for them.
    pub names: Vec<Vec<u8>>,
    plan: Plan,
    answers: Answers,
    /// Whether the process has each of its GPUs to itself.
    is_alone: HashMap<u32, bool>,
    stalls: Vec<Span>,
    /// The start of a pause that has not ended.
    pub pausing: Option<Time>,
    unsent: Vec<u8>,
}

impl Replayer {
    /// The stretch for which replay kept the work of `span` waiting, if it did.
    pub fn wait_in(&self, span: Span) -> Option<Span> {
        let released = |stall: &&Span| {
            span.start < stall.end && (stall.end..stall.end + RELEASE).contains(&span.end)
        };
        let stall = self.stalls.iter().find(released)?;
        Some(Span { start: stall.start.max(span.start), end: stall.end })
    }

    /// The program's processes have used so many `gpus` in all.
    pub fn watch(&mut self, operation: &Operation, is_alone: bool, gpus: usize) {
        let &Operation { work: Work::Kernel { name, size, in_graph }, gpu, start, end, .. } =
            operation
        else {
            return;
        };
        self.is_alone.insert(gpu, is_alone);
        if !is_alone {
            self.answers.disturb(gpu, end.saturating_sub(RECENT));
        }
        self.plan.add(Key { gpu, kernel: name, size }, Span { start, end }, in_graph);
        self.plan.choose(end).into_iter().for_each(|key| self.ask(key, gpus));
    }

    fn ask(&mut self, key: Key, gpus: usize) {
        let (number, launches) = (self.answers.expect(key), self.plan.launches(key));
        if launches.in_graphs > launches.calls / 2 {
            self.answers.conclude(number, "it runs in a graph");
        } else if !self.is_alone[&key.gpu] {
            self.answers.conclude(number, SHARED_GPU);
        } else {
            let available = woodlot_memory::short_of(usize::MAX).unwrap_or(0) as u64;
            let ranks = crate::record::environment::rank_and_size().map_or(1, |(_, ranks)| ranks);
            // The machine's other ranks, and our own other processes, may be asking for the same
            // memory. Only one replays on each GPU.
            let processes = (gpus + 1).saturating_sub(self.is_alone.len()).max(1) as u64;
            let host_room = available / 4 * 3 / u64::from(ranks.min(8)) / processes;
            let terms = Request { number, gpu: key.gpu, size: key.size, host_room };
            Message::Request { terms, kernel: &self.names[key.kernel as usize] }
                .write(&mut self.unsent);
        }
    }

    /// Sends what it can without waiting, since the process may itself be waiting to send.
    pub fn send(&mut self, socket: &UnixStream) {
        if self.unsent.is_empty() {
            return;
        }
        let (bytes, flags) = (&self.unsent, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
        // SAFETY: the call reads only `bytes`.
        let sent =
            unsafe { libc::send(socket.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), flags) };
        self.unsent.drain(..sent.max(0) as usize);
    }

    /// Fails on a message that is not replay's, or answers no request.
    pub fn take(&mut self, message: Message) -> Option<()> {
        match message {
            Message::Burst { request, part, start, end, repeats } => {
                self.answers.burst(request, part, Span { start, end }, repeats)
            }
            Message::Repeat { request, part, nanoseconds } => {
                self.answers.repeat(request, part, nanoseconds)
            }
            Message::Answer { request, refusal } => {
                self.answers.conclude(request, &String::from_utf8_lossy(refusal))
            }
            Message::Pausing { start } => {
                self.pausing = Some(start);
                Some(())
            }
            Message::Stall { start, end } => {
                // The call that the work waits for may be held for a replay of its own.
                let last = self.stalls.pop_if(|last| start < last.end + RELEASE);
                self.stalls.push(Span { start: last.map_or(start, |last| last.start), end });
                Some(())
            }
            _ => None,
        }
    }

    pub fn replays(&self) -> impl Iterator<Item = (Key, Replay)> {
        self.answers.outcomes().map(|(key, outcome)| {
            let launches = self.plan.launches(key);
            (key, Replay { calls: launches.calls, nanoseconds: launches.nanoseconds, outcome })
        })
    }
}
