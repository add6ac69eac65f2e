//! Fits that share ranks, each on its own rows, give the models of those rows alone.

use woodlot_tree::{Dataset, RankedData, fit};

use super::*;

fn pick<T: Copy>(all: &[T], width: usize, rows: &[u32]) -> Vec<T> {
    rows.iter().flat_map(|&row| &all[row as usize * width..][..width]).copied().collect()
}

fn bytes_of(data: &Dataset, params: &Params, device: Device) -> Vec<u8> {
    fit(data, params, &on(device)).unwrap().model.to_bytes().unwrap()
}

fn check_subsets(random: &mut Rng, kind: &Kind, rows: usize, rounds: usize, device: Device) {
    let problem = Problem::random(random, kind, rows, 7);
    let ranks = RankedData::new(problem.x(), &on(device)).unwrap();
    assert_eq!(ranks.device(), device);
    for round in 0..rounds {
        let share = random.f32();
        let subset =
            Vec::from_iter((0..rows as u32).filter(|&row| row == 0 || random.f32() < share));
        let mut alone = Problem::new(
            7,
            pick(&problem.cells, 7, &subset),
            pick(&problem.y, kind.outputs, &subset),
        );
        alone.weights = problem.weights.as_ref().map(|all| pick(all, 1, &subset));
        let mut params = random_params(random, kind, 7);
        if round % 2 == 1 {
            params = forest_of(params, 2);
            let forest = params.forest.as_mut().unwrap();
            forest.max_samples = random.bool().then(|| random.usize(1..rows));
            // It needs other kernels, which the emulated device is slow to compile.
            forest.balance_classes = device == CPU && kind.criterion.classifies() && random.bool();
        }
        let shared = problem.with_data(problem.x(), kind.criterion.classifies(), |data| {
            let data = data.clone().with_rows(&subset).unwrap();
            let shared = bytes_of(&data.clone().with_ranks(&ranks).unwrap(), &params, device);
            assert!(shared == bytes_of(&data, &params, CPU));
            shared
        });
        assert!(shared == alone.fit(&params, CPU).to_bytes().unwrap(), "{kind:?}, {params:?}");
    }
}

#[test]
fn a_subset_gives_the_model_of_its_rows_alone_on_the_cpu() {
    for (seed, kind) in Kind::all().iter().enumerate() {
        check_subsets(&mut Rng::with_seed(seed as u64), kind, 200, 6, CPU);
    }
}

#[test]
fn a_subset_gives_the_model_of_its_rows_alone_on_the_gpu() {
    for_kinds(|random, kind| check_subsets(random, kind, effort(150, 20_000), effort(2, 4), GPU));
}

#[test]
fn a_feature_is_wide_or_not_by_the_subsets_own_values() {
    // Float32 merges the last four.
    let keys = [1i64, 9, 1 << 30, 1 << 40, (1 << 40) + 1, (1 << 40) + 2, (1 << 40) + 7];
    let (y, params) = ([3.0, 1.0, 4.0, 1.5, 5.0, 9.0, 2.0], Params::tree(SquaredError));
    let x = Matrix::from_rows(&keys, 1).unwrap();
    for device in [CPU, GPU] {
        let ranks = RankedData::new(x, &on(device)).unwrap();
        for rows in [&[0, 1, 2][..], &[1, 2, 4], &[0, 3, 6], &[0, 1, 2, 3, 4, 5, 6]] {
            let (keys, own) = (pick(&keys, 1, rows), pick(&y, 1, rows));
            let alone = Dataset::regression(Matrix::from_rows(&keys, 1).unwrap(), &own).unwrap();
            let data = Dataset::regression(x, &y).and_then(|data| data.with_ranks(&ranks));
            let data = data.unwrap().with_rows(rows).unwrap();
            assert!(bytes_of(&data, &params, device) == bytes_of(&alone, &params, CPU), "{rows:?}");
        }
    }
}

#[test]
fn rows_that_do_not_rise_and_ranks_of_another_shape_are_refused() {
    let x = Matrix::from_rows(&[1.0f32, 2.0, 3.0], 1).unwrap();
    let data = Dataset::regression(x, &[1.0, 2.0, 3.0]).unwrap();
    for rows in [&[][..], &[1, 1], &[2, 0], &[0, 3]] {
        assert!(data.clone().with_rows(rows).unwrap_err().to_string().contains("rising order"));
    }
    let other = RankedData::new(Matrix::from_rows(&[1.0f32, 2.0], 1).unwrap(), &on(CPU)).unwrap();
    assert!(data.with_ranks(&other).unwrap_err().to_string().contains("shape"));
}
