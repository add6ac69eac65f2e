//! The nvJitLink library: the functions we use, all present from CUDA 12.3, and one link.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use crate::Version;
use crate::library::{self, call, function_table};

const INPUT_CUBIN: c_int = 1;
const INPUT_LIBRARY: c_int = 6;

function_table!(Functions {
    nvJitLinkVersion(*mut u32, *mut u32);
    nvJitLinkCreate(*mut *mut c_void, u32, *const *const c_char);
    nvJitLinkDestroy(*mut *mut c_void);
    nvJitLinkAddData(*mut c_void, c_int, *const u8, usize, *const c_char);
    nvJitLinkAddFile(*mut c_void, c_int, *const c_char);
    nvJitLinkComplete(*mut c_void);
    nvJitLinkGetLinkedCubinSize(*mut c_void, *mut usize);
    nvJitLinkGetLinkedCubin(*mut c_void, *mut u8);
    nvJitLinkGetErrorLogSize(*mut c_void, *mut usize);
    nvJitLinkGetErrorLog(*mut c_void, *mut u8);
});

/// A loaded nvJitLink.
pub(crate) struct NvJitLink {
    functions: Functions,
    pub version: Version,
}

impl NvJitLink {
    pub fn load(path: &Path) -> Option<Self> {
        let functions = Functions::load(library::open(path.as_os_str()).ok()?).ok()?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call writes only these integers.
        unsafe { call!(functions, nvJitLinkVersion(&mut major, &mut minor)) }.ok()?;
        Some(Self { functions, version: (major, minor) })
    }

    /// Links `cubins` and the file `archive` into one cubin, or fails with the linker's log.
    pub fn link(
        &self,
        architecture: u32,
        cubins: &[Vec<u8>],
        archive: &CStr,
    ) -> Result<Vec<u8>, String> {
        let option = format!("-arch=sm_{architecture}\0");
        let (functions, mut handle) = (&self.functions, std::ptr::null_mut());
        // SAFETY: the inputs outlive the handle, which is destroyed after its last use.
        unsafe {
            call!(functions, nvJitLinkCreate(&mut handle, 1, &option.as_ptr().cast()))?;
            let cubin = self.run(handle, cubins, archive);
            let cubin = cubin.map_err(|status| self.log(handle).unwrap_or(status));
            call!(functions, nvJitLinkDestroy(&mut handle)).and(cubin)
        }
    }

    /// # Safety
    /// `handle` is a live linker.
    unsafe fn run(
        &self,
        handle: *mut c_void,
        cubins: &[Vec<u8>],
        archive: &CStr,
    ) -> Result<Vec<u8>, String> {
        let (functions, mut size) = (&self.functions, 0);
        // SAFETY: each input has the size that it is given with, and the output the size asked for.
        unsafe {
            for cubin in cubins {
                let (data, len, name) = (cubin.as_ptr(), cubin.len(), c"program".as_ptr());
                call!(functions, nvJitLinkAddData(handle, INPUT_CUBIN, data, len, name))?;
            }
            call!(functions, nvJitLinkAddFile(handle, INPUT_LIBRARY, archive.as_ptr()))?;
            call!(functions, nvJitLinkComplete(handle))?;
            call!(functions, nvJitLinkGetLinkedCubinSize(handle, &mut size))?;
            let mut cubin = vec![0; size];
            call!(functions, nvJitLinkGetLinkedCubin(handle, cubin.as_mut_ptr()))?;
            Ok(cubin)
        }
    }

    /// # Safety
    /// `handle` is a live linker.
    unsafe fn log(&self, handle: *mut c_void) -> Option<String> {
        let mut size = 0;
        // SAFETY: the log is given the size that the linker says it has.
        unsafe {
            call!(self.functions, nvJitLinkGetErrorLogSize(handle, &mut size)).ok()?;
            let mut log = vec![0; size + 1];
            call!(self.functions, nvJitLinkGetErrorLog(handle, log.as_mut_ptr())).ok()?;
            let log = CStr::from_bytes_until_nul(&log).ok()?;
            (!log.is_empty()).then(|| log.to_string_lossy().into())
        }
    }
}
