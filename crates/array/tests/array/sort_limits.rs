use std::sync::atomic::Ordering::Relaxed;

use woodlot_array::{
    Algorithm, Bins, Device, Options, Recursion, View, argmax, argsort, histogram, sort, sum,
    to_device,
};
use woodlot_gpu::Gpu;

use crate::support::*;

/// Sorts uniform keys, and returns the launches that kernels made and the fallbacks.
fn quicksort(len: usize, recursion: Recursion) -> (u32, u32) {
    let mut keys = shaped::<u32>(len, |_, random| random);
    let mut options: Options = on(Device::Cuda(0), Algorithm::Quick);
    options.recursion = Some(&recursion);
    let found = sort(&View::new(&keys), 0, &options).unwrap();
    keys.sort_unstable();
    assert_bits(&found, &keys, &options);
    (recursion.launches.load(Relaxed), recursion.fallbacks.load(Relaxed))
}

#[test]
fn the_quicksort_recurses_on_the_device_and_needs_no_fallback() {
    let (launches, fallbacks) = quicksort(size(40_000, 1 << 24), Recursion::default());
    assert!((size(9, 511)..2000).contains(&(launches as usize)), "{launches} launches");
    assert_eq!(fallbacks, 0);
}

#[test]
fn the_quicksort_still_sorts_when_its_budget_or_depth_runs_out() {
    let len = size(40_000, 1_000_000);
    let (launches, fallbacks) = quicksort(len, Recursion { budget: 2, ..Recursion::default() });
    assert!(launches == 2 && fallbacks > 0, "{launches} launches, {fallbacks} fallbacks");
    assert_eq!(quicksort(len, Recursion { depth: 0, ..Recursion::default() }), (0, 1));
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_quicksort_notices_a_launch_that_fails() {
    woodlot_emulator::isolated(&[("WOODLOT_EMULATOR_PENDING_LAUNCHES", "1")], || {
        let (launches, fallbacks) = quicksort(40_000, Recursion::default());
        assert!(launches == 1 && fallbacks > 0, "{launches} launches, {fallbacks} fallbacks");
    });
}

#[test]
fn millions_of_equal_and_ordered_keys_are_sorted_by_every_algorithm() {
    let len = size(5000, 1 << 25) as u64;
    let shapes: [&dyn Fn(u64) -> u64; 5] =
        [&|_| 7, &|at| at, &|at| len - at, &|at| at.min(len - at), &|at| at * at % 5];
    for shape in shapes {
        let mut keys = shaped::<u32>(len as usize, |at, _| shape(at));
        let held = upload(&keys);
        keys.sort();
        for options in &every_sort()[2..] {
            assert!(sort(&held.view(), 0, options).unwrap().to_vec::<u32>().unwrap() == keys);
        }
    }
}

/// A short pattern is repeated on the device, so that the host never holds the keys.
#[test]
fn keys_past_two_to_the_32_are_sorted_and_counted() {
    fn with<T: Number + Into<u32>>([least, middle, greatest]: [T; 3]) {
        let pattern = [middle, greatest, middle, least, middle, middle, middle];
        let (held, repeats) = (upload(&pattern), size(1000, 900_000_000));
        // SAFETY: every row is the pattern.
        let rows = unsafe {
            View::from_raw(held.address(), T::DTYPE, &[repeats, 7], Some(&[0, 1]), Some(0))
        };
        let keys = to_device(&rows.unwrap(), &gpu()).unwrap();
        let sorted = sort(&keys.view().reshape(&[7 * repeats]).unwrap(), 0, &gpu()).unwrap();

        for (first, len, key) in
            [(0, repeats, least), (repeats, 5 * repeats, middle), (6 * repeats, repeats, greatest)]
        {
            let address = sorted.address() + (first * size_of::<T>()) as u64;
            // SAFETY: this is a part of the result.
            let part = unsafe { View::from_raw(address, T::DTYPE, &[len], None, Some(0)) };
            let edges = [f64::from(key.into()); 2];
            let (count, _) = histogram(&part.unwrap(), Bins::Edges(&edges), &gpu()).unwrap();
            assert_bits(&count, &[len as i64], &gpu());
        }
        let total: u64 = pattern.iter().map(|&key| u64::from(key.into())).sum();
        assert_bits(&argmax(&sorted.view(), &gpu()).unwrap(), &[6 * repeats as i64], &gpu());
        assert_bits(&sum(&sorted.view(), &gpu()).unwrap(), &[total * repeats as u64], &gpu());
    }
    with([0u8, 9, 200]);
    // Two of these differ only in their lowest byte.
    with([0x0100u16, 0x0109, 0xc800]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn scratch_is_at_most_one_copy_and_a_tenth() {
    woodlot_emulator::isolated(&[], || {
        let keys = upload(&shaped::<u32>(40_000, |_, random| random >> (32 + random % 4)));
        let device = Gpu::open(0).unwrap();
        let scratch = |results: usize, work: &dyn Fn()| {
            device.reset_peak_bytes();
            work();
            device.peak_bytes() - device.held_bytes() - results
        };
        for options in &every_sort()[2..] {
            for shape in [&[40_000][..], &[20_000, 2]] {
                let a = keys.view().reshape(shape).unwrap();
                let bytes = scratch(160_000, &|| drop(sort(&a, 0, options).unwrap()));
                assert!(bytes <= 176_000, "{bytes} bytes for {shape:?} by {}", options.algorithm);
            }
        }
        let bytes = scratch(320_000, &|| drop(argsort(&keys.view(), 0, &gpu()).unwrap()));
        assert!(bytes <= 352_000, "{bytes} bytes for an argsort");
    });
}
