//! Notes and suggestions appear when they should, and only then.

use crate::saved::{kinds, report};
use crate::simulation::{Program, span};
use woodlot_energy::profile::{Direction, Exit, Gap, Memory, Operation, Profile};
use woodlot_energy::readings::GpuReadings;

#[track_caller]
fn assert_says(profile: Profile, notes: &[&str], suggestions: &[&str]) {
    let report = report(&profile);
    assert_eq!(
        (&kinds(&report["notes"])[..], &kinds(&report["suggestions"])[..]),
        (notes, suggestions)
    );
}

fn healthy() -> Program {
    let mut program = Program::new(1);
    program.bursts(0.003, 0.1, 3.0);
    program
}

#[test]
fn a_healthy_run_gets_no_remarks() {
    assert_says(healthy().finish(), &[], &[]);
}

#[test]
fn an_idle_gpu_is_pointed_out() {
    assert_says(healthy().wait(10.0).finish(), &[], &["idle"]);
    assert_says(healthy().wait(2.0).finish(), &[], &[]);
}

#[test]
fn only_long_pageable_copies_are_pointed_out() {
    let copy = |memory, seconds| {
        healthy().run(Operation::Copy(Direction::ToDevice, memory), 140.0, seconds).finish()
    };
    assert_says(copy(Memory::Pageable, 0.5), &[], &["pageable"]);
    assert_says(copy(Memory::Pageable, 0.02), &[], &[]);
    assert_says(copy(Memory::Pinned, 0.5), &[], &[]);
}

#[test]
fn pageable_copies_that_fill_a_loop_are_pointed_out_after_a_long_start() {
    let mut program = Program::after(8.0, 1);
    for _ in 0..200 {
        program.run(Operation::Copy(Direction::ToDevice, Memory::Pageable), 140.0, 6e-4);
        program.kernel("train", 500.0, 7e-4);
    }
    assert_says(program.finish(), &[], &["idle", "pageable"]);
}

#[test]
fn watts_above_the_peak_are_explained() {
    let profile = Program::new(1).steady(&[("pulse", 600.0, 4e-4)], 6e-4, 2.0).finish();
    assert_eq!(kinds(&report(&profile)["notes"]), ["above_peak"]);
}

#[test]
fn a_loop_is_launch_bound_only_if_its_launches_leave_gaps() {
    let tiny = [("tiny", 200.0, 8e-6)];
    assert_says(healthy().steady(&tiny, 2e-5, 1.0).finish(), &[], &["launch_bound"]);
    assert_says(healthy().steady(&tiny, 1e-6, 1.0).finish(), &[], &[]);
    assert_says(healthy().steady(&[("rare", 200.0, 1e-3)], 2e-3, 1.0).finish(), &[], &[]);
}

#[test]
fn a_dominant_kernel_and_a_dominant_group_are_pointed_out() {
    assert_says(healthy().kernel("large", 600.0, 3.0).finish(), &[], &["dominant"]);
    assert_says(
        healthy().steady(&[("a", 600.0, 5e-4), ("b", 500.0, 5e-4)], 0.0, 4.0).finish(),
        &[],
        &["group"],
    );
}

#[test]
fn any_throttling_is_noted_and_much_gets_a_suggestion() {
    let throttled =
        |end| healthy().finish_with(|readings| readings.gpus[0].throttled.push(span(1.0, end)));
    assert_says(throttled(1.1), &["throttled"], &[]);
    assert_says(throttled(2.5), &["throttled"], &["throttled"]);
}

#[test]
fn what_taints_the_figures_is_noted() {
    assert_says(
        healthy().finish_with(|readings| readings.gpus[0].other_users = 2),
        &["other_users"],
        &[],
    );
    assert_says(
        healthy().finish_with(|readings| readings.gpus[0].power.clear()),
        &["no_power", "unexplained"],
        &[],
    );
    let mut program = healthy();
    program.recorder.dropped(3);
    program.recorder.gap(Gap::OtherProfiler);
    let readings = program.readings(0.0, program.now);
    assert_says(
        program.recorder.finish(readings, Vec::new(), None, Exit::Signal(9)),
        &["gap", "failed", "dropped"],
        &[],
    );
}

#[test]
fn work_on_a_mig_slice_goes_to_its_card_and_work_on_an_unseen_gpu_is_noted() {
    let elsewhere = |sliced| {
        healthy().finish_with(|readings| {
            (readings.gpus[0].uuid, readings.gpus[0].sliced) = ("GPU-other".into(), sliced);
        })
    };
    assert_says(elsewhere(true), &["mig"], &[]);
    assert_says(elsewhere(false), &["gap"], &[]);
}

#[test]
fn a_visible_gpu_with_no_work_is_pointed_out() {
    let mut program = healthy();
    let quiet = Program::after(9.0, 2).readings(0.0, program.now + 0.1).gpus.remove(0);
    let spare = GpuReadings { uuid: "GPU-spare".into(), ..quiet };
    assert_says(program.finish_with(|readings| readings.gpus.push(spare)), &[], &["unused_gpus"]);
}
