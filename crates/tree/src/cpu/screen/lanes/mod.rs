//! Eight numbers at a time: with AVX2 on x86-64, and as plain arrays elsewhere.
//!
//! No lanes may be used unless [`are_available`]. To be fast, they must also be inlined into a
//! call of [`with_lanes`].

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable;

use std::ops::{Add, BitOr};

#[cfg(target_arch = "x86_64")]
pub(super) use avx2::{Doubles, Floats, Ints, are_available, with_lanes};
#[cfg(not(target_arch = "x86_64"))]
pub(super) use portable::{Doubles, Floats, Ints, are_available, with_lanes};

pub(super) const LANES: usize = 8;

/// The first `length` of `room`, which never shrinks, and so is not filled again and again.
#[inline(always)]
pub(super) fn first<T: bytemuck::Pod>(room: &mut Vec<T>, length: usize) -> &mut [T] {
    if room.len() < length {
        lengthen(room, length);
    }
    &mut room[..length]
}

#[cold]
fn lengthen<T: bytemuck::Pod>(room: &mut Vec<T>, length: usize) {
    crate::cpu::arena::reserve(room, length - room.len());
    room.resize(length, T::zeroed());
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
pub(super) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use bytemuck::cast;

    /// What every operation of one kind of lanes makes of `$a` and `$b`.
    macro_rules! results {
        ($kind:ident, $a:expr, $b:expr) => {{
            use super::$kind::{Doubles, Floats, Ints, with_lanes};
            with_lanes(|| {
                let (a, b) = (Ints::new($a), Ints::new($b));
                let (x, y, few) = (a.real(), b.real() + Floats::all(0.5), b & Ints::all(31));
                let [p, q] =
                    [$a, $b].map(|n| cast::<_, Doubles>([0, 1, 2, 3].map(|at| f64::from(n[at]))));
                let mut all =
                    vec![a + b, a - b, a * b, a | b, a ^ b, a << few, a >> few, a.pick(few)];
                all.extend([a.min(b), a.max(b), a.above(b), a.equals(a.max(b)), a.running_sums()]);
                all.extend([a.zip(b), Ints::unzip([a, b]), cast([p.min(q), p.max(q)])].concat());
                all.extend([x + y, x - y, x * y, x / y, x.min(y), x.max(y)].map(Floats::bits));
                (bytemuck::cast_slice::<_, i32>(&all).to_vec(), a.signs())
            })
        }};
    }

    #[test]
    fn both_kinds_of_lanes_agree() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in (0..100).filter(|_| super::are_available() && super::portable::are_available()) {
            let [a, b]: [[i32; 8]; 2] = [(); 2].map(|()| [(); 8].map(|()| random.i32(..)));
            assert_eq!(results!(avx2, a, b), results!(portable, a, b));
        }
    }
}
