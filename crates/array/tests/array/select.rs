use woodlot_array::{Dtype, View, compress, topk};

use crate::support::*;

fn check_topk<T: Number>(keys: &[T], ks: &[usize]) {
    let order = stable_order(keys, true);
    for (&k, options) in ks.iter().flat_map(|k| both().map(|options| (k, options))) {
        let (values, indices) = topk(&View::new(keys), k, &options).unwrap();
        assert_bits(&indices, &order[..k], &options);
        assert_bits(&values, &take(keys, &order[..k]), &options);
    }
}

#[test]
fn the_top_k_are_the_start_of_a_stable_descending_sort() {
    fn of_type<T: Number>() {
        check_topk(&awkward::<T>(size(9001, 300_001)), &[0, 1, 1000]);
    }
    for_every_type!(of_type);
    check_topk(&awkward::<f32>(5000), &[5000]);
}

#[test]
fn of_many_equal_items_the_first_are_taken() {
    check_topk(&shaped::<u64>(20_000, |_, _| 5), &[3]);
    check_topk(&shaped::<u64>(20_000, |at, _| if at % 999 == 0 { at } else { 5 }), &[10, 100]);
    check_topk(&shaped::<u8>(20_000, |_, _| 255), &[3]);
}

#[test]
fn compress_keeps_what_a_filter_keeps() {
    fn of_type<T: Number>() {
        for (len, one_in) in [(0, 1), (1, 1), (4096, 1), (size(9001, 1_000_001), 2), (9000, 5000)] {
            let items = awkward::<T>(len);
            let mask = shaped::<u8>(len, |at, random| u64::from(random % one_in == 0) << (at % 8));
            let kept = items.iter().zip(&mask).filter(|(_, byte)| **byte != 0);
            let expected: Vec<_> = kept.map(|(&item, _)| item).collect();
            for options in both() {
                let found = compress(&View::new(&mask), &View::new(&items), &options).unwrap();
                assert_bits(&found, &expected, &options);
            }
        }
    }
    for_every_type!(of_type, u8, i16, f32, u64);
}

#[test]
fn a_mask_may_start_anywhere_and_items_may_run_backwards() {
    let (mask, items) =
        (shaped::<u8>(5001, |_, random| random % 2), shaped::<u32>(5000, |at, _| at));
    let held = (upload(&mask), upload(&items));
    // SAFETY: the views hold the mask without its first byte, and the items from last to first.
    let views = unsafe {
        let last = held.1.address() + 4 * 4999;
        (
            View::from_raw(held.0.address() + 1, Dtype::U8, &[5000], None, Some(0)).unwrap(),
            View::from_raw(last, Dtype::U32, &[5000], Some(&[-1]), Some(0)).unwrap(),
        )
    };
    let expected: Vec<_> =
        (0..5000).filter(|&at| mask[at + 1] != 0).map(|at| items[4999 - at]).collect();
    for options in both() {
        assert_bits(&compress(&views.0, &views.1, &options).unwrap(), &expected, &options);
    }
}
