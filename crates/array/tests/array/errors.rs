use std::fmt::Debug;

use woodlot_array::*;

use crate::support::*;

#[track_caller]
fn says<T: Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn wrong_arguments_are_named() {
    let (a, none, cpu) = (View::new(&[1.0, f64::NAN]), View::new::<u8>(&[]), both()[0]);
    says(sort(&a, 1, &cpu), "no axis 1");
    says(sort(&a, 0, &on(Device::Cpu, Algorithm::Bitonic)), "only on a GPU");
    says(sort_by_key(&a, &none, 0, &cpu), "one shape");
    says(segmented_sort(&a, &a, &cpu), "not float64");
    says(topk(&a, 3, &cpu), "only 2 items");
    says(compress(&a, &a, &cpu), "booleans");
    says(min(&none, &cpu), "empty");
    says(histogram(&a, Bins::Count(3), &cpu), "finite");
    says(histogram(&a, Bins::Count(0), &cpu), "not 0");
    says(histogram(&a, Bins::Edges(&[1.0, 0.0]), &cpu), "never fall");
    says(a.reshape(&[3]), "cannot have shape");
    says(sum(&a, &cpu).unwrap().to_vec::<u8>(), "holds float64");
    says("merge".parse::<Algorithm>(), "\"bitonic\"");
    says(sum(&upload(&[1]).view(), &on(Device::Cuda(1), Algorithm::Auto)), "cuda:0 and cuda:1");
}

#[test]
fn the_first_wrong_offset_is_named() {
    let keys = [0u32; 6000];
    let cases: [(&[i64], _); 5] =
        [(&[], 0), (&[1, 6000], 0), (&[0, 5999], 1), (&[0, 6000, 0, 6000], 2), (&[0, -1, 6000], 1)];
    for (offsets, wrong) in cases {
        for options in both() {
            let result = segmented_sort(&View::new(&keys), &View::new(offsets), &options);
            says(result, &format!("offsets[{wrong}]"));
        }
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn any_failed_allocation_is_reported_and_leaks_nothing() {
    woodlot_emulator::isolated(&[], || {
        let keys = awkward::<u32>(5000);
        let run = || argsort(&View::new(&keys), 0, &gpu());
        let before = woodlot_emulator::allocations();
        run().unwrap();
        for nth in 1..=woodlot_emulator::allocations() - before {
            woodlot_emulator::fail_allocation(nth);
            says(run(), "out of memory");
            assert_eq!(woodlot_gpu::Gpu::open(0).unwrap().held_bytes(), 0);
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn auto_keeps_small_host_arrays_on_the_cpu_and_device_arrays_on_the_gpu() {
    woodlot_emulator::isolated(&[], || {
        let auto = Options::default();
        let found = sort(&View::new(&[2, 1]), 0, &auto).unwrap();
        assert_eq!(found.as_slice::<i32>().unwrap(), [1, 2]);
        assert!(!woodlot_gpu::Gpu::is_open(0));
        let found = sort(&upload(&[2, 1]).view(), 0, &auto).unwrap();
        assert_eq!((found.gpu(), woodlot_emulator::launches()), (Some(0), 1));
        assert_bits(&found, &[1, 2], &auto);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn kernels_that_do_not_load_send_auto_to_the_cpu_and_fail_a_named_gpu() {
    woodlot_emulator::isolated(&[("WOODLOT_EMULATOR_MODULES", "0")], || {
        let keys: Vec<u32> = (0..200_000).rev().collect();
        says(sort(&View::new(&keys), 0, &gpu()), "could not be loaded on the GPU");

        let notices = std::sync::Mutex::new(String::new());
        let notify = |notice: &str| notices.lock().unwrap().push_str(notice);
        let mut auto = Options::default();
        auto.threads = Some(1);
        auto.notify = Some(&notify);
        let found = sort(&View::new(&keys), 0, &auto).unwrap();
        assert_eq!(found.as_slice::<u32>().unwrap(), Vec::from_iter(0..200_000));
        let notices = notices.lock().unwrap();
        assert!(notices.starts_with("using the CPU") && notices.contains("loaded"), "{notices}");
    });
}
