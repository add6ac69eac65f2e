//! How a report uses the bursts of replay, and leaves its pauses out.

use crate::saved::{assert_near, covers, joules, kinds, list, margin, named, number, report};
use crate::simulation::{CONTEXT, Program, UUID, span};
use serde_json::Value;
use woodlot_energy::profile::{Burst, Operation, Outcome, Profile, Replay};
use woodlot_energy::report::Report;

/// Each kernel's name, watts and seconds.
const LOOP: [(&str, f64, f64); 4] = [
    ("sgemm", 640.0, 9e-4),
    ("copy_rows", 480.0, 4e-4),
    ("spin", 127.0, 5e-4),
    ("tiny", 300.0, 2e-5),
];
const RESTORE_WATTS: f64 = 450.0;

/// A burst in which each round has so many seconds of restoring and of a kernel, and half as many of rest.
fn burst(program: &mut Program, restore: f64, kernel: f64, watts: f64) -> Burst {
    let (start, repeats) = (program.now, (0.27 / (restore + kernel)) as u64);
    for _ in 0..repeats {
        program
            .untraced(RESTORE_WATTS, restore)
            .untraced(watts, kernel)
            .wait((restore + kernel) / 2.0);
    }
    let total = |seconds: f64| (seconds * 1e9) as u64 * repeats;
    Burst {
        span: span(start, program.now),
        repeats,
        kernel: total(kernel),
        restore: total(restore),
    }
}

/// The loop, in the middle of which `outcome` says what comes of the first three kernels. It gives
/// a factor on the watts that a kernel draws alone, or a refusal.
fn replayed(outcome: impl Fn(&str) -> Result<f64, &str>) -> Profile {
    let mut program = Program::new(7);
    program.recorder.expect_replay();
    program.steady(&LOOP, 5e-6, 1.5);
    let gpu = program.recorder.gpu(UUID);
    for (name, watts, seconds) in &LOOP[..3] {
        let start = program.now;
        let measure = |factor: f64| {
            let idle = span(start, program.wait(0.25).now);
            let restore = if *name == "spin" { 0.0 } else { 3e-4 };
            let restoring = (restore > 0.0).then(|| burst(&mut program, restore, 0.0, CONTEXT));
            let repeating = burst(&mut program, restore, *seconds, factor * watts);
            Outcome::Measured { idle, restoring, repeating }
        };
        let outcome = outcome(name).map_or_else(|why| Outcome::Refused(why.into()), measure);
        let kernel = program.recorder.operation(&Operation::Kernel((*name).into()));
        let replay = Replay { calls: 1, nanoseconds: (seconds * 1e9) as u64, outcome };
        program.recorder.add_replay(gpu, kernel, replay);
        program.recorder.add_pause(gpu, span(start, program.now));
        program.steady(&LOOP, 5e-6, 0.001);
    }
    program.steady(&LOOP, 5e-6, 2.5).finish()
}

fn assert_true_joules(report: &Value, kernels: &[(&str, f64, f64)], part: f64) {
    for (name, watts, _) in kernels {
        let row = named(&report["rows"], name);
        assert!(row["replayed"] == true && covers(row, watts * number(&row["seconds"])), "{row}");
        assert_near(number(&row["watts"]), *watts, part);
    }
}

#[test]
fn replayed_kernels_get_their_joules_and_the_run_is_as_it_would_be_without() {
    let plain = report(&Program::new(7).steady(&LOOP, 5e-6, 4.0).finish());
    assert!(
        kinds(&plain["suggestions"]).contains(&"group") && plain.to_string().contains("--replay")
    );
    let report = report(&replayed(|_| Ok(1.0)));
    assert_true_joules(&report, &LOOP[..3], 0.05);
    assert!(!kinds(&report["suggestions"]).contains(&"group"));

    let [gpu, unpaused] = [&report, &plain].map(|report| &report["gpus"][0]);
    assert_near(number(&report["seconds"]), number(&plain["seconds"]), 0.005);
    assert_near(joules(&report), joules(&plain), 0.01);
    assert_near(joules(&gpu["step"]), joules(&unpaused["step"]), 0.01);
    assert_near(number(&gpu["step"]["seconds"]), number(&unpaused["step"]["seconds"]), 0.005);
    assert_near(number(&gpu["replay"]["seconds"]), 3.0 * 0.25 + 5.0 * 0.405, 0.01);
    assert!(joules(named(&report["rows"], "[unexplained]")).abs() < 0.025 * joules(&report));
    assert!(named(&report["rows"], "tiny")["not_replayed"].is_string());
}

#[test]
fn the_parts_are_scaled_to_their_group_and_the_gap_widens_their_intervals() {
    let [exact, low] = [1.0, 0.85].map(|factor| report(&replayed(|_| Ok(factor))));
    let gap = |report: &Value| number(&report["gpus"][0]["replay"]["groups"][0]["gap"]);
    assert!(gap(&exact).abs() < 0.02 && (gap(&low) + 0.15).abs() < 0.02, "{low:#}");
    assert_true_joules(&low, &LOOP[..3], 0.05);
    let [narrow, wide] = [&exact, &low].map(|report| margin(named(&report["rows"], "sgemm")));
    assert!(wide - narrow > 0.12, "{narrow} and {wide}");
    let work = list(&low["rows"]).iter().filter(|row| row["kind"] == "kernel");
    let group = number(&low["gpus"][0]["replay"]["groups"][0]["joules"]);
    assert_near(work.map(joules).sum(), group, 1e-9);
}

#[test]
fn a_large_kernel_that_was_refused_takes_what_the_others_leave() {
    let profile = replayed(|name| if name == "spin" { Err("it <waits>") } else { Ok(1.0) });
    let saved = report(&profile);
    assert_true_joules(&saved, &LOOP[..2], 0.08);
    let spin = named(&named(&saved["rows"], "[group of 2]")["members"], "spin");
    assert_eq!(spin["not_replayed"], "it <waits>");

    let (folder, report) = (tempfile::tempdir().unwrap(), Report::new(profile));
    assert!(report.text().contains("  spin (not replayed: it <waits>)\n"));
    let path = folder.path().join("export");
    report.save_html(&path).unwrap();
    let page = std::fs::read_to_string(&path).unwrap();
    assert!(page.contains("(not replayed: it &lt;waits&gt;)") && page.contains("(replayed)"));
    report.save_trace(&path).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap().matches("\"[replay]\"").count(), 3);
}

#[test]
fn a_run_with_replay_is_saved_as_version_2_and_opens_with_the_same_report() {
    let (folder, profile) = (tempfile::tempdir().unwrap(), replayed(|_| Ok(1.0)));
    let path = folder.path().join("run.json");
    profile.save(&path).unwrap();
    assert!(std::fs::read_to_string(&path).unwrap().contains("\"version\":2,"));
    for source in [&path, folder.path()] {
        assert_eq!(report(&Profile::load(source).unwrap()), report(&profile));
    }
}

#[test]
fn the_replays_of_ranks_that_share_a_gpu_are_not_used() {
    let folder = tempfile::tempdir().unwrap();
    replayed(|_| Ok(1.0)).save(&folder.path().join("first.json")).unwrap();
    let other = Program::new(8).steady(&LOOP, 5e-6, 4.0).finish();
    other.save(&folder.path().join("second.json")).unwrap();
    let text = Report::new(Profile::load(folder.path()).unwrap()).text();
    assert!(text.contains("sgemm (not replayed: another process works on its GPU)"), "{text}");
    assert!(text.contains("Processes shared a GPU") && !text.contains("(replayed)"), "{text}");
}

#[test]
fn a_run_that_is_all_pause_has_no_joules() {
    let mut program = Program::new(7);
    program.recorder.expect_replay();
    let gpu = program.recorder.gpu(UUID);
    program.recorder.add_pause(gpu, span(-1.0, 9.0));
    let report = report(&program.steady(&LOOP, 5e-6, 0.5).finish());
    assert!(report["joules"].is_null() && report["seconds"] == 0.0, "{report:#}");
}
