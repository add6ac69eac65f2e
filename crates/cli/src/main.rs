//! The `woodlot` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    woodlot_cli::run(std::env::args_os()).into()
}
