//! Links a program whose kernels launch kernels with CUDA's device runtime.

use std::ffi::{CStr, CString, c_int};
use std::path::Path;
use std::ptr::{null, null_mut};

use crate::context::Current;
use crate::driver::{Handle, call};
use crate::{Error, Program, Result};

const OPTION_ERROR_LOG: c_int = 5;
const OPTION_ERROR_LOG_BYTES: c_int = 6;
const INPUT_CUBIN: c_int = 0;
const INPUT_LIBRARY: c_int = 4;

/// A cubin that can be loaded, from relocatable ones.
pub(crate) fn link(
    cuda: &Current,
    program: &Program,
    cubins: &[Vec<u8>],
    runtime: &Path,
) -> Result<Vec<u8>> {
    let failure = |log: &str| Error::Compile {
        name: format!("{program:?}"),
        log: format!("linking with {} failed: {log}", runtime.display()),
    };
    let path = CString::new(runtime.as_os_str().as_encoded_bytes());
    let path = path.map_err(|_| failure("its path holds a NUL character"))?;
    let mut log = vec![0u8; 4096];
    let mut options = [OPTION_ERROR_LOG, OPTION_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr().expose_provenance(), log.len() - 1];
    let (mut state, mut linked, mut size) = (Handle::NULL, null(), 0);
    // SAFETY: the options and the log outlive the linker, and its output is copied before its end.
    let linked = unsafe {
        call!(cuda, cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut state))?;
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
        call!(cuda, cuLinkDestroy(state))?;
        result
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    linked.map_err(|error| failure(&format!("{error}\n{log}")))
}
