//! Gradient boosting: against a brute-force oracle, on both devices, and at the edges of its numbers.

mod common;
#[path = "boosting/devices.rs"]
mod devices;
#[path = "boosting/numbers.rs"]
mod numbers;
#[path = "boosting/oracle.rs"]
mod oracle;

use std::cell::Cell;

use common::{CPU, GPU, Kind, Problem, Weights, on};
use fastrand::Rng;
use woodlot_tree::Criterion::{Gini, Poisson, SquaredError};
use woodlot_tree::{
    BoostParams, Dataset, EarlyStopping, Error, Extras, Loss, Matrix, Model, Options, boost,
    boost_with, held_out,
};

/// A problem that suits `loss`.
fn problem(seed: u64, loss: Loss, classes: u32, weights: Weights, shape: [usize; 2]) -> Problem {
    let criterion = match loss {
        Loss::Log | Loss::Exponential => Gini,
        Loss::Poisson | Loss::Gamma => Poisson,
        _ => SquaredError,
    };
    let kind = Kind { weights, ..Kind::plain(criterion, classes) };
    let mut problem = Problem::random(&mut Rng::with_seed(seed), &kind, shape[0], shape[1]);
    if loss == Loss::Gamma {
        problem.y.iter_mut().for_each(|y| *y += 0.1);
    }
    problem
}

fn try_boost(
    problem: &Problem,
    params: &BoostParams,
    extras: &Extras,
    options: &Options,
) -> woodlot_tree::Result<Model> {
    problem.with_data(problem.x(), params.loss.classifies(), |data| {
        Ok(boost_with(data, params, extras, options)?.model)
    })
}

fn boosted(problem: &Problem, params: &BoostParams) -> Model {
    try_boost(problem, params, &Extras::default(), &on(CPU)).unwrap()
}

fn scores(problem: &Problem, model: &Model) -> Vec<f64> {
    model.predict_scores(&problem.x(), &on(CPU)).unwrap().values
}

fn both_methods(loss: Loss, rounds: usize) -> [BoostParams; 2] {
    [BoostParams::histogram(loss, rounds), BoostParams::exact(loss, rounds)]
}

#[test]
fn exact_rounds_that_look_at_few_cells_are_the_first_of_many_that_pay_for_ranks() {
    let problem = problem(3, Loss::SquaredError, 0, Weights::None, [300, 40]);
    let with_rounds = |rounds| {
        let mut params = BoostParams::exact(Loss::SquaredError, rounds);
        params.tree.max_features = woodlot_tree::MaxFeatures::Count(1);
        boosted(&problem, &params)
    };
    let many = with_rounds(60);
    for rounds in [2, 10] {
        let first = many.with_rounds(0..rounds).unwrap();
        assert_eq!(scores(&problem, &with_rounds(rounds)), scores(&problem, &first));
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for (loss, classes) in [(Loss::Log, 2), (Loss::Log, 3), (Loss::Quantile(0.8), 0)] {
        let problem = problem(1, loss, classes, Weights::Fractional, [30_000, 9]);
        for mut params in both_methods(loss, 2) {
            (params.subsample, params.validation_fraction) = (0.8, Some(0.1));
            let [one, several] = [1, 5].map(|threads| {
                let mut options = on(CPU);
                options.threads = Some(threads);
                try_boost(&problem, &params, &Extras::default(), &options).unwrap().to_bytes()
            });
            assert!(one.unwrap() == several.unwrap(), "{params:?}");
        }
    }
}

#[test]
fn going_on_from_an_earlier_booster_gives_the_booster_trained_at_once() {
    let problem = problem(2, Loss::Log, 3, Weights::Whole, [600, 7]);
    for mut params in both_methods(Loss::Log, 3) {
        (params.subsample, params.validation_fraction) = (0.7, Some(0.2));
        params.tree.categorical = vec![5];
        let earlier = Model::from_bytes(&boosted(&problem, &params).to_bytes().unwrap()).unwrap();
        let mut extras = Extras::default();
        (extras.earlier, params.rounds) = (Some(&earlier), 7);
        let (later, whole) =
            (try_boost(&problem, &params, &extras, &on(CPU)).unwrap(), boosted(&problem, &params));
        assert!(later.to_bytes().unwrap() == whole.to_bytes().unwrap());
        assert_eq!(whole.with_rounds(0..3).unwrap().fingerprint(), earlier.fingerprint());
        assert_eq!((whole.rounds(), whole.trees(), whole.classes()), (7, 21, &[3][..]));

        let mut sum = vec![0.0; 3 * problem.rows()];
        for round in 0..7 {
            let part = scores(&problem, &whole.with_rounds(round..round + 1).unwrap());
            sum.iter_mut().zip(part).for_each(|(sum, own)| *sum += own);
        }
        assert_eq!(whole.predict_from_scores(&sum).unwrap(), problem.predict(&whole, CPU));
    }
}

#[test]
fn the_history_has_the_loss_of_the_rows_that_were_held_out_and_training_stops_by_it() {
    let problem = problem(3, Loss::Log, 2, Weights::None, [500, 7]);
    let labels: Vec<u32> = problem.y.iter().map(|&y| y as u32).collect();
    let is_held = held_out(500, &labels, 0.2, 0).unwrap();
    let ones = |rows: &mut dyn Iterator<Item = usize>| rows.map(|row| problem.y[row]).sum::<f64>();
    let held = || (0..500).filter(|&row| is_held[row]);
    assert_eq!(held().count(), 100);
    assert!((ones(&mut held()) - ones(&mut (0..500)) / 5.0).abs() < 1.0);
    for (mut params, factor) in both_methods(Loss::Log, 400).into_iter().zip([1.0, 2.0]) {
        (params.validation_fraction, params.learning_rate) = (Some(0.2), 0.5);
        params.early_stopping = Some(EarlyStopping::default());
        let model = boosted(&problem, &params);
        let (losses, chances) =
            (&model.history().unwrap().validation, problem.predict(&model, CPU));
        let loss = held().map(|row| -chances[2 * row + labels[row] as usize].ln()).sum::<f64>();
        assert!((10..100).contains(&model.rounds()) && losses.len() == model.rounds() + 1);
        assert!((losses[model.rounds()] - factor * loss / 100.0).abs() < 1e-12);
    }
}

#[test]
fn a_subset_of_rows_gives_the_booster_of_those_rows_alone() {
    let whole = problem(4, Loss::SquaredError, 0, Weights::None, [900, 7]);
    let rows: Vec<u32> = (0..900).filter(|row| row % 3 != 1).collect();
    let cells = rows.iter().flat_map(|&row| &whole.cells[7 * row as usize..][..7]).copied();
    let y: Vec<f64> = rows.iter().map(|&row| whole.y[row as usize]).collect();
    let alone = Problem::new(7, cells.collect::<Vec<_>>(), y);
    for mut params in both_methods(Loss::SquaredError, 4) {
        (params.subsample, params.validation_fraction) = (0.6, Some(0.1));
        let data = Dataset::regression(whole.x(), &whole.y).unwrap().with_rows(&rows).unwrap();
        let part = boost(&data, &params, &on(CPU)).unwrap().model;
        assert_eq!(part.fingerprint(), boosted(&alone, &params).fingerprint());
    }
}

#[test]
fn monotonic_constraints_hold_for_every_loss() {
    for loss in [Loss::SquaredError, Loss::AbsoluteError, Loss::Quantile(0.2), Loss::Log] {
        let mut problem = problem(5, loss, 2, Weights::None, [800, 3]);
        let mut params = BoostParams::histogram(loss, 20);
        (params.tree.monotonic, params.tree.min_samples_leaf) = (vec![1, 0, 0], 3);
        let model = boosted(&problem, &params);
        let along: Vec<Vec<f64>> = (-20..20)
            .map(|step| {
                problem.cells.iter_mut().step_by(3).for_each(|cell| *cell = step as f32 / 10.0);
                scores(&problem, &model)
            })
            .collect();
        assert!(along.windows(2).all(|two| two[0].iter().zip(&two[1]).all(|(a, b)| a <= b)));
        assert!(along[0] != along[39], "{loss:?}");
    }
}

#[test]
fn the_caller_can_stop_after_any_round_or_at_once() {
    let problem = problem(6, Loss::SquaredError, 0, Weights::None, [300, 7]);
    for mut params in both_methods(Loss::SquaredError, 1_000_000) {
        let (mut extras, goes_on) = (Extras::default(), |model: &Model| model.rounds() < 3);
        extras.after_round = Some(&goes_on);
        assert_eq!(try_boost(&problem, &params, &extras, &on(CPU)).unwrap().rounds(), 3);

        let (mut options, seen) = (on(CPU), Cell::new(None));
        let monitor = |progress: woodlot_tree::Progress| {
            seen.set(progress.validation_loss());
            seen.get().is_none()
        };
        options.monitor = Some(&monitor);
        params.validation_fraction = Some(0.1);
        let stopped = try_boost(&problem, &params, &Extras::default(), &options);
        assert!(matches!(stopped, Err(Error::Stopped)) && seen.get().unwrap() > 0.0);
    }
}

#[test]
fn what_cannot_be_boosted_is_refused_by_name() {
    let problem = problem(7, Loss::Log, 3, Weights::None, [400, 7]);
    type Change = fn(&mut BoostParams);
    let cases: [(Change, &str); 9] = [
        (|params| params.loss = Loss::Huber(0.9), "needs exact splits"),
        (|params| params.loss = Loss::Exponential, "n_classes=3"),
        (|params| params.loss = Loss::Gamma, "strictly positive"),
        (|params| params.tree.ccp_alpha = 0.1, "ccp_alpha needs exact splits"),
        (|params| params.tree.monotonic = vec![1; 7], "multiclass"),
        (|params| params.tree.categorical = vec![0], "cardinality <= 255"),
        (|params| params.histogram.as_mut().unwrap().interactions = vec![vec![7]], "below 7"),
        (|params| params.validation_fraction = Some(0.999), "too few to train on"),
        (
            |params| (params.loss, params.learning_rate) = (Loss::SquaredError, 1e60),
            "without bound",
        ),
    ];
    for (change, words) in cases {
        let mut params = BoostParams::histogram(Loss::Log, 9);
        change(&mut params);
        let error = try_boost(&problem, &params, &Extras::default(), &on(CPU)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    let model = boosted(&problem, &BoostParams::histogram(Loss::Log, 1));
    assert!(Model::joined(&[&model, &model]).is_err() && model.with_rounds(1..2).is_err());
    let infinite = Matrix::from_rows(&[f32::INFINITY; 7], 7).unwrap();
    assert!(model.predict(&infinite, &on(GPU)).is_ok());
    let exact = boosted(&problem, &BoostParams::exact(Loss::Log, 1));
    assert!(exact.predict(&infinite, &on(GPU)).is_err());
}
