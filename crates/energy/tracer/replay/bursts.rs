//! The stretches of steady work, or none, whose power the launcher reads.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::device::{Copies, Device};
use super::launch::Launch;
use super::log::{Log, timed};
use super::refusal::{EXITING, Result};
use crate::system::now;
use crate::wire::{Message, Part};

/// A burst's first 0.1 s is lost, while the sensor catches up.
const IDLE: Duration = Duration::from_millis(250);
const RESTORING: Duration = Duration::from_millis(250);
const REPEATING: Duration = Duration::from_millis(400);
/// Work and rest take turns about this often, which is too fast for the sensor to follow.
const BATCH: Duration = Duration::from_millis(2);
/// The GPU rests for this part of each batch's time, which keeps it below its power limit.
const REST: f64 = 0.5;
const MIN_REPEATS: u64 = 8;

pub struct Bursts<'a> {
    pub device: &'a Device,
    pub log: &'a Log,
    pub is_exiting: &'a AtomicBool,
    pub request: u32,
}

impl Bursts<'_> {
    pub fn idle(&self) {
        let start = now();
        sleep(IDLE);
        self.tell(Part::Idle, start, 0);
    }

    pub fn restoring(&self, copies: Copies) -> Result<()> {
        let restore = || timed(self.request, Part::Restoring, || self.device.queue(copies));
        self.run(Part::Restoring, RESTORING, restore)
    }

    pub fn repeating(&self, copies: Copies, launch: &Launch) -> Result<()> {
        self.run(Part::Kernel, REPEATING, || {
            timed(self.request, Part::Between, || self.device.queue(copies))?;
            timed(self.request, Part::Kernel, || launch.repeat(self.device.stream))
        })
    }

    fn run(&self, part: Part, length: Duration, queue: impl Fn() -> Result<()>) -> Result<()> {
        let (start, began, mut repeats, mut batch) = (now(), Instant::now(), 0, 1);
        while began.elapsed() < length || repeats < MIN_REPEATS {
            if self.is_exiting.load(Acquire) {
                return Err(EXITING);
            }
            let batch_began = Instant::now();
            (0..batch).try_for_each(|_| queue())?;
            self.device.wait()?;
            let took = batch_began.elapsed();
            sleep(took.mul_f64(REST));
            repeats += batch;
            batch = ((batch as f64 * BATCH.div_duration_f64(took)) as u64).clamp(1, 1000);
        }
        self.tell(part, start, repeats);
        Ok(())
    }

    fn tell(&self, part: Part, start: u64, repeats: u64) {
        self.log.tell(&Message::Burst { request: self.request, part, start, end: now(), repeats });
    }
}
