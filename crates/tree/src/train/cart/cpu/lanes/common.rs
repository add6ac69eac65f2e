//! What both kinds of lanes share.

use std::ops::{Add, BitOr};

use super::{Ints, LANES};

/// The first `length` of `buffer`, which never shrinks, and so is not filled again and again.
#[inline(always)]
pub(crate) fn first<T: bytemuck::Pod>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        lengthen(buffer, length);
    }
    &mut buffer[..length]
}

#[cold]
fn lengthen<T: bytemuck::Pod>(buffer: &mut Vec<T>, length: usize) {
    crate::runtime::pages::reserve(buffer, length - buffer.len());
    buffer.resize(length, T::zeroed());
}

macro_rules! across_lanes {
    ($($name:ident $join:ident),+) => {$(
        #[inline(always)]
        pub fn $name(self) -> i32 {
            let halves = self.$join(self.pick(Self::new([4, 5, 6, 7, 0, 1, 2, 3])));
            let pairs = halves.$join(halves.pick(Self::new([2, 3, 0, 1, 6, 7, 4, 5])));
            pairs.$join(pairs.pick(Self::new([1, 0, 3, 2, 5, 4, 7, 6]))).lanes()[0]
        }
    )+};
}

impl Ints {
    #[inline(always)]
    pub fn lanes(self) -> [i32; LANES] {
        bytemuck::cast(self)
    }

    #[inline(always)]
    pub fn numbered() -> Self {
        Self::new([0, 1, 2, 3, 4, 5, 6, 7])
    }

    #[inline(always)]
    pub fn last(self) -> Self {
        self.pick(Self::all(LANES as i32 - 1))
    }

    across_lanes!(sum add, least min, greatest max, union bitor);
}

/// The places of the bits that are set, rising.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}
