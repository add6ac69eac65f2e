//! Whole numbers that float32 would merge stay apart, in any type and on both devices.

use woodlot_tree::{Dataset, Model, fit};

use super::*;

fn fit_on_both(x: Matrix, y: &[f64], params: &Params) -> Model {
    let data = Dataset::regression(x, y).unwrap();
    let [cpu, gpu] = [CPU, GPU].map(|device| fit(&data, params, &on(device)).unwrap().model);
    assert_eq!(cpu.fingerprint(), gpu.fingerprint());
    Model::from_bytes(&cpu.to_bytes().unwrap()).unwrap()
}

fn predict_on_both(model: &Model, x: &Matrix) -> Vec<f64> {
    let [cpu, gpu] = [CPU, GPU].map(|device| model.predict(x, &on(device)).unwrap().values);
    assert_eq!(cpu, gpu);
    cpu
}

/// A full tree must give each distinct key its own target back, from the host and from the GPU.
fn check_keys<T: Element + bytemuck::Pod>(keys: &[T]) -> Model {
    let y: Vec<f64> = (0..keys.len()).map(|row| (row * 7 % 11) as f64).collect();
    let x = Matrix::from_rows(keys, 1).unwrap();
    let mut params = Params::tree(SquaredError);
    params.splitter = Splitter::Random;
    assert_eq!(predict_on_both(&fit_on_both(x, &y, &params), &x), y);
    let model = fit_on_both(x, &y, &Params::tree(SquaredError));
    assert_eq!((predict_on_both(&model, &x), model.wide_features()), (y.clone(), vec![0]));

    let stream = Gpu::open(0).unwrap().stream().unwrap();
    let held = stream.to_device(keys).unwrap();
    stream.synchronize().unwrap();
    let (address, size) = (held.ptr().address() as usize, size_of::<T>() as isize);
    // SAFETY: the buffer holds these cells, and outlives the view.
    let there =
        unsafe { Matrix::from_raw_on_gpu(0, address, T::DTYPE, [keys.len(), 1], [size; 2]) };
    assert_eq!(
        fit_on_both(there, &y, &Params::tree(SquaredError)).fingerprint(),
        model.fingerprint()
    );
    assert_eq!(predict_on_both(&model, &there), y);
    model
}

#[test]
fn neighbouring_keys_stay_apart_in_every_type() {
    let days = [20240103, 20240104, 20240105, 20240106, 20240107];
    let model = check_keys(&days.map(|day: i32| day));
    assert_eq!(model.fingerprint(), check_keys(&days.map(|day| day as u32)).fingerprint());
    assert_eq!(model.fingerprint(), check_keys(&days.map(f64::from)).fingerprint());
    let mut thresholds = model.tree_table(0).unwrap().threshold;
    thresholds.retain(|&threshold| threshold > 0.0);
    assert!(thresholds.contains(&20240103.5), "{thresholds:?}");

    check_keys(&[i64::MIN, i64::MIN + 1, -(1 << 40) - 1, -(1 << 40), 0, 1, i64::MAX - 1, i64::MAX]);
    check_keys(&[0, 1, 1 << 63, (1 << 63) + 1, u64::MAX - 1, u64::MAX]);
    let mut random = Rng::with_seed(0);
    let mut stamps: Vec<i64> = (0..effort(300, 20_000))
        .map(|at| 1_700_000_000_000_000_000 + (at / 10) * 86_400_000_000_000 + at % 10)
        .collect();
    random.shuffle(&mut stamps);
    check_keys(&stamps);
}

#[test]
fn a_new_value_takes_the_side_of_the_nearer_key() {
    let keys = [-20240105.0, -20240104.0, 20240104.0, 20240105.0, f64::NAN];
    let model = fit_on_both(
        Matrix::from_rows(&keys, 1).unwrap(),
        &[0.0, 1.0, 2.0, 3.0, 4.0],
        &Params::tree(SquaredError),
    );
    let new =
        [-1e30, -20240104.6, -20240104.5, -20240104.4, 20240104.5, 20240104.6, 1e30, f64::NAN];
    let expected = [0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 3.0, 4.0];
    assert_eq!(predict_on_both(&model, &Matrix::from_rows(&new, 1).unwrap()), expected);
    let rounded = Matrix::from_rows(&[20240104f32, 20240106.0], 1).unwrap();
    assert_eq!(predict_on_both(&model, &rounded), [2.0, 3.0]);
}

#[test]
fn remainders_give_the_model_of_the_whole_numbers() {
    let (mut random, rows) = (Rng::with_seed(1), effort(500, 30_000));
    let keys: Vec<i64> = (0..3 * rows)
        .map(|at| random.i64(0..99) + if at / rows == 1 { 1 << 50 } else { 0 })
        .collect();
    let y: Vec<f64> = (0..rows).map(|row| (keys[row] + keys[rows + row] % 7) as f64).collect();
    let cells: Vec<f32> = keys.iter().map(|&key| key as f32).collect();
    let lost = keys[rows..2 * rows].iter().map(|&key| key - key as f32 as i64).collect();
    let remainders = [Vec::new(), lost, Vec::new()];
    let both = [
        Matrix::from_columns(&keys, 3).unwrap(),
        Matrix::from_columns(&cells, 3).unwrap().with_remainders(&remainders).unwrap(),
    ];
    let [first, second] = both.map(|x| fit_on_both(x, &y, &Params::random_forest(SquaredError, 3)));
    assert_eq!((first.fingerprint(), first.wide_features()), (second.fingerprint(), vec![1]));
    assert_eq!(predict_on_both(&first, &both[0]), predict_on_both(&first, &both[1]));
    let paths = first.decision_paths(&both[1], &on(CPU)).unwrap();
    let leaf = first.apply(&both[0], &on(CPU)).unwrap()[3 * rows - 1] as usize;
    assert_eq!(paths.nodes.last(), Some(&(paths.roots[2] + leaf)));
    assert!(both[0].with_remainders(&remainders).is_err());
}

#[test]
fn columns_that_float32_tells_apart_or_that_have_fractions_are_read_as_float32() {
    for cells in [[1e9 + 1.0, 2e9 + 1.0, 3e9 + 1.0], [20240104.0, 20240104.5, 20240110.0]] {
        let (narrow, y) = (cells.map(|cell: f64| cell as f32), [0.0, 1.0, 2.0]);
        let [wide, narrow] = [Matrix::from_rows(&cells, 1), Matrix::from_rows(&narrow, 1)]
            .map(|x| fit_on_both(x.unwrap(), &y, &Params::tree(SquaredError)));
        assert_eq!(wide.fingerprint(), narrow.fingerprint());
    }
}
