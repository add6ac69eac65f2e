//! Replay's own stream, memory and kernels, in the program's context. `kernels/replay.cu` has the kernels.
//!
//! Dropping any of these can wait for the GPU, so they are dropped only while it is idle.

use std::ffi::{CStr, c_int};
use std::path::Path;

use super::driver::{attribute, call, output};
use super::refusal::{NO_KERNELS, Result};
use crate::wire;

const PARTS: u32 = 16;
const THREADS: u32 = 256;

/// A stretch of memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Stretch {
    pub address: usize,
    pub bytes: usize,
}

/// A hash of a stretch's bytes, which does not depend on its address.
pub type Fingerprint = [u64; 2];

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Item {
    stretch: Stretch,
    words: [u64; 2],
}

pub struct Buffer {
    pub address: usize,
}

impl Buffer {
    pub fn new(bytes: usize) -> Result<Self> {
        output(|address| call!(cuMemAlloc_v2(address, bytes.max(1))))
            .map(|address| Self { address })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let _ = call!(cuMemFree_v2(self.address));
    }
}

pub fn free_bytes() -> Result<usize> {
    output(|(free, total)| call!(cuMemGetInfo_v2(free, total))).map(|(free, _)| free)
}

/// Waits too, since a copy from pageable memory can return before it is done.
pub fn upload<T: Copy>(to: usize, from: &[T]) -> Result<()> {
    call!(cuMemcpyHtoD_v2(to, from.as_ptr().cast(), size_of_val(from)))?;
    call!(cuCtxSynchronize())
}

pub fn download<T: Copy>(to: &mut [T], from: usize) -> Result<()> {
    call!(cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), from, size_of_val(to)))
}

pub struct Device {
    pub stream: usize,
    module: usize,
    /// Room for two lists of `capacity` items. It is taken first, so that restoring needs no more.
    lists: Buffer,
    capacity: usize,
}

/// Copies whose list is on the GPU. They can be queued until the `Device` is next used otherwise.
#[derive(Clone, Copy)]
pub struct Copies(usize);

impl Device {
    /// `folder` has the kernels, and no list will have more than `capacity` items.
    pub fn new(folder: &Path, capacity: usize) -> Result<Self> {
        const CAPABILITY: [c_int; 2] = [75, 76];
        const NON_BLOCKING: u32 = 1;
        let [major, minor] = CAPABILITY.map(attribute);
        let cubin = std::fs::read(folder.join(wire::cubin_name(major?, minor?)));
        let cubin = cubin.map_err(|_| NO_KERNELS)?;
        let lists = Buffer::new(2 * capacity * size_of::<Item>())?;
        let mut device = Self { stream: 0, module: 0, lists, capacity };
        device.stream = output(|stream| call!(cuStreamCreate(stream, NON_BLOCKING)))?;
        device.module = output(|module| call!(cuModuleLoadData(module, cubin.as_ptr())))?;
        // A kernel is loaded when it is first asked for, which takes memory too.
        [FINGERPRINT, FIND_ADDRESSES, COPY]
            .into_iter()
            .try_for_each(|name| device.kernel(name).map(drop))?;
        Ok(device)
    }

    pub fn wait(&self) -> Result<()> {
        call!(cuStreamSynchronize(self.stream))
    }

    pub fn fingerprints(&self, stretches: &[Stretch]) -> Result<Vec<Fingerprint>> {
        self.write_list(0, &items(stretches))?;
        self.launch(FINGERPRINT, stretches.len(), 0)?;
        self.read_list(0, stretches.len())
    }

    /// For each of the `regions`, which are in order, whether the stretches hold an address in it.
    pub fn find_addresses(&self, stretches: &[Stretch], regions: &[Stretch]) -> Result<Vec<bool>> {
        self.write_list(0, &items(stretches))?;
        self.write_list(1, &items(regions))?;
        self.launch(FIND_ADDRESSES, stretches.len(), regions.len())?;
        Ok(self.read_list(1, regions.len())?.iter().map(|words| words[0] != 0).collect())
    }

    /// Each copy is of a stretch, to an address.
    pub fn plan(&self, copies: &[(Stretch, usize)]) -> Result<Copies> {
        let item = |&(stretch, to): &(Stretch, usize)| Item { stretch, words: [to as u64, 0] };
        self.write_list(0, &Vec::from_iter(copies.iter().map(item)))?;
        Ok(Copies(copies.len()))
    }

    pub fn queue(&self, copies: Copies) -> Result<()> {
        self.launch(COPY, copies.0, 0)
    }

    pub fn copy(&self, copies: &[(Stretch, usize)]) -> Result<()> {
        self.queue(self.plan(copies)?)?;
        self.wait()
    }

    fn list(&self, list: usize) -> usize {
        self.lists.address + list * self.capacity * size_of::<Item>()
    }

    fn write_list(&self, list: usize, items: &[Item]) -> Result<()> {
        assert!(items.len() <= self.capacity);
        if items.is_empty() { Ok(()) } else { upload(self.list(list), items) }
    }

    fn read_list(&self, list: usize, count: usize) -> Result<Vec<[u64; 2]>> {
        let mut items = vec![Item::default(); count];
        if count > 0 {
            self.wait()?;
            download(&mut items, self.list(list))?;
        }
        Ok(items.iter().map(|item| item.words).collect())
    }

    fn kernel(&self, name: &CStr) -> Result<usize> {
        output(|kernel| call!(cuModuleGetFunction(kernel, self.module, name.as_ptr())))
    }

    fn launch(&self, name: &CStr, items: usize, regions: usize) -> Result<()> {
        if items == 0 {
            return Ok(());
        }
        let (kernel, lists) = (self.kernel(name)?, [self.list(0), self.list(1), regions]);
        let (blocks, parameters) = (items as u32 * PARTS, [&lists]);
        let parameters = parameters.as_ptr() as usize;
        call!(cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, self.stream, parameters, 0))
    }
}

const FINGERPRINT: &CStr = c"woodlot_fingerprint";
const FIND_ADDRESSES: &CStr = c"woodlot_find_addresses";
const COPY: &CStr = c"woodlot_copy";

fn items(stretches: &[Stretch]) -> Vec<Item> {
    stretches.iter().map(|&stretch| Item { stretch, words: [0; 2] }).collect()
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.stream != 0 {
            let _ = call!(cuStreamDestroy_v2(self.stream));
        }
        if self.module != 0 {
            let _ = call!(cuModuleUnload(self.module));
        }
    }
}
