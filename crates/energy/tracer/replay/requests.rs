//! The kernels that the launcher has asked for, and the time that is left for them.

use std::time::{Duration, Instant};

use super::log::Log;
use super::refusal::{BUSY, NO_TIME, Refusal, Result};
use crate::wire::{self, Message};

/// No replay starts once a process has been held up for this long in all.
const BUDGET: Duration = Duration::from_secs(45);
const MAX_TRIES: u32 = 3;
/// A GPU that does not fall idle this many times in a row is taken never to.
const MAX_STALLS: u32 = 5;

#[derive(Clone)]
pub struct Request {
    pub terms: wire::Request,
    pub kernel: Vec<u8>,
    /// Addresses that the kernel was seen to write to, though its arguments do not lead there.
    pub missed: Vec<usize>,
    tries: u32,
}

#[derive(Default)]
pub struct Requests {
    /// In the launcher's order, which has the costliest kernels first.
    waiting: Vec<Request>,
    spent: Duration,
    /// What the last replay took.
    cost: Duration,
    stalls: u32,
    last_try: Option<Instant>,
    /// The GPU of each that has been replayed.
    replayed: Vec<u32>,
}

impl Requests {
    pub fn add(&mut self, terms: wire::Request, kernel: &[u8], log: &Log) {
        self.waiting.push(Request { terms, kernel: kernel.into(), missed: Vec::new(), tries: 0 });
        self.refuse_if_spent(log);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn time_left(&self) -> Duration {
        BUDGET.saturating_sub(self.spent)
    }

    /// Whether the last try was that long ago.
    pub fn has_rested(&self, long: Duration) -> bool {
        self.last_try.is_some_and(|last| last.elapsed() > long)
    }

    pub fn replayed_on(&self, gpu: u32) -> usize {
        self.replayed.iter().filter(|&&own| own == gpu).count()
    }

    /// If the time left will not do for all, only the first are looked for.
    pub fn matching(&self, kernel: &[u8], size: u32) -> Vec<Request> {
        let matches = |own: &&Request| own.terms.size == size && own.kernel == kernel;
        let affordable = self.time_left().as_millis() / self.cost.as_millis().max(1) + 1;
        self.waiting.iter().take(affordable as usize).filter(matches).cloned().collect()
    }

    /// Counts a try, and answers the request unless it is worth another.
    pub fn conclude(
        &mut self,
        mut request: Request,
        outcome: Result<()>,
        took: Duration,
        log: &Log,
    ) {
        self.waiting.retain(|own| own.terms.number != request.terms.number);
        self.spent += took;
        self.last_try = Some(Instant::now());
        self.stalls = if outcome == Err(BUSY) { self.stalls + 1 } else { 0 };
        request.tries += 1;
        request.answer(outcome.as_ref().err(), log);
        match outcome {
            Ok(()) => {
                self.replayed.push(request.terms.gpu);
                self.cost = took;
            }
            Err(own) if own.is_transient && request.tries < MAX_TRIES => self.waiting.push(request),
            Err(_) => {}
        }
        self.waiting.sort_by_key(|own| own.terms.number);
        self.refuse_if_spent(log);
    }

    fn refuse_if_spent(&mut self, log: &Log) {
        let refusal = if self.stalls >= MAX_STALLS { BUSY } else { NO_TIME };
        if self.stalls >= MAX_STALLS || self.spent >= BUDGET {
            self.waiting.drain(..).for_each(|request| request.answer(Some(&refusal), log));
        }
    }
}

impl Request {
    /// A later answer replaces an earlier one.
    pub fn answer(&self, refusal: Option<&Refusal>, log: &Log) {
        let refusal = refusal.map_or("", |refusal| &refusal.reason).as_bytes();
        log.tell(&Message::Answer { request: self.terms.number, refusal });
    }
}
