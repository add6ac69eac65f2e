//! Targets and weights whose sizes lie far apart lose nothing to rounding.

use super::*;

/// The values of each node, if the rows cannot be split and if they are pruned back to one leaf.
fn one_leaf(y: &[f64], weights: Option<&[f64]>) -> [f64; 2] {
    let apart: Vec<f32> = (0..y.len()).map(|row| row as f32).collect();
    [(vec![0.0; y.len()], 0.0), (apart, 1e300)].map(|(x, alpha)| {
        let mut params = Params::tree(SquaredError);
        params.ccp_alpha = alpha;
        let problem = Problem { weights: weights.map(Vec::from), ..Problem::new(1, x, y) };
        let [value] = problem.fit_on_both(&params).tree_table(0).unwrap().values[..] else {
            panic!("one leaf")
        };
        value
    })
}

#[test]
fn a_leaf_has_the_exact_mean() {
    let cases: [(&[f64], Option<&[_]>, _); 4] = [
        (&[1e20, 1.0], Some(&[1e-30, 1.0]), 1.0000000001),
        (&[1e12, -1e12, 0.001, 0.002], None, 0.00075),
        (&[1e12, 0.001, 0.002, -1e12], None, 0.00075),
        (&[-1e40, 3.0, 5.0], Some(&[1e-50, 0.5, 0.5]), 3.9999999999),
    ];
    for (y, weights, mean) in cases {
        for value in one_leaf(y, weights) {
            assert!((value - mean).abs() <= 1e-14 * mean, "{y:?} gives {value}");
        }
    }
}

#[test]
fn poisson_finds_a_small_step_on_a_large_offset() {
    for (rows, offset) in [(8, 1e8), (8, 1e4), (8, 1e15), (effort(6000, 100_000), 1e9)] {
        let x: Vec<f32> = (0..rows).map(|row| row as f32).collect();
        for outputs in [1, 2] {
            let y = (0..rows * outputs).map(|at| offset + f64::from(at / outputs >= rows / 2));
            let model =
                Problem::new(1, &x[..], y.collect::<Vec<_>>()).fit_on_both(&Params::tree(Poisson));
            let tree = model.tree_table(0).unwrap();
            assert_eq!(
                tree.threshold,
                [f64::from(rows / 2) - 0.5, -2.0, -2.0],
                "{rows} rows at {offset}"
            );
            // Half the deviance of a step of 1 is 1 / (8 x the mean).
            assert!((tree.impurity[0] * 8.0 * (offset + 0.5) - 1.0).abs() < 1e-6, "{offset}");
        }
    }
}

#[test]
fn poisson_on_noisy_large_counts_is_the_same_on_both_devices() {
    let mut random = Rng::with_seed(2);
    for offset in [3e3, 1e5, 1e12] {
        let mut problem =
            Problem::random(&mut random, &Kind::plain(Poisson, 0), effort(6000, 60_000), 4);
        problem.y.iter_mut().for_each(|y| *y += offset);
        let mut params = Params::tree(Poisson);
        params.max_depth = effort(Some(4), None);
        assert!(problem.fit_on_both(&params).nodes() > 7);
    }
}

#[test]
fn a_forest_knows_the_rows_that_it_was_grown_on() {
    let mut random = Rng::with_seed(3);
    let (x, y): (Vec<f32>, Vec<f64>) = (0..200).map(|_| (random.f32(), random.f64())).unzip();
    let shuffled: Vec<f32> = x.iter().rev().copied().collect();
    let model = Problem::new(1, &x[..], &y[..]).fit(&Params::random_forest(SquaredError, 5), CPU);
    let was_grown_on = |x: &[f32]| {
        let data =
            woodlot_tree::Dataset::regression(Matrix::from_rows(x, 1).unwrap(), &y[..x.len()]);
        model.was_grown_on(&data.unwrap(), &on(CPU)).unwrap()
    };
    assert_eq!([&x[..], &shuffled, &x[..199]].map(was_grown_on), [true, false, false]);
}
