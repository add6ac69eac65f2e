//! Compiles the tracer, which the crate embeds: `cargo install` installs no shared library.

use std::env::{var, var_os};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

const OPTIONS: &str = "tracer/lib.rs --crate-name woodlot_tracer --crate-type cdylib \
    --edition 2024 --cap-lints allow -C opt-level=3 -C lto -C codegen-units=1 -C strip=symbols \
    -C link-arg=-Wl,-z,nodelete";

fn main() {
    println!("cargo::rerun-if-changed=tracer");
    let library = PathBuf::from(var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("tracer.so");
    let is = |key: &str, value| var(format!("CARGO_CFG_TARGET_{key}")).is_ok_and(|it| it == value);
    if !(is("OS", "linux") && is("ENV", "gnu") && is("POINTER_WIDTH", "64")) {
        return std::fs::write(library, "").expect("OUT_DIR can be written");
    }

    let mut rustc = Command::new(var_os("RUSTC").expect("cargo sets RUSTC"));
    rustc.args(OPTIONS.split_whitespace()).arg("-o").arg(library);
    rustc.arg("--target").arg(var_os("TARGET").expect("cargo sets TARGET"));
    if let Some(linker) = var_os("RUSTC_LINKER") {
        rustc.arg(OsString::from_iter(["-Clinker=".into(), linker]));
    }
    assert!(rustc.status().expect("rustc starts").success(), "the tracer did not compile");
}
