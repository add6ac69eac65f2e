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
        let fault = match fault(&path, driver) {
            Ok(None) => return Ok(path),
            Ok(Some(fault)) => fault,
            // The loader's names are only guesses.
            Err(_) if !path.is_absolute() => continue,
            Err(_) => "is not a CUPTI library that loads".into(),
        };
        rejected.push(format!("{} {fault}", path.display()));
    }
    if rejected.is_empty() {
        return Err(Gap::NoCupti);
    }
    let remedy = match (named, driver) {
        (Some(_), _) => "set WOODLOT_CUPTI to the full path of one that suits, or unset it",
        (None, Some((12, _))) => "run `pip install nvidia-cuda-cupti-cu12`",
        (None, _) => "run `pip install 'nvidia-cuda-cupti==13.*'`",
    };
    let rejected = rejected.join("; ");
    Err(Gap::Other(format!("Kernels were not traced: {rejected}. To see them, {remedy}.")))
}

/// What is wrong with the library, if anything. A driver serves every CUPTI up to the last of its
/// own major release.
fn fault(path: &Path, driver: Option<Version>) -> Result<Option<String>, libloading::Error> {
    let mut version = 0;
    // SAFETY: the library is NVIDIA's or the user's. Nothing here starts it, so it can be unloaded
    // again.
    unsafe {
        let library = Library::new(path)?;
        // From 13.2, asking for the version loads the driver, and can crash without one. So release
        // 13 is known by a function that it added, and the tracer asks once CUDA has started.
        if library.get::<extern "C" fn()>(b"cuptiSubscribe_v2").is_ok() {
            let too_old = driver.filter(|&(major, _)| major < 13);
            return Ok(too_old.map(|(major, _)| format!("is too new for a CUDA {major} driver")));
        }
        library.get::<extern "C" fn(&mut u32) -> c_int>(b"cuptiGetVersion")?(&mut version);
    }
    let unknown = || format!("has version {version}, whose records this woodlot cannot read");
    Ok(wire::release(version).is_none().then(unknown))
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
