//! The order of keys, as a map from their bits to unsigned codes. `kernels/order.cuh` mirrors it.

use woodlot_gpu::device_struct;

use crate::Dtype;

device_struct! {
    /// Keys are in order when their codes rise. A float's code puts NaN of either sign last.
    #[derive(Debug)]
    pub(crate) struct Order {
        /// The top bit, for a signed key.
        pub sign: u64,
        /// Every bit of the key.
        pub ones: u64,
        /// For a float, the number of negative NaNs; else 0.
        pub nans: u64,
        /// Every bit for a descending order; else 0.
        pub reverse: u64,
    }
}

impl Order {
    pub fn new(dtype: Dtype, descending: bool) -> Self {
        let ones = u64::MAX >> (64 - dtype.bits());
        let nans = match dtype {
            Dtype::F32 => (1 << (f32::MANTISSA_DIGITS - 1)) - 1,
            Dtype::F64 => (1 << (f64::MANTISSA_DIGITS - 1)) - 1,
            _ => 0,
        };
        let sign = if dtype == dtype.unsigned() { 0 } else { ones / 2 + 1 };
        Self { sign, ones, nans, reverse: if descending { ones } else { 0 } }
    }

    /// A code of its own for every key, so that -0.0 comes before 0.0.
    #[inline]
    pub fn encode(&self, key: u64) -> u64 {
        let flip = if self.nans != 0 && key & self.sign != 0 { self.ones } else { self.sign };
        ((key ^ flip).wrapping_sub(self.nans) & self.ones) ^ self.reverse
    }

    #[inline]
    pub fn decode(&self, code: u64) -> u64 {
        let flipped = (code ^ self.reverse).wrapping_add(self.nans) & self.ones;
        flipped ^ if self.nans != 0 && flipped & self.sign == 0 { self.ones } else { self.sign }
    }

    #[inline]
    pub fn is_nan(&self, key: u64) -> bool {
        self.nans != 0 && key & !self.sign > self.sign - 1 - self.nans
    }

    /// One code for both zeros, and one for every NaN.
    #[inline]
    pub fn encode_tied(&self, key: u64) -> u64 {
        if self.is_nan(key) {
            return self.ones ^ self.reverse;
        }
        self.encode(if self.nans != 0 && key == self.sign { 0 } else { key })
    }
}
