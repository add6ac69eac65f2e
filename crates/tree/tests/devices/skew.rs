//! Data that strains the GPU's shortcuts: ranks that crowd into a bucket, and targets that a bin's
//! bound must allow for.

use fastrand::Rng;
use woodlot_tree::Criterion::{Gini, Poisson, SquaredError};
use woodlot_tree::{Criterion, Params};

use crate::common::{GPU, Problem, effort};

fn stump(criterion: Criterion) -> Params {
    let mut params = Params::tree(criterion);
    params.max_depth = Some(1);
    params
}

#[test]
fn the_one_pure_cut_is_found_however_many_ranks_crowd_around_it() {
    let mut random = Rng::with_seed(0);
    // Rows without weight only take up ranks, so 400 others lie far apart and the crowd together.
    let rows = 100_000;
    for crowd in [3, 9, 10, 17, 18, 42, 89, 112] {
        for _ in 0..effort(1, 20) {
            let start = random.usize(1000..rows - 1000);
            let cut = start + random.usize(1..crowd);
            let mut values: Vec<usize> = (0..rows).collect();
            random.shuffle(&mut values);
            let counts =
                |value: usize| value.is_multiple_of(250) || (start..start + crowd).contains(&value);
            let each =
                |of: &dyn Fn(usize) -> bool| values.iter().map(|&v| f64::from(of(v))).collect();
            let cells: Vec<f32> = values.iter().map(|&value| value as f32).collect();
            let y: Vec<f64> = each(&|value| value >= cut);
            let problem = Problem { weights: Some(each(&counts)), ..Problem::new(1, cells, y) };
            let table = problem.fit(&stump(Gini), GPU).tree_table(0).unwrap();
            assert_eq!(table.threshold[0], cut as f64 - 0.5, "a crowd of {crowd}");
        }
    }
}

#[test]
fn large_nodes_of_awkward_values_are_the_same() {
    type Draw = fn(&mut Rng, f32) -> f64;
    let targets: [Draw; 6] = [
        |random, _| random.f64(),
        |random, _| 1.0 / (random.f64() + 1e-9),
        |random, _| f64::from(random.u16(..1500) == 0) * 1e12 + random.f64(),
        |random, x| f64::from(x > 0.999) + 1e-3 * random.f64(),
        |random, x| f64::from(x > 0.3 && random.u8(..30) == 0),
        |random, x| 1e9 + f64::from(x.is_nan()) + random.f64(),
    ];
    let mut random = Rng::with_seed(0);
    for turn in 0..effort(12, 240) {
        let (rows, target) = (random.usize(4200..effort(5000, 60_000)), targets[turn / 2 % 6]);
        let cell = |at: usize| if at % 38 < 2 { f32::NAN } else { random.f32() };
        let cells: Vec<f32> = (0..2 * rows).map(cell).collect();
        let mut y: Vec<f64> = cells.chunks(2).map(|row| target(&mut random, row[0])).collect();
        y[0] += 1.0;
        let mut problem = Problem::new(2, cells, y);
        if turn >= 12 && turn % 5 < 2 {
            problem.weights = Some((0..rows).map(|_| (random.f64() * -40.0).exp()).collect());
        }
        let mut params = stump([SquaredError, Poisson][turn % 2]);
        params.max_depth = effort(Some(1), Some(5));
        params.min_samples_leaf = [1, 1, 1, 1, 50][turn % 5];
        problem.fit_on_both(&params);
    }
}
