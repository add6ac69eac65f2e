//! Chooses the CUPTI for a program that does not load one itself.

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use libloading::Library;
use woodlot_gpu::{Version, tracing};

use super::environment::variable;
use super::wire;
use crate::profile::Gap;

/// The first that suits the driver, or else what to tell the user.
pub fn choose(command: &Command) -> Result<PathBuf, Gap> {
    let named = variable(command, "WOODLOT_CUPTI").and_then(|path| std::path::absolute(path).ok());
    let candidates = match &named {
        Some(path) => vec![path.clone()],
        None => tracing::cupti_candidates(environment(command).as_deref()),
    };
    let driver = tracing::driver_version();
    let mut rejected = Vec::new();
    for path in candidates {
        let fault = match version(&path) {
            // The loader's names are only guesses.
            Err(_) if !path.is_absolute() => continue,
            Err(_) => "is not a CUPTI library that loads".into(),
            Ok(version) => match fault(version, driver) {
                None => return Ok(path),
                Some(fault) => fault,
            },
        };
        rejected.push(format!("{} {fault}", path.display()));
    }
    if rejected.is_empty() {
        return Err(Gap::NoCupti);
    }
    let remedy = match (named, driver.unwrap_or((13, 0))) {
        (Some(_), _) => "set WOODLOT_CUPTI to the full path of one that suits, or unset it".into(),
        (None, (12, minor)) => {
            format!("run `pip install 'nvidia-cuda-cupti-cu12<12.{}'`", minor + 1)
        }
        (None, (major, minor)) => {
            let (major, minor) = (major, minor).min(wire::NEWEST_RELEASE);
            format!("run `pip install 'nvidia-cuda-cupti<{major}.{}'`", minor + 1)
        }
    };
    let rejected = rejected.join("; ");
    Err(Gap::Other(format!("Kernels were not traced: {rejected}. To see them, {remedy}.")))
}

fn fault(version: u32, driver: Option<Version>) -> Option<String> {
    let Some(release @ (major, minor)) = wire::release(version) else {
        return Some(format!("has version {version}, whose records this woodlot cannot read"));
    };
    let (its_major, its_minor) = driver.filter(|&driver| driver < release)?;
    Some(format!("is for CUDA {major}.{minor}, newer than the driver's {its_major}.{its_minor}"))
}

fn version(path: &Path) -> Result<u32, libloading::Error> {
    let mut version = 0;
    // SAFETY: the library is NVIDIA's or the user's. This call does not start it, so it can be
    // unloaded again.
    unsafe {
        let library = Library::new(path)?;
        library.get::<extern "C" fn(&mut u32) -> c_int>(b"cuptiGetVersion")?(&mut version);
    }
    Ok(version)
}

/// The folder above the `bin` of the program, or of its interpreter if it is a script. A Python's
/// own wheels come first, so that importing PyTorch after CUDA has started finds its copy loaded.
fn environment(command: &Command) -> Option<PathBuf> {
    let find = |name: &OsStr| {
        if name.as_bytes().contains(&b'/') {
            return std::path::absolute(name).ok();
        }
        let folders = variable(command, "PATH")?;
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| file.is_file())
    };
    let mut program = find(command.get_program()).filter(|program| program.is_file())?;
    let mut start = Vec::new();
    let _ = File::open(&program).and_then(|file| file.take(256).read_to_end(&mut start));
    if let Some(script) = start.strip_prefix(b"#!") {
        let line = script.split(|&byte| byte == b'\n').next()?;
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let interpreter = words.find(|word| !word.ends_with(b"/env") && word[0] != b'-')?;
        program = find(OsStr::from_bytes(interpreter))?;
    }
    Some(program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?.into())
}
