//! The models that a search takes from larger ones, against their own fits.

use fastrand::Rng;
use woodlot_tree::{BoostParams, Criterion, Dataset, EarlyStopping, Loss, Params, boost};

use crate::common::{CPU, Kind, Problem, Weights, on, random_params};

#[test]
fn a_part_is_the_model_that_a_fit_would_grow() {
    let mut cut = 0;
    for (kind, seed) in Kind::all().iter().cycle().zip(0..600) {
        let random = &mut Rng::with_seed(seed);
        let problem = Problem::random(random, kind, 120, 7);
        let mut whole = random_params(random, kind, 7);
        whole.forest = Params::random_forest(kind.criterion, 3).forest.filter(|_| random.bool());
        whole.ccp_alpha = if random.u8(..5) == 0 { 1e-3 } else { 0.0 };
        if random.u8(..4) == 0 && !kind.monotonic && kind.criterion != Criterion::AbsoluteError {
            whole.categorical = vec![1, 6];
        }
        let mut params = whole.clone();
        for _ in 0..random.u8(1..4) {
            match random.u8(..6) {
                0 => params.max_depth = Some(random.usize(1..7)),
                1 => params.min_samples_split += random.usize(1..30),
                2 => params.min_impurity_decrease += random.f64() / 50.0,
                3 => params.max_leaf_nodes = params.max_leaf_nodes.map(|own| random.usize(2..=own)),
                4 => params.ccp_alpha += random.f64() / 50.0,
                _ => params.forest.iter_mut().for_each(|forest| forest.trees = 2),
            }
        }
        let (larger, grown) = (problem.fit(&whole, CPU), problem.fit(&params, CPU));
        let part = larger.part(&params, &on(CPU)).unwrap();
        assert_eq!(part.is_some(), whole.contains(&params));
        let Some(part) = part else { continue };
        cut += usize::from(part.nodes() < larger.nodes());
        let context = format!("seed {seed}: {params:?} of {whole:?}");
        let leaves = [&part, &grown].map(|own| own.apply(&problem.x(), &on(CPU)).unwrap());
        assert!(leaves[0] == leaves[1], "{context}");
        let [own, expected] = [&part, &grown].map(|own| problem.predict(own, CPU));
        assert!(own.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{context}");
        if kind.criterion.classifies()
            && kind.weights != Weights::Fractional
            && params.ccp_alpha == 0.0
        {
            assert_eq!(part.fingerprint(), grown.fingerprint(), "{context}");
        }
    }
    assert!(cut > 200, "{cut}");
}

#[test]
fn a_booster_of_fewer_rounds_stops_where_its_own_fit_would() {
    let problem = Problem::random(&mut Rng::with_seed(0), &Kind::plain(Criterion::Gini, 3), 300, 5);
    for mut params in [BoostParams::histogram(Loss::Log, 200), BoostParams::exact(Loss::Log, 200)] {
        params.early_stopping = Some(EarlyStopping::default());
        (params.validation_fraction, params.subsample) = (Some(0.3), 0.7);
        let train = |params: &BoostParams| {
            let train = |data: &Dataset| boost(data, params, &on(CPU)).unwrap().model;
            problem.with_data(problem.x(), true, train)
        };
        let whole = train(&params);
        assert!(whole.rounds() < 150);
        for rounds in [3, 150] {
            params.rounds = rounds;
            let part = whole.boosted_part(&params).unwrap().unwrap();
            assert!(part.to_bytes().unwrap() == train(&params).to_bytes().unwrap());
        }
        params.learning_rate = 0.2;
        assert!(whole.boosted_part(&params).unwrap().is_none());
    }
}
