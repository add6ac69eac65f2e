//! The process's ordinary memory, which the kernels of some systems can use.
//!
//! An argument that is itself such an address is taken at its word. A struct's padding is often full
//! of them, so those are only watched for a change while the program's own launch runs.

use std::ffi::c_int;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::driver::attribute;
use super::refusal::{HOST, Result};

/// How much is watched at each address.
type Sample = [u8; 64];

#[derive(Default)]
pub struct Watched(Vec<(usize, Option<Sample>)>);

impl Watched {
    /// `unknown` are the words of the `arguments` that CUDA does not know as addresses.
    pub fn new(arguments: &[&[u8]], unknown: &[usize], stack: usize) -> Result<Self> {
        const PAGEABLE_ACCESS: c_int = 88;
        if attribute(PAGEABLE_ACCESS)? == 0 {
            return Ok(Self::default());
        }
        let (mappings, mut watched) = (writable(), Vec::new());
        for &word in unknown {
            match mappings.iter().find(|mapping| mapping.contains(&word)) {
                Some(_) if arguments.contains(&&word.to_ne_bytes()[..]) => return Err(HOST),
                // The launch itself changes its thread's stack.
                Some(mapping) if !mapping.contains(&stack) => watched.push((word, None)),
                _ => {}
            }
        }
        Ok(Self(watched))
    }

    pub fn start(&mut self) {
        self.0.iter_mut().for_each(|(at, before)| *before = sample(*at));
    }

    pub fn check(&self) -> Result<()> {
        if self.0.iter().all(|&(at, before)| sample(at) == before) { Ok(()) } else { Err(HOST) }
    }
}

/// It reads through the kernel, since another thread may unmap the memory.
fn sample(address: usize) -> Option<Sample> {
    let mut sample = [0; _];
    File::open("/proc/self/mem").ok()?.read_at(&mut sample, address as u64).ok().map(|_| sample)
}

fn writable() -> Vec<Range<usize>> {
    let range = |line: &str| {
        let (addresses, rights) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-').filter(|_| rights.starts_with("rw"))?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().filter_map(range).collect()
}
