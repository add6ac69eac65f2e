//! Lends CUPTI its buffers, and turns the records in them into messages.

use std::alloc::{self, Layout};
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::time::Instant;

use crate::courier::{self, Outbox};
use crate::wire::{Message, Operation, Work};
use crate::{enter, lock, ranges, session};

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
            Some((time, size)) if time.elapsed() < courier::PERIOD / 4 => size * 2,
            Some((time, size)) => {
                (size as f32 / time.elapsed().div_duration_f32(courier::PERIOD).max(1.0)) as usize
            }
            None => 0,
        };
        let size = size.next_multiple_of(LEAST_LOAN).clamp(LEAST_LOAN, BUFFER.size());
        self.last_loan = Some((Instant::now(), size));
        size
    }
}

/// If it gets no buffer, CUPTI drops records and counts them.
pub extern "C" fn lend(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    (*buffer, *size, *most_records) = (std::ptr::null_mut(), 0, 0);
    enter(|process| {
        session::note_context(process);
        let mut buffers = lock(&process.buffers);
        if buffers.lent_bytes < MAX_LENT_BYTES {
            // SAFETY: the layout is not empty.
            *buffer =
                buffers.spare.pop().map_or_else(|| unsafe { alloc::alloc(BUFFER) }, |at| at as _);
        }
        if !buffer.is_null() {
            *size = buffers.next_size();
            buffers.lent_bytes += *size;
        }
    });
}

/// # Safety
/// `buffer` came from `lend`, and starts with `filled` bytes of records.
pub unsafe extern "C" fn take_back(_: usize, _: u32, buffer: *mut u8, size: usize, filled: usize) {
    enter(|process| {
        let Some(cupti) = session::CUPTI.get().filter(|_| !buffer.is_null()) else { return };
        let (mut records, mut record) = (lock(&process.records), std::ptr::null());
        while filled > 0 && (cupti.cuptiActivityGetNextRecord)(buffer, filled, &mut record) == 0 {
            // SAFETY: CUPTI has just found it, and its version is one that we know.
            unsafe { records.add(record) };
        }
        drop(records);
        let mut buffers = lock(&process.buffers);
        buffers.lent_bytes = buffers.lent_bytes.saturating_sub(size);
        if buffers.spare.len() < MAX_SPARE_BUFFERS {
            buffers.spare.push(buffer as usize);
        } else {
            // SAFETY: it was allocated so, and CUPTI is done with it.
            unsafe { alloc::dealloc(buffer, BUFFER) };
        }
    });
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
    unsafe fn add(&mut self, record: *const u8) {
        macro_rules! at {
            ($offset:expr) => {
                // SAFETY: a record of its kind has a field of this type there.
                unsafe { std::ptr::read_unaligned(record.add($offset).cast()) }
            };
        }
        let copy = || Work::Copy { kinds: at!(4), bytes: at!(8) };
        let (work, gpu, stream, correlation) = match at!(0) {
            KERNEL => (Work::Kernel { name: self.name(at!(104)) }, at!(40), at!(48), at!(92)),
            COPY => (copy(), at!(32), at!(40), at!(44)),
            PEER_COPY => (copy(), at!(32), at!(40), at!(60)),
            MEMSET => (Work::Memset { bytes: at!(8) }, at!(32), at!(40), at!(44)),
            _ => return,
        };
        let (start, end): (u64, u64) = (at!(16), at!(24));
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
