//! The buffers that CUPTI fills with activity records, and the messages made from those records.

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::time::Instant;

use crate::outbox::{Outbox, PERIOD};
use crate::ranges;
use crate::replay::Log;
use crate::wire::{self, Message, Operation, Work};

const COPY: u32 = 1;
const MEMSET: u32 = 2;
/// `CONCURRENT_KERNEL`. Plain `KERNEL` would make the program's kernels run one at a time.
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;

/// The kinds of record that we ask for.
pub const KINDS: [u32; 4] = [KERNEL, COPY, MEMSET, PEER_COPY];

/// Every buffer is this large, though less of it may be lent.
const BUFFER: Layout = Layout::new::<[u64; 1 << 17]>();
/// About 40 kernels.
const LEAST_LOAN: usize = 8 << 10;
const MAX_LENT_BYTES: usize = 128 << 20;
const MAX_SPARE_BUFFERS: usize = 16;

/// Kernels whose names do not fit share one.
const MAX_NAME_BYTES: usize = 32 << 20;
const UNNAMED: &[u8] = b"(other kernels)";

#[derive(Default)]
pub struct Buffers {
    /// The addresses of returned ones, whose pages are already mapped.
    spare: Vec<usize>,
    lent_bytes: usize,
    last_loan: Option<(Instant, usize)>,
}

impl Buffers {
    /// On a busy GPU the newest record is always unfinished, so a buffer comes back only when it
    /// is full. Loans are sized to fill within a period or so, or a kill would lose much more.
    fn next_size(&mut self) -> usize {
        let size = match self.last_loan {
            Some((time, size)) if time.elapsed() < PERIOD / 4 => size * 2,
            Some((time, size)) => {
                (size as f32 / time.elapsed().div_duration_f32(PERIOD).max(1.0)) as usize
            }
            None => 0,
        };
        let size = size.next_multiple_of(LEAST_LOAN).clamp(LEAST_LOAN, BUFFER.size());
        self.last_loan = Some((Instant::now(), size));
        size
    }

    /// A buffer and the bytes of it that CUPTI may fill. It is null if too much is lent already.
    pub fn lend(&mut self) -> (*mut u8, usize) {
        if self.lent_bytes >= MAX_LENT_BYTES {
            return (std::ptr::null_mut(), 0);
        }
        // SAFETY: the layout is not empty.
        let buffer = self.spare.pop().map_or_else(|| unsafe { alloc::alloc(BUFFER) }, |at| at as _);
        let size = if buffer.is_null() { 0 } else { self.next_size() };
        self.lent_bytes += size;
        (buffer, size)
    }

    /// # Safety
    /// `buffer` came from `lend`, and CUPTI is done with it.
    pub unsafe fn take_back(&mut self, buffer: *mut u8, size: usize) {
        self.lent_bytes = self.lent_bytes.saturating_sub(size);
        if self.spare.len() < MAX_SPARE_BUFFERS {
            self.spare.push(buffer as usize);
        } else {
            // SAFETY: `lend` allocated it with this layout.
            unsafe { alloc::dealloc(buffer, BUFFER) };
        }
    }
}

#[derive(Default)]
pub struct Records {
    pub outbox: Outbox,
    names: HashMap<&'static [u8], u32>,
    name_bytes: usize,
    /// The name last seen at an address, which saves hashing long names.
    recent: HashMap<usize, (&'static [u8], u32)>,
}

impl Records {
    /// The offsets are those of every release from 12.0 to 13.5.
    pub unsafe fn add(&mut self, record: *const u8, replay: &Log) {
        macro_rules! at {
            ($offset:expr) => {
                // SAFETY: a record of its kind has a field of this type there.
                unsafe { std::ptr::read_unaligned(record.add($offset).cast()) }
            };
        }
        let copy = || Work::Copy { kinds: at!(4), bytes: at!(8) };
        let (work, gpu, stream, correlation) = match at!(0) {
            KERNEL => {
                let (grid, node): ([u32; 3], u64) = (at!(52), at!(144));
                let (name, size) = (self.name(at!(104)), wire::size(grid));
                (Work::Kernel { name, size, in_graph: node != 0 }, at!(40), at!(48), at!(92))
            }
            COPY => (copy(), at!(32), at!(40), at!(44)),
            PEER_COPY => (copy(), at!(32), at!(40), at!(60)),
            MEMSET => (Work::Memset { bytes: at!(8) }, at!(32), at!(40), at!(44)),
            _ => return,
        };
        let (start, end): (u64, u64) = (at!(16), at!(24));
        if let Some(purpose) = replay.claim(correlation) {
            if let Some((request, part)) = purpose.filter(|_| start != 0 && start <= end) {
                self.outbox.offer(&Message::Repeat { request, part, nanoseconds: end - start });
            }
            return;
        }
        // It had not finished, or CUPTI had no room on the GPU for its times.
        if start == 0 || end < start {
            self.outbox.dropped += 1;
            return;
        }
        let range = ranges::of_launch(correlation);
        self.outbox.offer(&Message::Operation(Operation { work, gpu, stream, range, start, end }));
    }

    fn name(&mut self, address: usize) -> u32 {
        let name = match address {
            0 => UNNAMED,
            // SAFETY: a record's name is a C string.
            _ => unsafe { CStr::from_ptr(address as *const c_char) }.to_bytes(),
        };
        match self.recent.get(&address) {
            Some(&(known, number)) if known == name => return number,
            _ if self.recent.len() > 2 * self.names.len() => self.recent.clear(),
            _ => {}
        }
        let known = self.intern(name);
        self.recent.insert(address, known);
        known.1
    }

    fn intern(&mut self, name: &[u8]) -> (&'static [u8], u32) {
        if let Some((&known, &number)) = self.names.get_key_value(name) {
            return (known, number);
        }
        if self.name_bytes > MAX_NAME_BYTES && name != UNNAMED {
            return self.intern(UNNAMED);
        }
        let (name, number) = (&*name.to_vec().leak(), self.names.len() as u32);
        self.names.insert(name, number);
        // A name's entries cost about this much beside its text.
        self.name_bytes += name.len() + 256;
        self.outbox.put(&Message::Kernel(name));
        (name, number)
    }
}
