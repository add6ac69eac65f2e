//! Joules by NVTX range.

use crate::saved::{assert_near, covers, joules, list, margin, named, number, report};
use crate::simulation::{CONTEXT, FOUR, Program, UUID, span};
use woodlot_energy::profile::{Operation, Work};
use woodlot_energy::report::Report;

#[test]
fn long_ranges_are_measured_even_when_they_run_one_group_of_kernels() {
    let mut program = Program::new(1);
    for (name, scale) in [("hot", 1.0), ("cool", 0.6)].repeat(3) {
        let kernels = FOUR.map(|(name, watts)| (name, watts * scale, 2e-4));
        program.range(name, |program| _ = program.steady(&kernels, 0.0, 0.5));
    }
    let report = report(&program.finish());
    assert_eq!(report["rows"][0]["kind"], "group");
    for (name, watts) in [("hot", 410.75), ("cool", 0.6 * 410.75)] {
        let row = named(&report["ranges"], name);
        assert_near(number(&row["watts"]), watts, 0.03);
        assert!(covers(row, watts * number(&row["seconds"])) && margin(row) < 0.06, "{row:#}");
        assert!(row["measured"] == true && row["calls"] == 3);
    }
}

#[test]
fn a_range_holds_its_inner_ranges_and_the_idle_time_while_it_is_open() {
    let mut program = Program::new(2);
    program.range("fit", |program| {
        program.range("load", |program| _ = program.wait(1.0));
        program.range("grow", |program| _ = program.kernel("grow", 500.0, 1.0).wait(0.5));
    });
    let report = Report::new(program.finish());
    let right = [
        ("fit", 2.5, 500.0 + 1.5 * CONTEXT),
        ("fit/grow", 1.5, 500.0 + 0.5 * CONTEXT),
        ("fit/load", 1.0, CONTEXT),
    ];
    assert_eq!(report.ranges().len(), 3);
    for (row, (name, seconds, joules)) in report.ranges().iter().zip(right) {
        assert_eq!(row.name, name);
        assert_near(row.seconds, seconds, 0.002);
        assert_near(row.joules.unwrap().value, joules, 0.025);
    }
}

#[test]
fn a_range_is_charged_for_a_kernel_that_outlives_it() {
    let mut program = Program::new(3);
    let (recorder, now) = (&mut program.recorder, program.now);
    let [launch, later] = ["launch", "later"].map(|name| recorder.range(None, name));
    recorder.add_range(launch, span(now - 1e-5, now), 1, 1);
    recorder.add_range(later, span(now, now + 1.0), 1, 1);
    let (gpu, operation) = (recorder.gpu(UUID), recorder.operation(&Operation::Kernel("k".into())));
    let span = span(now, now + 1.0);
    recorder.add(Work {
        gpu,
        operation,
        range: Some(launch),
        span,
        bytes: 0,
        process: 1,
        stream: 1,
    });
    let report = report(&program.untraced(500.0, 1.0).finish());
    assert!(covers(named(&report["ranges"], "launch"), 500.0));
    assert!(joules(named(&report["ranges"], "later")) < 1.0);
}

#[test]
fn short_ranges_in_a_steady_loop_have_wide_intervals_and_their_parent_a_tight_one() {
    let mut program = Program::new(4);
    for _ in 0..2000 {
        program.range("step", |program| {
            program.range("forward", |program| _ = program.kernel("a", 600.0, 7e-4));
            program.range("update", |program| _ = program.kernel("b", 200.0, 6e-4));
        });
    }
    let report = report(&program.finish());
    let [step, forward, update] =
        ["step", "step/forward", "step/update"].map(|name| named(&report["ranges"], name));
    assert!(covers(step, 1080.0) && margin(step) < 0.04 && step["measured"] == true, "{step:#}");
    assert!(covers(forward, 840.0) && covers(update, 240.0) && forward["measured"] == false);
    assert_near(joules(forward) + joules(update), joules(step), 0.01);
}

#[test]
fn short_ranges_in_random_bursts_get_their_kernels_watts() {
    let mut program = Program::new(5);
    while program.now < 8.0 {
        let (name, watts) = FOUR[program.random.between(0.0, 4.0) as usize];
        let seconds = program.random.between(0.003, 0.02);
        program.range(name, |program| _ = program.kernel(name, watts, seconds));
    }
    let report = report(&program.finish());
    for (name, watts) in &FOUR[..3] {
        let row = named(&report["ranges"], name);
        assert!(covers(row, watts * number(&row["seconds"])) && margin(row) < 0.1, "{row:#}");
    }
}

#[test]
fn numbered_ranges_share_a_row_and_leave_room_for_others() {
    let mut program = Program::new(6);
    for step in 0..3000 {
        program.range(&format!("step {step}"), |program| {
            program.range("forward", |program| _ = program.kernel("a", 400.0, 2e-4));
        });
    }
    let report = report(&program.range("check", |program| _ = program.wait(0.1)).finish());
    assert_eq!(named(&report["ranges"], "step #/forward")["calls"], 3000 - 16);
    assert_eq!(named(&report["ranges"], "check")["calls"], 1);
    assert_eq!(list(&report["ranges"]).len(), 2 * 17 + 1);
}
