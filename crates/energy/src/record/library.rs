//! Unpacks the tracer's shared library, which is embedded in this crate.

use std::ffi::CString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tracer.so"));

/// Returns the library's full path: in the user's cache or, failing that, in `spare`.
pub fn unpack(spare: &Path) -> io::Result<PathBuf> {
    if LIBRARY.is_empty() {
        return Err(io::Error::other("it needs a 64-bit build of woodlot for glibc"));
    }
    let cached = woodlot_gpu::tracing::cache_folder().and_then(|cache| unpack_in(&cache).ok());
    cached.map_or_else(|| unpack_in(spare), Ok)
}

fn unpack_in(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    if !allows_code(folder)? {
        let folder = folder.display();
        let fault =
            format!("{folder} is mounted noexec; set WOODLOT_CACHE to a folder that is not");
        return Err(io::Error::other(fault));
    }
    let path = folder.join(format!("tracer-{}.so", &blake3::hash(LIBRARY).to_hex()[..32]));
    if !fs::read(&path).is_ok_and(|found| found == LIBRARY) {
        // By a rename, since other ranks may be unpacking or running it.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(LIBRARY)?;
        file.persist(&path)?;
    }
    std::path::absolute(path)
}

fn allows_code(folder: &Path) -> io::Result<bool> {
    let folder = CString::new(folder.as_os_str().as_bytes())?;
    // SAFETY: the struct is plain numbers, and the call writes only to it.
    unsafe {
        let mut about: libc::statvfs = std::mem::zeroed();
        libc::statvfs(folder.as_ptr(), &mut about);
        Ok(about.f_flag & libc::ST_NOEXEC == 0)
    }
}
