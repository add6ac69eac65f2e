//! One try at replaying one launch, from the start of the program's call to its return.

use std::sync::atomic::Ordering::Release;
use std::time::Instant;

use super::bursts::Bursts;
use super::device::Device;
use super::driver::call;
use super::hold::Hold;
use super::launch::Launch;
use super::layout::Layout;
use super::modules::{self, Code};
use super::pageable::Watched;
use super::refusal::{BROKEN, EXITING, LAUNCH_FAILED, Result, WAITS};
use super::requests::Request;
use super::resources::Allocation;
use super::shared::{Leftover, Replay};
use super::snapshot::{self, Snapshot};
use super::store::Store;
use crate::system::now;
use crate::threads::lock;
use crate::wire::Message;

/// The idle power is measured again after this many replays, since the card warms.
const IDLE_EVERY: usize = 8;
const LEFTOVER_TRIES: u32 = 3;

#[derive(Clone)]
pub struct Job {
    pub replay: &'static Replay,
    pub request: Request,
    pub launch: Launch,
    pub context: usize,
    /// An address in the stack of the program's thread.
    pub stack: usize,
}

/// The memory is saved, and the program's own launch is under way.
pub struct Attempt {
    job: Job,
    hold: Hold,
    snapshot: Snapshot,
    watched: Watched,
    began: Instant,
}

impl Attempt {
    /// Runs before the program's launch.
    pub fn begin(job: Job) -> Option<Self> {
        let (replay, began) = (job.replay, Instant::now());
        let obstacle = lock(&replay.resources).obstacle.clone();
        let code =
            obstacle.map_or_else(|| lock(&replay.modules).repeatable(&job.request.kernel), Err);
        let held = match code {
            Ok(code) => Hold::begin(replay)?.map(|hold| (hold, code)),
            Err(refusal) => Err(refusal),
        };
        let prepared = held.and_then(|(hold, code)| {
            hold.drain()?;
            let own = job.clone();
            let saved = job.paused(|| hold.worker.run(move || own.save(&code)))?;
            Ok((hold, saved))
        });
        match prepared {
            Ok((hold, (snapshot, watched))) => Some(Self { job, hold, snapshot, watched, began }),
            Err(refusal) => {
                job.conclude(Err(refusal), began);
                None
            }
        }
    }

    /// Runs once the program's launch has been queued, or has failed.
    pub fn end(self, is_queued: bool) {
        let Self { mut job, hold, mut snapshot, watched, began } = self;
        if let Err(refusal) = hold.finish(job.context, WAITS) {
            // Nothing has been changed. Freeing memory now could wait for the kernel too.
            *lock(&job.replay.host_copies) = std::mem::take(&mut snapshot.store.on_host);
            let leftover = Leftover { snapshot, context: job.context, tries: LEFTOVER_TRIES };
            *lock(&job.replay.leftover) = Some(leftover);
            return job.conclude(Err(refusal), began);
        }
        // This stands if the process dies before the real answer.
        job.request.answer(Some(&EXITING), &job.replay.log);
        let own = job.clone();
        let repeat = move || {
            let ran = if is_queued { watched.check() } else { Err(LAUNCH_FAILED) };
            let outcome = ran.and_then(|()| own.repeat(&mut snapshot));
            *lock(&own.replay.host_copies) = std::mem::take(&mut snapshot.store.on_host);
            Ok((outcome, std::mem::take(&mut snapshot.missed)))
        };
        let (outcome, missed) = job.paused(|| hold.worker.run(repeat)).unwrap_or_else(|broken| {
            job.replay.log.tell(&Message::Unrestored);
            (Err(broken), Vec::new())
        });
        job.request.missed.extend(missed);
        job.conclude(outcome, began);
    }
}

impl Job {
    /// Runs `body`, whose time the launcher leaves out of the run.
    fn paused<T>(&self, body: impl FnOnce() -> T) -> T {
        let start = now();
        self.replay.log.tell(&Message::Pausing { start });
        let result = body();
        self.replay.log.tell(&Message::Pause { start, end: now() });
        result
    }

    fn save(&self, code: &[Code]) -> Result<(Snapshot, Watched)> {
        let Self { replay, request, launch, context, stack } = self;
        call!(cuCtxSetCurrent(*context))?;
        let variables = modules::variables(launch.function()?, code)?;
        let allocations = {
            let mut resources = lock(&replay.resources);
            for &(address, bytes) in &variables {
                resources.add(address, Allocation { bytes, ..Allocation::default() });
            }
            resources.allocations.clone()
        };
        let layout = Layout::new(&allocations, *context)?;
        let arguments = launch.arguments()?;
        let [mut addresses, unknown] = layout.addresses_in(&arguments)?;
        let mut watched = Watched::new(&arguments, &unknown, *stack)?;
        addresses.extend(layout.all_of(variables.iter().map(|variable| variable.0))?);
        addresses.extend(&request.missed);

        let device = Device::new(&replay.setup.get().ok_or(BROKEN)?.0, layout.size())?;
        let reached = layout.reach(&device, &addresses)?;
        let before = snapshot::versions(&device, &layout)?;
        let deadline = Instant::now() + lock(&replay.requests).time_left();
        let on_host = std::mem::take(&mut *lock(&replay.host_copies));
        let store = Store::new(on_host, &before, request.terms.host_room as usize, deadline);
        let mut snapshot = Snapshot::new(layout, device, store, before);
        snapshot.save(&reached)?;
        watched.start();
        Ok((snapshot, watched))
    }

    fn repeat(&self, snapshot: &mut Snapshot) -> Result<()> {
        let Self { replay, request: Request { terms, .. }, launch, .. } = self;
        let with_idle = lock(&replay.requests).replayed_on(terms.gpu).is_multiple_of(IDLE_EVERY);
        let outcome = snapshot.repeat(launch, with_idle, |device| Bursts {
            device,
            log: &replay.log,
            is_exiting: &replay.is_ending,
            request: terms.number,
        });
        if snapshot.restore() != Ok(true) && !replay.is_ending() {
            replay.log.tell(&Message::Unrestored);
        }
        outcome
    }

    fn conclude(self, outcome: Result<()>, began: Instant) {
        let mut requests = lock(&self.replay.requests);
        requests.conclude(self.request, outcome, began.elapsed(), &self.replay.log);
        self.replay.has_requests.store(!requests.is_empty(), Release);
    }
}
