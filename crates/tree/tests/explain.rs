//! SHAP values: against Shapley's sum over all coalitions, on deep trees, and on both devices. The
//! modules test the rest of the work that follows a fit.

mod common;
#[path = "explain/leaves.rs"]
mod leaves;
#[path = "explain/parts.rs"]
mod parts;

use common::{CPU, GPU, Kind, Problem, Weights, effort, on, random_params};
use fastrand::Rng;
use woodlot_tree::Criterion::{Gini, SquaredError};
use woodlot_tree::{
    BoostParams, Dataset, Error, Explainer, Loss, Matrix, Model, Options, Params, Progress,
    TreeTable, boost, fit,
};

/// What a tree predicts if only the features that `is_known` accepts are known.
fn given(
    table: &TreeTable,
    node: usize,
    row: &[f32],
    is_known: &dyn Fn(usize) -> bool,
) -> Vec<f64> {
    let width = table.values.len() / table.left.len();
    if table.left[node] < 0 {
        return table.values[node * width..][..width].to_vec();
    }
    let (children, feature) =
        ([table.left[node] as usize, table.right[node] as usize], table.feature[node] as usize);
    if is_known(feature) {
        let goes_left = match table.subsets.get(&node) {
            Some(subset) => subset.contains(&row[feature]) != table.missing_left[node],
            None if row[feature].is_nan() => table.missing_left[node],
            None => f64::from(row[feature]) <= table.threshold[node],
        };
        return given(table, children[usize::from(!goes_left)], row, is_known);
    }
    let [left, right] = children.map(|child| given(table, child, row, is_known));
    let [a, b] = children.map(|child| table.weight[child] / table.weight[node]);
    left.iter().zip(right).map(|(left, right)| a * left + b * right).collect()
}

/// For each set of known columns, as bits, each number that is explained. The other columns have the
/// values of a `background` row, if there is one.
fn worths(
    model: &Model,
    columns: &[u32],
    row: &[f32],
    background: Option<&[f32]>,
) -> Vec<Vec<f64>> {
    let (count, scores) = (*columns.iter().max().unwrap() as usize + 1, model.baseline().len());
    let tables: Vec<_> = (0..model.trees()).map(|tree| model.tree_table(tree).unwrap()).collect();
    let worth = |coalition: usize| {
        let mut sums = vec![0.0; if scores > 0 { scores } else { model.width() }];
        for (tree, table) in tables.iter().enumerate() {
            let is_known = |feature: usize| coalition >> columns[feature] & 1 == 1;
            let own = background.map_or_else(
                || given(table, 0, row, &is_known),
                |other| {
                    let mixed =
                        (0..row.len()).map(|at| if is_known(at) { row[at] } else { other[at] });
                    given(table, 0, &Vec::from_iter(mixed), &|_| true)
                },
            );
            match scores {
                0 => sums
                    .iter_mut()
                    .zip(own)
                    .for_each(|(sum, own)| *sum += own / tables.len() as f64),
                _ => sums[tree % scores] += own[0],
            }
        }
        sums
    };
    (0..1 << count).map(worth).collect()
}

/// Shapley's value of one column, or his interaction index of two, for each number that is explained.
fn by_definition(worths: &[Vec<f64>], columns: &[usize]) -> Vec<f64> {
    let (count, bits) =
        (worths.len().ilog2() as usize, columns.iter().map(|own| 1 << own).sum::<usize>());
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    let term = |known: usize, at: usize| {
        let (size, rest) = ((known & !bits).count_ones() as usize, count - columns.len());
        let sign = if (bits & !known).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 };
        sign * factorial(size) * factorial(rest - size) / factorial(rest + 1) * worths[known][at]
    };
    (0..worths[0].len()).map(|at| (0..worths.len()).map(|known| term(known, at)).sum()).collect()
}

fn assert_near(values: &[f64], expected: &[f64]) {
    let size = expected.iter().fold(1.0, |most, own| own.abs().max(most));
    assert_eq!(values.len(), expected.len());
    assert!(
        values.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-9 * size),
        "{values:?}\n{expected:?}"
    );
}

/// The values, which must be the same on both devices and add up to what the model predicts.
fn on_both(model: &Model, columns: &[u32], x: &Matrix, gpu: &Options) -> Vec<f64> {
    let explainer = Explainer::with_columns(model, columns).unwrap();
    let [values, other] = [&on(CPU), gpu].map(|own| explainer.shap_values(x, own).unwrap().values);
    assert!(values == other);
    let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let again = Explainer::with_columns(&loaded, columns).unwrap().shap_values(x, &on(CPU));
    assert!(values == again.unwrap().values);
    let predicted = match model.rounds() {
        0 => model.predict(x, &on(CPU)),
        _ => model.predict_scores(x, &on(CPU)),
    };
    let (expected, predicted) = (explainer.expected_values(), predicted.unwrap().values);
    let size = predicted.iter().chain(&values).fold(1.0, |most, own| own.abs().max(most));
    for (values, predicted) in
        values.chunks(values.len() / x.rows()).zip(predicted.chunks(expected.len()))
    {
        for (at, predicted) in predicted.iter().enumerate() {
            let sum = expected[at] + values.iter().skip(at).step_by(expected.len()).sum::<f64>();
            assert!((sum - predicted).abs() <= 1e-10 * size, "{sum} is not {predicted}");
        }
    }
    values
}

fn check_first_rows(problem: &Problem, model: &Model, columns: &[u32]) {
    let (features, count) = (problem.features, *columns.iter().max().unwrap() as usize + 1);
    let (cells, others) = problem.cells[..6 * features].split_at(3 * features);
    let (mut plain, mut pairs, mut against) = (Vec::new(), Vec::new(), Vec::new());
    for row in cells.chunks(features) {
        let own = worths(model, columns, row, None);
        let theirs = Vec::from_iter(
            others.chunks(features).map(|other| worths(model, columns, row, Some(other))),
        );
        for column in 0..count {
            let mut rest = by_definition(&own, &[column]);
            plain.extend(&rest);
            let each = Vec::from_iter(theirs.iter().map(|worths| by_definition(worths, &[column])));
            against.extend(
                (0..rest.len()).map(|at| each.iter().map(|own| own[at] / 3.0).sum::<f64>()),
            );
            let mut halves = Vec::new();
            for other in (0..count).filter(|&other| other != column) {
                halves.push(Vec::from_iter(
                    by_definition(&own, &[column, other]).iter().map(|own| own / 2.0),
                ));
                rest.iter_mut()
                    .zip(&halves[halves.len() - 1])
                    .for_each(|(rest, half)| *rest -= half);
            }
            halves.insert(column, rest);
            pairs.extend(halves.concat());
        }
    }
    let [x, background] = [cells, others].map(|own| Matrix::from_rows(own, features).unwrap());
    assert_near(&on_both(model, columns, &x, &on(GPU)), &plain);

    let explainer = Explainer::with_columns(model, columns).unwrap();
    let values = [CPU, GPU].map(|own| explainer.interaction_values(&x, &on(own)).unwrap().values);
    assert_near(&values[0], &pairs);
    assert!(values[0] == values[1]);
    let explainer = explainer.with_background(&background, &on(CPU)).unwrap();
    let values = [CPU, GPU].map(|own| explainer.shap_values(&x, &on(own)).unwrap().values);
    assert_near(&values[0], &against);
    assert!(values[0] == values[1]);
}

#[test]
fn trees_and_forests_get_shapleys_values() {
    let kinds = [
        Kind::plain(Gini, 2),
        Kind { outputs: 2, weights: Weights::Fractional, ..Kind::plain(Gini, 3) },
        Kind { weights: Weights::Whole, ..Kind::plain(SquaredError, 0) },
        Kind { outputs: 3, ..Kind::plain(SquaredError, 0) },
    ];
    for seed in 0..effort(12, 200) {
        let (random, kind) = (&mut Rng::with_seed(seed), &kinds[seed as usize % 4]);
        let problem = Problem::random(random, kind, 80, 7);
        let mut params = random_params(random, kind, 7);
        params.forest = Params::random_forest(kind.criterion, 2).forest.filter(|_| seed % 3 > 0);
        params.categorical = if seed % 5 < 2 { vec![1, 3] } else { Vec::new() };
        let columns = if seed % 7 < 4 { [0, 1, 2, 3, 4, 5, 6] } else { [0, 1, 2, 3, 1, 1, 0] };
        check_first_rows(&problem, &problem.fit(&params, CPU), &columns);
    }
}

#[test]
fn boosters_get_shapleys_values_of_their_scores() {
    for (loss, classes) in [(Loss::Log, 2), (Loss::Log, 3), (Loss::AbsoluteError, 0)] {
        let kind = Kind::plain(if classes > 0 { Gini } else { SquaredError }, classes);
        let problem = Problem::random(&mut Rng::with_seed(0), &kind, 200, 6);
        for params in [BoostParams::histogram(loss, 2), BoostParams::exact(loss, 2)] {
            let train = |data: &Dataset| boost(data, &params, &on(CPU)).unwrap().model;
            let model = problem.with_data(problem.x(), classes > 0, train);
            check_first_rows(&problem, &model, &[0, 1, 2, 3, 4, 5]);
        }
    }
}

#[test]
fn a_path_through_hundreds_of_features_adds_up() {
    // Each row has a feature of its own, so each split parts one row from the rest.
    let rows = effort(130, 600);
    let cells: Vec<f32> =
        (0..rows * rows).map(|at| u8::from(at / rows == at % rows).into()).collect();
    let y: Vec<f64> = (0..rows).map(|row| (row as f64).sin()).collect();
    let model = Problem::new(rows, cells.clone(), y).fit(&Params::tree(SquaredError), CPU);
    assert_eq!(model.tree_table(0).unwrap().depth, rows - 1);
    let asked = [&cells[..2 * rows], &vec![1.0; rows], &vec![0.0; rows]].concat();
    on_both(
        &model,
        &Vec::from_iter(0..rows as u32),
        &Matrix::from_rows(&asked, rows).unwrap(),
        &on(GPU),
    );
}

#[test]
fn large_numbers_and_float64_take_the_side_that_predictions_take() {
    let y: Vec<f64> = (0..200).map(|row| 1e6 + (f64::from(row) / 9.0).sin()).collect();
    for step in [1.0, 0.25] {
        let cells = (0..200).flat_map(|row| [f64::from(row % 3), 1.7e9 + step * f64::from(row)]);
        let cells: Vec<f64> = cells.collect();
        let x = Matrix::from_rows(&cells, 2).unwrap();
        let data = Dataset::regression(x, &y).unwrap();
        let tree = fit(&data, &Params::tree(SquaredError), &on(CPU)).unwrap().model;
        let booster = boost(&data, &BoostParams::histogram(Loss::SquaredError, 3), &on(CPU));
        for model in [tree, booster.unwrap().model] {
            on_both(&model, &[0, 1], &x, &on(GPU));
        }
    }
}

#[test]
fn a_long_job_shows_its_progress_and_can_be_stopped() {
    let problem = Problem::random(&mut Rng::with_seed(0), &Kind::plain(Gini, 3), 40_000, 9);
    let explainer = Explainer::new(&problem.fit(&Params::random_forest(Gini, 2), CPU)).unwrap();
    let (mut options, goes_on) = (on(CPU), |progress: Progress| progress.done == 0);
    options.monitor = Some(&goes_on);
    assert!(matches!(explainer.shap_values(&problem.x(), &options), Err(Error::Stopped)));
}

#[test]
fn the_least_memory_that_a_refusal_names_gives_the_same_values() {
    let kind = Kind::plain(Gini, 3);
    let problem = Problem::random(&mut Rng::with_seed(0), &kind, effort(300, 20_000), 5);
    let mut params = Params::random_forest(Gini, 3);
    params.max_depth = Some(effort(3, 30));
    let (model, mut options) = (problem.fit(&params, CPU), on(GPU));
    options.memory_limit = Some(1);
    let refusal = Explainer::new(&model).unwrap().shap_values(&problem.x(), &options);
    let Err(Error::GpuMemory { needed, .. }) = refusal else { panic!("{refusal:?}") };
    options.memory_limit = Some(needed);
    on_both(&model, &[0, 1, 2, 3, 4], &problem.x(), &options);
}

#[test]
fn many_rows_get_the_same_interactions_and_interventional_values_on_both_devices() {
    let problem = Problem::random(
        &mut Rng::with_seed(0),
        &Kind::plain(Gini, 2),
        effort(140, 3000),
        effort(4, 40),
    );
    let mut params = Params::random_forest(Gini, 2);
    params.max_depth = Some(effort(3, 30));
    let explainer = Explainer::new(&problem.fit(&params, CPU)).unwrap();
    let [a, b] =
        [CPU, GPU].map(|own| explainer.interaction_values(&problem.x(), &on(own)).unwrap());
    assert!(a.values == b.values);
    let background =
        Matrix::from_rows(&problem.cells[..effort(3, 200) * problem.features], problem.features);
    let explainer = explainer.with_background(&background.unwrap(), &on(CPU)).unwrap();
    let [a, b] = [CPU, GPU].map(|own| explainer.shap_values(&problem.x(), &on(own)).unwrap());
    assert!(a.values == b.values && a.values.iter().any(|own| *own != 0.0));
}
