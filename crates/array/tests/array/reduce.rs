use woodlot_array::{Bins, Dtype, View, argmax, argmin, cumsum, histogram, max, min, sum};

use crate::support::*;

#[test]
fn integer_sums_widen_and_wrap_round() {
    fn check<T: Number + Into<i128>, Sum: Number>() {
        for len in [0, 1, 3840, 3841, size(70_001, 3_000_001)] {
            let (items, mut total) = (awkward::<T>(len), 0);
            let add = |&item: &T| {
                total += item.into();
                Sum::from_bits(total as u64)
            };
            let sums: Vec<_> = items.iter().map(add).collect();
            for options in both() {
                let a = View::new(&items);
                assert_bits(&cumsum(&a, &options).unwrap(), &sums, &options);
                assert_bits(&sum(&a, &options).unwrap(), &[Sum::from_bits(total as u64)], &options);
            }
        }
    }
    check::<u8, u64>();
    check::<u16, u64>();
    check::<u32, u64>();
    check::<u64, u64>();
    check::<i8, i64>();
    check::<i16, i64>();
    check::<i32, i64>();
    check::<i64, i64>();
}

/// The items are whole numbers of very different sizes, so `i128` holds their exact sums.
#[test]
fn float_sums_are_close_to_exact_and_the_same_on_both_devices() {
    fn check<T: Number + Into<f64>>(len: usize, narrow: fn(i64) -> T, rounding: f64) {
        let whole = shaped::<i64>(len, |_, random| (random as i64 >> (random % 40)) as u64);
        let items: Vec<_> = whole.into_iter().map(narrow).collect();
        let ([cpu, gpu], a) = (both(), View::new(&items));
        let sums = cumsum(&a, &cpu).unwrap().to_vec::<T>().unwrap();
        let total = sum(&a, &cpu).unwrap().to_vec::<T>().unwrap();
        let (mut exact, mut magnitude) = (0, 0.0);
        let is_close = |found: T, exact: i128, magnitude: f64| {
            let error = (found.into() as i128 - exact).abs() as f64;
            error <= magnitude / 2f64.powi(45) + exact.abs() as f64 * rounding
        };
        for (&item, &found) in items.iter().zip(&sums) {
            exact += item.into() as i128;
            magnitude += item.into().abs();
            assert!(is_close(found, exact, magnitude), "{found:?} for {exact}");
        }
        assert!(is_close(total[0], exact, magnitude));
        assert_bits(&cumsum(&a, &gpu).unwrap(), &sums, &gpu);
        assert_bits(&sum(&a, &gpu).unwrap(), &total, &gpu);

        // The order must not depend on the address either.
        let held = upload(&[&items[..1], &items].concat());
        let first = held.address() + size_of::<T>() as u64;
        // SAFETY: the items follow one more.
        let shifted = unsafe { View::from_raw(first, T::DTYPE, &[len], None, Some(0)) }.unwrap();
        assert_bits(&sum(&shifted, &gpu).unwrap(), &total, &gpu);
    }
    check(size(50_001, 9_000_001), |n| n as f32, f64::from(f32::EPSILON));
    check(size(1_000_001, 9_000_001), |n| n as f64, 0.0);
}

#[test]
fn the_extremes_are_the_first_nan_or_the_first_least_and_greatest() {
    fn of_type<T: Number>() {
        let all = awkward::<T>(size(70_001, 3_000_001));
        let numbers: Vec<_> = all.iter().copied().filter(|item| !item.is_nan()).collect();
        for items in [&all[..], &numbers, &all[..1], &[T::from_bits(!0); 3], &[T::from_bits(0); 3]]
        {
            let first = |wins: fn(&T, &T) -> bool| {
                let best = |best, at| if wins(&items[at], &items[best]) { at } else { best };
                items.iter().position(T::is_nan).unwrap_or_else(|| (0..items.len()).fold(0, best))
            };
            let (a, least, greatest) = (View::new(items), first(T::lt), first(T::gt));
            for options in both() {
                assert_bits(&argmin(&a, &options).unwrap(), &[least as i64], &options);
                assert_bits(&argmax(&a, &options).unwrap(), &[greatest as i64], &options);
                assert_bits(&min(&a, &options).unwrap(), &[items[least]], &options);
                assert_bits(&max(&a, &options).unwrap(), &[items[greatest]], &options);
            }
        }
    }
    for_every_type!(of_type);
}

#[test]
fn a_histogram_counts_the_items_between_its_edges() {
    fn check<T: Number + Into<f64>>(items: &[T], bins: Bins, edges: &[f64]) {
        let mut expected = vec![0i64; edges.len() - 1];
        for x in items.iter().map(|&item| item.into()).filter(|&x| x <= edges[edges.len() - 1]) {
            if let Some(bin) = edges.partition_point(|&edge| edge <= x).checked_sub(1) {
                expected[bin.min(edges.len() - 2)] += 1;
            }
        }
        for options in both() {
            let found = histogram(&View::new(items), bins, &options).unwrap();
            assert_bits(&found.0, &expected, &options);
            assert_bits(&found.1, edges, &options);
        }
    }
    let len = size(40_001, 3_000_001);
    check(&awkward::<i8>(len), Bins::Count(5), &[-128.0, -77.0, -26.0, 25.0, 76.0, 127.0]);
    let many: Vec<_> = (0..=10_000).map(|edge| f64::from(3 * edge)).collect();
    check(&awkward::<u16>(len), Bins::Between(10_000, 0.0, 30_000.0), &many);
    let uneven = [f64::NEG_INFINITY, -1.0, 0.0, 0.0, 1e-30, 5.0, 1e30];
    check(&awkward::<f32>(len), Bins::Edges(&uneven), &uneven);
    check(&[3.0f64; 4], Bins::Count(2), &[2.5, 3.0, 3.5]);
    check::<f64>(&[], Bins::Count(2), &[0.0, 0.5, 1.0]);
    let (_, edges) = histogram(&View::new(&[0f32, 1.0]), Bins::Count(3), &gpu()).unwrap();
    assert_eq!(edges.dtype(), Dtype::F32);
}
