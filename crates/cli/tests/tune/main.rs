//! Runs `woodlot tune` on the stand-in NVML. Where tests use a real GPU, these do nothing.
#![cfg(target_os = "linux")]

mod search;
#[cfg(feature = "gpu-settings")]
mod settings;

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use woodlot_emulator::nvml::{Machine, STATE};

/// A shell function that sets what card 0 draws.
const DRAW: &str = "draw() { echo $(date +%s%N) 0 watts $1 >>$WOODLOT_EMULATOR_NVML; }; ";

/// A machine with three cards, of which the first two are visible, and a folder to work in.
struct Rig {
    folder: TempDir,
    machine: Machine,
}

/// The only way to a command here, so none can reach a real card.
fn on_stand_in(test: impl FnOnce(&Rig)) {
    assert!(woodlot_emulator::is_emulated(), "this test must not reach a real card");
    let folder = tempfile::tempdir().unwrap();
    test(&Rig { machine: Machine::create(folder.path()), folder });
}

/// A command that starts with no signal ignored or blocked, whatever the tests inherited: `nohup`
/// ignores SIGHUP, and a shell's background job SIGINT and SIGQUIT.
fn with_default_signals(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // SAFETY: these calls are safe after a fork, and a zeroed set is an empty one.
    unsafe {
        command.pre_exec(|| {
            (1..32).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            Ok(_ = libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut()))
        })
    };
    command
}

impl Rig {
    /// Tunes the shell's `script`, with short measurements.
    fn command(&self, flags: &str, script: &str) -> Command {
        let stand_ins = woodlot_emulator::environment();
        assert!(stand_ins.iter().any(|(name, _)| *name == "WOODLOT_NVML"));
        let mut command = with_default_signals(env!("CARGO_BIN_EXE_woodlot"));
        command.current_dir(&self.folder).envs(stand_ins).env(STATE, self.machine.path());
        command.envs([("WOODLOT_EMULATOR_DEVICES", "3"), ("CUDA_VISIBLE_DEVICES", "0,1")]);
        command.env("TMPDIR", self.folder.path()).process_group(0);
        command
            .args(["tune", "--json", "out.json", "--min-time", "0.2s"])
            .args(flags.split_whitespace());
        command.args(["--", "sh", "-c", &format!("{DRAW}{script}"), "sh"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.path().join(name)).ok()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.read("out.json").unwrap()).unwrap()
    }

    /// Starts a command, and returns once its program has made the file `waiting`.
    fn start(&self, flags: &str, script: &str) -> Child {
        let _ = std::fs::remove_file(self.folder.path().join("waiting"));
        let child = self.command(flags, script).spawn().unwrap();
        let start = Instant::now();
        while self.read("waiting").is_none() {
            assert!(start.elapsed() < Duration::from_secs(60), "the program never started");
            std::thread::sleep(Duration::from_millis(10));
        }
        child
    }

    /// Expects an error with `words`, before any program has run.
    #[track_caller]
    fn refuses(&self, flags: &str, script: &str, words: &str) {
        let output = self.command(flags, &format!("touch ran; {script}")).output().unwrap();
        assert_has(&output.stderr, words);
        assert!(matches!(output.status.code(), Some(1 | 2)) && self.read("ran").is_none());
    }
}

/// Returns stdout.
#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_has(text: impl AsRef<[u8]>, words: &str) {
    let text = String::from_utf8_lossy(text.as_ref());
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

/// Signals `child`, or the process group that it leads.
fn signal(child: &Child, group: bool, signal: i32) {
    // SAFETY: the child is ours, and has not been reaped.
    unsafe { libc::kill(child.id() as i32 * if group { -1 } else { 1 }, signal) };
}

#[cfg(not(feature = "gpu-settings"))]
#[test]
#[cfg_attr(real_gpu, ignore)]
fn without_the_feature_no_setting_can_be_changed() {
    on_stand_in(|rig| {
        rig.refuses("--clocks", "", "gpu-settings");
        let program = std::fs::read(env!("CARGO_BIN_EXE_woodlot")).unwrap();
        for verb in std::hint::black_box(["Set", "Reset"]) {
            assert!(!String::from_utf8_lossy(&program).contains(&format!("nvmlDevice{verb}")));
        }
    });
}
