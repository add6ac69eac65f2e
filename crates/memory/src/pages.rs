//! Address space that counts against the process's limits, and is never touched. Only Linux has it.

#[cfg(target_os = "linux")]
mod system {
    pub fn map(bytes: usize) -> Option<usize> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping, at an address of the system's choice.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then_some(start as usize)
    }

    pub unsafe fn unmap(start: usize, bytes: usize) {
        // SAFETY: the caller owns these pages.
        unsafe { libc::munmap(start as *mut _, bytes) };
    }

    /// Whether `ulimit -v` or `ulimit -d` is set, or the system promises no more than it has.
    pub fn are_limited() -> bool {
        let mut mode = [0];
        let file = std::fs::File::open("/proc/sys/vm/overcommit_memory");
        let _ = file.and_then(|mut file| std::io::Read::read(&mut file, &mut mode));
        mode == *b"2"
            || [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
                let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
                // SAFETY: the call writes only `limit`.
                unsafe { libc::getrlimit(resource, &mut limit) };
                limit.rlim_cur != libc::RLIM_INFINITY
            })
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn map(_: usize) -> Option<usize> {
        Some(0)
    }

    pub unsafe fn unmap(_: usize, _: usize) {}

    pub fn are_limited() -> bool {
        false
    }
}

pub use system::{are_limited, map, unmap};

/// Whether this many bytes could be mapped just now.
pub fn are_free(bytes: usize) -> bool {
    // SAFETY: the pages have just been mapped, and nothing uses them.
    map(bytes).map(|start| unsafe { unmap(start, bytes) }).is_some()
}
