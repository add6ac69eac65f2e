use rayon::prelude::*;
use woodlot_array::{Options, TILE, View, argsort, segmented_sort, sort, sort_by_key};

use crate::support::*;

/// std's sort, with ties between different bits settled as documented: -0.0 first, NaNs by sign.
fn sorted<T: Number>(keys: &[T], descending: bool) -> Vec<T> {
    let bits =
        |key: &T| bytemuck::bytes_of(key).iter().rfold(0, |n, &byte| n << 8 | i128::from(byte));
    let tie = |key: &T| match bits(key) >> (8 * size_of::<T>() - 1) {
        0 => (false, bits(key)),
        _ => (key.is_nan(), -bits(key)),
    };
    let mut sorted = keys.to_vec();
    sorted.sort_unstable_by(|a, b| a.compare(b).then_with(|| tie(a).cmp(&tie(b))));
    if descending {
        sorted.reverse();
    }
    sorted
}

fn check<T: Number>(keys: &[T], row: usize, descending: bool, ways: &[Options]) {
    let a = View::new(keys).reshape(&[keys.len() / row, row]).unwrap();
    let values: Vec<_> = keys.chunks(row).flat_map(|row| sorted(row, descending)).collect();
    let order: Vec<_> = keys.chunks(row).flat_map(|row| stable_order(row, descending)).collect();
    for mut options in ways.iter().copied() {
        options.descending = descending;
        assert_bits(&sort(&a, -1, &options).unwrap(), &values, &options);
        assert_bits(&argsort(&a, -1, &options).unwrap(), &order, &options);
    }
}

#[test]
fn every_type_sorts_as_std_does_by_every_algorithm() {
    fn of_type<T: Number>() {
        let len = size(5001, 100_003);
        check(&awkward::<T>(len), len, false, &every_sort());
        // One row may be sorted from its lowest byte, and several never are.
        check(&awkward::<T>(2 * len), len, true, &[gpu()]);
        check(&awkward::<T>(700), 700, true, &every_sort());
        check(&awkward::<T>(200), 50, true, &both());
    }
    for_every_type!(of_type);
}

#[test]
fn every_length_from_one_tile_to_two_is_sorted() {
    let edges = [1, 2, 8, 9, 256, 257, 288, 289, 1152, 1153, 2048, 2049, 4608, 4609, 2 * TILE + 1];
    for len in edges {
        check(&shaped::<u32>(len, |_, random| random), len, false, &every_sort());
    }
    // A radix sort counts a TILE at a time, and moves two, or one and a half of 64-bit keys.
    let keys = shaped::<u32>(8 * TILE, |_, random| random);
    (TILE..4 * TILE + 1).into_par_iter().step_by(size(TILE, 1)).for_each(|len| {
        check(&keys[..len], len, false, &[gpu()]);
        check(&keys[..2 * len], len, false, &[gpu()]);
    });
    for len in [3 * TILE / 2, 3 * TILE / 2 + 1, 3 * TILE - 1] {
        check(&awkward::<f64>(len), len, true, &[gpu()]);
    }
}

#[test]
fn a_row_long_enough_to_be_sampled_is_sorted_whether_even_or_skewed() {
    fn with<T: Number>(len: usize) {
        let shapes = [|_, random| random, |_, random: u64| random >> (random % 64)];
        for shape in &shapes[..size(1, 2)] {
            let mut keys = shaped::<T>(len, shape);
            let found = sort(&View::new(&keys), 0, &gpu()).unwrap();
            keys.sort_unstable_by(T::compare);
            assert_bits(&found, &keys, &gpu());
        }
    }
    with::<u64>((1 << 20) + 1);
    if is_full_size() {
        with::<i32>(20_000_001);
    }
}

#[test]
fn ordered_and_skewed_keys_are_sorted() {
    const MIDDLE: u64 = 6000;
    let shapes: [fn(u64, u64) -> u64; 8] = [
        |_, _| 7,
        |at, _| at,
        |at, _| !at,
        |at, _| at.abs_diff(MIDDLE),
        |_, random| (random % 2).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        |_, random| random >> (random % 64),
        |_, random| {
            random & random.rotate_left(13) & random.rotate_left(29) & random.rotate_left(47)
        },
        // Each level peels off a few keys, and leaves the rest to the next.
        |at, _| if at < 8 { 1 << (8 * at) } else { 0 },
    ];
    let len = size(2 * MIDDLE as usize, 500_000);
    for shape in shapes {
        check(&shaped::<u64>(len, shape), len, false, &every_sort()[..size(4, 5)]);
        check(&shaped::<u64>(len, shape), len / 2, false, &[gpu()]);
    }
}

#[test]
fn values_of_any_size_follow_their_keys() {
    fn with<K: Number, V: Number>(len: usize) {
        let (keys, values) = (awkward::<K>(len), shaped::<V>(len, |at, _| at));
        let (order, held) = (stable_order(&keys, false), (upload(&keys), upload(&values)));
        for options in every_sort() {
            let found = sort_by_key(&held.0.view(), &held.1.view(), 0, &options).unwrap();
            assert_eq!((found.0.gpu(), found.1.gpu()), (Some(0), Some(0)));
            assert_bits(&found.0, &take(&keys, &order), &options);
            assert_bits(&found.1, &take(&values, &order), &options);
        }
        assert_bits(&held.0, &keys, &gpu());
        let found = sort_by_key(&View::new(&keys), &View::new(&values), 0, &gpu()).unwrap();
        assert_bits(&found.0, &take(&keys, &order), &gpu());
        assert_bits(&found.1, &take(&values, &order), &gpu());
    }
    for len in [0, 100, 3000, size(6000, 300_000)] {
        with::<f32, i64>(len);
        with::<i16, u8>(len);
    }
}

#[test]
fn any_axis_is_sorted_on_the_host_and_on_the_device() {
    let shape = [5000, 2, 1];
    let keys = awkward::<i32>(shape.iter().product());
    let held = upload(&keys);
    for axis in 0..shape.len() {
        let (len, step) = (shape[axis], shape[axis + 1..].iter().product());
        let (mut values, mut indices) = (keys.clone(), vec![0; keys.len()]);
        for first in (0..keys.len()).filter(|at| at / step % len == 0) {
            let line: Vec<_> = keys[first..].iter().copied().step_by(step).take(len).collect();
            for (place, from) in stable_order(&line, false).into_iter().enumerate() {
                (values[first + place * step], indices[first + place * step]) =
                    (line[from as usize], from);
            }
        }
        for (a, options) in
            [View::new(&keys), held.view()].iter().flat_map(|a| both().map(|o| (a, o)))
        {
            let a = a.reshape(&shape).unwrap();
            let found = sort(&a, axis as isize, &options).unwrap();
            assert_eq!(found.shape(), shape);
            assert_bits(&found, &values, &options);
            assert_bits(&argsort(&a, axis as isize - 3, &options).unwrap(), &indices, &options);
        }
    }
}

#[test]
fn a_few_long_rows_and_many_short_ones_are_sorted() {
    let len = size(20_000, 4_000_000);
    let keys = awkward::<u32>(len);
    check(&keys, len / 4, false, &every_sort());
    check(&keys, 4, false, &both());
}

#[test]
fn segments_of_every_size_are_sorted_together() {
    let lengths = [0, 1, 5000, 0, 0, 256, 257, 3, 1152, 1153, 4608, 40, size(9000, 3_000_000), 0];
    let mut offsets = vec![0];
    lengths.iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
    let keys = awkward::<f64>(offsets[lengths.len()]);
    let segments = offsets.windows(2).flat_map(|ends| sorted(&keys[ends[0]..ends[1]], false));
    let expected: Vec<_> = segments.collect();
    let narrow: Vec<_> = offsets.iter().map(|&offset| offset as i32).collect();
    let wide = upload(&offsets.iter().map(|&offset| offset as u64).collect::<Vec<_>>());
    for options in both() {
        for offsets in [View::new(&narrow), wide.view()] {
            let found = segmented_sort(&View::new(&keys), &offsets, &options).unwrap();
            assert_bits(&found, &expected, &options);
        }
        let none = segmented_sort(&View::new::<f64>(&[]), &View::new(&[0, 0]), &options).unwrap();
        assert_eq!(none.shape(), [0]);
    }
}
