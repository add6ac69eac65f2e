//! The `woodlot` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: woodlot_memory::Allocator = woodlot_memory::Allocator;

fn main() -> ExitCode {
    woodlot_cli::run(std::env::args_os()).into()
}
