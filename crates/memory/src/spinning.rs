//! Keeps a pool's threads spinning while one thread hands them many short pieces of work.
//!
//! rayon puts idle threads to sleep, and waking them takes longer than splitting a booster's node.
//! It also gives a piece to whichever thread comes first. Here the same thread gets the same piece
//! each time, and so finds that piece's data in its cache.
//!
//! On a busy machine, nobody waits for a helper that has not begun: the threads that run do its work.

use std::cell::{Cell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::{Duration, Instant};

/// A waiting thread spins for this long, and then takes a [`NAP`] between looks. Pieces of a million rows
/// can end a millisecond apart, and a thread that sleeps then misses the next ones.
const SPIN: Duration = Duration::from_millis(3);
const NAP: Duration = Duration::from_millis(1);

/// A helper offers its core to other threads this often, between two pieces. That is sooner than the
/// system would take it away, in the middle of one. If another takes it, the helper rests for some naps.
const TURN: Duration = Duration::from_micros(500);
const NAPS_A_REST: usize = 10;

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const TAKEN: u8 = 2;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

/// Where the leader offers a piece to one helper. Each has a cache line of its own.
#[repr(align(128))]
struct Slot {
    state: AtomicU8,
    work: UnsafeCell<Option<*const Work<'static>>>,
}

// SAFETY: the leader writes `work` only while the slot is idle, and a helper reads it only while the
// slot is taken.
unsafe impl Sync for Slot {}

impl Slot {
    fn take_offer(&self, next: u8) -> bool {
        self.state.load(Relaxed) == OFFERED
            && self.state.compare_exchange(OFFERED, next, Acquire, Relaxed).is_ok()
    }
}

#[derive(Clone, Copy)]
enum Role {
    None,
    Leader(*const [Slot]),
    /// The thread is doing a piece, and no other is free to help with it.
    Busy,
}

thread_local!(static ROLE: Cell<Role> = const { Cell::new(Role::None) });

/// Calls its function when dropped, by a panic too.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn take_role(role: Role) -> Finally<impl FnMut()> {
    let before = ROLE.replace(role);
    Finally(move || ROLE.set(before))
}

fn wait_until(is_ready: impl Fn() -> bool) {
    // Most waits end before the clock is read.
    let spins_in_vain = || (0..64).inspect(|_| std::hint::spin_loop()).all(|_| !is_ready());
    let mut start = None;
    while spins_in_vain() {
        let start = *start.get_or_insert_with(Instant::now);
        while start.elapsed() > SPIN && !is_ready() {
            std::thread::sleep(NAP);
        }
    }
}

/// Runs `work`, whose parallel maps go to the other threads of the current pool, which spin meanwhile.
pub fn with_spinning_threads(work: &mut dyn FnMut()) {
    let threads = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
    let slot = |_| Slot { state: AtomicU8::new(IDLE), work: UnsafeCell::new(None) };
    let (slots, is_over) = (&Vec::from_iter((1..threads).map(slot))[..], &AtomicBool::new(false));
    if slots.is_empty() {
        return work();
    }
    rayon::in_place_scope(|scope| {
        let _end = Finally(|| is_over.store(true, Relaxed));
        for (piece, slot) in (1..).zip(slots) {
            scope.spawn(move |_| help(piece, slot, is_over));
        }
        let _role = take_role(Role::Leader(slots));
        work();
    });
}

fn help(piece: usize, slot: &Slot, is_over: &AtomicBool) {
    let (_role, mut since) = (take_role(Role::Busy), Instant::now());
    loop {
        if since.elapsed() > TURN {
            let before = Instant::now();
            std::thread::yield_now();
            if before.elapsed() > TURN {
                let naps = (0..NAPS_A_REST).take_while(|_| !is_over.load(Relaxed));
                naps.for_each(|_| std::thread::sleep(NAP));
            }
            since = Instant::now();
        }
        wait_until(|| slot.state.load(Relaxed) == OFFERED || is_over.load(Relaxed));
        if slot.take_offer(TAKEN) {
            let _done = Finally(|| slot.state.store(IDLE, Release));
            // SAFETY: `share` does not return while a slot is taken, so its work is still there.
            unsafe { (*slot.work.get()).inspect(|work| (**work)(piece)) };
        } else if is_over.load(Relaxed) {
            return;
        }
    }
}

/// The threads that [`share`] would use, or nothing outside [`with_spinning_threads`].
pub(crate) fn threads() -> Option<usize> {
    match ROLE.get() {
        Role::None => None,
        Role::Leader(slots) => Some(slots.len() + 1),
        Role::Busy => Some(1),
    }
}

/// Offers `pieces`, which are at most [`threads`]. This thread does the first, and withdraws any that
/// has not begun by then. So the first must leave no work unclaimed.
pub(crate) fn share(pieces: usize, work: &Work) {
    let Role::Leader(slots) = ROLE.get() else { return work(0) };
    // SAFETY: the role ends before the slots do.
    let slots = unsafe { &(&*slots)[..pieces.saturating_sub(1)] };
    let _role = take_role(Role::Busy);
    for slot in slots {
        // SAFETY: the slot is idle, and is idle again before this returns, even if `work` panics.
        unsafe { *slot.work.get() = Some(std::mem::transmute::<&Work, &Work<'static>>(work)) };
        slot.state.store(OFFERED, Release);
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| work(0)));
    for slot in slots {
        wait_until(|| slot.state.load(Acquire) == IDLE || slot.take_offer(IDLE));
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{map_each, pool};

    #[test]
    fn maps_give_every_result_in_order_even_within_maps() {
        pool(5).unwrap().install(|| {
            with_spinning_threads(&mut || {
                for count in (0..2000).map(|turn| turn % 23) {
                    let sums = map_each(0..count, |end| map_each(0..end, |at| at).iter().sum());
                    let expected = (0..count).map(|end| (0..end).sum::<usize>());
                    assert!(expected.eq(sums.into_iter().map(|sum: usize| sum)));
                }
            });
            assert_eq!(threads(), None);
        });
    }

    #[test]
    fn maps_end_while_some_helpers_do_not_run() {
        let (pool, gate) = (pool(4).unwrap(), std::sync::Barrier::new(3));
        pool.in_place_scope(|scope| {
            // Two threads are held from before the maps until after them.
            (0..2).for_each(|_| scope.spawn(|_| (0..2).for_each(|_| _ = gate.wait())));
            gate.wait();
            pool.install(|| {
                with_spinning_threads(&mut || {
                    for count in 0..200 {
                        assert!((0..count).eq(map_each(0..count, |at| at)));
                    }
                    gate.wait();
                });
            });
        });
    }

    #[test]
    fn a_panic_in_any_piece_reaches_the_caller() {
        let pool = pool(3).unwrap();
        for bad in 0..4 {
            let work =
                || with_spinning_threads(&mut || drop(map_each(0..4, |at| assert_ne!(at, bad))));
            assert!(catch_unwind(AssertUnwindSafe(|| pool.install(work))).is_err());
        }
    }
}
