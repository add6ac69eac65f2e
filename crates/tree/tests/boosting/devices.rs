//! The GPU gives the CPU's booster. On a real GPU the problems are larger.

use common::effort;
use woodlot_gpu::Gpu;
use woodlot_tree::{Dtype, MaxFeatures};

use super::*;

fn check_both(problem: &Problem, params: &BoostParams, gpu: &Options) {
    let cpu = boosted(problem, params);
    let gpu = try_boost(problem, params, &Extras::default(), gpu).unwrap();
    let context = format!("{} rows, {} features, {params:?}", problem.rows(), problem.features);
    assert_eq!(cpu.history(), gpu.history(), "{context}");
    for tree in 0..cpu.trees() {
        let [a, b] = [&cpu, &gpu].map(|model| format!("{:?}", model.tree_table(tree).unwrap()));
        assert_eq!(a, b, "tree {tree}, {context}");
    }
    assert!(cpu.to_bytes().unwrap() == gpu.to_bytes().unwrap(), "{context}");
    assert!(problem.predict(&cpu, CPU) == problem.predict(&gpu, GPU), "{context}");
}

const LOSSES: [(Loss, u32); 8] = [
    (Loss::Log, 2),
    (Loss::Log, 4),
    (Loss::SquaredError, 0),
    (Loss::AbsoluteError, 0),
    (Loss::Quantile(0.9), 0),
    (Loss::Poisson, 0),
    (Loss::Gamma, 0),
    (Loss::Exponential, 2),
];

#[test]
fn random_histogram_boosters_are_the_same() {
    for seed in 0..effort(16, 240) {
        let (mut random, (loss, classes)) = (Rng::with_seed(seed), LOSSES[seed as usize % 8]);
        let most_rows = effort(700, [700, 9_000, 60_000][seed as usize % 3]);
        let (rows, features) = (random.usize(30..most_rows), random.usize(6..effort(11, 70)));
        let weights = [Weights::None, Weights::Fractional][random.usize(..2)];
        let problem = problem(seed, loss, classes, weights, [rows, features]);
        let mut params = BoostParams::histogram(loss, effort(2, 5));
        let (tree, histogram) = (&mut params.tree, params.histogram.as_mut().unwrap());
        (tree.seed, tree.min_samples_leaf) = (seed, random.usize(1..25));
        tree.max_leaf_nodes = Some(random.usize(2..effort(14, 400)));
        for _ in 0..4 {
            match random.u8(..9) {
                0 => {
                    (tree.max_depth, tree.max_leaf_nodes) =
                        (Some(random.usize(1..effort(5, 12))), None)
                }
                1 => tree.max_features = MaxFeatures::Fraction(0.1 + 0.9 * random.f64()),
                2 if classes != 4 => {
                    tree.monotonic =
                        (0..features).map(|at| [1, 0, -1, 0, 0, 0, 0][at % 7]).collect()
                }
                3 => tree.categorical = vec![1, 3, 4, 5],
                4 => histogram.max_bins = random.usize(5..255),
                5 => histogram.l2_regularization = 3.0,
                6 => histogram.interactions = vec![vec![0, 1], vec![1, 2, 5], vec![0, 2]],
                7 => params.subsample = 0.6,
                _ => params.validation_fraction = Some(0.15),
            }
        }
        check_both(&problem, &params, &on(GPU));
    }
}

#[test]
fn many_rows_many_categories_and_no_limit_on_leaves_are_the_same() {
    let mut problem = problem(0, Loss::Log, 2, Weights::None, [effort(5_000, 1_500_000), 7]);
    problem.cells.iter_mut().skip(6).step_by(7).for_each(|cell| *cell %= 255.0);
    let mut params = BoostParams::histogram(Loss::Log, 2);
    (params.tree.categorical, params.validation_fraction) = (vec![6], Some(0.3));
    (params.tree.max_leaf_nodes, params.tree.min_samples_leaf) = (None, effort(200, 20));
    check_both(&problem, &params, &on(GPU));
}

#[test]
fn features_that_keep_float64_are_the_same_from_either_memory() {
    let (mut random, rows) = (Rng::with_seed(0), effort(400, 50_000));
    let shares: Vec<f64> = (0..rows).map(|_| random.f64()).collect();
    let cells: Vec<f64> = shares.iter().flat_map(|own| [random.f64(), 1.7e9 + own]).collect();
    let mut params = BoostParams::histogram(Loss::SquaredError, 2);
    (params.learning_rate, params.validation_fraction) = (1.0, Some(0.2));
    params.tree.max_depth = Some(3);
    woodlot_emulator::install();
    let stream = Gpu::open(0).unwrap().stream().unwrap();
    let uploaded = stream.to_device(&cells).unwrap();
    stream.synchronize().unwrap();
    let address = uploaded.ptr().address() as usize;
    // SAFETY: the buffer holds these cells, and outlives the view.
    let there = unsafe { Matrix::from_raw_on_gpu(0, address, Dtype::F64, [rows, 2], [16, 8]) };
    let here = Matrix::from_rows(&cells, 2).unwrap();
    let results = [(here, CPU), (here, GPU), (there, GPU)].map(|(x, device)| {
        let data = Dataset::regression(x, &shares).unwrap();
        let model = boost(&data, &params, &on(device)).unwrap().model;
        (model.to_bytes().unwrap(), model.predict(&x, &on(device)).unwrap().values)
    });
    assert!(results.iter().all(|own| *own == results[0]));
    assert!(results[0].1.iter().zip(&shares).all(|(own, share)| (own - share).abs() < 0.15));
}

#[test]
fn exact_boosters_are_the_same() {
    for (loss, classes) in [(Loss::Log, 3), (Loss::Huber(0.8), 0)] {
        let problem = problem(0, loss, classes, Weights::None, [effort(60, 50_000), 3]);
        let mut params = BoostParams::exact(loss, 2);
        (params.subsample, params.tree.max_depth) = (0.7, Some(2));
        check_both(&problem, &params, &on(GPU));
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_least_memory_that_a_refusal_names_gives_the_same_booster() {
    woodlot_emulator::isolated(&[], || {
        // Here the histograms are what takes memory, and at the least none is kept.
        let problem = problem(0, Loss::Log, 6, Weights::Whole, [120, 9]);
        let (mut params, mut options) = (BoostParams::histogram(Loss::Log, 1), on(GPU));
        (params.tree.max_leaf_nodes, options.memory_limit) = (Some(5), Some(1));
        params.tree.min_samples_leaf = 5;
        let refusal = try_boost(&problem, &params, &Extras::default(), &options);
        let Err(Error::GpuMemory { needed, .. }) = refusal else { panic!("{refusal:?}") };
        options.memory_limit = Some(needed);
        check_both(&problem, &params, &options);
        assert!(Gpu::open(0).unwrap().peak_bytes() <= needed);
    });
}
