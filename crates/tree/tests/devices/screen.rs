//! What float32 rules out on the GPU could never have won.

use fastrand::Rng;
use woodlot_tree::Criterion::{Entropy, Gini, SquaredError};
use woodlot_tree::{Criterion, MaxFeatures, Params};

use crate::common::{Kind, Problem, effort};

const SIGNALS: [f64; 3] = [1.0, 0.02, 0.0];

/// Features that nearly tie, since each is another with a few rows changed, and awkward targets.
fn close_race(
    random: &mut Rng,
    criterion: Criterion,
    signal: f64,
    [rows, features]: [usize; 2],
) -> Problem {
    let shape = random.u8(..6);
    let (mut cells, mut y) = (Vec::new(), Vec::new());
    for row in 0..rows {
        let bases = [random.f32(), random.f32()];
        cells.extend((0..features).map(|feature| {
            let x = if random.usize(..rows) < 2 { random.f32() } else { bases[feature % 2] };
            match feature % 7 {
                2 if x < 0.1 => f32::NAN,
                3 => (x * 5.0).floor(),
                4 => (x - 0.7).max(0.0),
                5 => (x * 95.5).floor(),
                _ => x,
            }
        }));
        let value = random.f64() + signal * f64::from(bases[0] < 0.1 || bases[1] > 0.999);
        y.push(match shape {
            _ if criterion == Gini => {
                f64::from(row == 0 || value > [0.5, 0.995][shape as usize % 2])
            }
            0 => value,
            1 => 1e12 + value,
            2 => 1.0 / (2.0 - value * value.min(1.0)).powi(9),
            3 => value + 1e7 * f64::from(random.usize(..rows) < 2),
            4 => value * 1e-200,
            _ => value.round(),
        });
    }
    let mut problem = Problem::new(features, cells, y);
    let spread = random.u8(..6);
    let weight = |_| match spread {
        0 => f64::from(1u32 << random.u32(..15)),
        1 => 0.5 + random.f64(),
        _ => (random.f64() * -40.0).exp(),
    };
    problem.weights = (spread < 3).then(|| (0..rows).map(weight).collect());
    problem
}

fn with_some_limit(random: &mut Rng, mut params: Params, rows: usize) -> Params {
    params.seed = random.u64(..);
    match random.u8(..4) {
        0 => params.min_samples_leaf = random.usize(2..rows / 4),
        1 => params.min_weight_fraction_leaf = random.f64() / 4.0,
        _ => {}
    }
    params
}

#[test]
fn features_that_nearly_tie_on_chip_give_the_same_trees() {
    let mut random = Rng::with_seed(0);
    for turn in 0..effort(12, 120) {
        let (criterion, rows) =
            ([Gini, SquaredError][turn % 2], random.usize(40..128 << (turn / 2 % 6)));
        let problem = close_race(&mut random, criterion, SIGNALS[turn % 3], [rows, 9]);
        // A node's features are screened only where there are too many nodes to share them out.
        let trees = 2 + if woodlot_emulator::is_emulated() { 16_000 } else { 450_000 } / rows;
        let mut params =
            with_some_limit(&mut random, Params::random_forest(criterion, trees), rows);
        (params.max_features, params.max_depth) = (MaxFeatures::Count(8), effort(Some(1), Some(5)));
        params.forest.as_mut().unwrap().bootstrap = problem.weights.is_none();
        problem.fit_on_both(&params);
    }
}

#[test]
fn features_that_nearly_tie_in_large_nodes_give_the_same_trees() {
    let mut random = Rng::with_seed(1);
    for turn in 0..effort(3, 45) {
        let criterion = [SquaredError, Gini, SquaredError][turn % 3];
        let rows = random.usize(4100..effort(4200, 30_000));
        let problem = close_race(&mut random, criterion, SIGNALS[turn / 3 % 3], [rows, 40]);
        // One block screens a node only if that is a small share of its batch.
        let trees = effort(if criterion == Gini { 32 } else { 12 }, 70);
        let mut params =
            with_some_limit(&mut random, Params::random_forest(criterion, trees), rows);
        params.max_features = MaxFeatures::Count(effort(33, random.usize(12..=40)));
        params.max_depth = effort(Some(1), Some(4));
        params.forest.as_mut().unwrap().bootstrap = effort(false, problem.weights.is_none());
        problem.fit_on_both(&params);
    }
}

#[test]
fn many_classes_whose_cuts_nearly_tie_in_large_nodes_give_the_same_trees() {
    let mut random = Rng::with_seed(3);
    // The last few are on both sides of the most classes that are counted into bins.
    let counts = [3, 10, 40, 127, 128, 255, 256];
    for turn in 0..effort(7, 84) {
        let (rows, classes) = (random.usize(4100..effort(4200, 90_000)), counts[turn % 7]);
        let mut problem = close_race(&mut random, SquaredError, SIGNALS[turn % 3], [rows, 7]);
        let mut order: Vec<usize> = (0..rows).collect();
        order.sort_by(|&a, &b| problem.y[a].total_cmp(&problem.y[b]));
        // Every other turn, one class has nearly all the rows.
        let each = if turn % 2 == 0 { rows / classes } else { 2 };
        for (place, row) in order.into_iter().rev().enumerate() {
            problem.y[row] = (place / each).min(classes - 1) as f64;
        }
        let tree = Params::tree([Gini, Entropy][turn / 2 % 2]);
        let mut params = with_some_limit(&mut random, tree, rows);
        params.max_depth = effort(Some(1), Some(5));
        problem.fit_on_both(&params);
    }
}

#[test]
fn growth_that_stops_early_under_a_limit_on_leaves_keeps_the_same_splits() {
    let mut random = Rng::with_seed(2);
    for kind in [Kind::plain(Gini, 2), Kind::plain(SquaredError, 0), Kind::plain(Gini, 7)] {
        let problem = Problem::random(&mut random, &kind, effort(1500, 60_000), 7);
        for leaves in [2, 3, 40, 300] {
            let mut params = Params::random_forest(kind.criterion, 2);
            params.max_leaf_nodes = Some(leaves);
            let model = problem.fit_on_both(&params);
            assert!(leaves > 40 || model.nodes() == 2 * (2 * leaves - 1));
        }
    }
}
