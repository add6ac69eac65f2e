//! The types and tile sizes that the LSD and MSD radix sorts share. See also `code_digit.cuh`.

use woodlot_gpu::{Buffer, Grid, Program, Stream};

use super::launch::with_pairs;
use crate::radix_sort::THREADS;
use crate::{Dtype, Result};

/// The sides: the buffers that keys may lie in.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;
pub(super) const SPARE: usize = 2;

/// The types that a sort moves.
#[derive(Clone, Copy)]
pub(super) struct RadixTypes {
    pub key: Dtype,
    pub value: Option<Dtype>,
    /// The most shared memory that a block may have.
    pub shared_bytes: usize,
}

impl RadixTypes {
    /// Whether two blocks have room for their keys and values at once. Wider ones gain nothing.
    fn moves_at_once(self) -> bool {
        const OTHER_BYTES: usize = 12 << 10;
        self.staged_bytes() == 4 && 2 * (8 * self.tile() + OTHER_BYTES) <= self.shared_bytes
    }

    fn value_bytes(self) -> usize {
        self.value.map_or(0, Dtype::size)
    }

    /// The shared memory that a key, and later its value, is staged in.
    pub fn staged_bytes(self) -> usize {
        self.key.size().max(self.value_bytes()).max(4)
    }

    /// The keys that a block moves at a time: as many as its registers and 64 KiB hold.
    pub fn tile(self) -> usize {
        THREADS as usize * if self.staged_bytes() == 8 { 24 } else { 32 }
    }

    pub fn configure(self, program: Program) -> Program {
        with_pairs(program, self.key, self.value.map(|_| Dtype::U32))
            .define("VALUE", self.value.unwrap_or(Dtype::U8).unsigned().in_cuda())
            .define("MOVES_AT_ONCE", self.moves_at_once())
            .define("MOVE_ITEMS", self.tile() / THREADS as usize)
    }

    /// For a kernel whose blocks move tiles.
    pub fn grid(self, blocks: usize) -> Grid {
        let both = self.key.size() + self.value_bytes();
        let item = if self.moves_at_once() { both } else { self.staged_bytes() };
        Grid::new(blocks, THREADS).shared(self.tile() * item)
    }

    /// Room for the keys and the values of the spare side.
    pub fn spare(self, stream: &Stream, len: usize) -> Result<[Buffer<u8>; 2]> {
        Ok([stream.alloc(len * self.key.size())?, stream.alloc(len * self.value_bytes())?])
    }
}
