//! The CPU builder against the definitions. `devices` holds the GPU to the same models.

mod common;
#[path = "exact/screen.rs"]
mod screen;
#[path = "exact/sparse.rs"]
mod sparse;
#[path = "exact/unranked.rs"]
mod unranked;

use common::{CPU, Kind, Problem, Weights, on, oracle, random_params};
use fastrand::Rng;
use woodlot_tree::{Bootstrap, Criterion, MaxFeatures, Model, Params, Splitter};

/// Calls `test` with a few random problems of up to `rows` rows for each kind that is `wanted`.
fn for_problems(rows: usize, wanted: impl Fn(&Kind) -> bool, test: impl Fn(Problem, Params)) {
    let mut random = Rng::with_seed(rows as u64);
    for kind in Kind::all().iter().filter(|kind| wanted(kind)) {
        for _ in 0..6 {
            let (rows, features) = (random.usize(1..=rows), random.usize(1..9));
            let problem = Problem::random(&mut random, kind, rows, features);
            test(problem, random_params(&mut random, kind, features));
        }
    }
}

fn as_forest(tree: &Params, trees: usize) -> Params {
    let mut params = tree.clone();
    params.forest = Params::random_forest(tree.criterion, trees).forest;
    params
}

/// The first tree's splits, and the rows and weight in each node.
type Splits = (Vec<i64>, Vec<u64>, Vec<bool>, Vec<f64>);

fn splits(model: &Model) -> Splits {
    let tree = model.tree_table(0).unwrap();
    let thresholds: Vec<u64> = tree.threshold.iter().map(|at| at.to_bits()).collect();
    let counts = tree.rows.iter().map(|&rows| f64::from(rows)).chain(tree.weight).collect();
    (tree.feature, thresholds, tree.missing_left, counts)
}

/// Those of a fit that ranks the matrix and scores every cut. One with a categorical feature does, and
/// feature 4 is constant. One with monotonic constraints is never screened, even if all are 0.
fn plain_splits(problem: &Problem, params: &Params) -> Splits {
    let mut params = params.clone();
    match problem.features {
        ..=4 => params.monotonic = vec![0; problem.features],
        _ => params.categorical = vec![4],
    }
    splits(&problem.fit(&params, CPU))
}

#[test]
fn every_split_is_the_best_that_the_limits_allow() {
    for_problems(
        70,
        |_| true,
        |problem, params| {
            oracle::check(&problem, &params, &problem.fit(&params, CPU));
        },
    );
}

#[test]
fn bounds_on_the_scores_of_many_outputs_hide_no_better_cut() {
    let mut random = Rng::with_seed(0);
    for kind in Kind::all().into_iter().filter(|kind| kind.outputs > 1) {
        let kind = Kind { outputs: random.usize(3..10), ..kind };
        let (problem, params) =
            (Problem::random(&mut random, &kind, 100, 4), Params::tree(kind.criterion));
        oracle::check(&problem, &params, &problem.fit(&params, CPU));
    }
}

#[test]
fn a_few_heavy_rows_can_pull_a_median_across_all_the_others() {
    let (mut random, kind) = (Rng::with_seed(0), Kind::plain(Criterion::AbsoluteError, 0));
    let mut problem = Problem::random(&mut random, &kind, 400, 3);
    let weight = |&y: &f64| if y.abs() > 3.0 && random.bool() { 1000.0 } else { 1.0 };
    problem.weights = Some(problem.y.iter().map(weight).collect());
    let mut params = Params::tree(kind.criterion);
    params.max_depth = Some(3);
    oracle::check(&problem, &params, &problem.fit(&params, CPU));
}

#[test]
fn a_median_that_jumps_between_far_rows_is_found() {
    // The targets take turns at 0 and 10, until both rise by 100.
    let y = Vec::from_iter(
        (0..40_000).map(|row| f64::from(row % 2 * 10 + 100 * i32::from(row >= 30_001))),
    );
    let problem = Problem::new(1, Vec::from_iter((0..40_000).map(|row| row as f32)), y);
    let mut params = Params::tree(Criterion::AbsoluteError);
    params.max_depth = Some(1);
    assert_eq!(problem.fit(&params, CPU).tree_table(0).unwrap().threshold[0], 30_000.5);
}

#[test]
fn whole_weights_act_as_repeated_rows() {
    for_problems(
        200,
        |kind| kind.weights == Weights::Whole,
        |problem, mut params| {
            (params.min_samples_leaf, params.min_samples_split) = (1, 2);
            let mut repeated = Problem { features: problem.features, ..Problem::default() };
            let rows = problem.cells.chunks(problem.features);
            let targets = problem.y.chunks(problem.y.len() / problem.rows());
            for ((row, y), &weight) in rows.zip(targets).zip(problem.weights.iter().flatten()) {
                repeated.cells.extend(row.repeat(weight as usize));
                repeated.y.extend(y.repeat(weight as usize));
            }
            let models = [&problem, &repeated].map(|problem| problem.fit(&params, CPU));
            // A class that only rows of no weight had is lost, and can change the way to a score.
            if models[0].classes() == models[1].classes() {
                let [a, b] = models.map(|model| model.tree_table(0).unwrap());
                assert_eq!((a.feature, a.threshold, a.values), (b.feature, b.threshold, b.values));
            }
        },
    );
}

#[test]
fn a_forests_tree_is_the_single_tree_with_its_seed_and_counts() {
    for_problems(
        150,
        |_| true,
        |problem, mut params| {
            let (rows, mut forest) = (problem.rows(), as_forest(&params, 2));
            // Few draws are sorted, and not counted.
            let draws = if params.seed % 2 == 0 { rows } else { 1 + rows / 30 };
            forest.forest.as_mut().unwrap().max_samples = Some(draws).filter(|&draws| draws < rows);
            let forest = problem.fit(&forest, CPU);
            params.seed = forest.seeds()[1];
            let mut counts = vec![0.0; rows];
            let bootstrap = Bootstrap::new(rows, draws, problem.weights.as_deref()).unwrap();
            bootstrap.draw(params.seed).for_each(|row| counts[row as usize] += 1.0);
            let single = Problem { weights: Some(counts), ..problem }.fit(&params, CPU);
            assert_eq!(single.fingerprint(), forest.tree(1).unwrap().fingerprint());
        },
    );
}

#[test]
fn a_forest_grown_in_parts_is_the_forest_grown_at_once() {
    let problem = Problem::random(&mut Rng::with_seed(0), &Kind::plain(Criterion::Gini, 3), 200, 7);
    let part = |first_tree, trees| {
        let mut params = Params::random_forest(Criterion::Gini, trees);
        params.forest.as_mut().unwrap().first_tree = first_tree;
        problem.fit(&params, CPU)
    };
    let joined = Model::joined(&[&part(0, 3), &part(3, 4)]).unwrap();
    assert_eq!(joined.to_bytes().unwrap(), part(0, 7).to_bytes().unwrap());
    let without_bootstrap = problem.fit(&Params::extra_trees(Criterion::Gini, 1), CPU);
    assert!(Model::joined(&[&joined, &without_bootstrap]).is_err());
}

#[test]
fn the_number_of_threads_changes_nothing() {
    for criterion in [Criterion::Gini, Criterion::SquaredError] {
        let problem =
            Problem::random(&mut Rng::with_seed(1), &Kind::plain(criterion, 4), 20_000, 7);
        for params in [Params::tree(criterion), Params::random_forest(criterion, 3)] {
            let [one, two, seven] = [1, 2, 7].map(|threads| {
                let mut options = on(CPU);
                options.threads = Some(threads);
                let model = problem.try_fit(problem.x(), &params, &options).unwrap();
                (model.to_bytes().unwrap(), model.predict(&problem.x(), &options).unwrap().values)
            });
            assert!(one == two && one == seven);
        }
    }
}

#[test]
fn predictions_keep_to_monotonic_constraints() {
    for_problems(
        200,
        |kind| kind.monotonic,
        |mut problem, mut params| {
            params.ccp_alpha = (params.seed % 2) as f64 * 0.002;
            let model = problem.fit(&as_forest(&params, 3), CPU);
            let (sign, width) = (f64::from(params.monotonic[0]), model.width());
            let before = problem.predict(&model, CPU);
            problem.cells.iter_mut().step_by(problem.features).for_each(|x| *x += 0.7);
            let moves = problem.predict(&model, CPU).into_iter().zip(before).map(|(a, b)| a - b);
            assert!(moves.skip(width - 1).step_by(width).all(|rise| rise * sign >= 0.0));
        },
    );
}

#[test]
fn pruning_leaves_the_cheapest_subtree() {
    for_problems(
        120,
        |kind| kind.splitter == Splitter::Best,
        |problem, mut params| {
            let whole = problem.fit(&params, CPU);
            let (tree, path) = (whole.tree_table(0).unwrap(), whole.pruning_path(0).unwrap());
            assert!(path.alphas.is_sorted());
            params.ccp_alpha = path.alphas[path.alphas.len() / 2] + 1e-7;
            let as_leaf = |t: &woodlot_tree::TreeTable, node: usize| {
                t.weight[node] / t.weight[0] * t.impurity[node] + params.ccp_alpha
            };
            let mut least: Vec<f64> =
                (0..tree.left.len()).map(|node| as_leaf(&tree, node)).collect();
            for node in (0..least.len()).rev().filter(|&node| tree.left[node] >= 0) {
                let split = least[tree.left[node] as usize] + least[tree.right[node] as usize];
                least[node] = least[node].min(split);
            }
            let pruned = problem.fit(&params, CPU).tree_table(0).unwrap();
            let leaves = (0..pruned.left.len()).filter(|&node| pruned.left[node] < 0);
            let cost: f64 = leaves.map(|node| as_leaf(&pruned, node)).sum();
            assert!((cost - least[0]).abs() < 1e-9, "{cost} should be {}", least[0]);
        },
    );
}

#[test]
fn skipping_constant_features_searches_as_many_that_vary() {
    // Two of 70 features vary, and only the last tells the classes apart.
    let cell = |at: usize| match at % 70 {
        3 => (at / 140 % 5) as f32,
        69 => (at / 70 % 2) as f32,
        _ => 0.0,
    };
    let cells: Vec<f32> = (0..70 * 40).map(cell).collect();
    let problem = Problem::new(70, cells, [0.0, 1.0].repeat(20));
    let mut params = Params::random_forest(Criterion::Gini, 30);
    params.max_features = MaxFeatures::Count(2);
    assert!(problem.fit(&params, CPU).nodes() > 3 * 30);
    params.skip_constant_features = true;
    assert_eq!(problem.fit(&params, CPU).nodes(), 3 * 30);
}

#[test]
fn leaves_paths_and_out_of_bag_rows_follow_the_table() {
    let kind = Kind::plain(Criterion::SquaredError, 0);
    let problem = Problem::random(&mut Rng::with_seed(2), &kind, 300, 7);
    let model = problem.fit(&Params::random_forest(kind.criterion, 4), CPU);
    let leaves = model.apply(&problem.x(), &on(CPU)).unwrap();
    let paths = model.decision_paths(&problem.x(), &on(CPU)).unwrap();
    let out_of_bag = problem
        .with_data(problem.x(), false, |data| model.predict_out_of_bag(data, &on(CPU)))
        .unwrap()
        .values;
    let tables: Vec<_> = (0..4).map(|tree| model.tree_table(tree).unwrap()).collect();
    let bootstrap = Bootstrap::new(300, 300, None).unwrap();
    for (row, cells) in problem.cells.chunks(7).enumerate() {
        let (mut passed, mut unseen) = (Vec::new(), Vec::new());
        for (index, tree) in tables.iter().enumerate() {
            let mut node = 0;
            passed.push(paths.roots[index]);
            while tree.left[node] >= 0 {
                let x = f64::from(cells[tree.feature[node] as usize]);
                let left =
                    if x.is_nan() { tree.missing_left[node] } else { x <= tree.threshold[node] };
                node = if left { tree.left[node] } else { tree.right[node] } as usize;
                passed.push(paths.roots[index] + node);
            }
            assert_eq!(leaves[row * 4 + index] as usize, node);
            if bootstrap.draw(model.seeds()[index]).all(|drawn| drawn as usize != row) {
                unseen.push(tree.values[node]);
            }
        }
        assert_eq!(paths.nodes[paths.offsets[row]..paths.offsets[row + 1]], passed);
        let mean = unseen.iter().sum::<f64>() / unseen.len() as f64;
        assert!(out_of_bag[row] == mean || (mean.is_nan() && out_of_bag[row].is_nan()));
    }
}

#[test]
fn a_tree_that_learns_a_feature_by_heart_cuts_between_all_its_values() {
    // Either side of the fewest rows and the most values that are ranked by hashing.
    for (rows, values) in [(4095, 300), (4096, 300), (9000, 8191), (9000, 8192)] {
        let value = |row: usize| (row * 7919 % values) as f32 - 100.0;
        let mut cells: Vec<f32> = (0..rows).map(value).collect();
        (cells[rows - 1], cells[rows - 2]) = (f32::NAN, -0.0);
        let y: Vec<f64> = cells.iter().map(|&x| f64::from(x.min(1e4))).collect();
        let model = Problem::new(1, cells, y).fit(&Params::tree(Criterion::SquaredError), CPU);
        let tree = model.tree_table(0).unwrap();
        let splits = (0..tree.left.len()).filter(|&node| tree.left[node] >= 0);
        let mut thresholds: Vec<f64> = splits.map(|node| tree.threshold[node]).collect();
        thresholds.sort_by(f64::total_cmp);
        let halfway = (1..values).map(|value| value as f64 - 100.5);
        assert_eq!(thresholds, halfway.chain([f64::INFINITY]).collect::<Vec<_>>());
    }
}
