//! Sparse matrices against their dense form, which the builder reads in quite other ways.

use fastrand::Rng;
use woodlot_tree::{Criterion, Matrix, Params};

use crate::common::{CPU, Kind, Problem, Weights, on, random_params};
use crate::for_problems;

/// Zeroes the cells that a sparse matrix cannot hold, and the largest.
fn assert_as_dense(mut problem: Problem, params: &Params) {
    problem.cells.iter_mut().filter(|x| x.is_nan() || x.abs() > 300.0).for_each(|x| *x = 0.0);
    let (rows, features) = (problem.rows(), problem.features);
    let compress = |lines: usize, length: usize, steps: [usize; 2]| {
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in 0..lines {
            for index in 0..length {
                let cell = problem.cells[line * steps[0] + index * steps[1]];
                if cell != 0.0 || index == 2 {
                    indices.push(index as u32);
                    values.push(cell);
                }
            }
            offsets.push(values.len());
        }
        (offsets, indices, values)
    };
    let (offsets, indices, values) = compress(features, rows, [1, features]);
    let columns = Matrix::from_sparse_columns(rows, &offsets, &indices, &values).unwrap();
    let model = problem.try_fit(columns, params, &on(CPU)).unwrap();
    assert_eq!(model.fingerprint(), problem.fit(params, CPU).fingerprint(), "{params:?}");

    let (offsets, indices, values) = compress(rows, features, [features, 1]);
    let rows = Matrix::from_sparse_rows(features, &offsets, &indices, &values).unwrap();
    assert_eq!(model.predict(&rows, &on(CPU)).unwrap().values, problem.predict(&model, CPU));
}

#[test]
fn a_sparse_matrix_gives_the_model_of_its_dense_form() {
    for_problems(300, |_| true, |problem, params| assert_as_dense(problem, &params));
}

#[test]
fn so_do_deep_trees_on_rows_of_few_cells() {
    let mut random = Rng::with_seed(1);
    let is_wanted =
        |kind: &Kind| kind.criterion == Criterion::Gini && kind.weights == Weights::None;
    for kind in Kind::all().into_iter().filter(is_wanted) {
        let mut problem = Problem::random(&mut random, &kind, 1500, 300);
        problem.cells.iter_mut().filter(|_| random.u16(..100) > 0).for_each(|cell| *cell = 0.0);
        let mut params = random_params(&mut random, &kind, 300);
        (params.max_depth, params.max_leaf_nodes, params.min_samples_leaf) = (None, None, 1);
        assert_as_dense(problem, &params);
    }
}

#[test]
fn so_do_long_columns_and_long_rows_from_empty_to_full() {
    let mut random = Rng::with_seed(0);
    let is_wanted = |kind: &Kind| {
        [Criterion::Gini, Criterion::SquaredError].contains(&kind.criterion)
            && kind.weights == Weights::None
            && !kind.monotonic
    };
    for kind in Kind::all().into_iter().filter(is_wanted) {
        for (rows, features) in [(4000, 9), (900, 90), (200, 700)] {
            let mut problem = Problem::random(&mut random, &kind, rows, features);
            for (at, cell) in problem.cells.iter_mut().enumerate() {
                if random.u16(..[1, 20, 3, 400, 60][at % features % 5]) > 0 {
                    *cell = 0.0;
                }
            }
            assert_as_dense(problem, &random_params(&mut random, &kind, features));
        }
    }
}
