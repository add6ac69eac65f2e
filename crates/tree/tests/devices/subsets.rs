//! Subset splits on categorical features.

use woodlot_tree::{Dataset, Launch, Model, fit};

use super::*;

/// Each has kernels of its own to compile, so the emulated device takes only a few.
fn kinds() -> Vec<Kind> {
    let many = Kind { weights: Weights::Fractional, outputs: 2, ..CLASSES };
    let mut kinds =
        effort(vec![VALUES, many, Kind { splitter: Splitter::Random, ..BINARY }], Kind::all());
    let is_plain = |kind: &Kind| {
        kind.weights != Weights::Whole && !(kind.monotonic && kind.weights == Weights::None)
    };
    kinds.retain(|kind| kind.criterion != AbsoluteError && is_plain(kind));
    kinds
}

/// Features 1, 4 and 5 are few-valued, constant and few-valued with NaN; 6 has up to 700 values.
/// They are shuffled, so that their order says nothing, and some are fractions or negative.
fn problem(random: &mut Rng, kind: &Kind, rows: usize, categorical: &[u32]) -> (Problem, Params) {
    let mut problem = Problem::random(random, kind, rows, 7);
    for row in problem.cells.chunks_mut(7) {
        row[1] = [3.0, 0.0, 63.0, 7.0, 1.0][(row[1] + 2.0) as usize];
        row[5] = (row[5] * 7.0) % 5.0 * 40.5 + 0.0;
    }
    let mut params = random_params(random, kind, 7);
    params.categorical = categorical.into();
    if kind.monotonic {
        categorical.iter().for_each(|&feature| params.monotonic[feature as usize] = 0);
    }
    (problem, params)
}

#[test]
fn each_split_is_the_best_of_all_subsets() {
    for (seed, kind) in
        Kind::all().iter().enumerate().filter(|own| own.1.criterion != AbsoluteError)
    {
        let random = &mut Rng::with_seed(seed as u64);
        for round in 0..8 {
            let rows = random.usize(2..80);
            let (mut problem, params) = problem(random, kind, rows, &[1, 4, 5]);
            if kind.criterion == Poisson && round % 2 == 0 {
                problem.y.iter_mut().for_each(|y| *y += 0.5);
            }
            oracle::check(&problem, &params, &problem.fit(&params, CPU));
        }
    }
}

#[test]
fn both_devices_give_the_same_trees_and_predictions() {
    use rayon::prelude::*;
    kinds().par_iter().enumerate().for_each(|(seed, kind)| {
        let random = &mut Rng::with_seed(seed as u64);
        for (rows, depth) in
            [(40, None), (effort(300, 3000), None), (effort(5000, 60_000), effort(Some(2), None))]
        {
            let (problem, mut params) = problem(random, kind, rows, &[1, 4, 5, 6]);
            params.max_depth = depth.or(params.max_depth);
            problem.fit_on_both(&forest_of(params, effort(2, 5)));
        }
    });
}

#[test]
fn a_model_survives_pruning_and_its_file() {
    let (problem, _) = problem(&mut Rng::with_seed(0), &VALUES, 500, &[]);
    let mut params = Params::tree(SquaredError);
    params.categorical = vec![1, 5, 6];
    let whole = problem.fit(&params, CPU);
    assert_eq!(problem.predict(&whole, CPU), problem.y);
    params.ccp_alpha = 0.02;
    let pruned = problem.fit(&params, CPU);
    assert!(pruned.has_subsets() && pruned.nodes() < whole.nodes() / 2);
    for model in [whole, pruned] {
        let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(loaded.fingerprint(), model.fingerprint());
        assert_eq!(problem.predict(&loaded, CPU), problem.predict(&model, CPU));
        // Each leaf is reached by the rows that it was grown on.
        let (table, leaves) =
            (loaded.tree_table(0).unwrap(), loaded.apply(&problem.x(), &on(CPU)).unwrap());
        let rows_in = |leaf: u32| leaves.iter().filter(|&&own| own == leaf).count() as u32;
        assert!(leaves.iter().all(|&leaf| table.rows[leaf as usize] == rows_in(leaf)));
    }
}

#[test]
fn an_unseen_category_goes_the_way_of_a_missing_value() {
    for scale in [1.0, 1000.0] {
        let x = [0.0, 1.0, 2.0, 3.0, 3.0, 3.0, f32::NAN].map(|own| own * scale);
        let problem = Problem::new(1, x, [9.0, 0.0, 9.0, 0.0, 0.0, 0.0, 9.0]);
        let mut params = Params::tree(SquaredError);
        params.categorical = vec![0];
        let model = problem.fit(&params, CPU);
        assert_eq!(model.tree_table(0).unwrap().subsets[&0], [scale, 3.0 * scale]);
        let new = Problem::new(1, [scale, -0.0, 1.5, -1.0, 4.0, 65.0, 1e30, f32::NAN], []);
        for device in [CPU, GPU] {
            assert_eq!(new.predict(&model, device), [0.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0]);
        }
    }
}

#[test]
fn many_classes_that_the_categories_settle_take_the_fewest_splits() {
    let (x, y): (Vec<_>, Vec<_>) =
        (0..900).map(|row| ((row % 300) as f32, f64::from(row % 300 * 7 % 6))).unzip();
    let mut params = Params::tree(Gini);
    params.categorical = vec![0];
    assert_eq!(Problem::new(1, x, y).fit(&params, CPU).nodes(), 2 * 6 - 1);
}

#[test]
fn what_cannot_be_split_by_subsets_is_refused() {
    let x = Matrix::from_rows(&[1i64 << 40, 1, (1 << 40) + 1, 2], 2).unwrap();
    let data = Dataset::regression(x, &[1.0, 2.0]).unwrap();
    let refusal = |change: fn(&mut Params), launch| {
        let (mut params, mut options) = (Params::tree(SquaredError), on(CPU));
        (params.categorical, options.launch) = (vec![1], launch);
        change(&mut params);
        fit(&data, &params, &options).unwrap_err().to_string()
    };
    assert!(refusal(|own| own.categorical = vec![0], Launch::Auto).contains("float32 would merge"));
    assert!(refusal(|own| own.categorical = vec![2], Launch::Auto).contains("below 2"));
    assert!(refusal(|own| own.criterion = AbsoluteError, Launch::Auto).contains("absolute_error"));
    assert!(refusal(|own| own.monotonic = vec![0, 1], Launch::Auto).contains("monotonic"));
    assert!(refusal(|_| (), Launch::Device).contains("launch"));
}
