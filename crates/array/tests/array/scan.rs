use std::fmt::Debug;

use woodlot_array::{Scan, Word};

use crate::{random, stream};

/// Around a warp, a block, one and two steps, and the point where a span takes several steps.
const LENGTHS: [usize; 17] =
    [0, 1, 2, 31, 32, 33, 255, 257, 2815, 2816, 2817, 5631, 5632, 5633, 45_056, 45_057, 200_003];

/// Scans random items that start at an odd address, between two that must not change.
fn check<T: Word + Eq + Debug>(max_len: usize, len: usize, narrow: fn(u64) -> T) {
    let stream = stream();
    let items: Vec<u64> = std::iter::repeat_with(random(len as u64)).take(len + 2).collect();
    let mut expected: Vec<T> = items.iter().copied().map(narrow).collect();
    let buffer = stream.to_device(&expected).unwrap();
    let mut sum = 0u64;
    for at in 1..=len {
        expected[at] = narrow(sum);
        sum = sum.wrapping_add(items[at]);
    }

    let scan = Scan::<T>::new(&stream, max_len).unwrap();
    // SAFETY: the buffer has `len + 2` items.
    let found = unsafe {
        scan.exclusive(&stream, buffer.ptr().add(1), len).unwrap();
        stream.download_vec(buffer.ptr(), len + 2).unwrap()
    };
    let wrong = found.iter().zip(&expected).position(|(found, expected)| found != expected);
    assert_eq!(wrong, None, "with {len} items");
}

#[test]
fn sums_of_u32_wrap_round_at_every_length() {
    LENGTHS.into_iter().for_each(|len| check(len, len, |item| item as u32));
}

#[test]
fn sums_of_u64_wrap_round_at_every_length() {
    LENGTHS.into_iter().for_each(|len| check(len, len, |item| item));
}

#[test]
fn a_scan_may_be_shorter_or_longer_than_planned() {
    for (max_len, len) in [(1_000_000, 3000), (0, 10_000), (6000, 50_000)] {
        check(max_len, len, |item| item as u32);
    }
}

#[test]
fn millions_of_items_are_scanned() {
    let len = if woodlot_emulator::is_emulated() { 2_000_003 } else { 30_000_001 };
    check(len, len, |item| item as u32);
}
