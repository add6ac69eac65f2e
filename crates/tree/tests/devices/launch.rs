//! The GPU launching its own levels.

use woodlot_tree::{Launch, Model, Options, Progress};

use super::*;

fn from_device() -> Options<'static> {
    let mut options = on(GPU);
    options.launch = Launch::Device;
    options
}

#[track_caller]
fn fit_as_the_cpu_does(problem: &Problem, params: &Params, options: &Options) -> Model {
    let model = problem.try_fit(problem.x(), params, options).unwrap();
    assert!(model.to_bytes().unwrap() == problem.fit(params, CPU).to_bytes().unwrap());
    model
}

/// Each level splits off one row.
fn alternating(rows: usize) -> Problem {
    let (x, y): (Vec<_>, Vec<_>) = (0..rows).map(|row| (row as f32, (row % 2) as f64)).unzip();
    Problem::new(1, x, y)
}

#[test]
fn every_kind_of_fit_gives_the_same_model() {
    use rayon::prelude::*;
    // On the emulated device, those that differ in which kernels are launched.
    let kinds = effort(vec![BINARY, FEW_KINDS[5]], FEW_KINDS.to_vec());
    kinds.par_iter().enumerate().for_each(|(seed, kind)| {
        let random = &mut Rng::with_seed(seed as u64);
        let problem = Problem::random(random, kind, effort(6_000, 200_000), 4);
        let mut params = forest_of(random_params(random, kind, 4), effort(1, 12));
        params.max_depth = effort(Some(6), params.max_depth);
        fit_as_the_cpu_does(&problem, &params, &from_device());
    });
}

#[test]
fn a_level_that_takes_many_chunks_gives_the_same_model() {
    let problem = Problem::random(&mut Rng::with_seed(0), &BINARY, effort(6_000, 100_000), 8);
    let mut params = Params::tree(Gini);
    params.max_depth = Some(effort(2, 9));
    let mut options = from_device();
    options.memory_limit = Some(effort(2 << 20, 36 << 20));
    fit_as_the_cpu_does(&problem, &params, &options);
}

#[test]
fn a_tree_thousands_of_levels_deep_is_grown() {
    let rows = effort(300, 6000);
    let model = fit_as_the_cpu_does(&alternating(rows), &Params::tree(Gini), &from_device());
    assert_eq!(model.nodes(), 2 * rows - 1);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_host_launches_as_much_for_many_levels_as_for_one() {
    // The 99 levels also make many more launches than may be pending.
    woodlot_emulator::isolated(&[("WOODLOT_EMULATOR_PENDING_LAUNCHES", "30")], || {
        let [one, many] = [2, 100].map(|rows| {
            let before = woodlot_emulator::launches();
            fit_as_the_cpu_does(&alternating(rows), &Params::tree(Gini), &from_device());
            woodlot_emulator::launches() - before
        });
        assert_eq!(one, many);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_launch_that_fails_on_the_device_is_an_error() {
    for room in ["0", "1", "2"] {
        woodlot_emulator::isolated(&[("WOODLOT_EMULATOR_PENDING_LAUNCHES", room)], || {
            let problem = alternating(9);
            let error = problem.try_fit(problem.x(), &Params::tree(Gini), &from_device());
            assert!(error.unwrap_err().to_string().contains("a launch from the device failed"));
        });
    }
}

#[test]
fn a_stop_reaches_the_device() {
    let test = || {
        // On a real GPU, growing all of this tree's levels would take far past the deadline.
        let (levels, params) = (effort(3000, 30_000_000), Params::tree(Gini));
        fit_as_the_cpu_does(&alternating(9), &params, &from_device());
        let (calls, emulated) = (std::cell::Cell::new(0), woodlot_emulator::is_emulated());
        let grids = || if emulated { woodlot_emulator::grids() } else { calls.get() * 10 };
        let (problem, before) = (alternating(levels), grids());
        let monitor = |_: Progress| {
            calls.set(calls.get() + 1);
            grids() < before + 300
        };
        let mut options = from_device();
        options.monitor = Some(&monitor);
        assert!(matches!(problem.try_fit(problem.x(), &params, &options), Err(Error::Stopped)));
        // A level takes at least three.
        assert!(grids() - before < 3 * levels);
    };
    if woodlot_emulator::is_emulated() {
        drop(woodlot_emulator::isolated(&[], test))
    } else {
        test()
    }
}
