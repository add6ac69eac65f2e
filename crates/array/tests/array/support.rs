use std::cmp::Ordering;
use std::fmt::Debug;

use woodlot_array::{Algorithm, Array, Device, Element, Options, View, to_device};

use crate::random;

pub trait Number: Element + PartialOrd + Debug {
    fn from_bits(bits: u64) -> Self {
        bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<Self>()])
    }

    fn is_nan(&self) -> bool {
        self.partial_cmp(self).is_none()
    }

    /// NumPy's order.
    fn compare(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or_else(|| self.is_nan().cmp(&other.is_nan()))
    }
}

impl<T: Element + PartialOrd + Debug> Number for T {}

/// Calls a generic function with each of the ten types, on threads, since compiling is slow.
macro_rules! for_every_type {
    ($check:ident) => {
        for_every_type!($check, u8, i8, u16, i16, u32, i32, u64, i64, f32, f64)
    };
    ($check:ident, $($type:ty),*) => { std::thread::scope(|scope| { $(scope.spawn($check::<$type>);)* }) };
}
pub(crate) use for_every_type;

/// Whether sizes are full: on a real GPU, unless under a sanitizer.
pub fn is_full_size() -> bool {
    !woodlot_emulator::is_emulated() && std::env::var_os("WOODLOT_TEST_SMALL").is_none()
}

pub fn size(small: usize, full: usize) -> usize {
    if is_full_size() { full } else { small }
}

pub fn on(device: Device, algorithm: Algorithm) -> Options<'static> {
    woodlot_emulator::install();
    let mut options = Options::default();
    (options.device, options.algorithm) = (device, algorithm);
    options
}

pub fn gpu() -> Options<'static> {
    on(Device::Cuda(0), Algorithm::Auto)
}

pub fn both() -> [Options<'static>; 2] {
    [on(Device::Cpu, Algorithm::Auto), gpu()]
}

pub fn every_sort() -> [Options<'static>; 5] {
    let (cpu, gpu) = (Device::Cpu, Device::Cuda(0));
    let (radix, quick) = (Algorithm::Radix, Algorithm::Quick);
    [on(cpu, radix), on(cpu, quick), on(gpu, radix), on(gpu, quick), on(gpu, Algorithm::Bitonic)]
}

pub fn upload<T: Element>(items: &[T]) -> Array {
    to_device(&View::new(items), &gpu()).unwrap()
}

/// Items whose bits are `shape(index, a random number)`.
pub fn shaped<T: Number>(len: usize, shape: impl Fn(u64, u64) -> u64) -> Vec<T> {
    let mut random = random(len as u64);
    (0..len as u64).map(|at| T::from_bits(shape(at, random()))).collect()
}

/// Random bits, with many of each extreme: both zeros, infinities, and NaNs of both signs.
pub fn awkward<T: Number>(len: usize) -> Vec<T> {
    let top = 1u64 << (8 * size_of::<T>() - 1);
    let infinity = if size_of::<T>() == 4 { 0x7f80_0000 } else { 0x7ff << 52 };
    let special = [0, top, top - 1, !0, 1, top + 1, infinity, top | infinity, infinity + 1];
    shaped(len, |_, random| *special.get((random >> 40) as usize % 64).unwrap_or(&random))
}

/// The indices of std's stable sort.
pub fn stable_order<T: Number>(keys: &[T], descending: bool) -> Vec<i64> {
    let mut order: Vec<_> = keys.iter().copied().zip(0..).collect();
    order.sort_by(|a, b| if descending { b.0.compare(&a.0) } else { a.0.compare(&b.0) });
    order.into_iter().map(|(_, at)| at).collect()
}

pub fn take<T: Copy>(items: &[T], indices: &[i64]) -> Vec<T> {
    indices.iter().map(|&at| items[at as usize]).collect()
}

#[track_caller]
pub fn assert_bits<T: Number>(found: &Array, expected: &[T], options: &Options) {
    let found = found.to_vec::<T>().unwrap();
    let differs = |(a, b): (&T, &T)| bytemuck::bytes_of(a) != bytemuck::bytes_of(b);
    let wrong =
        found.iter().zip(expected).position(differs).map(|at| (at, found[at], expected[at]));
    let (device, algorithm, len) = (options.device, options.algorithm, expected.len());
    assert!(
        found.len() == len && wrong.is_none(),
        "{} of {len} {} on {device} by {algorithm}: {wrong:?}",
        found.len(),
        T::DTYPE
    );
}
