//! The screen, which estimates cuts before it scores any, against searches that score them all.

use fastrand::Rng;
use woodlot_tree::{Criterion, MaxFeatures, Params, RankedData, fit};

use crate::common::{CPU, Kind, Problem, Weights, on, oracle, random_params};
use crate::{plain_splits, splits};

fn kinds() -> impl Iterator<Item = Kind> {
    use Criterion::*;
    let targets = [(Gini, 2), (SquaredError, 0), (Entropy, 2), (Gini, 5), (Entropy, 9), (Gini, 60)];
    targets.into_iter().flat_map(|(criterion, classes)| {
        [Weights::None, Weights::Whole]
            .map(|weights| Kind { weights, ..Kind::plain(criterion, classes) })
    })
}

/// With ranks at hand, even a fit that visits few cells is screened.
fn assert_same_splits(problem: &Problem, params: &Params, threads: usize) {
    let mut options = on(CPU);
    options.threads = Some(threads);
    let ranks = RankedData::new(problem.x(), &options).unwrap();
    let screened = problem.with_data(problem.x(), params.criterion.classifies(), |data| {
        fit(&data.clone().with_ranks(&ranks).unwrap(), params, &options).unwrap().model
    });
    let (rows, features) = (problem.rows(), problem.features);
    assert!(
        splits(&screened) == plain_splits(problem, params),
        "{rows} rows, {features} features, {params:?}"
    );
}

#[test]
fn nodes_on_either_side_of_each_size_limit_get_their_best_split() {
    let mut random = Rng::with_seed(0);
    for kind in kinds() {
        for rows in [2, 4, 5, 8, 9, 16, 17, 24, 25, 32, 33, 40, 41, 48, 49, 64, 65] {
            let problem = Problem::random(&mut random, &kind, rows, 7);
            let params = Params::tree(kind.criterion);
            oracle::check(&problem, &params, &problem.fit(&params, CPU));
        }
    }
}

#[test]
fn rows_of_every_length_are_screened_alike() {
    let mut random = Rng::with_seed(1);
    // Rows of one word, of several, too long for a node to hold, and too long for a table.
    for (rows, features) in [(3000, 1), (2000, 7), (300, 33), (5000, 45), (200, 500), (100, 2500)] {
        for kind in kinds().filter(|kind| features > 4 || kind.classes <= 2) {
            let problem = Problem::random(&mut random, &kind, rows, features);
            for threads in [1, 3] {
                let params = random_params(&mut random, &kind, features);
                assert_same_splits(&problem, &params, threads);
            }
        }
    }
}

#[test]
fn noise_outliers_and_near_ties_do_not_mislead_the_estimates() {
    let mut random = Rng::with_seed(2);
    let targets: [fn(&mut Rng) -> f64; 6] = [
        |random| random.f64(),
        |random| f64::from(random.u8(..200) == 0),
        |random| (random.f64() * 60.0).exp() * if random.bool() { 1.0 } else { -1.0 },
        |random| f64::from(random.u8(..2)) + random.f64() * 1e-9,
        |random| 1e9 + f64::from(random.u8(..3)),
        |random| f64::from(random.u8(..3)) * 5e-324,
    ];
    for target in targets {
        for (criterion, rows) in
            [(Criterion::SquaredError, 1500), (Criterion::Gini, 3000), (Criterion::Entropy, 3000)]
        {
            let mut problem = Problem::random(&mut random, &Kind::plain(criterion, 2), rows, 8);
            let label = |y: f64| if criterion.classifies() { f64::from(y > 0.9) } else { y };
            problem.y.fill_with(|| label(target(&mut random)));
            let mut params = Params::tree(criterion);
            params.max_depth = Some(40);
            assert_same_splits(&problem, &params, 1);
            (params.min_samples_leaf, params.max_features) = (7, MaxFeatures::Count(3));
            assert_same_splits(&problem, &params, 1);
        }
    }
}

#[test]
fn weights_on_either_side_of_each_limit_are_screened_alike() {
    let mut random = Rng::with_seed(3);
    for kind in kinds() {
        for total in [255, 256, 1023, 1024, (1 << 24) - 1, 1 << 24, 1 << 30] {
            for rows in [40, 400].into_iter().filter(|&rows| rows < total as usize) {
                let mut problem = Problem::random(&mut random, &kind, rows, 7);
                let mut weight = || f64::from(random.u32(1..=total / rows as u32));
                let mut weights: Vec<f64> = (1..rows).map(|_| weight()).collect();
                weights.push(f64::from(total) - weights.iter().sum::<f64>());
                problem.weights = Some(weights);
                assert_same_splits(&problem, &random_params(&mut random, &kind, 7), 1);
            }
        }
    }
}

#[test]
fn a_node_too_large_to_read_all_its_features_at_once_is_screened_alike() {
    let mut problem =
        Problem::random(&mut Rng::with_seed(4), &Kind::plain(Criterion::Gini, 2), 70_000, 32);
    // The best feature comes first, and its keys have made way for others by the time of the split.
    problem.y =
        problem.cells.chunks(32).map(|row| f64::from(row[0] + row[7] / 2.0 > 0.0)).collect();
    let mut params = Params::tree(Criterion::Gini);
    params.max_depth = Some(2);
    assert_same_splits(&problem, &params, 1);
}

#[test]
fn many_rows_on_thousands_of_ranks_are_screened_alike() {
    let mut random = Rng::with_seed(5);
    for kind in kinds() {
        // The root has a bin for each rank, and its children are too small for that.
        let mut problem = Problem::random(&mut random, &kind, 50_000, 5);
        for row in problem.cells.chunks_mut(5) {
            row[..4].fill_with(|| f32::from(random.u16(..3000)));
        }
        let mut params = Params::tree(kind.criterion);
        params.max_leaf_nodes = Some(5);
        assert_same_splits(&problem, &params, 1);
    }
}
