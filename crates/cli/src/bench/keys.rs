//! The uniform random keys that the array benchmarks work on.

use woodlot_array::Element;

/// A whole number of units, of which there are 2^`UNIT_BITS` below `LIMIT`. So sums can be exact.
pub trait Key: Element + PartialOrd {
    type Sum: Element;
    const UNIT_BITS: u32;
    const LIMIT: f64;

    fn from_units(units: u64) -> Self;
    fn units(self) -> u64;
    /// Whether `sum` is right for keys that add up to `units`.
    fn is_sum(sum: Self::Sum, units: u128) -> bool;

    /// The key at a place in the input, from SplitMix64's output function.
    fn at(place: usize) -> Self {
        let mut bits = (place as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self::from_units((bits ^ (bits >> 31)) >> (64 - Self::UNIT_BITS))
    }
}

macro_rules! integer_keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            type Sum = u64;
            const UNIT_BITS: u32 = <$type>::BITS;
            const LIMIT: f64 = (1u128 << <$type>::BITS) as f64;

            fn from_units(units: u64) -> Self {
                units as Self
            }

            fn units(self) -> u64 {
                self.into()
            }

            fn is_sum(sum: u64, units: u128) -> bool {
                sum == units as u64
            }
        }
    )*};
}
integer_keys!(u32, u64);

macro_rules! float_keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            type Sum = Self;
            const UNIT_BITS: u32 = <$type>::MANTISSA_DIGITS;
            const LIMIT: f64 = 1.0;

            fn from_units(units: u64) -> Self {
                units as Self / (1u64 << Self::UNIT_BITS) as Self
            }

            fn units(self) -> u64 {
                (self * (1u64 << Self::UNIT_BITS) as Self) as u64
            }

            fn is_sum(sum: Self, units: u128) -> bool {
                let exact = units as f64 / (1u64 << Self::UNIT_BITS) as f64;
                (f64::from(sum) - exact).abs() <= exact * (f64::from(Self::EPSILON) + 1e-12)
            }
        }
    )*};
}
float_keys!(f32, f64);
