//! Folders of ranks' files.

use crate::saved::{assert_near, joules, kinds, list, named, number, report};
use crate::simulation::{Program, at};
use serde_json::Value;
use tempfile::{TempDir, tempdir};
use woodlot_energy::profile::{Error, Exit, Gap, Profile};
use woodlot_energy::readings::{PackageReadings, Readings};

/// Saves the records so far as one rank's. Each rank's counters have a zero of their own.
fn save(
    folder: &TempDir,
    rank: u32,
    recorder: woodlot_energy::profile::Recorder,
    mut readings: Readings,
) {
    let span = readings.span;
    let counter = vec![(span.start, 7), (span.end, 7 + (span.seconds() * 100e6) as u64)];
    readings.packages.push(PackageReadings { name: "package-0".into(), counter });
    let profile = recorder.finish(readings, vec!["./solver".into()], Some(rank), Exit::Code(0));
    profile.save(&folder.path().join(format!("{}.json", 9 - rank))).unwrap();
}

fn merged(folder: &TempDir) -> Value {
    report(&Profile::load(folder.path()).unwrap())
}

/// Two ranks that take turns on one card, and watch it for the given seconds. Also the true joules
/// up to any moment.
fn one_card(watched: [(f64, f64); 2], other_users: u32) -> (TempDir, impl Fn(f64) -> f64) {
    let (folder, mut program) = (tempdir().unwrap(), Program::new(1));
    program.range("solve", |program| {
        _ = program.kernel("first", 600.0, 1.0).kernel("both", 300.0, 0.5)
    });
    let first = std::mem::take(&mut program.recorder);
    program.wait(1.2).range("solve", |program| {
        _ = program.kernel("both", 300.0, 0.5).kernel("second", 450.0, 1.0)
    });
    let second = std::mem::take(&mut program.recorder);
    program.wait(0.5);
    for ((rank, recorder), (start, end)) in (0..).zip([first, second]).zip(watched) {
        let mut readings = program.readings(start, end);
        readings.gpus[0].other_users = other_users;
        save(&folder, rank, recorder, readings);
    }
    (folder, program.truth())
}

#[test]
fn ranks_on_one_gpu_count_it_and_the_package_once() {
    for watched in [[(0.0, 5.0), (0.05, 4.95)], [(0.0, 3.3), (1.0, 5.0)], [(0.0, 4.9), (0.05, 5.0)]]
    {
        let (folder, truth) = one_card(watched, 1);
        let report = merged(&folder);
        assert_near(joules(&report), truth(5.0) - truth(0.0), 0.005);
        assert_near(joules(&report["packages"][0]), 500.0, 0.002);
        assert_eq!([&report["gpus"], &report["packages"]].map(|all| list(all).len()), [1, 1]);
        for (name, watts, calls) in [("first", 600.0, 1), ("both", 300.0, 2), ("second", 450.0, 1)]
        {
            assert_near(number(&named(&report["rows"], name)["watts"]), watts, 0.03);
            assert_eq!(named(&report["rows"], name)["calls"], calls);
        }
        assert_near(joules(named(&report["ranges"], "solve")), 1350.0, 0.03);
        assert_eq!(kinds(&report["notes"]), [""; 0], "the ranks are not each other's strangers");
    }
    assert_eq!(kinds(&merged(&one_card([(0.0, 5.0); 2], 2).0)["notes"]), ["other_users"]);
}

#[test]
fn the_time_between_ranks_is_not_charged() {
    let (folder, truth) = one_card([(0.0, 1.9), (2.9, 5.0)], 0);
    let report = merged(&folder);
    assert_near(number(&report["seconds"]), 4.0, 1e-9);
    assert_near(joules(&report), truth(1.9) - truth(0.0) + truth(5.0) - truth(2.9), 0.005);
    assert_near(joules(&report["packages"][0]), 400.0, 0.002);
}

#[test]
fn runs_one_after_another_do_not_excuse_a_stranger() {
    let (folder, _) = one_card([(0.0, 1.9), (2.9, 5.0)], 1);
    assert_eq!(kinds(&merged(&folder)["notes"]), ["other_users"]);
}

#[test]
fn a_job_whose_last_rank_left_no_file_says_so() {
    let notes = |size| {
        let mut profile = Profile::load(one_card([(0.0, 5.0); 2], 0).0.path()).unwrap();
        profile.set_job_size(size);
        report(&profile)["notes"][0]["text"].clone()
    };
    assert_eq!(notes(2), Value::Null);
    assert_eq!(notes(3), "Rank 2 left no file, so its work is missing.");
}

#[test]
fn hosts_add_up_even_if_their_bins_differ() {
    let (folder, mut all) = (tempdir().unwrap(), 0.0);
    for (rank, host) in [(0, "a"), (2, "b")] {
        let mut program = Program::new(rank.into());
        if rank == 2 {
            let long = program.recorder.range(None, "long");
            program.recorder.add_range(
                long,
                woodlot_energy::readings::Span { start: at(-600.0), end: at(0.0) },
                1,
                1,
            );
        }
        program.kernel(host, 200.0, 0.5).kernel("solve", 500.0, 1.0).wait(0.2);
        let readings = Readings { host: host.into(), ..program.readings(0.0, 2.0) };
        all += program.truth()(2.0) - program.truth()(0.0);
        save(&folder, rank, program.recorder, readings);
    }
    let report = merged(&folder);
    assert_near(joules(&report), all, 0.005);
    assert_near(joules(named(&report["rows"], "solve")), 1000.0, 0.03);
    assert_near(list(&report["rows"]).iter().map(joules).sum(), joules(&report), 1e-9);
    assert_eq!([&report["gpus"], &report["packages"]].map(|all| list(all).len()), [2, 2]);
    assert_eq!(report["notes"][0]["text"], "Rank 1 left no file, so its work is missing.");
}

#[test]
fn a_rank_that_never_used_cuda_is_no_gap() {
    let (folder, _) = one_card([(0.0, 5.0); 2], 0);
    let mut program = Program::new(1);
    program.recorder.gap(Gap::NoCuda);
    let readings = program.wait(1.0).readings(0.1, 1.0);
    save(&folder, 2, program.recorder, readings);
    assert_eq!(kinds(&merged(&folder)["notes"]), [""; 0]);
}

#[test]
fn a_folder_may_hold_other_files_but_no_damaged_or_repeated_run() {
    assert!(matches!(Profile::load(tempdir().unwrap().path()), Err(Error::Empty(_))));
    let (folder, _) = one_card([(0.0, 5.0); 2], 0);
    let file = |name| folder.path().join(name);
    let whole = Profile::load(folder.path()).unwrap();
    woodlot_energy::report::Report::new(whole.clone()).save_trace(&file("trace.json")).unwrap();
    std::fs::write(file("log.txt"), "done").unwrap();
    assert_eq!(Profile::load(folder.path()).unwrap(), whole);

    whole.save(&file("whole.json")).unwrap();
    assert_eq!(Profile::load(&file("whole.json")).unwrap(), whole);
    let error = Profile::load(folder.path()).unwrap_err().to_string();
    assert!(error.contains("whole.json") && error.contains("hold the same run"), "{error}");
    std::fs::write(file("whole.json"), &std::fs::read(file("9.json")).unwrap()[..500]).unwrap();
    assert!(matches!(Profile::load(folder.path()), Err(Error::Damaged { .. })));
}
