//! A stretch in which the program gives its GPUs no work.

use std::time::{Duration, Instant};

use super::driver::call;
use super::gate::Closed;
use super::refusal::{BUSY, Refusal, Result};
use super::shared::Replay;
use super::worker::Worker;
use crate::system::{Signals, now};
use crate::threads::{Blocked, lock};
use crate::wire::Message;

/// The program's work may itself be waiting for a call that is held. So a wait for it lasts this
/// long, and is renewed only if some of it has ended meanwhile.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_WAITS: u32 = 10;

/// HUP, INT, QUIT and TERM. A handler that exits must not run on the thread that holds the others:
/// the hold would never end, and the exit would find the memory as the repeats have it.
const ENDING_SIGNALS: Signals = {
    let mut signals = [0; _];
    signals[0] = 0b111 | 1 << 14;
    signals
};

pub struct Hold {
    replay: &'static Replay,
    pub worker: Worker,
    // The gate opens before a signal is let in.
    _closed: Closed,
    _blocked: Blocked,
}

impl Hold {
    /// Holds the other threads, unless one of them is doing so, or a graph is being captured, which
    /// waiting for the GPU would break.
    pub fn begin(replay: &'static Replay) -> Option<Result<Self>> {
        let can_wait = || lock(&replay.resources).captures == 0 && !replay.is_ending();
        let worker = match can_wait().then(|| Worker::start(PATIENCE))? {
            Ok(worker) => worker,
            Err(refusal) => return Some(Err(refusal)),
        };
        let blocked = Blocked::new(&ENDING_SIGNALS);
        let closed = replay.gate.close()?;
        if !closed.empties_by(Instant::now() + PATIENCE) {
            return Some(Err(BUSY));
        }
        can_wait().then(|| Ok(Self { replay, worker, _closed: closed, _blocked: blocked }))
    }

    /// Waits until every context is idle, since one GPU can write to another's memory.
    pub fn drain(&self) -> Result<()> {
        let replay = self.replay;
        let contexts = lock(&replay.resources).contexts.clone();
        contexts.iter().try_for_each(|&context| self.finish(context, BUSY))?;
        let Some(leftover) = lock(&replay.leftover).take() else { return Ok(()) };
        self.worker.run(move || {
            call!(cuCtxSetCurrent(leftover.context))?;
            drop(leftover.snapshot);
            Ok(())
        })
    }

    /// Waits for one context, and leaves it current on the worker. It gives `late` once no work has
    /// ended for a while.
    pub fn finish(&self, context: usize, late: Refusal) -> Result<()> {
        let done = self.worker.submit(move || {
            call!(cuCtxSetCurrent(context))?;
            call!(cuCtxSynchronize())
        });
        let start = now();
        for _ in 0..MAX_WAITS {
            let records = self.replay.log.records();
            if let Ok(result) = done.recv_timeout(PATIENCE) {
                return result;
            }
            if self.replay.log.records() == records || self.replay.is_ending() {
                break;
            }
        }
        self.replay.log.tell(&Message::Stall { start, end: now() });
        Err(late)
    }
}
