//! Programs that fork, start children, and end badly; and launchers that do.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::{Desk, Ended, assert_has, ends, on_stand_in, signal, wait_for};

#[test]
fn children_are_traced_together_and_in_turn() {
    let desk = Desk::new();
    let script = "./program --steps a=5 sync & ./program --steps b=3 a sync; wait; \
                  ./program --steps c sync";
    let run = desk.record(&mut desk.shell(script));
    run.assert_calls(&[("a", 6), ("b", 3), ("c", 1)]);
    assert_eq!(run.gaps(), "");
}

#[test]
fn a_fork_neither_hangs_nor_repeats_work() {
    let steps = "push=early pop fork ( push=child b=2 sync pop _exit=0 ) \
                 a=5 sync fork ( push=late pop ) fork ( _exit=0 ) a sync";
    let run = Desk::new().trace(steps);
    run.assert_calls(&[("a", 6), ("b", 2)]);
    assert_eq!(run.gaps(), "");
}

#[test]
fn an_exit_that_skips_its_handlers_loses_nothing() {
    let desk = Desk::new();
    assert_eq!(ends(&mut desk.program("a=50 sync _exit=3")).status.code(), Some(3));
    let run = desk.saved("run.json");
    run.assert_calls(&[("a", 50)]);
    assert_eq!(run.gaps(), "");
}

#[test]
fn a_killed_program_is_reported_and_its_signal_is_ours() {
    let desk = Desk::new();
    assert_eq!(ends(&mut desk.program("a=50 sync sleep=1000 kill=9")).status.signal(), Some(9));
    let run = desk.saved("run.json");
    run.assert_calls(&[("a", 50)]);
    assert_has(&run.gaps(), "abruptly");
}

#[test]
fn a_program_killed_while_its_gpu_is_never_idle_loses_little() {
    let desk = Desk::new();
    ends(&mut desk.program("repeat=150 ( sync a sleep=10 ) kill=9"));
    assert!(desk.saved("run.json").rows("calls")["a"] >= 100);
}

#[test]
fn a_child_that_outlives_the_program_is_not_waited_for() {
    let desk = Desk::new();
    let script = "./program --steps a=4 sync sleep=500 touch=ready await=go b sync sleep=300 touch=done & \
                  until [ -e ready ]; do sleep 0.05; done";
    let status = desk.shell(script).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    desk.touch("go");
    wait_for(desk.path("done"));
    assert!(status.success());
    let run = desk.saved("run.json");
    run.assert_calls(&[("a", 4)]);
    assert_has(&run.gaps(), "still running");
}

#[test]
fn the_program_outlives_a_killed_launcher() {
    let desk = Desk::new();
    let steps = "a sync sleep=200 touch=ready await=go repeat=5 ( a=100 sync sleep=100 ) say=alive";
    let launcher = desk.program(steps).spawn().unwrap();
    wait_for(desk.path("ready"));
    signal(&launcher, libc::SIGKILL);
    desk.touch("go");
    assert_eq!(Ended::from(launcher).stdout, "alive\n");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_stalled_launcher_costs_records_and_never_time() {
    on_stand_in(|desk| {
        // More than fit in the socket, the batch being sent and the one being gathered.
        let steps = "a sync touch=ready await=go repeat=1300 ( memset=1000 sync ) touch=done \
                     await=end";
        let launcher = desk.program(steps).spawn().unwrap();
        wait_for(desk.path("ready"));
        signal(&launcher, libc::SIGSTOP);
        desk.touch("go");
        wait_for(desk.path("done"));
        signal(&launcher, libc::SIGCONT);
        desk.touch("end");
        assert!(Ended::from(launcher).status.success());
        let run = desk.saved("run.json");
        assert!(run.dropped() > 0);
        assert_eq!(run.rows("calls").values().sum::<u64>() + run.dropped(), 1_300_001);
    });
}
