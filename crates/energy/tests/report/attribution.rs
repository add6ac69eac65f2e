//! Joules by kernel.

use crate::saved::{assert_near, covers, joules, kinds, list, margin, named, number, report};
use crate::simulation::{CONTEXT, Card, FOUR, H100, NO_CONTEXT, Program};
use serde_json::Value;
use woodlot_energy::profile::Gap;

const AVERAGING: Card = Card { window: 0.03, ramp: 0.003, ..H100 };

/// Over ten runs: the worst error and margin of the kernels with a tenth of the energy, and the
/// fewest runs in which any kernel's interval covered its power alone.
fn trial(card: Card, shortest: f64, longest: f64, seconds: f64) -> (f64, f64, usize) {
    let (mut error, mut widest, mut covered) = (0.0_f64, 0.0_f64, [0; 4]);
    for seed in 0..10 {
        let mut program = Program::new(seed);
        program.card = card;
        let report = report(&program.bursts(shortest, longest, seconds).finish());
        for (kernel, (name, watts)) in FOUR.into_iter().enumerate() {
            let row = named(&report["rows"], name);
            covered[kernel] += usize::from(covers(row, watts * number(&row["seconds"])));
            if joules(row) >= 0.1 * joules(&report) {
                error = error.max((number(&row["watts"]) / watts - 1.0).abs());
                widest = widest.max(margin(row));
            }
        }
    }
    (error, widest, covered.into_iter().min().unwrap())
}

#[test]
fn kernels_in_random_bursts_get_their_power_with_tight_intervals_that_cover_it() {
    for (card, longest) in [(H100, 0.15), (H100, 0.03), (AVERAGING, 0.15), (AVERAGING, 0.03)] {
        let (error, margin, covered) = trial(card, 0.003, longest, 8.0);
        assert!(error < 0.05 && margin < 0.1 && covered >= 9, "{error} {margin} {covered}");
    }
}

#[test]
fn samples_every_100_ms_are_enough() {
    for window in [0.005, 0.1] {
        let (error, margin, covered) =
            trial(Card { period: 0.1, window, ..H100 }, 0.003, 0.15, 8.0);
        assert!(error < 0.06 && margin < 0.15 && covered >= 9, "{error} {margin} {covered}");
    }
}

#[test]
fn intervals_still_cover_on_a_noisy_slow_card() {
    let card = Card { noise: 60.0, window: 0.03, drift: 0.04, ..H100 };
    let (error, margin, covered) = trial(card, 0.003, 0.15, 8.0);
    assert!(error < 0.08 && margin < 0.12 && covered >= 8, "{error} {margin} {covered}");
}

#[test]
fn the_sensors_window_decay_and_lag_are_found() {
    for (window, ramp, lag) in [
        (0.03, 1e-4, 0.0),
        (0.02, 1e-4, 0.045),
        (0.1, 1e-4, 0.08),
        (0.25, 1e-4, -0.01),
        (0.02, 0.03, 0.01),
    ] {
        let mut program = Program::new(1);
        program.card = Card { window, lag, ramp, jitter: 0.0, ..H100 };
        let report = report(&program.bursts(0.003, 0.15, 8.0).finish());
        let sensor = &report["gpus"][0]["sensor"];
        for (key, right) in [("window", window), ("decay", ramp), ("lag", lag)] {
            assert!((number(&sensor[key]) - right).abs() < 0.15 * (window + ramp), "{sensor}");
        }
        assert_near(number(&named(&report["rows"], "sgemm")["watts"]), 609.0, 0.05);
    }
}

#[test]
fn rows_add_up_to_the_counter() {
    let mut program = Program::new(2);
    let report = report(&program.bursts(0.003, 0.15, 3.0).wait(1.0).finish());
    let truth = program.truth();
    assert_near(joules(&report), truth(program.now) - truth(0.0), 0.002);
    assert_near(list(&report["rows"]).iter().map(joules).sum(), joules(&report), 1e-9);
    assert!(joules(named(&report["rows"], "[unexplained]")).abs() < 0.02 * joules(&report));
}

#[test]
fn both_idle_levels_go_to_the_idle_row_and_leave_kernels_alone() {
    let mut program = Program::after(6.0, 3);
    for _ in 0..100 {
        let pause = program.random.between(0.0, 0.08);
        program.kernel("short", 500.0, 0.004).wait(pause);
    }
    let report = report(&program.wait(2.0).finish());
    let idle = 6.0 * NO_CONTEXT + (program.now - 6.0 - 0.4) * CONTEXT;
    let [short, row] = ["short", "[idle]"].map(|name| named(&report["rows"], name));
    assert_near(joules(row), idle, 0.03);
    assert_near(number(&short["watts"]), 500.0, 0.06);
    assert!(covers(row, idle) && covers(short, 200.0), "{report:#}");
}

/// Checks the intervals of a loop that is busy for 30% of each `period`. Returns its idle row's joules, and the true ones.
fn periodic_loop(seed: u64, ramp: f64, period: f64) -> (f64, f64) {
    let mut program = Program::new(seed);
    program.card = Card { ramp, drift: 0.0, scale: 1.0, ..H100 };
    program.steady(&[("sgemm", 609.0, 0.3 * period)], 0.7 * period, 6.0);
    // The simulation ends a program 0.1 s later.
    let report = report(&program.wait(-0.1).finish());
    let [kernel, row] = ["sgemm", "[idle]"].map(|name| named(&report["rows"], name));
    let busy = 609.0 * number(&kernel["seconds"]);
    let idle = joules(&report) - busy;
    assert!(covers(row, idle) && covers(kernel, busy), "{period} s: {idle} J, {row}, {kernel}");
    (joules(row), idle)
}

#[test]
fn a_periodic_loops_idle_row_holds_though_the_context_ends_with_the_loop() {
    for period in [0.003, 0.099] {
        let (found, idle) = periodic_loop(1, H100.ramp, period);
        assert_near(found, idle, 0.035);
    }
}

#[test]
fn a_periodic_loops_intervals_hold_with_a_slower_or_a_faster_sensor() {
    periodic_loop(1, 0.03, 0.031);
    periodic_loop(3, 0.03, 0.06);
    let (found, idle) = periodic_loop(110, 0.008, 0.0475);
    assert_near(found, idle, 0.1);
}

/// Checks that a steady loop is one group with the right total, and bounds that hold.
fn assert_group(group: &Value, kernels: &[(impl AsRef<str>, f64, f64)]) {
    assert_eq!(group["reason"], "together", "{group:#}");
    assert_eq!(list(&group["members"]).len(), kernels.len());
    let mut all = 0.0;
    for (name, watts, _) in kernels {
        let member = named(&group["members"], name.as_ref());
        let truth = watts * number(&member["seconds"]);
        assert!(number(&member["bounds"][0]) <= truth && truth <= number(&member["bounds"][1]));
        assert!(member["joules"].is_null() && number(&member["calls"]) > 0.0);
        all += truth;
    }
    assert!(covers(group, all) && margin(group) < 0.1, "{all} {}", group["joules"]);
}

#[test]
fn a_steady_loop_is_one_group_at_any_short_period() {
    for (seed, each) in (0..).zip([5e-5, 2.5e-4, 0.001, 0.00165, 0.002, 0.0025, 0.003]) {
        let kernels = FOUR.map(|(name, watts)| (name, watts, each));
        let report = report(&Program::new(seed).steady(&kernels, 2e-6, 4.0).finish());
        assert_group(&report["rows"][0], &kernels);
    }
}

#[test]
fn no_steady_loop_gets_a_confident_wrong_answer() {
    for seed in 0..40 {
        let mut program = Program::new(seed);
        if seed % 2 == 0 {
            program.card = AVERAGING;
        }
        let each = 0.002 * 1.07_f64.powi(seed as i32);
        let kernels =
            FOUR.map(|(name, watts)| (name, watts, each * program.random.between(0.2, 2.0)));
        let report = report(&program.steady(&kernels, 2e-6, 4.0).finish());
        for (name, watts) in FOUR {
            for row in list(&report["rows"]).iter().filter(|row| row["name"] == name) {
                assert!(covers(row, watts * number(&row["seconds"])), "{kernels:?} {row:#}");
            }
        }
    }
}

pub fn many_kernels(program: &mut Program, prefix: &str, count: usize) -> Vec<(String, f64, f64)> {
    let kernel = |index| {
        let (watts, size) =
            (program.random.between(150.0, 650.0), program.random.between(0.0, 1.0));
        (format!("{prefix}{index}"), watts, 4e-6 + 2e-4 * size.powi(6))
    };
    (0..count).map(kernel).collect()
}

#[test]
fn two_loops_of_many_kernels_are_two_groups_beside_a_kernel_that_ran_alone() {
    let mut program = Program::new(4);
    let (train, check) =
        (many_kernels(&mut program, "train", 250), many_kernels(&mut program, "check", 50));
    program.steady(&train, 1e-5, 4.0).kernel("alone", 300.0, 0.3).steady(&check, 1e-5, 2.0);
    let report = report(&program.finish());
    assert_group(named(&report["rows"], "[group of 250]"), &train);
    assert_group(named(&report["rows"], "[group of 50]"), &check);
    assert!(covers(named(&report["rows"], "alone"), 90.0));
}

#[test]
fn a_large_kernel_is_not_resolved_by_assuming_that_many_small_ones_are_average() {
    let mut kernels: Vec<_> =
        (0..200).map(|index| (format!("small{index}"), 150.0, 5e-6)).collect();
    kernels.push(("large".into(), 650.0, 0.001));
    assert_group(
        &report(&Program::new(5).steady(&kernels, 0.0, 3.0).finish())["rows"][0],
        &kernels,
    );
}

#[test]
fn kernels_that_hardly_ran_are_grouped_as_brief() {
    let mut program = Program::new(6);
    program.kernel("first", 300.0, 1e-5).bursts(0.003, 0.15, 3.0).kernel("last", 200.0, 2e-5);
    let report = report(&program.finish());
    assert_eq!(named(&report["rows"], "[group of 2]")["reason"], "brief");
    assert_near(number(&named(&report["rows"], "sgemm")["watts"]), 609.0, 0.05);
}

#[test]
fn kernels_that_overlap_split_their_time() {
    let mut program = Program::new(7);
    program.kernel("left", 400.0, 1.0).wait(-1.0).kernel("right", CONTEXT + 200.0, 1.0).wait(0.5);
    let report = report(&program.finish());
    assert_near(number(&report["gpus"][0]["busy_seconds"]), 1.0, 1e-6);
    assert_near(number(&report["rows"][0]["seconds"]), 2.0, 1e-6);
    assert_near(number(&report["rows"][0]["watts"]), 600.0, 0.03);
    assert!(covers(&report["rows"][0], 600.0));
}

#[test]
fn untraced_work_is_unexplained_rather_than_idle() {
    let mut program = Program::new(8);
    program.recorder.gap(Gap::Killed);
    let report = report(&program.bursts(0.003, 0.15, 3.0).untraced(600.0, 3.0).finish());
    assert!(joules(named(&report["rows"], "[unexplained]")) > 1100.0, "{report:#}");
    assert_near(number(&named(&report["rows"], "sgemm")["watts"]), 609.0, 0.05);
    assert_eq!(kinds(&report["notes"]), ["gap", "unexplained"]);
}

#[test]
fn wide_bins_still_give_the_right_watts() {
    let mut program = Program::new(9);
    // A range of an hour widens the bins as a long run would.
    let long = program.recorder.range(None, "long");
    program.recorder.add_range(long, crate::simulation::span(-3600.0, 0.0), 1, 1);
    let report = report(&program.bursts(0.003, 0.15, 30.0).finish());
    for (name, watts) in FOUR {
        let row = named(&report["rows"], name);
        assert!(covers(row, watts * number(&row["seconds"])), "{row:#}");
    }
}

#[test]
fn a_strictly_periodic_loops_kernels_do_not_get_each_others_watts_from_a_late_sensor() {
    let late = Card { lag: 0.08, window: 0.02, ramp: 0.005, ..H100 };
    for (seed, period) in (0..).zip([0.057, 0.076, 0.099, 0.122, 0.147, 0.194]) {
        for card in [Card { lag: 0.04, ..H100 }, late] {
            let (mut program, kernels) = (Program::new(seed), &FOUR[seed as usize % 3..]);
            program.card = card;
            while program.now < 15.0 {
                for (name, watts) in kernels {
                    program.kernel(name, *watts, period / kernels.len() as f64);
                }
            }
            let report = report(&program.finish());
            for (name, watts) in kernels {
                for row in list(&report["rows"]).iter().filter(|row| row["name"] == *name) {
                    assert!(covers(row, watts * number(&row["seconds"])), "{period} {row:#}");
                }
            }
        }
    }
}
