//! The GPU gives the CPU's model. On a real GPU the problems are larger, and every variant runs.

mod common;
#[path = "devices/launch.rs"]
mod launch;
#[path = "devices/rounding.rs"]
mod rounding;
#[path = "devices/screen.rs"]
mod screen;
#[path = "devices/shared_ranks.rs"]
mod shared_ranks;
#[path = "devices/skew.rs"]
mod skew;
#[path = "devices/subsets.rs"]
mod subsets;
#[path = "devices/wide.rs"]
mod wide;

use common::{CPU, GPU, Kind, Problem, Weights, effort, on, oracle, random_params};
use fastrand::Rng;
use half::{bf16, f16};
use woodlot_gpu::Gpu;
use woodlot_tree::Criterion::{AbsoluteError, Entropy, Gini, Poisson, SquaredError};
use woodlot_tree::{Device, Element, Error, Matrix, MaxFeatures, Params, Splitter};

const BINARY: Kind = Kind::plain(Gini, 2);
const VALUES: Kind = Kind::plain(SquaredError, 0);
const CLASSES: Kind = Kind::plain(Gini, 7);

/// Between them, these take every branch of the kernels' source.
const FEW_KINDS: [Kind; 9] = [
    BINARY,
    VALUES,
    CLASSES,
    Kind { weights: Weights::Fractional, monotonic: true, ..Kind::plain(Entropy, 2) },
    Kind { weights: Weights::Fractional, outputs: 2, ..Kind::plain(Poisson, 0) },
    Kind { weights: Weights::Fractional, outputs: 2, splitter: Splitter::Random, ..CLASSES },
    Kind { weights: Weights::Whole, ..Kind::plain(Entropy, 5) },
    Kind { weights: Weights::Fractional, monotonic: true, splitter: Splitter::Random, ..VALUES },
    Kind { splitter: Splitter::Random, ..BINARY },
];

/// Runs `test` on each kind, several at a time since each may have to be compiled.
fn for_kinds(test: impl Fn(&mut Rng, &Kind) + Sync) {
    use rayon::prelude::*;
    let mut kinds = effort(FEW_KINDS.to_vec(), Kind::all());
    kinds.retain(|kind| kind.criterion != AbsoluteError);
    let run = |(seed, kind): (usize, &Kind)| test(&mut Rng::with_seed(seed as u64), kind);
    kinds.par_iter().enumerate().for_each(run);
}

fn forest_of(tree: Params, trees: usize) -> Params {
    let mut params = tree;
    params.forest = Params::random_forest(params.criterion, trees).forest;
    params
}

#[test]
fn small_trees_are_optimal_and_the_same_on_both_devices() {
    for_kinds(|random, kind| {
        for _ in 0..effort(6, 12) {
            let (rows, features) = (random.usize(1..70), random.usize(1..9));
            let problem = Problem::random(random, kind, rows, features);
            let params = random_params(random, kind, features);
            oracle::check(&problem, &params, &problem.fit_on_both(&params));
        }
    });
}

#[test]
fn trees_with_nodes_of_every_size_are_the_same() {
    for_kinds(|random, kind| {
        for turn in 0..effort(1, 3) {
            let problem = Problem::random(random, kind, effort(9_000, 50_000), 7);
            let mut params = random_params(random, kind, 7);
            params.max_features = MaxFeatures::Count([3, 7, 1][turn]);
            params.max_depth = effort(Some(7), params.max_depth);
            problem.fit_on_both(&params);
        }
    });
}

#[test]
fn roots_on_both_sides_of_every_boundary_between_methods_are_the_same() {
    // Teams double up to 4,096 rows; tiles are that size, and spans four times it.
    let boundaries = (2..=14).map(|bits| 1 << bits).chain(effort(None, Some(3 << 14)));
    for kind in [BINARY, VALUES, CLASSES] {
        let mut random = Rng::with_seed(0);
        let mut params = Params::tree(kind.criterion);
        params.max_depth = Some(effort(1, 4));
        for rows in boundaries.clone().flat_map(|rows| [rows - 1, rows, rows + 1]) {
            Problem::random(&mut random, &kind, rows, 3).fit_on_both(&params);
        }
    }
}

#[test]
fn columns_on_both_sides_of_every_boundary_in_distinct_values_are_the_same() {
    // Ranks widen past 256 and 65,536 values, and bins are shared past 2,048.
    let mut random = Rng::with_seed(0);
    for kind in [BINARY, VALUES] {
        let mut params = Params::tree(kind.criterion);
        params.max_depth = Some(2);
        for distinct in [256, 2048, 65_536].into_iter().take(effort(2, 3)) {
            let rows = distinct + 4500;
            let mut problem = Problem::random(&mut random, &kind, rows, 4);
            for (at, cell) in problem.cells.iter_mut().enumerate() {
                let value = at / 4 % (distinct + at % 2);
                *cell = if at % 4 >= 2 && value == 0 { f32::NAN } else { value as f32 };
            }
            problem.fit_on_both(&params);
        }
    }
}

#[test]
fn ranks_too_wide_for_short_keys_give_the_same_tree() {
    // Past these, a block's keys are long, and then a warp's too.
    for short in effort(&[1 << 20][..], &[1 << 20, 1 << 24]) {
        // Few rows have any weight, which keeps the tree small.
        let rows = short + 500;
        let cells: Vec<f32> = (0..rows).map(|row| f32::from_bits((1 << 30) + row)).collect();
        let y: Vec<f64> = (0..rows).map(|row| f64::from(row % 7 % 2)).collect();
        let weights = (0..rows).map(|row| f64::from(row % 4000 == 0 || row > *short)).collect();
        let problem = Problem { weights: Some(weights), ..Problem::new(1, cells, y) };
        let mut params = Params::tree(Gini);
        params.max_depth = Some(12);
        assert_eq!(
            problem.fit(&params, GPU).fingerprint(),
            problem.fit(&params, CPU).fingerprint()
        );
    }
}

#[test]
fn large_nodes_whose_cuts_all_tie_or_are_all_noise_are_the_same() {
    let mut random = Rng::with_seed(0);
    let rows = effort(6000, 70_000);
    let cells: Vec<f32> = (0..rows).flat_map(|row| [(row / 2) as f32, (row / 2) as f32]).collect();
    let mut params = Params::tree(Gini);
    params.max_depth = Some(3);
    for y in [[0.0, 1.0].repeat(rows / 2), (0..rows).map(|_| f64::from(random.bool())).collect()] {
        Problem::new(2, cells.clone(), y).fit_on_both(&params);
    }
}

#[test]
fn forests_are_the_same_in_batches_of_any_size() {
    let mut random = Rng::with_seed(0);
    for kind in [BINARY, Kind { weights: Weights::Fractional, ..VALUES }] {
        let problem = Problem::random(&mut random, &kind, effort(500, 400_000), 9);
        let mut params = Params::random_forest(kind.criterion, 7);
        params.forest.as_mut().unwrap().max_samples = kind.criterion.classifies().then_some(300);
        let expected = problem.fit(&params, CPU).to_bytes().unwrap();
        for batch in [None, Some(1), Some(3)] {
            let mut options = on(GPU);
            options.batch = batch;
            let model = problem.try_fit(problem.x(), &params, &options).unwrap();
            assert!(model.to_bytes().unwrap() == expected);
        }
    }
}

#[test]
fn forests_that_balance_their_classes_or_are_pruned_are_the_same() {
    let mut random = Rng::with_seed(0);
    let kind = Kind { weights: Weights::Whole, ..FEW_KINDS[5] };
    let mut params = forest_of(random_params(&mut random, &kind, 7), 3);
    params.forest.as_mut().unwrap().balance_classes = true;
    params.ccp_alpha = 0.001;
    Problem::random(&mut random, &kind, effort(400, 20_000), 7).fit_on_both(&params);
}

#[test]
fn draws_among_many_mostly_constant_features_are_the_same() {
    let mut random = Rng::with_seed(0);
    let mut problem = Problem::random(&mut random, &BINARY, effort(4200, 30_000), 90);
    let constant = problem.cells.iter_mut().enumerate().filter(|(at, _)| at % 90 % 11 != 3);
    constant.for_each(|(_, cell)| *cell = 0.0);
    let mut params = Params::extra_trees(Gini, 2);
    (params.splitter, params.max_features) = (Splitter::Best, MaxFeatures::Count(3));
    params.max_depth = effort(Some(8), None);
    for skip in [false, true] {
        params.skip_constant_features = skip;
        problem.fit_on_both(&params);
    }
}

#[test]
fn more_classes_than_shared_memory_counts_are_the_same() {
    let kind = Kind::plain(Gini, 1500);
    let mut params = Params::tree(Gini);
    params.max_depth = Some(effort(2, 30));
    Problem::random(&mut Rng::with_seed(0), &kind, effort(5000, 30_000), 2).fit_on_both(&params);
}

#[test]
fn classes_are_chosen_in_turns_where_there_are_very_many() {
    let problem = Problem::new(
        1,
        (0..11).map(|row| row as f32).collect::<Vec<_>>(),
        (0..11).map(|row| f64::from(row * 6553)).collect::<Vec<_>>(),
    );
    let model = problem.fit(&Params::tree(Gini), CPU);
    for device in [CPU, GPU] {
        let mut options = on(device);
        options.memory_limit = Some(12 << 20);
        let classes = model.predict_classes(&problem.x(), &options).unwrap().values;
        assert!(classes.into_iter().map(f64::from).eq(problem.y.iter().copied()));
    }
}

#[test]
fn teams_of_every_size_predict_the_same() {
    let mut random = Rng::with_seed(0);
    for (kind, trees) in [(VALUES, 5), (CLASSES, 40), (BINARY, 130)] {
        let model = Problem::random(&mut random, &kind, 60, 4)
            .fit(&Params::random_forest(kind.criterion, trees), CPU);
        for rows in (0..effort(7, 11)).map(|power| 3usize.pow(power) + 6) {
            let other = Problem::random(&mut random, &kind, rows, 4);
            assert!(other.predict(&model, CPU) == other.predict(&model, GPU), "{rows} rows");
        }
    }
}

#[test]
fn any_type_order_and_place_of_a_matrix_gives_the_same_model() {
    fn check<T: Element>(problem: &Problem, convert: fn(f32) -> T) {
        let params = Params::random_forest(Gini, 2);
        let model = problem.fit(&params, CPU);
        let (rows, size) = (problem.rows(), size_of::<T>() as isize);
        let columns: Vec<T> =
            (0..3 * rows).map(|at| convert(problem.cells[at % rows * 3 + at / rows])).collect();
        let reversed: Vec<T> = problem.cells.iter().rev().map(|&cell| convert(cell)).collect();
        let stream = Gpu::open(0).unwrap().stream().unwrap();
        let on_gpu = stream.to_device(&reversed).unwrap();
        stream.synchronize().unwrap();
        let last = on_gpu.ptr().add(3 * rows - 1).address() as usize;
        // SAFETY: from the last cell backwards, the view covers just the buffer.
        let held =
            unsafe { Matrix::from_raw_on_gpu(0, last, T::DTYPE, [rows, 3], [-3 * size, -size]) };
        for x in [Matrix::from_columns(&columns, 3).unwrap(), held] {
            for device in [CPU, GPU] {
                let again = problem.try_fit(x, &params, &on(device)).unwrap();
                assert_eq!(again.fingerprint(), model.fingerprint(), "{:?}", T::DTYPE);
                assert_eq!(
                    model.predict(&x, &on(device)).unwrap().values,
                    problem.predict(&model, CPU)
                );
            }
        }
        assert_eq!(model.predict(&held, &on(Device::Auto)).unwrap().device, GPU);
        let kept = model.predict_on_gpu(&held, &on(GPU)).unwrap();
        // SAFETY: the buffer holds that many finished values.
        let values = unsafe { stream.download_vec(kept.ptr(), kept.len()) }.unwrap();
        assert_eq!(values, problem.predict(&model, CPU));
    }
    let mut random = Rng::with_seed(0);
    let mut problem = Problem::random(&mut random, &BINARY, 40, 3);
    problem.cells.fill_with(|| f32::from(random.u8(..100)));
    check(&problem, |cell| cell as u8);
    check(&problem, |cell| cell as u16);
    check(&problem, |cell| cell as u32);
    check(&problem, |cell| cell as u64);
    problem.cells.iter_mut().for_each(|cell| *cell -= 50.0);
    check(&problem, |cell| cell as i8);
    check(&problem, |cell| cell as i16);
    check(&problem, |cell| cell as i32);
    check(&problem, |cell| cell as i64);
    problem.cells.iter_mut().for_each(|cell| *cell /= 65_536.0 * 4.0);
    problem.cells[..3].copy_from_slice(&[f32::NAN, -0.0, 0.0]);
    check(&problem, f64::from);
    check(&problem, f16::from_f32);
    check(&problem, bf16::from_f32);
}

#[test]
fn infinity_is_refused_with_its_place_on_both_devices() {
    let mut problem = Problem::random(&mut Rng::with_seed(0), &BINARY, 300, 60);
    let model = problem.fit(&Params::tree(Gini), CPU);
    assert_eq!(problem.predict(&model, GPU), problem.predict(&model, CPU));
    problem.cells[290 * 60 + 2] = f32::NEG_INFINITY;
    for device in [CPU, GPU] {
        let in_fit = problem.try_fit(problem.x(), &Params::tree(Gini), &on(device)).unwrap_err();
        for error in [in_fit, model.predict(&problem.x(), &on(device)).unwrap_err()] {
            assert!(error.to_string().contains("at row 290, feature 2"), "{error}");
        }
    }
}

#[test]
fn a_job_for_the_cpu_only_never_falls_back_from_a_named_gpu() {
    let problem = Problem::random(&mut Rng::with_seed(0), &VALUES, 20, 2);
    let params = Params::tree(AbsoluteError);
    let error = problem.try_fit(problem.x(), &params, &on(GPU)).unwrap_err();
    assert!(matches!(error, Error::CpuOnly("absolute_error")));
    assert!(problem.try_fit(problem.x(), &params, &on(Device::Auto)).is_ok());
}
