//! Runs the real `woodlot` program. `WOODLOT_TEST_COMMAND` names it if it has moved since the build.

mod bench;
mod boosting;
mod categories;
mod devices;
mod explain;
mod fit;
mod harm;
mod parameters;
mod predict;
mod saved;
mod score;
mod search;
mod show;

use std::process::{Command, Output};

use tempfile::TempDir;

const FLIGHTS: &str = include_str!("../../../../examples/flights.csv");

/// A folder to run the command in.
struct Desk(TempDir);

impl Desk {
    /// With `table` in `table.csv`.
    fn with(table: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("table.csv", table);
        desk
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn model(&self) -> woodlot_tree::Model {
        woodlot_tree::Model::load(self.path("model")).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let moved = std::env::var_os("WOODLOT_TEST_COMMAND");
        let mut command = Command::new(moved.unwrap_or(env!("CARGO_BIN_EXE_woodlot").into()));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        succeeds(&mut self.command(arguments)).0
    }

    /// Fits `table.csv` into `model`.
    #[track_caller]
    fn fit(&self, arguments: &str) -> String {
        self.run(&format!("fit table.csv --output model {arguments}"))
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, words: &str) {
        fails(&mut self.command(arguments), words);
    }
}

fn outcome(command: &mut Command) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

/// Returns stdout and stderr.
#[track_caller]
fn succeeds(command: &mut Command) -> (String, String) {
    let (status, stdout, stderr) = outcome(command);
    assert_eq!(status, Some(0), "{stderr}");
    (stdout, stderr)
}

#[track_caller]
fn fails(command: &mut Command, words: &str) {
    let (status, stdout, stderr) = outcome(command);
    assert_eq!((status, stdout.as_str()), (Some(1), ""), "{stderr}");
    assert_has(&stderr, words);
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

/// The rest of the report's line that starts with `label`.
#[track_caller]
fn field<'a>(report: &'a str, label: &str) -> &'a str {
    report.lines().find_map(|line| line.strip_prefix(label)).expect(report).trim()
}

#[track_caller]
fn parsed(json: &str) -> serde_json::Value {
    serde_json::from_str(json).expect(json)
}

/// Columns `x` (0 to 59), `noise` and `y`, which `target` gives for each `x`.
fn table_of<T: std::fmt::Display>(target: impl Fn(usize) -> T) -> String {
    let rows = (0..60).map(|x| format!("{x},{},{}\n", x * 7 % 3, target(x)));
    format!("x,noise,y\n{}", rows.collect::<String>())
}

#[test]
fn wrong_usage_has_its_own_status_and_help_is_no_error() {
    let desk = Desk::with("");
    for (arguments, words) in [
        ("", "Usage: woodlot"),
        ("fit table.csv --output model", "--target"),
        ("fit table.csv --output model --target y --trees 0", "--trees"),
        ("predict model table.csv --memory-limit 8XB", "such as 500MB"),
        ("predict model table.csv --device gpu", "\"cuda:N\""),
    ] {
        let (status, _, stderr) = outcome(&mut desk.command(arguments));
        assert_eq!(status, Some(2), "{stderr}");
        assert_has(&stderr, words);
    }
    assert_has(&desk.run("fit --help"), "--seed");
    assert_has(&desk.run("--version"), env!("CARGO_PKG_VERSION"));
}
