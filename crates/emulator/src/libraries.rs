//! Builds the stand-in libraries, in a folder named for their source.
//!
//! The kernel cache is in that folder too, so a change to the source starts a fresh one.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub(crate) const CUPTI: &str = "libcupti.so.12";
pub(crate) const DRIVER: &str = "libcuda.so.1";
const NVJITLINK: &str = "libnvJitLink.so.12";
pub(crate) const NVML: &str = "libnvidia-ml.so.1";
pub(crate) const NVRTC: &str = "libnvrtc.so.12";

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../native/", $name)))),*] };
}

const SOURCES: [(&str, &str); 17] = sources![
    "block.cpp",
    "cupti.cpp",
    "device.cpp",
    "driver.h",
    "fiber.h",
    "kernel.h",
    "launch.cpp",
    "memory.cpp",
    "nvjitlink.cpp",
    "nvml.cpp",
    "nvrtc.cpp",
    "prelude.h",
    "stream.cpp",
    "submit.cpp",
    "tool.h",
    "toolkit.h",
    "variables.cpp"
];

const LIBRARIES: [(&str, &[&str]); 5] = [
    (CUPTI, &["cupti.cpp"]),
    (
        DRIVER,
        &[
            "block.cpp",
            "device.cpp",
            "launch.cpp",
            "memory.cpp",
            "stream.cpp",
            "submit.cpp",
            "variables.cpp",
        ],
    ),
    (NVJITLINK, &["nvjitlink.cpp"]),
    (NVML, &["nvml.cpp"]),
    (NVRTC, &["nvrtc.cpp"]),
];

const OPTIONS: &str = "-std=c++17 -O2 -Wall -Wextra -shared -fPIC -fvisibility=hidden -pthread \
                       -fcf-protection=none";

/// The folder that holds the libraries, which are built if need be.
pub(crate) fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let digest = blake3::hash(format!("{SOURCES:?}{OPTIONS}").as_bytes());
        let folder = Path::new(env!("EMULATOR_FOLDER")).join(&digest.to_hex()[..16]);
        if let Err(error) = build(&folder) {
            panic!("the emulated GPU could not be built in {}: {error}", folder.display());
        }
        folder
    });
    &FOLDER
}

fn build(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let turn = File::create(folder.join("lock"))?;
    turn.lock()?;
    let done = folder.join("built");
    if done.exists() {
        return Ok(());
    }

    for (name, text) in SOURCES {
        fs::write(folder.join(name), text)?;
    }
    for (library, files) in LIBRARIES {
        let options = OPTIONS.split_whitespace().filter(|option| {
            cfg!(target_arch = "x86_64") || !option.starts_with("-fcf-protection")
        });
        let output = Command::new("g++")
            .current_dir(folder)
            .args(options)
            .arg(format!("-DPRELUDE={:?}", folder.join("prelude.h")))
            .args(files)
            // The tracer and CUPTI ask the loader for these two by name, once they are loaded.
            .args([CUPTI, DRIVER].contains(&library).then(|| format!("-Wl,-soname,{library}")))
            .args(["-ldl", "-o", library])
            .output()
            .map_err(|error| io::Error::other(format!("install g++ ({error})")))?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
    }
    fs::write(folder.join("libcudadevrt.a"), "")?;
    fs::write(done, "")
}
