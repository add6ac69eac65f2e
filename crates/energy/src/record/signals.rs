//! Runs the program, and forwards to it the signals that this process gets.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, MutexGuard, PoisonError};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGURG, SIGUSR1, SIGUSR2};

const STOPS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// Schedulers send these to ask for a checkpoint.
const NOTICES: [c_int; 4] = [SIGALRM, SIGURG, SIGUSR1, SIGUSR2];

/// The program's process while it runs, or 0.
static PROGRAM: AtomicI32 = AtomicI32::new(0);
/// A signal that came while there was no program, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);
/// The same, from the terminal. If it came after the fork the program has had it too, so only the
/// program's copy of this is acted on.
static PENDING_FOR_GROUP: AtomicI32 = AtomicI32::new(0);
/// The last of `STOPS` that came, or 0.
static INTERRUPT: AtomicI32 = AtomicI32::new(0);
static SECOND_INTERRUPT_KILLS: AtomicBool = AtomicBool::new(false);

/// What a second Ctrl-C does to a program that went on after the first.
#[derive(PartialEq)]
pub enum SecondInterrupt {
    /// The program gets it like the first, since it has the terminal.
    PassOn,
    Kill,
}

/// While this lasts, signals go to the program. Then they do what they did before.
pub struct Relay {
    before: Vec<(c_int, libc::sigaction)>,
    _turn: MutexGuard<'static, ()>,
}

impl Relay {
    pub fn start(second: SecondInterrupt) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        PENDING.store(0, SeqCst);
        PENDING_FOR_GROUP.store(0, SeqCst);
        INTERRUPT.store(0, SeqCst);
        SECOND_INTERRUPT_KILLS.store(second == SecondInterrupt::Kill, SeqCst);
        let mut before = Vec::new();
        for signal in STOPS.into_iter().chain(NOTICES).chain([libc::SIGCHLD]) {
            // SAFETY: the structs are plain numbers, and `relay` is fit to be a handler.
            unsafe {
                let [mut old, mut new]: [libc::sigaction; 2] = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut old);
                new.sa_sigaction = match (signal, old.sa_sigaction) {
                    // Ignoring children would lose the program's status.
                    (libc::SIGCHLD, libc::SIG_IGN) => libc::SIG_DFL,
                    // What `nohup` ignores, the program must inherit as ignored.
                    (libc::SIGCHLD, _) | (_, libc::SIG_IGN) => continue,
                    _ => relay as *const () as usize,
                };
                new.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &new, std::ptr::null_mut());
                before.push((signal, old));
            }
        }
        Self { before, _turn: turn }
    }

    pub fn run(&mut self, command: &mut Command) -> io::Result<ExitStatus> {
        // SAFETY: `signal` and `raise` may be called between a fork and an exec.
        unsafe {
            command.pre_exec(|| {
                // Python ignores this and SIGPIPE for itself. `Command` resets only the latter.
                libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
                if let signal @ 1.. = PENDING_FOR_GROUP.load(SeqCst) {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::raise(signal);
                }
                Ok(())
            });
        }
        let mut program = command.spawn()?;
        PROGRAM.store(program.id() as i32, SeqCst);
        deliver();
        let status = program.wait();
        PROGRAM.store(0, SeqCst);
        status
    }

    /// The last signal that has asked this process to stop.
    pub fn interrupt(&self) -> Option<c_int> {
        Some(INTERRUPT.load(SeqCst)).filter(|&signal| signal != 0)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for (signal, action) in &self.before {
            // SAFETY: it was in force before.
            unsafe { libc::sigaction(*signal, action, std::ptr::null_mut()) };
        }
    }
}

extern "C" fn relay(signal: c_int, about: &libc::siginfo_t, _: *mut c_void) {
    let is_repeat = STOPS.contains(&signal) && INTERRUPT.swap(signal, SeqCst) == signal;
    let kills = is_repeat && signal == SIGINT && SECOND_INTERRUPT_KILLS.load(SeqCst);
    let program = PROGRAM.load(SeqCst);
    // SAFETY: these are plain system calls, and `errno` is put back.
    unsafe {
        let errno = *libc::__errno_location();
        // A terminal signals its whole foreground group, but a hang-up only the session's leader.
        let to_leader = signal == SIGHUP && libc::getsid(0) == libc::getpid();
        let from_kernel = about.si_code == libc::SI_KERNEL;
        let to_group = from_kernel && signal != SIGALRM && !to_leader;
        match program {
            0 if to_group => PENDING_FOR_GROUP.store(signal, SeqCst),
            0 => {
                PENDING.store(signal, SeqCst);
                deliver();
            }
            _ if to_group && kills => _ = libc::kill(program, SIGKILL),
            _ if to_group && libc::getpgid(program) == libc::getpgrp() => {}
            _ if !from_kernel && about.si_pid() == program => {}
            _ => _ = libc::kill(program, signal),
        }
        *libc::__errno_location() = errno;
    }
}

/// Sends the pending signal, if the program has started meanwhile.
fn deliver() {
    if let program @ 1.. = PROGRAM.load(SeqCst)
        && let signal @ 1.. = PENDING.swap(0, SeqCst)
    {
        // SAFETY: it is a plain system call.
        unsafe { libc::kill(program, signal) };
    }
}

pub fn die_of(signal: c_int) {
    // SAFETY: these are plain system calls.
    unsafe {
        // Our core would overwrite the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
