//! `--replay`, on loops whose kernels' watts and results are known.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{Desk, Ended, Run, assert_has, cuda, ends, list, loops, on_stand_in, succeeds};

const DRIVER: (&str, &str) = ("WOODLOT_EMULATOR_DRIVER", "12040");

fn desk_with_loops() -> Desk {
    static KERNELS: LazyLock<Vec<u8>> =
        LazyLock::new(|| cuda::compile_source(include_str!("loop.cu")));
    woodlot_emulator::require();
    let desk = Desk::new();
    std::fs::write(desk.path(loops::KERNELS), &*KERNELS).unwrap();
    desk
}

/// Replays a shell's script, which has `loop ROUNDS STEPS...`. That does the steps, and then a loop.
fn replay_script(script: &str) -> Run {
    let desk = desk_with_loops();
    let mut command = desk.energy("--replay --json run.json -- sh -c");
    let function =
        "loop() { n=$1; shift; ./program --steps $@ repeat=$n '(' stir=a,340 spin=a sync ')'; }";
    desk.record(command.arg(format!("{function}; {script}")).envs([DRIVER]))
}

/// Runs `steps` with and without replay at once, and expects the same output of both.
fn replay(steps: &str, variables: &[(&str, &str)]) -> (Run, String) {
    let (desk, apart) = (desk_with_loops(), desk_with_loops());
    let start = |mut command: Command| {
        command.arg("--steps").args(steps.split_whitespace()).args(["sync", "results"]);
        command.envs([DRIVER]).envs(variables.iter().copied());
        command.spawn().unwrap()
    };
    let plain = start(apart.tool(apart.path("program")));
    let replayed = start(desk.energy("--replay --json run.json --html run.html -- ./program"));
    let [plain, replayed] = [plain, replayed].map(Ended::from);
    assert!(plain.status.success() && replayed.status.success(), "{plain:?}\n{replayed:?}");
    assert_eq!(plain.stdout, replayed.stdout, "{}", replayed.stderr);
    let run = desk.saved("run.json");
    assert_eq!(run.gaps(), "");
    assert_eq!(succeeds(&mut desk.energy("--report run.json")).stdout, replayed.stderr);
    (run, replayed.stderr)
}

fn replays(run: &Run) -> &Value {
    &run.json["run"]["machines"][0]["gpus"][0]["activity"]["replays"]
}

/// What came of a kernel's replay: `None` if it was measured, or else why not.
#[track_caller]
fn refusal<'a>(run: &'a Run, kernel: &str) -> Option<&'a str> {
    let (replays, run) = (replays(run), &run.json["run"]);
    let place = list(&run["names"]["operations"]).iter().position(|own| own["kernel"] == kernel);
    let outcome = &replays[place.unwrap().to_string()][0]["outcome"];
    assert!(outcome.is_object(), "{kernel} was not asked for: {replays}");
    outcome["refused"].as_str()
}

fn row<'a>(run: &'a Run, kernel: &str) -> &'a Value {
    let rows = list(&run.json["report"]["rows"]).iter();
    let mut rows = rows.flat_map(|row| list(&row["members"]).iter().chain([row]));
    rows.find(|row| row["name"] == kernel).unwrap()
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn each_kernel_of_a_steady_loop_gets_its_watts_and_replay_is_not_counted() {
    let (run, text) =
        replay("sync sleep=300 repeat=250 ( stir=a,340 spin=a,130 roll=b,250 sync )", &[]);
    for (kernel, watts) in [("stir", 340.0), ("spin", 130.0), ("roll", 250.0)] {
        let row = row(&run, kernel);
        // On a busy machine the loop is uneven, and the fit may tell one kernel apart by itself.
        assert_eq!((refusal(&run, kernel), &row["calls"]), (None, &250.into()), "{text}");
        assert!((row["watts"].as_f64().unwrap() / watts - 1.0).abs() < 0.15, "{text}");
    }
    assert_eq!((run.rows("calls").len(), run.dropped()), (5, 0), "{text}");
    let (report, span) = (&run.json["report"], &run.json["run"]["ranks"][0]["span"]);
    let [own, paused] =
        [report, &report["gpus"][0]["replay"]].map(|own| own["seconds"].as_f64().unwrap());
    let all = (span["end"].as_u64().unwrap() - span["start"].as_u64().unwrap()) as f64 / 1e9;
    assert!(paused > 1.5 && (own + paused - all).abs() < 1e-3, "{text}");
    assert_has(&text, " (replayed)\n");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn results_stay_the_same_while_another_thread_works() {
    let other = "beside ( repeat=500 ( stir=c sync ) )";
    let own = "repeat=200 ( clear=a repeat=2 ( append=a ) follow=pool sync )";
    let (run, _) = replay(&format!("{other} {own} join"), &[]);
    assert_eq!(["stir", "append", "follow"].map(|kernel| refusal(&run, kernel)), [None; 3]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_nearly_full_card_is_saved_to_the_host() {
    let steps =
        "stir=large hide=a follow=b fill=1500 repeat=250 ( stir=large hide=a follow=b sync )";
    let (run, _) = replay(steps, &[("WOODLOT_EMULATOR_MEMORY", "8000000")]);
    assert_eq!(["stir", "hide", "follow"].map(|kernel| refusal(&run, kernel)), [None; 3]);

    let steps = "stir=large spin=a fill=64 repeat=300 ( stir=large spin=a sync )";
    let (run, _) = replay(steps, &[("WOODLOT_EMULATOR_MEMORY", "8000000")]);
    assert_eq!(refusal(&run, "stir"), Some("the GPU has too little free memory"));
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn kernels_that_cannot_be_repeated_stay_in_their_group_with_the_reason() {
    let steps = "capture ( spin=a ) repeat=150 ( stir=pinned follow=pinned roll=shared print=a \
                 clear=pageable append=pageable wrap=pageable replay sync )";
    let (run, text) = replay(steps, &[("WOODLOT_EMULATOR_PAGEABLE_ACCESS", "1")]);
    for (kernel, reason) in [
        ("stir", "it may touch host memory"),
        ("follow", "it may touch host memory"),
        ("wrap", "it may touch host memory"),
        ("append", "it may touch host memory"),
        ("roll", "it may touch memory that is shared with another process"),
        ("print", "it can print, allocate memory or launch kernels"),
        ("spin", "it runs in a graph"),
    ] {
        assert_eq!(refusal(&run, kernel), Some(reason), "{text}");
        if row(&run, kernel)["joules"].is_null() {
            assert_has(&text, &format!("  {kernel} (not replayed: {reason})\n"));
        }
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn managed_memory_a_peers_and_writes_that_vary_are_refused() {
    let steps = "repeat=250 ( stir=managed roll=peer wander=large sync )";
    let (run, _) = replay(steps, &[("WOODLOT_EMULATOR_DEVICES", "2")]);
    assert_has(refusal(&run, "stir").unwrap(), "managed memory");
    assert_has(refusal(&run, "roll").unwrap(), "another GPU");
    assert_has(refusal(&run, "wander").unwrap(), "other places each time");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_program_can_exit_during_a_replay() {
    let (run, _) = replay("beside ( repeat=9000 ( stir=a roll=a sync ) ) sleep=2200 exit=0", &[]);
    assert_has(&replays(&run).to_string(), "refused");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_signals_handler_can_exit_during_a_replay_without_delay() {
    let steps = "exit_on=15 beside ( sleep=2000 kill=15 ) repeat=9000 ( stir=a roll=a sync )";
    let (run, text) = replay(steps, &[]);
    let [own, paused] = [&run.json["report"], &run.json["report"]["gpus"][0]["replay"]];
    assert!(own["seconds"].as_f64().unwrap() + paused["seconds"].as_f64().unwrap() < 4.5, "{text}");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_replay_in_which_the_program_is_killed_is_not_counted() {
    let run = replay_script("loop 9000 beside '(' sleep=2200 kill=9 ')'; true");
    let [own, paused] = [&run.json["report"], &run.json["report"]["gpus"][0]["replay"]];
    assert!(paused["seconds"].as_f64() > Some(0.3), "{own:#}");
    assert_has(&replays(&run).to_string(), "the program ended during its replay");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_replay_during_which_another_process_starts_to_work_is_not_used() {
    let run = replay_script("loop 250 & loop 300 sleep=1800; wait");
    assert!(!replays(&run).to_string().contains("measured"), "{}", replays(&run));
    assert_has(&run.json["report"]["notes"].to_string(), "the total lacks their work");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_library_that_calls_cuda_as_it_loads_hangs_nothing() {
    let desk = desk_with_loops();
    std::fs::write(desk.path("loading.c"), include_str!("loading.c")).unwrap();
    succeeds(desk.tool("gcc").args("-shared -fPIC -o loading.so loading.c".split(' ')));
    let other = format!("beside ( sleep=1800 open={} )", desk.path("loading.so").display());
    let (run, _) = replay(&format!("{other} repeat=250 ( stir=a spin=a roll=a sync ) join"), &[]);
    assert_eq!(["stir", "spin", "roll"].map(|kernel| refusal(&run, kernel)), [None; 3]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn memory_that_was_allocated_during_a_capture_is_never_changed() {
    let steps = "capture ( aside ( follow=pool ) ) repeat=300 ( follow=pool spin=a sync )";
    let (run, _) = replay(steps, &[]);
    assert_has(refusal(&run, "follow").unwrap(), "a graph's memory");
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn nothing_is_replayed_once_a_graph_has_an_allocation_node() {
    let refused = Some("the program's graphs own memory, which cannot be saved");
    // Kind 10 allocates, and kind 5 is empty.
    for (node, expected) in [("memory_node", refused), ("node=10", refused), ("node=5", None)] {
        let (run, text) = replay(&format!("{node} repeat=300 ( stir=a spin=a sync )"), &[]);
        assert_eq!(refusal(&run, "stir"), expected, "{text}");
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_kernel_that_waits_for_another_stream_hangs_nothing_and_leaves_no_memory_taken() {
    let steps = "stir=large repeat=300 ( wait=flag aside ( post=flag ) stir=large sync take=64 )";
    let (run, _) = replay(steps, &[("WOODLOT_EMULATOR_MEMORY", "12000000")]);
    assert_has(refusal(&run, "wait").unwrap(), "may wait for other work");
    let waited = row(&run, "wait")["seconds"].as_f64().unwrap();
    assert!(waited < row(&run, "stir")["seconds"].as_f64().unwrap() + 0.9, "{waited} s");
    assert_eq!(refusal(&run, "stir"), None);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn nothing_is_replayed_while_a_graph_is_captured() {
    let steps =
        "repeat=100 ( stir=a spin=a sync ) capture ( repeat=300 ( aside ( stir=a spin=a ) ) )";
    let (run, _) = replay(steps, &[]);
    assert_eq!(refusal(&run, "stir"), Some("the program did not launch it again"));
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn replay_is_refused_before_the_run_if_the_driver_is_too_old() {
    on_stand_in(|desk| {
        let ended = ends(&mut desk.energy("--replay -- ./program --steps touch=ran"));
        assert_eq!((ended.status.code(), desk.path("ran").exists()), (Some(1), false));
        assert_has(
            &ended.stderr,
            "needs a driver for CUDA 12.4 or later, and this one is for 12.0",
        );
    });
}
