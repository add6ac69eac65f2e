//! Lanes as arrays, which the compiler turns into the vectors that every such processor has.

use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Shr, Sub};

use bytemuck::{Pod, Zeroable, cast};

pub const LANES: usize = 8;

pub fn are_available() -> bool {
    true
}

/// Runs `work`, which must be inlined always, with the instructions that lanes need.
#[inline(always)]
pub fn with_lanes<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Ints([i32; LANES]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Floats([f32; LANES]);

/// Half as many lanes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Doubles([f64; LANES / 2]);

macro_rules! lane_by_lane {
    ($type:ident: $($trait:ident $name:ident $with:expr),*; $($method:ident $by:expr),+) => {
        $(impl $trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self(from_fn(|lane| $with(self.0[lane], other.0[lane])))
            }
        })*

        impl $type {
            $(#[inline(always)]
            pub fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| $by(self.0[lane], other.0[lane])))
            })+
        }
    };
}

// A comparison gives all ones where it holds.
lane_by_lane!(Ints: Add add i32::wrapping_add, Sub sub i32::wrapping_sub,
    Mul mul i32::wrapping_mul, BitAnd bitand i32::bitand, BitOr bitor i32::bitor,
    BitXor bitxor i32::bitxor, Shl shl i32::shl, Shr shr i32::shr;
    min i32::min, max i32::max, above |a, b| -i32::from(a > b), equals |a, b| -i32::from(a == b));
// Where a lane is NaN, the least and the greatest are `other`.
lane_by_lane!(Floats: Add add f32::add, Sub sub f32::sub, Mul mul f32::mul, Div div f32::div;
    min |a, b| if a < b { a } else { b }, max |a, b| if a > b { a } else { b });
lane_by_lane!(Doubles: ; min f64::min, max f64::max);

impl Ints {
    #[inline(always)]
    pub fn all(value: i32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn new(lanes: [i32; LANES]) -> Self {
        Self(lanes)
    }

    /// Adds pairs of lanes as 64-bit numbers.
    #[inline(always)]
    pub fn add_wide(self, other: Self) -> Self {
        let [own, other]: [[u64; LANES / 2]; 2] = cast([self, other]);
        cast::<[u64; LANES / 2], _>(from_fn(|pair| own[pair].wrapping_add(other[pair])))
    }

    /// A bit for each lane that is negative.
    #[inline(always)]
    pub fn signs(self) -> u32 {
        (0..LANES).map(|lane| u32::from(self.0[lane] < 0) << lane).sum()
    }

    #[inline(always)]
    pub fn pick(self, lanes: Self) -> Self {
        Self(lanes.0.map(|lane| self.0[lane as usize % LANES]))
    }

    /// Each lane plus those before it.
    #[inline(always)]
    pub fn running_sums(mut self) -> Self {
        (1..LANES).for_each(|lane| self.0[lane] = self.0[lane].wrapping_add(self.0[lane - 1]));
        self
    }

    /// The lanes of `self` and `odd` in turn.
    #[inline(always)]
    pub fn zip(self, odd: Self) -> [Self; 2] {
        cast::<[[i32; 2]; LANES], _>(from_fn(|lane| [self.0[lane], odd.0[lane]]))
    }

    #[inline(always)]
    pub fn unzip(both: [Self; 2]) -> [Self; 2] {
        let pairs: [[i32; 2]; LANES] = cast(both);
        from_fn(|half| Self(pairs.map(|pair| pair[half])))
    }

    #[inline(always)]
    pub fn real(self) -> Floats {
        Floats(self.0.map(|lane| lane as f32))
    }
}

impl Floats {
    #[inline(always)]
    pub fn all(value: f32) -> Self {
        Self([value; LANES])
    }

    /// All ones where this is the greater, which NaN never is.
    #[inline(always)]
    pub fn above(self, other: Self) -> Ints {
        Ints(from_fn(|lane| -i32::from(self.0[lane] > other.0[lane])))
    }

    /// These order as the numbers do, if none is negative.
    #[inline(always)]
    pub fn bits(self) -> Ints {
        cast(self.0)
    }
}
