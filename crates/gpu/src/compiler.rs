//! Turns programs into cubins, with one copy of NVRTC and the disk cache.
//!
//! NVRTC is 100 MB, and a process whose cubins are all cached has no use for it. So what a library
//! said of itself is cached too, under its path, size and time of change, and it is loaded only
//! when something must be compiled.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::thread;

use crate::cache::Entry;
use crate::nvrtc::{Nvrtc, Release};
use crate::{Error, Program, Result, Version, flag};

/// One copy of NVRTC.
pub struct Compiler {
    path: PathBuf,
    release: Release,
    /// The library's size, which tells apart patch releases that report one version.
    file_bytes: Option<u64>,
    library: OnceLock<Result<Nvrtc, String>>,
}

impl Compiler {
    /// The NVRTC library at `path`.
    pub fn at(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::probe(path).map_err(|reason| unusable(path, &reason))
    }

    pub(crate) fn probe(path: &Path) -> Result<Self, String> {
        // A bare name is for the loader to resolve, so nothing can be known of its file.
        let file = path.metadata().ok().filter(|_| path.is_absolute());
        let file_bytes = file.as_ref().map(|file| file.len());
        let entry = file.and_then(|file| {
            let identity = format!("{:?}", (path, file.len(), file.modified().ok()?));
            Some(Entry::new("nvrtc", [identity.as_str()]))
        });

        let (release, library) = match entry.as_ref().and_then(|entry| decode(&entry.read()?)) {
            Some(release) => (release, OnceLock::new()),
            None => {
                let library = Nvrtc::load(path)?;
                if let Some(entry) = entry {
                    entry.write(&encode(&library.release));
                }
                (library.release.clone(), OnceLock::from(Ok(library)))
            }
        };
        Ok(Self { path: path.to_owned(), release, file_bytes, library })
    }

    /// Where the library is, or its bare name if the system's loader found it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The CUDA release that it belongs to.
    pub fn version(&self) -> Version {
        self.release.version
    }

    /// A GPU's own architecture, or if this compiler is too old for it, the first of its family.
    /// One in between may be a Jetson's, such as sm_101, whose code no other GPU runs.
    pub(crate) fn architecture(&self, (major, minor): Version) -> Result<u32, String> {
        [10 * major + minor, 10 * major]
            .into_iter()
            .find(|architecture| self.release.architectures.contains(architecture))
            .ok_or_else(|| format!("it does not know compute capability {major}.{minor}"))
    }

    /// Compiles `program` to a cubin for a compute capability, without the cache.
    pub fn compile(&self, program: &Program, capability: Version) -> Result<Vec<u8>> {
        let options = self.options(program, capability)?;
        let library = self.library()?;
        on_large_stack(|| {
            library.compile(program.name(), &program.text(), &program.headers, &options)
        })
        .map_err(|log| Error::Compile { name: format!("{program:?}"), log })
    }

    /// The cubin from the disk cache, which is filled first if need be.
    pub(crate) fn cubin(&self, program: &Program, capability: Version) -> Result<Vec<u8>> {
        let options = self.options(program, capability)?;
        let settings = format!("{:?}", (self.release.version, self.file_bytes, options));
        let text = program.text();
        let headers = program.headers.iter().flat_map(|&(name, text)| [name, text]);
        let entry =
            Entry::new("cubin", [program.name(), &settings, &text].into_iter().chain(headers));
        if let Some(cubin) = entry.read() {
            return Ok(cubin);
        }
        self.compile(program, capability).inspect(|cubin| entry.write(cubin))
    }

    fn options(&self, program: &Program, capability: Version) -> Result<Vec<String>> {
        let architecture =
            self.architecture(capability).map_err(|reason| unusable(&self.path, &reason))?;
        // A fused multiply-add rounds once where the CPU rounds twice, and results must be equal.
        let mut options = vec![
            format!("--gpu-architecture=sm_{architecture}"),
            "--std=c++17".into(),
            "--fmad=false".into(),
        ];
        options.extend(program.launches_kernels.then(|| "--relocatable-device-code=true".into()));
        options.extend(flag("WOODLOT_LINE_INFO").then(|| "--generate-line-info".into()));
        Ok(options)
    }

    fn library(&self) -> Result<&Nvrtc> {
        match self.library.get_or_init(|| Nvrtc::load(&self.path)) {
            Ok(library) if library.release == self.release => Ok(library),
            Ok(_) => Err(unusable(&self.path, "it was replaced while this process ran")),
            Err(reason) => Err(unusable(&self.path, reason)),
        }
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compiler({self})")
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.version();
        write!(f, "NVRTC {major}.{minor} at {}", self.path.display())
    }
}

/// NVRTC recurses deeply, and the calling thread may have a small stack.
fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(32 << 20).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| format!("no thread could be started: {error}"))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn unusable(path: &Path, reason: &str) -> Error {
    let reason = format!("{}: {reason}", path.display());
    Error::NoCompiler { reason, remedy: "install it again, or name another".into() }
}

fn encode(release: &Release) -> Vec<u8> {
    let (major, minor) = release.version;
    [major, minor].iter().chain(&release.architectures).flat_map(|n| n.to_le_bytes()).collect()
}

fn decode(bytes: &[u8]) -> Option<Release> {
    let mut numbers = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    Some(Release { version: (numbers.next()?, numbers.next()?), architectures: numbers.collect() })
}
