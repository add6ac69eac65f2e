//! Runs `woodlot energy` on real programs, against the stand-ins or a real card.
//! `WOODLOT_TEST_COMMAND` names the command if it has moved since the build.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod command;
mod cuda;
mod cupti;
mod loops;
mod nvtx;
mod processes;
mod program;
mod ranges;
mod replay;
mod signals;
mod work;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use woodlot_emulator::nvml::{Machine, STATE};

/// A folder to run the command in. `./program` there is [`program`].
struct Desk {
    folder: TempDir,
    machine: Machine,
}

/// Runs a test that needs the stand-ins.
fn on_stand_in(test: impl FnOnce(&Desk)) {
    assert!(woodlot_emulator::is_emulated(), "this test must not reach a real card");
    test(&Desk::new());
}

fn woodlot() -> PathBuf {
    let moved = std::env::var_os("WOODLOT_TEST_COMMAND");
    std::path::absolute(moved.unwrap_or(env!("CARGO_BIN_EXE_woodlot").into())).unwrap()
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

impl Desk {
    fn new() -> Self {
        static KERNELS: LazyLock<Vec<u8>> = LazyLock::new(cuda::compile);
        woodlot_emulator::install();
        let folder = tempfile::tempdir().unwrap();
        let desk = Self { machine: Machine::create(folder.path()), folder };
        std::fs::write(desk.path(cuda::KERNELS), &*KERNELS).unwrap();
        std::os::unix::fs::symlink(std::env::current_exe().unwrap(), desk.path("program")).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn tool(&self, program: impl AsRef<Path>) -> Command {
        let mut command = with_default_signals(program.as_ref());
        command.current_dir(&self.folder).env(STATE, self.machine.path());
        command.env("TMPDIR", self.folder.path()).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn energy(&self, arguments: &str) -> Command {
        let mut command = self.tool(woodlot());
        command.arg("energy").args(arguments.split_whitespace());
        command
    }

    /// Measures a shell's script, into `run.json`.
    fn shell(&self, script: &str) -> Command {
        let mut command = self.energy("--json run.json -- sh -c");
        command.arg(script);
        command
    }

    /// Measures the program doing `steps`, into `run.json`.
    fn program(&self, steps: &str) -> Command {
        self.energy(&format!("--json run.json -- ./program --steps {steps}"))
    }

    #[track_caller]
    fn record(&self, command: &mut Command) -> Run {
        let Ended { stdout, .. } = succeeds(command);
        Run { stdout, ..self.saved("run.json") }
    }

    #[track_caller]
    fn trace(&self, steps: &str) -> Run {
        self.record(&mut self.program(steps))
    }

    #[track_caller]
    fn saved(&self, name: &str) -> Run {
        let json = serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap();
        Run { json, stdout: String::new() }
    }

    fn touch(&self, name: &str) {
        std::fs::write(self.path(name), "").unwrap();
    }
}

fn wait_for(file: impl AsRef<Path>) {
    let start = Instant::now();
    while !file.as_ref().exists() {
        assert!(start.elapsed() < Duration::from_secs(60), "{:?} never came", file.as_ref());
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: it is a plain system call, on a child that has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[derive(Debug)]
struct Ended {
    status: ExitStatus,
    stdout: String,
    stderr: String,
}

impl From<Child> for Ended {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

fn ends(command: &mut Command) -> Ended {
    command.spawn().unwrap().into()
}

#[track_caller]
fn succeeds(command: &mut Command) -> Ended {
    let ended = ends(command);
    assert!(ended.status.success(), "{ended:?}");
    ended
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

/// A saved run, and what its program printed.
struct Run {
    json: Value,
    stdout: String,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Run {
    /// A field of each kernel, copy and memset, by name.
    fn rows(&self, field: &str) -> BTreeMap<&str, u64> {
        let rows = list(&self.json["report"]["rows"]).iter();
        rows.flat_map(|row| list(&row["members"]).iter().chain([row]))
            .filter(|row| ["kernel", "copy", "memset"].contains(&text(&row["kind"])))
            .map(|row| (text(&row["name"]), row[field].as_u64().unwrap()))
            .collect()
    }

    #[track_caller]
    fn assert_calls(&self, expected: &[(&str, u64)]) {
        assert_eq!(Vec::from_iter(self.rows("calls")), expected, "{}", self.gaps());
    }

    /// Why the trace is absent or partial.
    fn gaps(&self) -> String {
        let notes = list(&self.json["report"]["notes"]).iter();
        notes.filter(|note| note["kind"] == "gap").map(|note| text(&note["text"])).collect()
    }

    fn dropped(&self) -> u64 {
        self.json["run"]["dropped"].as_u64().unwrap()
    }

    fn gpus(&self) -> Vec<&str> {
        list(&self.json["report"]["gpus"]).iter().map(|gpu| text(&gpu["uuid"])).collect()
    }

    /// The mean watts of the GPUs together.
    fn watts(&self) -> f64 {
        self.json["report"]["mean_watts"].as_f64().unwrap()
    }
}
