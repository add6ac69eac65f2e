//! Finds NVIDIA's libraries, and an NVRTC that suits the driver and the GPU.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::{Compiler, Error, Program, Result, Version, driver, lock, setting};

const OLDEST_MAJOR: u32 = 12;

/// The names to ask the system's loader for, best first.
const LOADER_NAMES: [&str; 2] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12"]
};

/// Where libraries lie within a toolkit, an environment, or one of NVIDIA's wheels.
const LIBRARY_FOLDERS: &[&str] = if cfg!(windows) {
    &["bin", "bin/x64", "bin/x86_64"]
} else {
    &["lib64", "lib", "extras/CUPTI/lib64"]
};

static ADDED_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a folder to the search for NVRTC: one that holds the library, or a `site-packages` that
/// holds NVIDIA's wheels. It has no effect on a GPU that is already open.
pub fn add_library_folder(folder: impl AsRef<Path>) {
    if driver::is_forked() {
        return;
    }
    let (folder, mut added) = (folder.as_ref().to_owned(), lock(&ADDED_FOLDERS));
    if !added.contains(&folder) {
        added.push(folder);
    }
}

/// Compiles `program` for a compute capability, with the first NVRTC that knows it and no GPU.
pub fn compile(program: &Program, capability: Version) -> Result<Vec<u8>> {
    choose(None, capability).chosen?.compile(program, capability)
}

/// An NVRTC library that was found and turned down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// Where it is.
    pub path: PathBuf,
    /// Why it cannot be used.
    pub reason: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.reason)
    }
}

/// The outcome of a search.
pub(crate) struct Choice {
    pub chosen: Result<Compiler>,
    pub rejected: Vec<Rejection>,
}

/// Takes the first NVRTC that knows `capability`, and whose cubins the `driver` loads.
pub(crate) fn choose(driver: Option<Version>, capability: Version) -> Choice {
    let named = setting("WOODLOT_NVRTC").map(PathBuf::from);
    let mut rejected = Vec::new();
    for path in named.clone().map_or_else(candidates, |path| vec![path]) {
        let reason = match Compiler::probe(&path) {
            // The loader's names are only guesses.
            Err(_) if named.is_none() && !path.is_absolute() => continue,
            Err(reason) => reason,
            Ok(compiler) => match suits(&compiler, driver, capability) {
                Ok(()) => return Choice { chosen: Ok(compiler), rejected },
                Err(reason) => reason,
            },
        };
        rejected.push(Rejection { path, reason });
    }

    let reason = match &rejected[..] {
        [] => "none is installed".into(),
        all => all.iter().map(Rejection::to_string).collect::<Vec<_>>().join("; "),
    };
    let remedy = if named.is_some() {
        "set WOODLOT_NVRTC to the full path of one that suits, or unset it".into()
    } else {
        let major = driver.map_or(13, |(major, _)| major.min(13));
        format!(
            "run `pip install \"woodlot[cuda{major}]\"`, or set CUDA_HOME to a CUDA {major} toolkit"
        )
    };
    Choice { chosen: Err(Error::NoCompiler { reason, remedy }), rejected }
}

fn suits(compiler: &Compiler, driver: Option<Version>, capability: Version) -> Result<(), String> {
    let (major, minor) = compiler.version();
    if major < OLDEST_MAJOR {
        return Err(format!("version {major}.{minor} is older than {OLDEST_MAJOR}.0"));
    }
    // A driver loads the cubins of any release up to the last one of its own major version.
    if let Some((newest, _)) = driver.filter(|&(newest, _)| newest < major) {
        return Err(format!("version {major}.{minor} is too new for a CUDA {newest} driver"));
    }
    compiler.architecture(capability).map(drop)
}

/// The library that kernels which launch kernels are linked with. The compiler's own comes first.
pub(crate) fn device_runtime(compiler: &Compiler) -> Result<PathBuf> {
    let name = if cfg!(windows) { "cudadevrt.lib" } else { "libcudadevrt.a" };
    // CUDA 12's wheels keep it in a package of its own, and Windows apart from the DLLs.
    let places = [".", "../../cuda_runtime/lib", "../lib/x64", "../../lib/x64"];
    let major = compiler.version().0;
    // Code of two major releases does not link. The host's runtime beside it tells which it is.
    let is_of = |file: &Path, major| file.with_file_name(format!("libcudart.so.{major}")).exists();
    let is_foreign = |file: &Path| !is_of(file, major) && (is_of(file, 12) || is_of(file, 13));
    let mut files = folders_around(compiler)
        .flat_map(|folder| places.map(|place| folder.join(place).join(name)));
    files.find(|file| file.is_absolute() && file.is_file() && !is_foreign(file)).ok_or_else(|| {
        let packages = match major {
            // Earlier wheels lack it, and an extra that ruled them out would rule out PyTorch's.
            12 => "\"nvidia-cuda-runtime-cu12>=12.9\" \"nvidia-nvjitlink-cu12>=12.9\"".into(),
            _ => format!("\"woodlot[cuda{major}]\""),
        };
        let reason = format!(
            "kernels that launch kernels need {name}, and none was found; run `pip install \
             {packages}`, or set CUDA_HOME to a CUDA {major} toolkit"
        );
        Error::Unsupported { reason }
    })
}

/// Every nvJitLink of the compiler's major release. The compiler's own comes first.
pub(crate) fn linkers(compiler: &Compiler) -> impl Iterator<Item = PathBuf> {
    let name = match compiler.version().0 {
        major if cfg!(windows) => format!("nvJitLink_{major}0_0.dll"),
        major => format!("libnvJitLink.so.{major}"),
    };
    let loader_name = PathBuf::from(&name);
    let places = [".", "../../nvjitlink/lib", "../../nvjitlink/bin"];
    folders_around(compiler)
        .flat_map(move |folder| places.map(|place| folder.join(place).join(&name)))
        .filter(|file| file.is_absolute() && file.is_file())
        .chain([loader_name])
}

/// The compiler's folder, and then all others.
fn folders_around(compiler: &Compiler) -> impl Iterator<Item = PathBuf> {
    compiler.path().parent().map(Path::to_owned).into_iter().chain(folders(None))
}

/// Every library worth trying, best first.
fn candidates() -> Vec<PathBuf> {
    files(None, is_nvrtc, LOADER_NAMES)
}

/// The files with a `wanted` name, best first, and then the names to ask the system's loader for.
/// The Python `environment`, if there is one, is searched before all others.
pub(crate) fn files(
    environment: Option<&Path>,
    wanted: fn(&str) -> bool,
    loader_names: [&str; 2],
) -> Vec<PathBuf> {
    let files = folders(environment).into_iter().flat_map(|folder| entries(&folder, wanted));
    let mut seen = HashSet::new();
    files
        .filter_map(|file| file.canonicalize().ok())
        .filter(|file| seen.insert(file.clone()))
        .chain(loader_names.map(PathBuf::from))
        .collect()
}

fn folders(first: Option<&Path>) -> Vec<PathBuf> {
    let paths = |names: [&'static str; 2]| names.into_iter().filter_map(setting).map(PathBuf::from);
    let mut folders = first.map(environment_folders).unwrap_or_default();
    let added = if driver::is_forked() { Vec::new() } else { lock(&ADDED_FOLDERS).clone() };
    for folder in added {
        folders.extend(wheel_folders(&folder));
        folders.push(folder);
    }
    for environment in paths(["VIRTUAL_ENV", "CONDA_PREFIX"]) {
        folders.extend(environment_folders(&environment));
    }
    for toolkit in paths(["CUDA_HOME", "CUDA_PATH"]) {
        folders.extend(library_folders(&toolkit));
    }
    if let Some(list) = setting(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }) {
        folders.extend(std::env::split_paths(&list));
    }
    if cfg!(unix) {
        folders.extend(library_folders(Path::new("/usr/local/cuda")));
    }
    folders
}

/// An environment's wheels, then its own libraries.
fn environment_folders(environment: &Path) -> Vec<PathBuf> {
    let pythons = entries(&environment.join("lib"), |name| name.starts_with("python"));
    let pythons = pythons.into_iter().chain([environment.join("Lib")]);
    let wheels = pythons.flat_map(|python| wheel_folders(&python.join("site-packages")));
    wheels.chain(library_folders(environment)).collect()
}

/// CUDA 13's wheels share the package `nvidia/cu13`, and each of CUDA 12's has its own.
fn wheel_folders(site_packages: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let packages =
        ["cu13", "cuda_nvrtc", "cuda_cupti"].map(|name| site_packages.join("nvidia").join(name));
    packages.into_iter().flat_map(|package| library_folders(&package))
}

fn library_folders(root: &Path) -> Vec<PathBuf> {
    LIBRARY_FOLDERS.iter().map(|folder| root.join(folder)).collect()
}

fn is_nvrtc(name: &str) -> bool {
    if cfg!(windows) {
        name.starts_with("nvrtc64_") && name.ends_with("_0.dll")
    } else {
        name.starts_with("libnvrtc.so.")
    }
}

/// The entries of `folder` with a wanted name, in falling order, which puts newer releases first.
fn entries(folder: &Path, wanted: fn(&str) -> bool) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = all
        .filter(|entry| entry.file_name().to_str().is_some_and(wanted))
        .map(|entry| entry.path())
        .collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}
