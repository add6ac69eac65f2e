//! Small inputs that have tripped other libraries, on both devices.

mod common;

use common::{CPU, GPU, Kind, Problem, effort, on};
use fastrand::Rng;
use woodlot_tree::Criterion::{Gini, Poisson, SquaredError};
use woodlot_tree::{Criterion, Dataset, Dtype, Error, Matrix, Model, Params, Progress, TreeTable};

fn tree_of(criterion: Criterion, x: &[f32], y: &[f64]) -> TreeTable {
    Problem::new(1, x, y).fit_on_both(&Params::tree(criterion)).tree_table(0).unwrap()
}

fn accuracy(problem: &Problem, model: &Model) -> f64 {
    let labels = model.most_likely(&problem.predict(model, CPU));
    let right = labels.iter().zip(&problem.y).filter(|(label, y)| f64::from(**label) == **y);
    right.count() as f64 / problem.rows() as f64
}

#[test]
fn a_tree_thousands_deep_fits_predicts_saves_and_loads() {
    let parity = |rows: u16| {
        let (x, y): (Vec<f32>, Vec<f64>) =
            (0..rows).map(|x| (f32::from(x), f64::from(x % 2))).unzip();
        Problem::new(1, x, y)
    };
    parity(effort(300, 4096)).fit_on_both(&Params::tree(Gini));
    let problem = parity(4096);
    let model =
        Model::from_bytes(&problem.fit(&Params::tree(Gini), CPU).to_bytes().unwrap()).unwrap();
    assert_eq!(model.tree_table(0).unwrap().depth, 4095);
    assert_eq!(accuracy(&problem, &model), 1.0);
    assert_eq!(model.feature_importances(), [1.0]);
}

#[test]
fn a_default_forest_learns_noise_by_heart() {
    let mut random = Rng::with_seed(0);
    let rows = effort(120, 5000);
    let cells: Vec<f32> = (0..rows * 4).map(|_| random.f32()).collect();
    let problem =
        Problem::new(4, cells, (0..rows).map(|_| f64::from(random.bool())).collect::<Vec<_>>());
    assert!(accuracy(&problem, &problem.fit_on_both(&Params::random_forest(Gini, 100))) > 0.99);
}

#[test]
fn a_thousand_classes_take_no_wide_row_in_a_leaf() {
    let mut random = Rng::with_seed(0);
    let cells: Vec<f32> = (0..4000).map(|_| random.f32()).collect();
    let problem =
        Problem::new(2, cells, (0..2000).map(|row| f64::from(row % 1000)).collect::<Vec<_>>());
    let model = problem.fit(&Params::tree(Gini), effort(CPU, GPU));
    assert_eq!(accuracy(&problem, &model), 1.0);
    assert_eq!(model.bytes(), 16 * model.nodes());
}

#[test]
fn any_two_distinct_values_can_be_split() {
    for x in [[0.0, 1e-7], [1.0, 1f32.next_up()], [0.0, 0f32.next_up()], [f32::MIN, f32::MAX]] {
        let tree = tree_of(Gini, &x, &[0.0, 1.0]);
        assert!(f64::from(x[0]) < tree.threshold[0] && tree.threshold[0] < f64::from(x[1]));
    }
    assert_eq!(tree_of(Gini, &[-0.0, 0.0], &[0.0, 1.0]).left, [-1]);
}

#[test]
fn targets_with_a_large_offset_or_a_tiny_scale_split_once() {
    for (low, high) in [(1e9, 1e9 + 1.0), (0.0, 1e-8), (0.0, 1e-250), (-1e90, 1e90)] {
        let tree = tree_of(SquaredError, &[0.0, 1.0, 2.0, 3.0], &[low, low, high, high]);
        assert_eq!(tree.threshold, [1.5, -2.0, -2.0]);
        assert_eq!(tree.values[1..], [low, high]);
    }
}

#[test]
fn an_outlier_costs_the_other_targets_no_precision() {
    let problem = Problem::new(1, [0.0, 1.0, 2.0, 3.0, 4.0], [0.0, 0.0, 1.0, 1.0, 1e15]);
    let model = problem.fit_on_both(&Params::tree(SquaredError));
    assert_eq!((problem.predict(&model, CPU), model.nodes()), (problem.y, 5));
}

#[test]
fn missing_values_split_from_a_single_value() {
    let tree = tree_of(Gini, &[5.0, 5.0, 5.0, f32::NAN, f32::NAN], &[0.0, 0.0, 0.0, 1.0, 1.0]);
    assert_eq!(tree.threshold, [f64::INFINITY, -2.0, -2.0]);
    assert_eq!((tree.missing_left[0], tree.rows), (false, vec![5, 3, 2]));
}

#[test]
fn splits_that_gain_nothing_are_taken() {
    let xor = Problem::new(2, [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], [0.0, 1.0, 1.0, 0.0]);
    assert_eq!(xor.fit_on_both(&Params::tree(Gini)).nodes(), 7);
}

#[test]
fn equal_columns_share_the_importance() {
    for criterion in [Gini, SquaredError] {
        let one = Problem::random(&mut Rng::with_seed(0), &Kind::plain(criterion, 2), 40, 1);
        let twice: Vec<f32> = one.cells.iter().flat_map(|&cell| [cell; 2]).collect();
        let model =
            Problem::new(2, twice, one.y).fit_on_both(&Params::random_forest(criterion, 200));
        assert!(model.feature_importances().iter().all(|share| (share - 0.5).abs() < 0.07));
    }
}

#[test]
fn no_positive_weight_is_too_small_to_count() {
    let problem = Problem::new(1, [0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 0.0, 1.0]);
    let problem = Problem { weights: Some(vec![1.0, 1e-30, 0.5, 1e-300]), ..problem };
    let model = problem.fit(&Params::tree(Gini), effort(CPU, GPU));
    assert_eq!(accuracy(&problem, &model), 1.0);
}

#[test]
fn poisson_splits_off_an_outlier_and_leaves_no_child_of_zeros() {
    let problem = Problem::new(1, [0.0, 1.0, 2.0], [0.0, 1.0, 1e15]);
    let model = problem.fit(&Params::tree(Poisson), effort(CPU, GPU));
    assert_eq!(problem.predict(&model, CPU), [0.5, 0.5, 1e15]);
}

#[test]
fn a_monitor_can_stop_a_fit() {
    let problem = Problem::random(&mut Rng::with_seed(0), &Kind::plain(Gini, 2), 3000, 7);
    let stop = |progress: Progress| progress.total != 1_000_000;
    for device in [CPU, GPU] {
        let mut options = on(device);
        options.monitor = Some(&stop);
        options.batch = Some(1);
        let stopped =
            problem.try_fit(problem.x(), &Params::random_forest(Gini, 1_000_000), &options);
        assert!(matches!(stopped, Err(Error::Stopped)));
    }
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    fn says<T: std::fmt::Debug>(result: woodlot_tree::Result<T>, words: &str) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message:?} does not say {words:?}");
    }
    let problem = Problem::new(1, [0.0, 1.0], [-1.0, 1.0]);
    let x = problem.x();
    says(Matrix::from_rows(&[0u8; 5], 2), "5 cells");
    says(Matrix::from_sparse_rows(3, &[0, 2], &[1, 1], &[1.0, 1.0]), "must rise");
    says(Matrix::from_sparse_rows(3, &[0, 1, 1, 4], &[2, 0, 2, 1], &[1.0; 4]), "row 2");
    says(Matrix::from_sparse_rows(3, &[0, 1, 2], &[0, 3], &[1.0; 2]), "stay below 3");
    says(Matrix::from_sparse_rows(3, &[0, 1], &[1], &[f32::NAN]), "NaN");
    says(Dataset::regression(x, &[1.0]), "1 targets do not match 2 rows");
    says(Dataset::regression(x, &[1.0, f64::NAN]), "NaN at row 1");
    says(Dataset::classification(x, &[0, u32::MAX]), "limit");
    let weighted = |weights| Dataset::regression(x, &problem.y).unwrap().with_weights(weights);
    says(weighted(&[1.0, -1.0]), "negative");
    says(weighted(&[0.0, 0.0]), "every weight is zero");
    says(problem.try_fit(x, &Params::tree(Poisson), &on(CPU)), "negative");
    says(problem.try_fit(x, &Params::random_forest(SquaredError, 0), &on(CPU)), "trees");
    says("gpu".parse::<woodlot_tree::Device>().map_err(Into::into), "\"cuda:N\"");
    let model = problem.fit(&Params::tree(SquaredError), CPU);
    says(model.predict(&Matrix::from_rows(&[0u8; 2], 2).unwrap(), &on(CPU)), "2 features");
}

#[test]
fn balancing_many_outputs_is_refused_where_the_weights_cannot_be_held() {
    let cells: Vec<f32> = (0..100u8).map(f32::from).collect();
    let rare_rows = (0..200_000).map(|at| f64::from(at < 4 * 2000));
    let rare_everywhere =
        (0..200_000).map(|at| f64::from(((at / 2000 + at) % 100u32 / 4).saturating_sub(21)));
    let mut params = Params::random_forest(Gini, 2);
    params.forest.as_mut().unwrap().balance_classes = true;
    for y in [rare_rows.collect::<Vec<_>>(), rare_everywhere.collect()] {
        let problem = Problem::new(1, cells.clone(), y);
        let error = problem.try_fit(problem.x(), &params, &on(CPU)).unwrap_err();
        assert!(error.to_string().contains("2000 outputs"), "{error}");
    }
}

#[test]
fn a_result_too_large_for_memory_is_an_error() {
    let model = Problem::new(1, [0.0, 1.0], [0.0, 999_999.0]).fit(&Params::tree(Gini), CPU);
    let cell = 0f32;
    // SAFETY: with no strides, every row is the one cell.
    let x = unsafe { Matrix::from_raw(&raw const cell as usize, Dtype::F32, [1 << 36, 1], [0, 0]) };
    assert!(matches!(model.predict(&x, &on(CPU)), Err(Error::Memory { .. })));
}

#[test]
fn each_of_many_weighted_leaves_keeps_its_own_values() {
    let mut random = Rng::with_seed(0);
    let cells: Vec<f32> = (0..9000u16).map(f32::from).collect();
    let y: Vec<f64> = (0..2 * cells.len()).map(|_| random.f64()).collect();
    let weights = Some(cells.iter().map(|_| 0.5 + random.f64()).collect());
    let problem = Problem { weights, ..Problem::new(1, cells, y) };
    let model = problem.fit(&Params::tree(SquaredError), CPU);
    assert!(problem.predict(&model, CPU) == problem.y);
}
