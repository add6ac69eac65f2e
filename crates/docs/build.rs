//! Writes each Rust block of docs/ as a module, with a test that calls its `main`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const TEST: &str = "#[test] fn runs() { woodlot_emulator::install(); main().unwrap(); }";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../docs");
    let mut modules = String::new();
    for entry in fs::read_dir("../../docs")? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".md"));
        let Some(page) = name.map(|name| name.replace('-', "_")) else { continue };
        for (number, rest) in fs::read_to_string(&path)?.split("```rust\n").enumerate().skip(1) {
            let (program, _) = rest.split_once("```").ok_or("a block has no end")?;
            modules += &format!("mod {page}_{number} {{\n{program}\n{TEST}\n}}\n");
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("examples.rs"), modules)?)
}
