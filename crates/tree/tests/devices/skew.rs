//! Data that strains the GPU's shortcuts: ranks that crowd into a bucket, and targets that a bin's
//! bound must allow for.

use fastrand::Rng;
use woodlot_tree::Criterion::{Gini, Poisson, SquaredError};
use woodlot_tree::Params;

use crate::common::{CPU, GPU, Problem, effort};

#[test]
fn each_pure_cut_is_found_however_many_ranks_crowd_around_it() {
    let mut random = Rng::with_seed(0);
    let rows = 100_000;
    for (crowds, size) in [(200, 3), (100, 9), (50, 17), (16, 42), (2, 130)] {
        for _ in 0..effort(1, 10) {
            // The label changes once within each crowd. Rows without weight only take up ranks.
            let room = rows / crowds;
            let starts: Vec<usize> = (0..crowds).map(|_| random.usize(..room - size)).collect();
            let cuts: Vec<usize> =
                (0..crowds).map(|at| at * room + starts[at] + random.usize(1..size)).collect();
            let mut values: Vec<usize> = (0..rows).collect();
            random.shuffle(&mut values);
            let in_crowd = |value: usize| (value % room).wrapping_sub(starts[value / room]) < size;
            let weights = values.iter().map(|&v| f64::from(in_crowd(v) || v % 443 == 0)).collect();
            let label = |&value: &usize| (cuts.partition_point(|&cut| cut <= value) % 2) as f64;
            let y: Vec<f64> = values.iter().map(label).collect();
            let cells: Vec<f32> = values.iter().map(|&value| value as f32).collect();
            let problem = Problem { weights: Some(weights), ..Problem::new(1, cells, y) };

            let [model, expected] = [GPU, CPU].map(|on| problem.fit(&Params::tree(Gini), on));
            assert_eq!(model.fingerprint(), expected.fingerprint(), "crowds of {size}");
            let table = model.tree_table(0).unwrap();
            let splits = table.threshold.iter().filter(|&&threshold| threshold >= 0.0);
            let mut found: Vec<usize> = splits.map(|threshold| threshold.ceil() as usize).collect();
            found.sort_unstable();
            assert_eq!(found, cuts, "crowds of {size}");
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
        let mut params = Params::tree([SquaredError, Poisson][turn % 2]);
        params.max_depth = effort(Some(1), Some(5));
        if turn % 5 < 2 {
            problem.weights = Some((0..rows).map(|_| (random.f64() * -40.0).exp()).collect());
        }
        match turn % 7 {
            1 => params.min_samples_leaf = 50,
            3 => params.min_weight_fraction_leaf = 0.1,
            // The emulated device would take long to compile one more variant.
            5 if effort(false, true) => params.monotonic = vec![1, -1],
            _ => {}
        }
        problem.fit_on_both(&params);
    }
}
