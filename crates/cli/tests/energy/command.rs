//! The command's flags, files and errors.

use std::fs;

use crate::{Desk, Ended, assert_has, ends, list, on_stand_in, succeeds, woodlot};

#[test]
fn a_run_is_exported_and_reported_again_without_a_gpu() {
    let desk = Desk::new();
    let flags = "--json run.json --trace run.trace --html run.html";
    let live =
        succeeds(&mut desk.energy(&format!("{flags} ./program --steps a=77 sync sleep=300")));
    assert_eq!(live.stdout, "");
    assert_has(&live.stderr, "77");

    let offline =
        |arguments| succeeds(desk.energy(arguments).env("WOODLOT_NVML", "/absent")).stdout;
    assert_eq!(offline("--report run.json --trace again.trace --html again.html"), live.stderr);
    let read = |name: String| fs::read_to_string(desk.path(&name)).unwrap();
    for kind in ["trace", "html"] {
        assert_eq!(read(format!("run.{kind}")), read(format!("again.{kind}")));
    }
    desk.trace("b sync sleep=300");
    offline("--report run.json --json before.json");
    desk.saved("before.json").assert_calls(&[("b", 1)]);
    assert_has(&offline("--compare before.json run.json"), " J");
}

#[test]
fn what_cannot_work_is_refused_before_the_program_starts() {
    let desk = Desk::new();
    let refuses = |flags: &str, nvml: Option<&str>, words| {
        let mut command = desk.energy(&format!("{flags} -- touch ran"));
        let Ended { status, stderr, .. } = ends(command.envs(nvml.map(|it| ("WOODLOT_NVML", it))));
        assert_has(&stderr, words);
        assert!(status.code() == Some(1) && !desk.path("ran").exists());
    };
    refuses("", Some("/absent"), "no NVIDIA GPU");
    refuses("--json absent/run.json", None, "cannot write absent/run.json");
    refuses("--html .", None, "not a plain file");
    refuses("--trace new/", None, "that names a folder");
    refuses("--json same --html ./same", None, "named twice");
    refuses("--output kernels.cubin", None, "cannot make the folder");
}

#[test]
fn an_export_replaces_no_file_of_the_program_of_another_rank_or_of_the_report() {
    let desk = Desk::new();
    fs::write(desk.path("train.py"), "work").unwrap();
    for arguments in ["--html train.py -- cat train.py", "--json train.py -- dd if=./train.py"] {
        assert_has(&ends(&mut desk.energy(arguments)).stderr, "the program is given that file");
    }
    assert_eq!(fs::read_to_string(desk.path("train.py")).unwrap(), "work");

    let second = [("OMPI_COMM_WORLD_RANK", "1"), ("OMPI_COMM_WORLD_SIZE", "2")];
    let report = succeeds(desk.program("a sync sleep=300").envs(second)).stderr;
    assert!(desk.path("run-rank1.json").exists() && !desk.path("run.json").exists());
    assert_has(&report, "only rank 1 of 2");

    fs::create_dir(desk.path("runs")).unwrap();
    fs::rename(desk.path("run-rank1.json"), desk.path("runs/1.json")).unwrap();
    let again = ends(&mut desk.energy("--report runs --html runs/1.json"));
    assert_has(&again.stderr, "is one of the runs to report");
}

#[test]
fn wrong_usage_and_wrong_programs_have_their_own_statuses() {
    let desk = Desk::new();
    for (arguments, status, words) in [
        ("", 2, "required"),
        ("--report a -- true", 2, "cannot be used with"),
        ("--compare a", 2, "2 values"),
        ("--compare a b --html c", 2, "cannot be used with"),
        ("--jsno a -- true", 2, "--json"),
        ("--report absent", 1, "cannot read absent"),
        ("--report kernels.cubin --html kernels.cubin", 1, "named twice"),
        ("-- ./absent", 127, "./absent"),
        ("-- ./kernels.cubin", 126, "./kernels.cubin"),
    ] {
        let ended = ends(&mut desk.energy(arguments));
        assert_eq!(ended.status.code(), Some(status), "{ended:?}");
        assert_has(&ended.stderr, words);
    }
}

#[test]
fn a_run_that_cannot_be_saved_is_kept_elsewhere_and_keeps_its_status() {
    let desk = Desk::new();
    fs::create_dir(desk.path("out")).unwrap();
    let mut command = desk.energy("--json out/run.json -- sh -c");
    let Ended { status, stderr, .. } =
        ends(command.arg("rmdir out; ./program --steps a sync exit=5"));
    assert_eq!(status.code(), Some(5));
    assert_has(&stderr, "cannot write out/run.json");
    let (_, path) = stderr.split_once("the run is saved in ").unwrap();
    desk.saved(path.trim()).assert_calls(&[("a", 1)]);
}

#[test]
fn each_run_into_a_folder_adds_a_file() {
    let desk = Desk::new();
    for _ in 0..2 {
        succeeds(&mut desk.energy("--output new/runs -- ./program --steps a=2 sync"));
    }
    succeeds(&mut desk.energy("--report new/runs --json all.json"));
    desk.saved("all.json").assert_calls(&[("a", 4)]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn ranks_under_mpirun_share_one_gpus_energy() {
    on_stand_in(|desk| {
        let mut mpirun = desk.tool("mpirun");
        mpirun.args("--allow-run-as-root --oversubscribe -n 4".split(' ')).arg(woodlot());
        // No rank ends before all have started.
        let script = "./program --steps a=10 sync touch=$OMPI_COMM_WORLD_RANK \
                      await=0 await=1 await=2 await=3 sleep=600";
        let ended = succeeds(mpirun.args(["energy", "--output", "runs", "--", "sh", "-c", script]));
        assert_eq!(ended.stderr.matches("--report runs").count(), 1, "{ended:?}");
        assert_eq!(fs::read_dir(desk.path("runs")).unwrap().count(), 4);

        succeeds(&mut desk.energy("--report runs --json all.json"));
        let run = desk.saved("all.json");
        run.assert_calls(&[("a", 40)]);
        let mut ranks =
            Vec::from_iter(list(&run.json["run"]["ranks"]).iter().map(|it| it["rank"].as_u64()));
        ranks.sort();
        assert_eq!(ranks, [0, 1, 2, 3].map(Some));
        assert_eq!(run.json["run"]["ranks"][0]["job_size"], 4);
        assert!(run.gpus().len() == 1 && (run.watts() - 100.0).abs() < 5.0, "{} W", run.watts());
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
#[cfg(feature = "gpu-settings")]
fn a_clock_and_a_power_limit_hold_only_for_the_run() {
    on_stand_in(|desk| {
        let mut command = desk.energy("--clock 900 --power-limit 200 -- sh -c");
        command.envs(woodlot_emulator::environment());
        let during = ends(command.arg("cat $WOODLOT_EMULATOR_NVML; kill -9 $$")).stdout;
        assert_has(&during, "clock 900");
        assert_has(&during, "limit 200");
        assert_eq!(
            ["clock", "limit"].map(|key| desk.machine.get(0, key)),
            [Some(0.0), Some(300.0)]
        );

        desk.machine.set(0, "privileged", 0);
        let mut command = desk.energy("--clock 900 -- touch ran");
        assert_eq!(ends(command.envs(woodlot_emulator::environment())).status.code(), Some(1));
        assert!(!desk.path("ran").exists());
    });
}
