//! Where whole-number sums could lose accuracy, and values at the edges of float32.

use super::*;

/// Boosts on a feature with two values, and compares with Newton's method on each half.
fn check_halves(problem: &Problem, mut params: BoostParams, tolerance: f64) {
    params.tree.min_samples_leaf = 1;
    let model = boosted(problem, &params);
    let predicted = scores(problem, &model);
    for (half, found) in predicted.into_iter().enumerate().take(2) {
        let mut score = model.baseline()[0];
        for _ in 0..params.rounds {
            let rows = (half..problem.rows()).step_by(2);
            let [gradient, hessian] = rows.fold([0.0; 2], |[g, h], row| {
                let weight = problem.weights.as_ref().map_or(1.0, |all| all[row]);
                let [own_g, own_h] = oracle::slope(params.loss, problem.y[row], &[score], 0);
                [g + weight * own_g, h + weight * own_h]
            });
            score -= params.learning_rate * gradient / hessian;
        }
        assert!((found - score).abs() <= tolerance * score.abs(), "{} {score}", found);
    }
}

fn halves(rows: usize, y: impl Fn(usize) -> f64) -> Problem {
    let cells: Vec<f32> = (0..rows).map(|row| (row % 2) as f32).collect();
    Problem::new(1, cells, Vec::from_iter((0..rows).map(y)))
}

#[test]
fn small_gradients_keep_their_accuracy_beside_huge_ones() {
    // The huge ones cancel, and so stay huge in every round.
    let y = |row: usize| match row {
        1 => 1e9,
        3 => -1e9,
        _ => (row % 2 + row % 7) as f64,
    };
    check_halves(&halves(10_000, y), BoostParams::histogram(Loss::SquaredError, 30), 1e-9);
    for scale in [1e-80, 1e80] {
        let problem = halves(100, |row| scale * (row % 2 + row % 7) as f64);
        check_halves(&problem, BoostParams::histogram(Loss::SquaredError, 30), 1e-13);
    }
}

#[test]
fn a_rare_class_and_saturated_chances_keep_their_accuracy() {
    let rare = halves(100_000, |row| f64::from([0, 2, 4, 5].contains(&row)));
    check_halves(&rare, BoostParams::histogram(Loss::Log, 40), 1e-12);
    // Heavy rows keep the hessian above its least value until the chances are within 1e-17 of 1.
    let mut certain = halves(10, |row| (row % 2) as f64);
    certain.weights = Some(vec![1e30; 10]);
    let mut params = BoostParams::histogram(Loss::Log, 60);
    params.learning_rate = 1.0;
    check_halves(&certain, params, 1e-12);
}

#[test]
fn ten_thousand_rounds_do_not_drift() {
    let mut params = BoostParams::histogram(Loss::Log, 10_000);
    params.learning_rate = 3e-4;
    check_halves(&halves(60, |row| f64::from(row % 5 < 1 + row % 2 * 3)), params, 1e-11);
}

#[test]
fn infinity_is_a_value_and_large_whole_numbers_stay_apart() {
    let mut params = BoostParams::histogram(Loss::SquaredError, 1);
    (params.tree.min_samples_leaf, params.learning_rate) = (1, 1.0);
    let y = [1.0, 2.0, 3.0, 4.0, 5.0];
    let edges = [f32::NEG_INFINITY, 0.0, f32::MAX, f32::INFINITY, f32::NAN];
    let keys: Vec<i64> = (0..5).map(|at| (1 << 60) + at).collect();
    for x in [Matrix::from_rows(&edges, 1).unwrap(), Matrix::from_rows(&keys, 1).unwrap()] {
        let data = Dataset::regression(x, &y).unwrap();
        let mut extras = Extras::default();
        extras.validation = Some(&data);
        for device in [CPU, GPU] {
            let model = boost_with(&data, &params, &extras, &on(device)).unwrap().model;
            let predicted = model.predict(&x, &on(device)).unwrap().values;
            assert!(predicted.iter().zip(y).all(|(a, b)| (a - b).abs() < 1e-12), "{predicted:?}");
            assert!(model.history().unwrap().validation[1] < 1e-20);
        }
    }
}
