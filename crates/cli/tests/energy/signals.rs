//! The program's streams, signals and status pass through.

use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};

use crate::{Desk, Ended, ends, signal, succeeds, wait_for, with_default_signals, woodlot};

/// Starts the launcher with a signal ignored.
fn ignoring(command: &mut Command, signal: i32) -> &mut Command {
    // SAFETY: `signal` is safe after a fork.
    unsafe { command.pre_exec(move || Ok(_ = libc::signal(signal, libc::SIG_IGN))) }
}

#[test]
fn streams_and_status_pass_through() {
    let desk = Desk::new();
    let mut command = desk.shell("cat; echo complaint >&2; exit 42");
    let mut launcher = ignoring(&mut command, libc::SIGCHLD).stdin(Stdio::piped()).spawn().unwrap();
    launcher.stdin.take().unwrap().write_all(b"input").unwrap();
    let Ended { status, stdout, stderr } = launcher.into();
    assert_eq!((status.code(), stdout.as_str()), (Some(42), "input"));
    assert!(stderr.starts_with("complaint\n"), "{stderr}");
}

#[test]
fn a_signal_to_the_launcher_reaches_the_program() {
    let desk = Desk::new();
    for number in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGUSR1] {
        let mut command = desk.program(&format!("touch={number} sleep=60000"));
        let launcher = command.spawn().unwrap();
        wait_for(desk.path(&number.to_string()));
        signal(&launcher, number);
        assert_eq!(Ended::from(launcher).status.signal(), Some(number));
        assert_eq!(desk.saved("run.json").json["run"]["ranks"][0]["exit"]["signal"], number);
    }
}

#[test]
fn signals_that_keep_coming_do_not_lose_the_run() {
    let desk = Desk::new();
    let mut launcher = desk.program("a sync sleep=300 touch=ready sleep=60000").spawn().unwrap();
    wait_for(desk.path("ready"));
    while launcher.try_wait().unwrap().is_none() {
        signal(&launcher, libc::SIGTERM);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert_eq!(desk.saved("run.json").json["run"]["ranks"][0]["exit"]["signal"], libc::SIGTERM);
}

#[test]
fn a_terminals_interrupt_reaches_the_program_once() {
    let desk = Desk::new();
    let mut command = with_default_signals(woodlot());
    command.args(
        "energy -- ./program --steps catch=2 touch=ready await=go sleep=300 caught".split(' '),
    );
    command.current_dir(&desk.folder).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: the new files are ours, and the two calls are safe after a fork.
    let mut keyboard = unsafe {
        assert_eq!(libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null()), 0);
        command.stdin(File::from_raw_fd(terminal)).pre_exec(|| {
            libc::setsid();
            Ok(_ = libc::ioctl(0, libc::TIOCSCTTY, 0))
        });
        File::from_raw_fd(keyboard)
    };
    let launcher = command.spawn().unwrap();
    wait_for(desk.path("ready"));
    // Held back, so that a second signal could not merge with the first.
    signal(&launcher, libc::SIGSTOP);
    keyboard.write_all(b"\x03").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(200));
    signal(&launcher, libc::SIGCONT);
    desk.touch("go");
    let Ended { status, stdout, .. } = launcher.into();
    assert_eq!((status.code(), stdout.as_str()), (Some(0), "1\n"));
}

#[test]
fn what_the_user_ignored_stays_ignored_and_what_python_did_does_not() {
    let desk = Desk::new();
    succeeds(ignoring(&mut desk.program("kill=1"), libc::SIGHUP));
    for number in [libc::SIGPIPE, libc::SIGXFSZ] {
        let mut command = desk.shell(&format!("ulimit -c 0; kill -{number} $$"));
        assert_eq!(ends(ignoring(&mut command, number)).status.signal(), Some(number));
    }
}
