//! The ways into replay: CUPTI's callbacks, and the launcher's requests.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::time::Duration;

use super::attempt::{Attempt, Job};
use super::calls::{Call, Launcher, Role};
use super::driver::{self, call, output};
use super::hold::Hold;
use super::launch::Launch;
use super::refusal::{BLOCKING, HEAP};
use super::shared::Replay;
use super::worker::Worker;
use crate::cupti::{self, DRIVER_DOMAIN, MOST_FUNCTIONS, RESOURCE_DOMAIN, Subscriber};
use crate::threads::lock;
use crate::wire::{self, Message, Problem};

const CONTEXT_ENDING: u32 = 2;
const MODULE_LOADED: u32 = 6;

/// The host's copies are freed once no launch has been replayed for this long.
const HOST_COPIES_KEPT: Duration = Duration::from_secs(5);

thread_local! {
    /// How many watched calls this thread is in. Only the outermost passes the gate.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    /// It has no destructor, since a thread may still call CUDA after those have run.
    static ATTEMPT: RefCell<ManuallyDrop<Option<Attempt>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

impl Replay {
    /// Starts to watch the program's calls, if the launcher wants replay.
    pub fn start(&self, Subscriber { cupti, handle }: Subscriber) -> Result<(), Problem> {
        let Some(folder) = std::env::var_os(wire::REPLAY_VARIABLE) else { return Ok(()) };
        // A launch that does not return could not be given up.
        if std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1") {
            lock(&self.resources).obstacle = Some(BLOCKING);
        }
        let role = |id| {
            let name = cupti::text(|name| (cupti.cuptiGetCallbackName)(DRIVER_DOMAIN, id, name));
            Role::of(&name.unwrap_or_default().to_string_lossy())
        };
        let roles = || (0..MOST_FUNCTIONS).map(role).collect();
        let (_, roles) = self.setup.get_or_init(|| (folder.into(), roles()));
        let enable = |domain, id| cupti.check((cupti.cuptiEnableCallback)(1, handle, domain, id));
        for (id, &role) in (0..).zip(roles).filter(|(_, role)| **role != Role::Passive) {
            // CUPTI has names for some numbers that stand for no function.
            enable(DRIVER_DOMAIN, id)
                .or_else(|no| if role == Role::Other { Ok(()) } else { Err(no) })?;
        }
        [cupti::CONTEXT_CREATED, CONTEXT_ENDING, MODULE_LOADED]
            .into_iter()
            .try_for_each(|id| enable(RESOURCE_DOMAIN, id))
    }

    pub fn is_on(&self) -> bool {
        self.setup.get().is_some()
    }

    pub fn request(&self, terms: wire::Request, kernel: &[u8]) {
        // The loader is asked for the driver here, where no thread is held.
        if let Err(refusal) = driver::driver() {
            let refusal = refusal.reason.as_bytes();
            return self.log.tell(&Message::Answer { request: terms.number, refusal });
        }
        let mut requests = lock(&self.requests);
        requests.add(terms, kernel, &self.log);
        self.has_requests.store(!requests.is_empty(), Release);
    }

    /// Frees the host's copies, if they are no longer in use.
    pub fn tidy(&self) {
        if !self.gate.is_closed() && lock(&self.requests).has_rested(HOST_COPIES_KEPT) {
            let copies = std::mem::take(&mut *lock(&self.host_copies));
            drop(copies);
        }
    }

    /// Starts no more replays, and cuts short one that is under way. It takes no lock.
    pub fn end(&self) {
        self.is_ending.store(true, SeqCst);
    }

    pub fn is_under_way(&self) -> bool {
        self.gate.is_closed()
    }

    /// # Safety
    /// `data` is the `CUpti_ResourceData` of the event `id`.
    pub unsafe fn on_resource(&self, id: u32, data: *const [usize; 3]) {
        if !self.is_on() || Worker::is_current() {
            return;
        }
        // SAFETY: as the caller promised.
        let [context, _, about] = unsafe { *data };
        match id {
            cupti::CONTEXT_CREATED => lock(&self.resources).contexts.push(context),
            CONTEXT_ENDING => {
                lock(&self.resources).contexts.retain(|&own| own != context);
                // What was left in the context goes with it.
                std::mem::forget(lock(&self.leftover).take_if(|own| own.context == context));
            }
            MODULE_LOADED if about != 0 => {
                // SAFETY: it is a `CUpti_ModuleResourceData`, whose cubin lasts for this call.
                unsafe {
                    let [_, bytes, cubin] = *(about as *const [usize; 3]);
                    if cubin != 0 {
                        lock(&self.modules).add(std::slice::from_raw_parts(cubin as _, bytes));
                    }
                }
            }
            _ => {}
        }
    }

    /// # Safety
    /// `call` is of the driver's function `id`.
    pub unsafe fn on_call(&'static self, id: u32, call: &Call) {
        let role = self.setup.get().and_then(|(_, roles)| roles.get(id as usize).copied());
        let Some(role) = role.filter(|&role| role != Role::Passive) else { return };
        let is_start = call.is_return == 0;
        if Worker::is_current() {
            return if is_start {
                self.log.note_own(call.correlation)
            };
        }
        let is_outermost = DEPTH.get() == u32::from(!is_start);
        DEPTH.set(if is_start { DEPTH.get() + 1 } else { DEPTH.get().saturating_sub(1) });
        if is_start && is_outermost {
            self.gate.enter();
        }
        match role {
            Role::Other => {}
            // SAFETY: the attempt ends before the call returns.
            Role::Launch(launcher) if is_start => unsafe {
                self.before_launch(launcher, call, is_outermost);
            },
            Role::Launch(_) if is_outermost => {
                let attempt = ATTEMPT.with_borrow_mut(|attempt| attempt.take());
                attempt.into_iter().for_each(|attempt| attempt.end(call.status() == Some(0)));
            }
            _ if is_start && is_outermost && role.needs_room() => self.free_leftover(),
            // SAFETY: that is the call's role.
            _ => unsafe { lock(&self.resources).note(role, call) },
        }
        if !is_start && is_outermost {
            self.gate.leave();
        }
    }

    unsafe fn before_launch(&'static self, launcher: Launcher, call: &Call, may_replay: bool) {
        // SAFETY: the call is a launch.
        let Some(kernel) = (unsafe { call.kernel() }) else { return };
        if lock(&self.modules).allocates(kernel) {
            lock(&self.resources).obstacle = Some(HEAP);
        }
        if !may_replay || !self.has_requests.load(Acquire) {
            return;
        }
        // SAFETY: as the caller promised.
        let Some(launch) = (unsafe { Launch::of(launcher, call) }) else { return };
        let matching = lock(&self.requests).matching(kernel, wire::size(launch.grid()));
        let gpu = || output(|gpu| call!(cuCtxGetDevice(gpu))).map(|gpu| gpu as u32);
        if let Some(request) = matching.into_iter().find(|own| gpu() == Ok(own.terms.gpu)) {
            let (context, stack) = (call.context, &raw const kernel as usize);
            let attempt = Attempt::begin(Job { replay: self, request, launch, context, stack });
            ATTEMPT.with_borrow_mut(|place| **place = attempt);
        }
    }

    /// Gives back the memory of an abandoned snapshot before the program can miss it.
    fn free_leftover(&'static self) {
        let spend_try = |tries: &mut u32| tries.checked_sub(1).map(|left| *tries = left);
        let may_try = lock(&self.leftover).as_mut().and_then(|own| spend_try(&mut own.tries));
        if let Some(Ok(hold)) = may_try.and_then(|()| Hold::begin(self)) {
            let _ = hold.drain();
        }
    }
}
