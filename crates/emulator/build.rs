//! Tells the crate of a folder in the target directory, where it builds its libraries on first use.

use std::path::PathBuf;

fn main() {
    // OUT_DIR is <profile>/build/<package>/out. The profile's folder outlives a change of features.
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let profile = out.ancestors().nth(3).unwrap_or(&out);
    println!("cargo::rustc-env=EMULATOR_FOLDER={}", profile.join("emulator").display());
    println!("cargo::rerun-if-changed=build.rs");
}
