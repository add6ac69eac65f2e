//! What the GPUs did, and which of them.

use woodlot_emulator::nvml::uuid;

use crate::cuda::COPY_BYTES;
use crate::{Desk, Ended, assert_has, list, on_stand_in, succeeds, wait_for};

#[test]
fn every_launch_is_counted_on_every_thread() {
    let run = Desk::new().trace("a=20000 thread ( b=300 ) c sync");
    run.assert_calls(&[("a", 20000), ("b", 300), ("c", 1)]);
    assert_eq!((run.gaps().as_str(), run.dropped(), run.gpus().len()), ("", 0, 1));
}

#[test]
fn copies_are_told_apart_by_direction_and_memory() {
    let run = Desk::new().trace("copy memset=4 sync");
    let expected = [
        ("[copy to device, pageable]", 1),
        ("[copy to device, pinned]", 2),
        ("[copy to host, pinned]", 3),
        ("[memset]", 4),
    ];
    run.assert_calls(&expected);
    let bytes = expected.map(|(name, calls)| (name, calls * COPY_BYTES as u64));
    assert_eq!(run.rows("bytes"), bytes.into());
}

#[test]
fn a_graph_counts_each_time_that_it_is_replayed() {
    let run = Desk::new().trace("capture ( a b=2 ) repeat=500 ( replay ) sync");
    run.assert_calls(&[("a", 500), ("b", 1000)]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn only_the_gpus_that_did_work_are_charged() {
    on_stand_in(|desk| {
        let trace = |visible: Option<&str>, steps: &str| {
            let mut command = desk.program(steps);
            command.env("WOODLOT_EMULATOR_DEVICES", "8");
            desk.record(command.envs(visible.map(|list| ("CUDA_VISIBLE_DEVICES", list))))
        };
        desk.machine.set(5, "watts", 250);
        for (visible, steps) in [(None, "gpu=2 gpu=5"), (Some("5"), ""), (Some("7,5"), "gpu=1")] {
            let run = trace(visible, &format!("{steps} a sync sleep=400"));
            assert_eq!(run.gpus(), [uuid(5)]);
            assert!((run.watts() - 250.0).abs() < 10.0, "{} W", run.watts());
        }
        let run = trace(None, "gpu=6 a sync gpu=1 a peer=6 sync");
        assert_eq!(run.gpus(), [uuid(1), uuid(6)]);
        run.assert_calls(&[("[copy between devices]", 1), ("a", 2)]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn work_on_a_slice_is_charged_to_its_card() {
    on_stand_in(|desk| {
        desk.machine.set(0, "mig", 1);
        let run = desk.trace("a=3 sync");
        run.assert_calls(&[("a", 3)]);
        assert_eq!(run.gpus(), [uuid(0)]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn records_that_are_lost_or_unfinished_are_counted() {
    on_stand_in(|desk| {
        let mut command = desk.program("a=1000 sync b=7");
        let stderr = succeeds(command.env("WOODLOT_EMULATOR_CUPTI_DROP", "10")).stderr;
        let run = desk.saved("run.json");
        run.assert_calls(&[("a", 900)]);
        assert_eq!(run.dropped(), 107);
        assert_has(&stderr, "107");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_phase_gets_the_watts_that_were_drawn_in_it() {
    on_stand_in(|desk| {
        let run = desk.trace("a sync phase=hot ( draw=300 sleep=800 draw=100 ) sleep=800");
        let hot = &list(&run.json["report"]["ranges"])[0];
        assert!((hot["watts"].as_f64().unwrap() - 300.0).abs() < 30.0, "{hot}");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn one_other_user_is_noted_though_the_launcher_has_loaded_cuda() {
    on_stand_in(|desk| {
        let launcher = desk.program("a sync touch=ready await=go sleep=2500").spawn().unwrap();
        wait_for(desk.path("ready"));
        desk.machine.set(0, "users", 2);
        desk.touch("go");
        assert_has(&Ended::from(launcher).stderr, "Another process held a GPU");
    });
}
