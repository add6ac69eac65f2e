//! The thread that watches one card.
//!
//! The energy counter is slow to read and steps only every 100 ms, so it is polled just until one
//! step has been timed at each end of the span. In between, the driver's own log is drained.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::nvml::Card;
use super::series::{push_power, push_span};
use super::users::{ProcessTree, Users};
use crate::readings::{GpuReadings, MILLISECOND, Span, Time, now};
use crate::{Error, Result};

/// Between looks at the throttling.
const TICK: Duration = Duration::from_millis(100);
/// Between looks at the power too, on a card that has no log.
const SHORT_TICK: Duration = Duration::from_millis(50);
/// Between readings of the counter, which leaves the driver free for its other users.
const PAUSE: Duration = Duration::from_millis(5);
/// How long a sensor is waited for before it is taken to have stopped.
const PATIENCE: Duration = Duration::from_millis(450);
/// Between drains of the log, which holds 2.4 s.
const DRAIN: Duration = Duration::from_millis(500);
/// A log whose newest sample is further than this from now has stopped, or is on another clock.
const STALE: Time = 500 * MILLISECOND;
/// A step is well timed if the readings on either side of it are no further apart than this.
const TIGHT: Time = 30 * MILLISECOND;

pub(super) struct Watch {
    card: Card,
    readings: GpuReadings,
    users: Users,
    /// Whether the log is alive. If not, the power is polled.
    has_log: bool,
    drained: Instant,
    looked: Time,
    /// Whether some process has been seen on the card.
    pub is_held: Arc<AtomicBool>,
}

impl Watch {
    /// Takes the first readings.
    pub fn new(card: Card, tree: ProcessTree) -> Result<Self> {
        let readings = GpuReadings {
            uuid: card.uuid.clone(),
            name: card.name.clone(),
            power: Vec::new(),
            counter: Vec::new(),
            limit: card.limit(),
            throttled: Vec::new(),
            other_users: 0,
            sliced: card.is_sliced(),
        };
        let on_card = card.users();
        let (users, is_held) =
            (Users::before_the_work(tree, on_card), Arc::new((on_card > 0).into()));
        let mut watch = Self {
            card,
            readings,
            users,
            has_log: false,
            drained: Instant::now(),
            looked: now(),
            is_held,
        };
        watch.sample();
        if watch.readings.power.is_empty() && watch.card.counter().is_none() {
            let Card { name, uuid, .. } = &watch.card;
            return Err(Error::Sensors(format!(
                "{name} ({uuid}) reports neither power nor energy; hide it with CUDA_VISIBLE_DEVICES"
            )));
        }
        Ok(watch)
    }

    pub fn run(mut self, end: &Receiver<Option<Span>>) -> GpuReadings {
        let mut search = Some(StepSearch::new());
        let span = loop {
            if let Some(step) = search.as_mut().and_then(|search| search.poll(&self.card)) {
                self.readings.counter.extend(step);
                search = None;
            }
            match end.recv_timeout(if search.is_some() { PAUSE } else { self.period() }) {
                Ok(Some(span)) => break span,
                Err(RecvTimeoutError::Timeout) => self.tick(),
                _ => return self.readings,
            }
        };
        self.readings.counter.extend(search.and_then(|search| search.best()));
        self.look_for_holder();
        self.sample();
        if !span.is_too_short() {
            self.cover(span.end);
        }
        self.readings.throttled.retain(|held| held.start < span.end && held.end > span.start);
        GpuReadings { other_users: self.users.most(|| self.card.users()), ..self.readings }
    }

    fn period(&self) -> Duration {
        if self.has_log { TICK } else { SHORT_TICK }
    }

    fn tick(&mut self) {
        let since = Span { start: self.looked, end: now() };
        if since.end.abs_diff(since.start) < self.period().as_nanos() as Time {
            return;
        }
        self.looked = since.end;
        if since.start < since.end && self.card.is_throttled() {
            push_span(&mut self.readings.throttled, since);
        }
        self.look_for_holder();
        if self.drained.elapsed() >= DRAIN {
            self.drained = Instant::now();
            self.users.look(self.card.users());
            self.sample();
        } else if !self.has_log {
            self.poll_power();
        }
    }

    /// Making a context takes longer than a tick, so no process is missed.
    fn look_for_holder(&self) {
        if !self.is_held.load(Relaxed) && self.card.users() > 0 {
            self.is_held.store(true, Relaxed);
        }
    }

    /// Brings the power up to date, from the best source that the card has.
    fn sample(&mut self) {
        let power = &mut self.readings.power;
        let log = self.card.power_log(power.last().map_or(0, |last| last.0)).unwrap_or_default();
        let is_fresh = |sample: &(Time, f32)| sample.0.abs_diff(now()) < STALE;
        if log.last().is_some_and(is_fresh) {
            log.into_iter().for_each(|sample| push_power(power, sample));
            self.has_log = true;
        }
        self.has_log &= power.last().is_some_and(is_fresh);
        if !self.has_log {
            self.poll_power();
        }
    }

    fn poll_power(&mut self) {
        if let Some(watts) = self.card.power() {
            push_power(&mut self.readings.power, (now(), watts));
        }
    }

    /// Waits for the counter's next step, and for a power sample past `end`.
    fn cover(&mut self, end: Time) {
        let mut search = StepSearch::new();
        let step = loop {
            if let Some(step) = search.poll(&self.card) {
                break step;
            }
            sleep(PAUSE);
            if !self.has_log {
                self.poll_power();
            }
        };
        self.readings.counter.extend(step);
        loop {
            self.sample();
            let is_covered = self.readings.power.last().is_none_or(|last| last.0 >= end);
            if is_covered || search.began.elapsed() > PATIENCE {
                break;
            }
            sleep(PAUSE);
        }
    }
}

/// A search for the moment at which the counter steps.
struct StepSearch {
    began: Instant,
    last: Option<(Time, u64)>,
    /// The step that was timed best, after the time between the readings on its two sides.
    best: Option<(Time, (Time, u64))>,
}

impl StepSearch {
    fn new() -> Self {
        Self { began: Instant::now(), last: None, best: None }
    }

    fn best(&self) -> Option<(Time, u64)> {
        self.best.map(|(_, step)| step)
    }

    /// Reads the counter once. When the search is over, it returns the step, if there was one.
    fn poll(&mut self, card: &Card) -> Option<Option<(Time, u64)>> {
        let before = now();
        let Some(count) = card.counter() else { return Some(self.best()) };
        let after = now();
        // The card was read at some moment of each call, so the step lies within the two calls.
        if let Some((earlier, _)) =
            self.last.replace((before, count)).filter(|last| last.1 != count)
        {
            let found = (after.abs_diff(earlier), (earlier.midpoint(after), count));
            self.best = Some(self.best.map_or(found, |best| best.min(found)));
        }
        let is_tight = self.best.is_some_and(|(doubt, _)| doubt <= TIGHT);
        (is_tight || self.began.elapsed() > PATIENCE).then(|| self.best())
    }
}
