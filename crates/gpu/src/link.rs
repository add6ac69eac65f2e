//! Links a program whose kernels launch kernels with CUDA's device runtime.
//!
//! The driver's linker refuses code from a later minor release than its own, though the driver runs
//! such code once it is linked. nvJitLink, a large library, is loaded only then. It takes seconds,
//! so its output is cached.

use std::ffi::{CStr, CString, c_int};
use std::path::Path;
use std::ptr::{null, null_mut};

use crate::cache::Entry;
use crate::context::Current;
use crate::driver::{Handle, call};
use crate::nvjitlink::NvJitLink;
use crate::{Compiler, Error, Program, Result, Version, search};

const OPTION_ERROR_LOG: c_int = 5;
const OPTION_ERROR_LOG_BYTES: c_int = 6;
const INPUT_CUBIN: c_int = 0;
const INPUT_LIBRARY: c_int = 4;

/// A cubin that can be loaded, from the relocatable ones that `compiler` made.
pub(crate) fn link(
    cuda: &Current,
    compiler: &Compiler,
    capability: Version,
    program: &Program,
    cubins: &[Vec<u8>],
) -> Result<Vec<u8>> {
    let failure = |reason| Error::Load { name: program.name().into(), reason };
    let runtime = search::device_runtime(compiler)?;
    let path = CString::new(runtime.as_os_str().as_encoded_bytes())
        .expect("a file's path holds no NUL character");
    let mut log = match link_in_driver(cuda, cubins, &path) {
        Ok(cubin) => return Ok(cubin),
        Err(log) => log,
    };

    let entry = entry_of(cubins, &runtime);
    if let Some(cubin) = entry.read() {
        return Ok(cubin);
    }
    let release @ (major, minor) = compiler.version();
    let mut found = search::linkers(compiler).filter_map(|path| NvJitLink::load(&path));
    if let Some(linker) = found.find(|own| own.version.0 == major && own.version >= release) {
        let architecture = compiler.architecture(capability).map_err(failure)?;
        match linker.link(architecture, cubins, &path).inspect(|cubin| entry.write(cubin)) {
            Ok(cubin) => return Ok(cubin),
            Err(its_log) => log = its_log,
        }
    }
    let (driver_major, driver_minor) = cuda.version;
    let package = if major == 12 { "nvidia-nvjitlink-cu12" } else { "nvidia-nvjitlink" };
    Err(failure(format!(
        "linking with {} failed. If that file or NVRTC ({major}.{minor}) is newer than the driver \
         (CUDA {driver_major}.{driver_minor}), it takes an nvJitLink as new as both: run `pip \
         install --upgrade \"{package}=={major}.*\"`, or update the driver. The linker said: {}",
        runtime.display(),
        log.trim_end()
    )))
}

fn entry_of(cubins: &[Vec<u8>], runtime: &Path) -> Entry {
    let file = runtime.metadata().ok().map(|file| (file.len(), file.modified().ok()));
    let cubins: Vec<_> = cubins.iter().map(|cubin| blake3::hash(cubin)).collect();
    Entry::new("cubin", [format!("{:?}", (runtime, file, cubins)).as_str()])
}

/// Fails with the linker's log.
fn link_in_driver(cuda: &Current, cubins: &[Vec<u8>], path: &CStr) -> Result<Vec<u8>, String> {
    let mut log = vec![0u8; 4096];
    let mut options = [OPTION_ERROR_LOG, OPTION_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr().expose_provenance(), log.len() - 1];
    let (mut state, mut linked, mut size) = (Handle::NULL, null(), 0);
    // SAFETY: the options and the log outlive the linker, and its output is copied before its end.
    let linked = unsafe {
        call!(cuda, cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut state))
            .map_err(|error| error.to_string())?;
        let mut steps = || {
            for cubin in cubins {
                let (data, len, name) = (cubin.as_ptr(), cubin.len(), c"program".as_ptr());
                call!(
                    cuda,
                    cuLinkAddData_v2(
                        state,
                        INPUT_CUBIN,
                        data,
                        len,
                        name,
                        0,
                        null_mut(),
                        null_mut()
                    )
                )?;
            }
            call!(
                cuda,
                cuLinkAddFile_v2(state, INPUT_LIBRARY, path.as_ptr(), 0, null_mut(), null_mut())
            )?;
            call!(cuda, cuLinkComplete(state, &mut linked, &mut size))?;
            Ok(std::slice::from_raw_parts(linked, size).to_vec())
        };
        let result: Result<_> = steps();
        call!(cuda, cuLinkDestroy(state)).and(result)
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    linked.map_err(|error| if log.is_empty() { error.to_string() } else { log.into() })
}
