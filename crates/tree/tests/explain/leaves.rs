//! What both devices tell besides predictions: leaves, out-of-bag values, swaps and quantiles.

use fastrand::Rng;
use woodlot_tree::Criterion::{Gini, SquaredError};
use woodlot_tree::{
    BoostParams, Dataset, Error, Loss, Matrix, Model, Options, Params, Quantiles, Result, boost,
    fit,
};

use crate::common::{CPU, GPU, Kind, Problem, Weights, effort, on};

/// The values, which must be the same on the CPU, on the GPU, and there in little memory.
fn on_both(work: impl Fn(&Options) -> Result<Vec<f64>>) -> Vec<f64> {
    let (mut tight, values) = (on(GPU), work(&on(CPU)).unwrap());
    tight.memory_limit = Some(1);
    let Err(Error::GpuMemory { needed, .. }) = work(&tight) else { panic!("one byte was enough") };
    tight.memory_limit = Some(needed + effort(30_000, 3_000_000));
    for options in [on(GPU), tight] {
        let others = work(&options).unwrap();
        assert_eq!(others.len(), values.len());
        assert!(values.iter().zip(others).all(|(a, b)| *a == b || a.is_nan() && b.is_nan()));
    }
    values
}

#[test]
fn leaves_and_out_of_bag_values_are_the_same_on_both_devices() {
    let weighted =
        Kind { outputs: 2, weights: Weights::Fractional, ..Kind::plain(SquaredError, 0) };
    for (kind, rows, features) in [(Kind::plain(Gini, 3), 2100, 7), (weighted, 100, 60)] {
        let problem =
            Problem::random(&mut Rng::with_seed(0), &kind, effort(rows, 30 * rows), features);
        let mut params = Params::random_forest(kind.criterion, 3);
        (params.categorical, params.max_depth) = (vec![1, 6], Some(6));
        let model = problem.fit(&params, CPU);
        let leaves = on_both(|options| Ok(model.apply_as(&problem.x(), options)?.values));
        let tables = [0, 1, 2].map(|tree| model.tree_table(tree).unwrap());
        for (leaves, values) in
            leaves.chunks(3).zip(problem.predict(&model, CPU).chunks(model.width()))
        {
            let first = |tree: usize| tables[tree].values[leaves[tree] as usize * model.width()];
            assert_eq!((first(0) + first(1) + first(2)) / 3.0, values[0]);
        }
        let values = problem.with_data(problem.x(), kind.classes > 0, |data| {
            on_both(|options| Ok(model.predict_out_of_bag(data, options)?.values))
        });
        assert!(values.iter().any(|own| own.is_nan()) && values.iter().any(|own| own.is_finite()));
    }
}

/// Compares the swaps with predictions for rows that really have those features swapped.
fn check_swaps(model: &Model, cells: &[f64], groups: &[u32], count: usize) {
    let others = Vec::from_iter(cells.chunks(groups.len()).rev().flatten().copied());
    let [x, other] = [cells, &others].map(|own| Matrix::from_rows(own, groups.len()).unwrap());
    let mut versions = Vec::new();
    for (own, other) in cells.chunks(groups.len()).zip(others.chunks(groups.len())) {
        for group in 0..count as u32 {
            versions.extend(
                (0..own.len()).map(|at| if groups[at] == group { other[at] } else { own[at] }),
            );
        }
    }
    let expected = model.predict(&Matrix::from_rows(&versions, groups.len()).unwrap(), &on(CPU));
    let (both, groups) = ([&x, &other], (groups, count));
    let values = on_both(|options| Ok(model.predict_swapped(both, groups, options)?.values));
    assert!(values == expected.unwrap().values);
    for device in [CPU, GPU].into_iter().filter(|_| !model.classes().is_empty()) {
        let classes = model.predict_swapped_classes(both, groups, &on(device)).unwrap().values;
        assert!(classes == model.most_likely(&values));
    }
}

#[test]
fn a_swap_predicts_what_the_swapped_rows_would() {
    for (features, count) in [(7, 5), (70, 70)] {
        let kind = Kind::plain(Gini, 3);
        let problem = Problem::random(&mut Rng::with_seed(1), &kind, effort(130, 5000), features);
        let mut params = Params::random_forest(Gini, 3);
        params.categorical = vec![1];
        let train = |data: &Dataset| boost(data, &BoostParams::histogram(Loss::Log, 2), &on(CPU));
        let booster = problem.with_data(problem.x(), true, train).unwrap().model;
        let cells = Vec::from_iter(problem.cells.iter().map(|&cell| f64::from(cell)));
        let groups =
            Vec::from_iter((0..features as u32).map(|at| (features as u32 - 1 - at) % (count + 1)));
        for model in [problem.fit(&params, CPU), booster] {
            check_swaps(&model, &cells, &groups, count as usize);
        }
    }
    let cells =
        Vec::from_iter((0..200).flat_map(|row| [f64::from(row % 3), 1.7e9 + f64::from(row)]));
    let y = Vec::from_iter((0..200).map(|row| f64::from(row).sin()));
    let data = Dataset::regression(Matrix::from_rows(&cells, 2).unwrap(), &y).unwrap();
    let wide = fit(&data, &Params::tree(SquaredError), &on(CPU)).unwrap().model;
    assert_eq!(wide.wide_features(), [1]);
    check_swaps(&wide, &cells, &[0, 1], 2);
}

#[test]
fn quantiles_are_those_of_the_leaves_targets_on_both_devices_and_from_a_file() {
    // The leaves are the two values of the feature, and their targets are spread evenly.
    let cells = Vec::from_iter((0..2000).map(|row| (row % 2) as f32));
    let y = Vec::from_iter((0..2000).map(|row| f64::from(row) / 2000.0 + f64::from(row % 2 * 10)));
    let data = Dataset::regression(Matrix::from_rows(&cells, 1).unwrap(), &y).unwrap();
    let model = fit(&data, &Params::random_forest(SquaredError, 60), &on(CPU)).unwrap().model;
    let (x, quantiles) = (
        Matrix::from_rows(&[0.0f32, 1.0], 1).unwrap(),
        Quantiles::new(&model, &data, &on(CPU)).unwrap(),
    );
    let bytes = quantiles.to_model().unwrap().to_bytes().unwrap();
    let loaded = Model::from_bytes(&bytes).unwrap();
    let again = Quantiles::of(&loaded).unwrap().unwrap();
    let both = |own: &Quantiles| {
        let shares = on_both(|options| Ok(own.predict(&x, &[0.1, 0.5, 0.9], options)?.values));
        [shares, on_both(|options| Ok(own.predict_interval(&x, 0.8, options)?.values))].concat()
    };
    let (values, expected) =
        (both(&quantiles), [0.1, 0.5, 0.9, 10.1, 10.5, 10.9, 0.1, 0.9, 10.1, 10.9]);
    assert!(values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.04), "{values:?}");
    assert_eq!(values, both(&again));
    assert!(Quantiles::of(&Model::joined(&[&loaded, &loaded]).unwrap()).unwrap().is_none());

    let mut damaged = loaded.clone();
    damaged.metadata.sections.get_mut("quantiles").unwrap().truncate(64);
    assert!(Quantiles::of(&damaged).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn quantiles_found_on_a_gpu_are_the_same() {
    let kind = Kind { weights: Weights::Whole, ..Kind::plain(SquaredError, 0) };
    let problem = Problem::random(&mut Rng::with_seed(0), &kind, effort(300, 100_000), 5);
    let mut params = Params::random_forest(SquaredError, 4);
    params.min_samples_leaf = 5;
    let model = problem.fit(&params, CPU);
    let [first, second] = [CPU, GPU].map(|device| {
        let quantiles =
            problem.with_data(problem.x(), false, |data| Quantiles::new(&model, data, &on(device)));
        quantiles.unwrap().to_model().unwrap().to_bytes().unwrap()
    });
    assert!(first == second);
}
