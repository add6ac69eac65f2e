//! The program's memory as *regions*, and those of them that a launch can reach.
//!
//! A kernel gets its addresses from its arguments, from its module's variables, and from the memory
//! that those lead to. Any word that lies within a region is taken to be an address.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;

use super::device::{Device, Stretch};
use super::driver::{call, output};
use super::refusal::{HOST, MANAGED, PEER, Refusal, Result, UNKNOWN_MEMORY};
use super::resources::Allocation;

/// Memory is compared, saved and restored in *chunks* of at most this size.
const CHUNK_BYTES: usize = 1 << 20;

/// An allocation, or mappings that adjoin.
struct Region {
    stretch: Stretch,
    /// Why a kernel that reaches it cannot be repeated. Only a region without one has chunks.
    hazard: Option<Refusal>,
    is_mapping: bool,
    chunks: Range<usize>,
}

pub struct Layout {
    /// In order, and apart.
    regions: Vec<Region>,
    pub chunks: Vec<Stretch>,
    context: usize,
    gpu: usize,
}

/// What the driver says of an address. All is 0 if it does not know it.
#[derive(Clone, Copy, Default)]
struct Pointer {
    context: usize,
    memory: usize,
    on_device: usize,
    is_managed: usize,
    gpu: usize,
    bytes: usize,
    is_mapped: usize,
    access: usize,
}

impl Pointer {
    fn at(address: usize) -> Result<Self> {
        const ASKED: [c_int; 8] = [1, 2, 3, 8, 9, 12, 13, 16];
        // The driver writes the low bytes of each.
        let mut answers = [0; ASKED.len()];
        let places = answers.each_mut().map(|answer| &raw mut *answer);
        call!(cuPointerGetAttributes(
            ASKED.len() as u32,
            ASKED.as_ptr(),
            places.as_ptr(),
            address
        ))?;
        let [context, memory, on_device, is_managed, gpu, bytes, is_mapped, access] = answers;
        Ok(Self { context, memory, on_device, is_managed, gpu, bytes, is_mapped, access })
    }
}

impl Layout {
    /// Those of the `allocations` that are still there, as seen from the current `context`.
    pub fn new(allocations: &BTreeMap<usize, Allocation>, context: usize) -> Result<Self> {
        let gpu = output(|gpu| call!(cuCtxGetDevice(gpu)))? as usize;
        let mut layout = Self { regions: Vec::new(), chunks: Vec::new(), context, gpu };
        for (&address, allocation) in allocations {
            let first = Pointer::at(address)?;
            let bytes = if allocation.bytes == 0 { first.bytes } else { allocation.bytes };
            if first.memory == 0 || bytes == 0 {
                continue;
            }
            let hazard = (allocation.hazard.clone())
                .or(layout.hazard(first))
                .or(layout.hazard(Pointer::at(address + bytes - 1)?));
            // Registered host memory can have another address on the GPU.
            let is_moved = hazard == Some(HOST) && first.on_device != 0;
            let address = if is_moved { first.on_device } else { address };
            let (stretch, is_mapping) = (Stretch { address, bytes }, allocation.handle.is_some());
            layout.regions.push(Region { stretch, hazard, is_mapping, chunks: 0..0 });
        }
        layout.regions.sort_by_key(|region| region.stretch.address);
        // An array can lie across several mappings.
        layout.regions.dedup_by(|next, kept| {
            let adjoin = kept.stretch.address + kept.stretch.bytes == next.stretch.address;
            let joins = adjoin && kept.is_mapping && next.is_mapping;
            if joins {
                kept.stretch.bytes += next.stretch.bytes;
                kept.hazard = kept.hazard.take().or(next.hazard.take());
            }
            joins
        });
        for region in layout.regions.iter_mut().filter(|region| region.hazard.is_none()) {
            let (Stretch { address, bytes }, first) = (region.stretch, layout.chunks.len());
            let chunk = |at| Stretch { address: address + at, bytes: CHUNK_BYTES.min(bytes - at) };
            layout.chunks.extend((0..bytes).step_by(CHUNK_BYTES).map(chunk));
            region.chunks = first..layout.chunks.len();
        }
        Ok(layout)
    }

    fn hazard(&self, pointer: Pointer) -> Option<Refusal> {
        const ON_HOST: usize = 1;
        const READ_AND_WRITE: usize = 3;
        let is_elsewhere = pointer.gpu != self.gpu || ![0, self.context].contains(&pointer.context);
        match pointer {
            Pointer { is_managed: 1.., .. } => Some(MANAGED),
            Pointer { memory: ON_HOST, .. } => Some(HOST),
            Pointer { memory: 1.., .. } if is_elsewhere => Some(PEER),
            Pointer { memory: 1.., is_mapped: 1.., access: READ_AND_WRITE, .. } => None,
            _ => Some(UNKNOWN_MEMORY),
        }
    }

    /// The most items that a list of its chunks or its regions has.
    pub fn size(&self) -> usize {
        self.chunks.len().max(self.regions.len())
    }

    fn region_at(&self, address: usize) -> Option<usize> {
        let after = self.regions.partition_point(|region| region.stretch.address <= address);
        let Stretch { address: start, bytes } = self.regions[after.checked_sub(1)?].stretch;
        (address - start < bytes).then(|| after - 1)
    }

    /// The addresses among a launch's `arguments`, and then the words that could be the host's.
    pub fn addresses_in(&self, arguments: &[&[u8]]) -> Result<[Vec<usize>; 2]> {
        const ADDRESSES: Range<usize> = 1 << 16..1 << 57;
        let words = arguments.iter().flat_map(|argument| argument.windows(8).step_by(4));
        let words = words.filter_map(|word| word.try_into().ok()).map(usize::from_ne_bytes);
        let (addresses, unknown): (Vec<_>, Vec<_>) = words
            .filter(|word| ADDRESSES.contains(word))
            .partition(|&word| self.region_at(word).is_some());
        for &word in &unknown {
            if let pointer @ Pointer { memory: 1.., .. } = Pointer::at(word)? {
                return Err(self.hazard(pointer).unwrap_or(UNKNOWN_MEMORY));
            }
        }
        Ok([addresses, unknown])
    }

    /// The same `addresses`, if each lies in a region.
    pub fn all_of(&self, addresses: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        addresses.map(|at| self.region_at(at).map(|_| at).ok_or(UNKNOWN_MEMORY)).collect()
    }

    /// The numbers of the chunks that these addresses lead to.
    pub fn reach(&self, device: &Device, addresses: &[usize]) -> Result<Vec<usize>> {
        let all = Vec::from_iter(self.regions.iter().map(|region| region.stretch));
        let (mut is_found, mut is_read) = (vec![false; all.len()], vec![false; all.len()]);
        addresses.iter().filter_map(|&at| self.region_at(at)).for_each(|at| is_found[at] = true);
        let mut reached = Vec::new();
        loop {
            let known = reached.len();
            for (place, region) in self.regions.iter().enumerate() {
                if is_found[place] && !std::mem::replace(&mut is_read[place], true) {
                    region.hazard.clone().map_or(Ok(()), Err)?;
                    reached.extend(region.chunks.clone());
                }
            }
            if reached.len() == known {
                return Ok(reached);
            }
            is_found = device.find_addresses(&self.stretches(&reached[known..]), &all)?;
        }
    }

    pub fn stretches(&self, chunks: &[usize]) -> Vec<Stretch> {
        chunks.iter().map(|&chunk| self.chunks[chunk]).collect()
    }
}
