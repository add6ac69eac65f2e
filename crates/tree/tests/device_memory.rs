//! Fits and predictions where device memory is short or fails. Most need the emulated device.

mod common;

use common::{CPU, GPU, Kind, Problem, Weights, effort, on};
use fastrand::Rng;
use woodlot_emulator::{allocations, fail_allocation, isolated, live_allocations, set_memory};
use woodlot_gpu::Gpu;
use woodlot_tree::Criterion::{Gini, SquaredError};
use woodlot_tree::{Criterion, Device, Error, Matrix, Options, Params, fit};

const MIB: usize = 1 << 20;

fn problem(criterion: Criterion, rows: usize) -> Problem {
    Problem::random(&mut Rng::with_seed(0), &Kind::plain(criterion, 2), rows, 7)
}

fn within(limit: usize, device: Device) -> Options<'static> {
    let mut options = on(device);
    options.memory_limit = Some(limit);
    options
}

/// Runs `work` under a limit, and checks the allocator's own count against it.
fn limited<T>(limit: usize, work: impl FnOnce(&Options) -> T) -> T {
    let (options, gpu) = (within(limit, GPU), Gpu::open(0).unwrap());
    gpu.reset_peak_bytes();
    let result = work(&options);
    assert!(gpu.peak_bytes() <= limit, "{} bytes under a limit of {limit}", gpu.peak_bytes());
    result
}

fn needed<T: std::fmt::Debug>(result: woodlot_tree::Result<T>) -> usize {
    match result {
        Err(Error::GpuMemory { needed, .. }) => needed,
        other => panic!("{other:?} is no refusal"),
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn any_allocation_can_fail_with_a_clear_error_and_no_leak() {
    isolated(&[], || {
        let weighted = Kind { weights: Weights::Whole, ..Kind::plain(SquaredError, 2) };
        // The second has large nodes, ranks in several groups, and predicts with its trees in parts.
        let cases = [(Kind::plain(Gini, 2), 20, 7, usize::MAX), (weighted, 4200, 2, MIB * 3 / 2)];
        for (kind, rows, features, limit) in cases {
            let problem = Problem::random(&mut Rng::with_seed(0), &kind, rows, features);
            let mut params = Params::random_forest(kind.criterion, 2);
            params.max_depth = Some(1);
            let model = problem.fit(&params, CPU);
            let few = Matrix::from_rows(&problem.cells[..4 * features], features).unwrap();
            let expected = model.predict(&few, &on(CPU)).unwrap().values;
            let attempt = || {
                let model = problem.try_fit(problem.x(), &params, &within(limit, GPU))?;
                let limit = if rows > 20 { 4 * model.bytes() } else { limit };
                Ok::<_, Error>(model.predict(&few, &within(limit, GPU))?.values)
            };
            let before = allocations();
            assert_eq!(attempt().unwrap(), expected);
            let count = allocations() - before;
            for nth in 1..=count {
                fail_allocation(nth);
                let error = attempt().unwrap_err();
                assert!(error.to_string().contains("out of memory"), "{error}");
                assert_eq!((live_allocations(), Gpu::open(0).unwrap().held_bytes()), (0, 0));
            }
            assert!(count > 20 && attempt().unwrap() == expected);
        }
    });
}

#[test]
fn a_refusal_names_the_least_limit_that_is_enough_and_no_limit_is_passed() {
    // The allocator's counts cover the process. On a real GPU no other test here uses it.
    let test = || {
        let classes = Kind { weights: Weights::Fractional, ..Kind::plain(Gini, 5) };
        // The workspace decides what the first needs, and the ranks what the second does.
        let shapes = [(Kind::plain(Gini, 2), effort(9000, 900_000), 7), (classes, 300, 150)];
        for (kind, rows, features) in shapes {
            let problem = Problem::random(&mut Rng::with_seed(0), &kind, rows, features);
            let mut params = Params::random_forest(Gini, 3);
            params.max_depth = effort(Some(2), None);
            let expected = problem.fit(&params, CPU);
            let fit = |options: &Options| problem.try_fit(problem.x(), &params, options);
            // With no room even to look at the data, the figure allows for the worst.
            let bound = needed(limited(0, fit));
            let least = needed(limited(bound / 3, fit));
            assert!(least <= bound && needed(limited(least - 1, fit)) == least);
            for limit in [least, 3 * bound] {
                assert_eq!(limited(limit, fit).unwrap().fingerprint(), expected.fingerprint());
            }

            let few = Matrix::from_rows(&problem.cells[..20 * features], features).unwrap();
            let predict = |options: &Options| expected.predict(&few, options).map(|p| p.values);
            let least = needed(limited(0, predict));
            for limit in [least, 3 * least, 100 * least] {
                assert_eq!(limited(limit, predict).unwrap(), predict(&on(CPU)).unwrap());
            }
        }
    };
    if woodlot_emulator::is_emulated() { drop(isolated(&[], test)) } else { test() }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn little_memory_means_fewer_trees_and_tasks_at_once_and_the_same_model() {
    isolated(&[], || {
        for criterion in [Gini, SquaredError] {
            let problem = problem(criterion, 20_000);
            let mut params = Params::extra_trees(criterion, 3);
            (params.splitter, params.max_depth) = (woodlot_tree::Splitter::Best, Some(2));
            let model = problem.fit(&params, CPU);
            set_memory(2 * MIB);
            let error = problem.try_fit(problem.x(), &params, &on(GPU)).unwrap_err();
            assert!(error.to_string().contains("what is free is 2.0 MiB"), "{error}");
            set_memory(needed(Err::<(), _>(error)));
            assert_eq!(problem.fit(&params, GPU).fingerprint(), model.fingerprint());
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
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
#[cfg_attr(real_gpu, ignore)]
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
        set_memory(64 * MIB);
        options.memory_limit = Some(1000);
        let prediction = fit.model.predict(&problem.x(), &options).unwrap();
        assert_eq!(prediction.device, CPU);
        assert!(prediction.notice.unwrap().contains("memory_limit is 1000 B"));
    });
}
