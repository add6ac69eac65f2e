//! Fits that read the matrix itself, against those that rank it first.

use fastrand::Rng;
use woodlot_tree::{Criterion, Matrix, MaxFeatures, Params, Splitter};

use crate::common::{CPU, Kind, Problem, on, random_params};
use crate::{plain_splits, splits};

/// By row, by column, and in a type that must be converted.
fn assert_as_ranked(problem: &Problem, params: &Params, threads: usize) {
    let (rows, features, mut options) = (problem.rows(), problem.features, on(CPU));
    options.threads = Some(threads);
    let cell = |at: usize| problem.cells[at % rows * features + at / rows];
    let by_column = Vec::from_iter((0..rows * features).map(cell));
    let doubles = Vec::from_iter(by_column.iter().map(|&cell| f64::from(cell)));
    let forms =
        [Matrix::from_columns(&by_column, features), Matrix::from_columns(&doubles, features)];
    let expected = plain_splits(problem, params);
    for x in forms.into_iter().map(Result::unwrap).chain([problem.x()]) {
        let found = splits(&problem.try_fit(x, params, &options).unwrap());
        assert!(found == expected, "{rows} rows, {features} features, {params:?}");
    }
}

#[test]
fn extra_trees_and_trees_that_visit_few_cells_are_the_same_without_ranks() {
    let mut random = Rng::with_seed(0);
    for kind in Kind::all().into_iter().filter(|kind| kind.criterion != Criterion::AbsoluteError) {
        // A few lanes of features, one group, and more than are read together.
        for (features, drawn) in [(7, 1), (60, 4), (8, 8), (300, 41)] {
            let problem = Problem::random(&mut random, &kind, 150, features);
            let mut params = random_params(&mut random, &kind, features);
            params.max_features = MaxFeatures::Count(drawn);
            params.monotonic.iter_mut().skip(4).take(1).for_each(|sign| *sign = 0);
            assert_as_ranked(&problem, &params, 1);
        }
    }
}

#[test]
fn so_are_those_whose_nodes_are_read_twice_or_by_several_threads() {
    let mut random = Rng::with_seed(1);
    for criterion in [Criterion::Gini, Criterion::SquaredError] {
        let problem = Problem::random(&mut random, &Kind::plain(criterion, 3), 9000, 45);
        let mut params = Params::tree(criterion);
        (params.splitter, params.max_depth) = (Splitter::Random, Some(3));
        [1, 3].into_iter().for_each(|threads| assert_as_ranked(&problem, &params, threads));
    }
}

#[test]
fn so_are_those_on_bytes() {
    let mut random = Rng::with_seed(3);
    let mut problem = Problem::random(&mut random, &Kind::plain(Criterion::Gini, 3), 300, 100);
    let bytes = Vec::from_iter(problem.cells.iter().map(|&cell| (cell * 20.0) as i8));
    problem.cells = bytes.iter().map(|&cell| cell.into()).collect();
    for (splitter, drawn) in [(Splitter::Best, 3), (Splitter::Random, 11)] {
        let mut params = Params::tree(Criterion::Gini);
        (params.splitter, params.max_features) = (splitter, MaxFeatures::Count(drawn));
        let model = problem.try_fit(Matrix::from_rows(&bytes, 100).unwrap(), &params, &on(CPU));
        assert!(splits(&model.unwrap()) == plain_splits(&problem, &params));
    }
}

#[test]
fn so_are_those_on_neighbouring_numbers_and_on_the_least_and_greatest() {
    let mut random = Rng::with_seed(2);
    let tiny = f32::from_bits(1);
    let columns: [&[f32]; 4] = [
        &[-tiny, -0.0, 0.0, tiny],
        &[1.0, 1f32.next_up(), 1f32.next_down(), f32::NAN],
        &[-1.0, (-1f32).next_up(), (-1f32).next_down()],
        &[f32::MIN, f32::MAX, 0.5],
    ];
    let mut problem =
        Problem::random(&mut random, &Kind::plain(Criterion::SquaredError, 0), 200, 40);
    for (at, cell) in problem.cells.iter_mut().enumerate().filter(|(at, _)| at % 5 < 4) {
        *cell = *random.choice(columns[at % 5]).unwrap();
    }
    for splitter in [Splitter::Best, Splitter::Random] {
        let mut params = Params::tree(Criterion::SquaredError);
        (params.splitter, params.max_features) = (splitter, MaxFeatures::Count(3));
        assert_as_ranked(&problem, &params, 1);
    }
}
