//! Fits and predictions where device memory is short or fails. These need the emulated device.

mod common;

use common::{CPU, GPU, Kind, Problem, on};
use fastrand::Rng;
use woodlot_emulator::{allocations, fail_allocation, isolated, live_allocations, set_memory};
use woodlot_gpu::Gpu;
use woodlot_tree::Criterion::{Gini, SquaredError};
use woodlot_tree::{Criterion, Device, Params, fit};

const MIB: usize = 1 << 20;

fn problem(criterion: Criterion, rows: usize) -> Problem {
    Problem::random(&mut Rng::with_seed(0), &Kind::plain(criterion, 2), rows, 7)
}

#[test]
fn any_allocation_can_fail_with_a_clear_error_and_no_leak() {
    isolated(&[], || {
        let (problem, params) = (problem(Gini, 20), Params::random_forest(Gini, 2));
        let attempt = || {
            let model = problem.try_fit(problem.x(), &params, &on(GPU))?;
            Ok::<_, woodlot_tree::Error>(model.predict(&problem.x(), &on(GPU))?.values)
        };
        let expected = problem.predict(&problem.fit(&params, CPU), CPU);
        assert_eq!(attempt().unwrap(), expected);
        let mut failures = 0;
        for nth in 1..=allocations() {
            fail_allocation(nth);
            match attempt() {
                Ok(values) => assert_eq!(values, expected),
                Err(error) => {
                    assert!(error.to_string().contains("out of memory"), "{error}");
                    failures += 1;
                }
            }
            assert_eq!(live_allocations(), 0);
        }
        fail_allocation(0);
        assert!(failures > 20 && attempt().unwrap() == expected);
    });
}

#[test]
fn little_memory_means_fewer_trees_and_tasks_at_once_and_the_same_model() {
    isolated(&[], || {
        for criterion in [Gini, SquaredError] {
            let problem = problem(criterion, 20_000);
            let mut params = Params::extra_trees(criterion, 3);
            (params.splitter, params.max_depth) = (woodlot_tree::Splitter::Best, Some(2));
            set_memory(6 * MIB);
            let model = problem.fit(&params, GPU);
            assert_eq!(model.fingerprint(), problem.fit(&params, CPU).fingerprint());
            set_memory(2 * MIB);
            let error = problem.try_fit(problem.x(), &params, &on(GPU)).unwrap_err();
            assert!(error.to_string().contains("were needed"), "{error}");
        }
    });
}

#[test]
fn a_model_larger_than_the_device_predicts_and_a_smaller_one_stays_until_dropped() {
    isolated(&[], || {
        let problem = problem(SquaredError, 3000);
        let model = problem.fit(&Params::random_forest(SquaredError, 12), CPU);
        let (gpu, expected) = (Gpu::open(0).unwrap(), problem.predict(&model, CPU));
        set_memory(model.bytes() / 2);
        assert_eq!(problem.predict(&model, GPU), expected);
        assert_eq!(gpu.held_bytes(), 0);
        set_memory(64 * MIB);
        assert_eq!(problem.predict(&model, GPU), expected);
        assert!(gpu.held_bytes() >= model.bytes());
        drop(model);
        assert_eq!(live_allocations(), 0);
    });
}

#[test]
fn auto_takes_the_cpu_and_says_why_when_the_gpu_is_too_small() {
    isolated(&[], || {
        let problem = problem(Gini, 20_000);
        let params = Params::random_forest(Gini, 20);
        Gpu::open(0).unwrap();
        set_memory(2 * MIB);
        let mut options = on(Device::Auto);
        options.threads = Some(1);
        let fit =
            problem.with_data(problem.x(), true, |data| fit(data, &params, &options)).unwrap();
        assert_eq!(fit.device, CPU);
        assert!(fit.notice.unwrap().contains("out of memory"));
    });
}
