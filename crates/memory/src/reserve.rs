//! Address space that a job holds back, so that it can stop in good order when the rest is gone.
//!
//! When the system refuses an allocation, the allocator gives back enough of the reserves to serve
//! it, and raises the alarm. Each job looks at the alarm between its steps, and ends with an error.
//! So a reserve must cover all that its job may allocate between two looks.
//!
//! Nothing here locks or allocates: the allocator calls it, and so may a forked child.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::{Shortage, pages};

/// Reserves are whole numbers of this many bytes, which every size of page divides.
const STEP: usize = 1 << 16;
/// A slot holds a reserve's address, in pages of 4 KiB, above its length in steps.
const LENGTH_BITS: u32 = 28;
const PAGE_BITS: u32 = 12;

/// The first slot is always held. It serves small jobs, which so make no call to the system.
const SHARED_BYTES: usize = 8 << 20;
const SMALL_BYTES: usize = 1 << 20;

static SLOTS: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
static ARE_KEPT: AtomicBool = AtomicBool::new(false);
/// How often the reserves have been drawn on.
static ALARMS: AtomicUsize = AtomicUsize::new(0);

/// Has jobs hold reserves from now on. Only a program whose allocator is the
/// [`Allocator`](crate::Allocator) gains by them.
pub fn keep_reserves() {
    ARE_KEPT.store(cfg!(target_os = "linux"), Relaxed);
}

fn start_of(region: u64) -> usize {
    ((region >> LENGTH_BITS) << PAGE_BITS) as usize
}

fn bytes_of(region: u64) -> usize {
    (region % (1 << LENGTH_BITS)) as usize * STEP
}

fn map(bytes: usize) -> Result<u64, Shortage> {
    let steps = bytes.div_ceil(STEP).min((1 << LENGTH_BITS) - 1);
    let start = pages::map(steps * STEP).ok_or(Shortage::of(bytes))?;
    Ok((start as u64 >> PAGE_BITS) << LENGTH_BITS | steps as u64)
}

fn unmap(region: u64) {
    // SAFETY: a region that is in no slot has one owner, and its pages are never used.
    unsafe { pages::unmap(start_of(region), bytes_of(region)) };
}

/// What all reserves hold.
pub fn held() -> usize {
    SLOTS.iter().map(|slot| bytes_of(slot.load(Relaxed))).sum()
}

/// Gives up to `bytes` back to the system, and raises the alarm. Returns whether there were any.
pub fn draw(bytes: usize) -> bool {
    ALARMS.fetch_add(1, Relaxed);
    let mut left = bytes.next_multiple_of(STEP);
    for slot in SLOTS.iter().rev() {
        let shorten = |region| Some(region - (bytes_of(region).min(left) / STEP) as u64);
        let before = slot.fetch_update(Relaxed, Relaxed, shorten).unwrap_or(0);
        if let taken @ 1.. = bytes_of(before).min(left) {
            // SAFETY: these pages have just left the slot.
            unsafe { pages::unmap(start_of(before) + bytes_of(before) - taken, taken) };
            left -= taken;
        }
    }
    left < bytes
}

/// Tells whether memory has run out since a [`Reserve`] was taken.
#[derive(Clone, Copy)]
pub struct Alarm {
    before: usize,
    bytes: usize,
}

impl Alarm {
    /// Fails if it has.
    #[inline]
    pub fn check(&self) -> Result<(), Shortage> {
        if ALARMS.load(Relaxed) == self.before { Ok(()) } else { Err(Shortage::of(self.bytes)) }
    }
}

/// Room for what one job allocates between two looks at its [`Alarm`].
pub struct Reserve {
    slot: Option<&'static AtomicU64>,
    /// When this fails, the job must stop.
    pub alarm: Alarm,
}

impl Reserve {
    /// Holds `bytes` back until it is dropped, if the process has a limit that it could meet.
    pub fn new(bytes: usize) -> Result<Self, Shortage> {
        let alarm = Alarm { before: ALARMS.load(Relaxed), bytes: bytes.max(SHARED_BYTES) };
        let mut reserve = Self { slot: None, alarm };
        if !ARE_KEPT.load(Relaxed) {
            return Ok(reserve);
        }
        if bytes_of(SLOTS[0].load(Relaxed)) < SHARED_BYTES {
            unmap(SLOTS[0].swap(map(SHARED_BYTES)?, Relaxed));
        }
        if bytes > SMALL_BYTES && pages::are_limited() {
            let region = map(bytes)?;
            let take =
                |slot: &&AtomicU64| slot.compare_exchange(0, region, Relaxed, Relaxed).is_ok();
            reserve.slot = SLOTS[1..].iter().find(take);
            // With every slot taken, the other jobs' reserves are ample.
            if reserve.slot.is_none() {
                unmap(region);
            }
        }
        Ok(reserve)
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        self.slot.into_iter().for_each(|slot| unmap(slot.swap(0, Relaxed)));
    }
}
