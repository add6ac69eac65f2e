//! Forges files part by part, by the layout in docs/model-file.md, and uses whatever loads.
//!
//! `WOODLOT_FUZZ_ROUNDS` sets the number of files. A file depends only on its round.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fastrand::Rng;
use serde_json::{Value, json};
use woodlot_tree::{Error, Model};

use crate::common::{CPU, GPU, Problem, on};

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

/// Adds up the bytes that each thread asks for.
struct Counting;

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[derive(Clone)]
struct File {
    header: Value,
    /// Each array after the header: the size of its items, and their bytes.
    arrays: Vec<(usize, Vec<u8>)>,
}

impl File {
    fn of(model: &Model) -> Self {
        let bytes = model.to_bytes().unwrap();
        let mut rest = &bytes[16..];
        let mut array = |size: usize| {
            let count = u64::from_le_bytes(rest.split_off(..8).unwrap().try_into().unwrap());
            (size, rest.split_off(..count as usize * size).unwrap().to_vec())
        };
        let header = serde_json::from_slice(&array(1).1).unwrap();
        Self { header, arrays: [16, 8, 16].repeat(model.trees()).into_iter().map(array).collect() }
    }

    /// The checksum is always right, as a forger's would be.
    fn seal(&self, random: &mut Rng) -> Vec<u8> {
        let mut bytes = b"WOODLOT\0\x01\0\0\0\0\0\0\0".to_vec();
        let header = (1, self.header.to_string().into_bytes());
        for (size, items) in [&header].into_iter().chain(&self.arrays) {
            let lie = (random.u8(..100) == 0).then(|| odd_number(random));
            bytes.extend(lie.unwrap_or((items.len() / size) as u64).to_le_bytes());
            bytes.extend(items);
        }
        if random.u8(..4) == 0 {
            let at = random.usize(..bytes.len());
            bytes[at] = [0, 1, 255, b'9', bytes[at] ^ 1 << random.u8(..8)][random.usize(..5)];
        }
        let checksum = blake3::hash(&bytes);
        [&bytes[..], checksum.as_bytes()].concat()
    }

    fn alter(&mut self, random: &mut Rng, donor: &Self) {
        let (size, given) = &donor.arrays[random.usize(..donor.arrays.len())];
        let like_it = self.arrays.iter_mut().filter(|(own, _)| own == size).collect::<Vec<_>>();
        let (_, items) = random.choice(like_it).unwrap();
        let count = items.len() / size;
        let [at, other] = [0; 2].map(|_| random.usize(..count.max(1)) * size);
        match random.u8(..10) {
            0 | 1 => alter_json(&mut self.header, random),
            2 => self.header = donor.header.clone(),
            3 => items.clone_from(given),
            _ if count == 0 => items.resize(size * random.usize(..4), 0),
            4 => items.truncate(at),
            5 => items.copy_within(other..other + size, at),
            6 | 7 => items[at..at + 8].copy_from_slice(&odd_float(random).to_le_bytes()),
            _ => {
                // A node's tag or link, with or without its flags.
                let word = odd_number(random) as u32 ^ random.u32(..4) << 30;
                items[at + size - 4 * random.usize(1..3)..][..4]
                    .copy_from_slice(&word.to_le_bytes());
            }
        }
    }
}

fn odd_number(random: &mut Rng) -> u64 {
    let near_a_power = (1u64 << random.u8(..64)) - random.u64(..2);
    [random.u64(..40), random.u64(..4), near_a_power, 1_000_000, u64::MAX][random.usize(..5)]
}

fn odd_float(random: &mut Rng) -> f64 {
    let whole = odd_number(random) as f64;
    let odd = [whole, whole, -whole, 0.5, 5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    random.choice(odd).unwrap()
}

fn alter_json(value: &mut Value, random: &mut Rng) {
    let inner = match value {
        Value::Object(fields) => random.choice(fields.values_mut()),
        Value::Array(items) if !items.is_empty() && random.u8(..4) == 0 => {
            return items.resize(random.usize(..5), items[0].clone());
        }
        Value::Array(items) => random.choice(items.iter_mut()),
        _ => None,
    };
    if let Some(inner) = inner {
        return alter_json(inner, random);
    }
    let criteria = ["gini", "entropy", "poisson", "squared_error", "absolute_error"];
    *value = match value {
        _ if random.u8(..8) == 0 => random.choice([json!(null), json!([1]), json!(["a"])]).unwrap(),
        Value::Bool(flag) => json!(!*flag),
        Value::String(_) => json!(random.choice(criteria)),
        _ => json!(odd_number(random)),
    };
}

/// Returns whether it predicted. Anything may fail, but nothing may crash or hang.
fn use_model(model: &Model, problem: &Problem, on_gpu: bool) -> bool {
    assert_eq!(
        Model::from_bytes(&model.to_bytes().unwrap()).unwrap().fingerprint(),
        model.fingerprint()
    );
    // A legal file can describe a model whose every answer is large.
    if model.width().max(model.features()) > 1000 {
        return false;
    }
    assert!(model.tree_table(0).is_ok() && model.pruning_path(0).is_ok());
    assert_eq!(model.feature_importances().len(), model.features());
    let (x, cpu) = (problem.x(), on(CPU));
    let Ok(prediction) = model.predict(&x, &cpu) else { return false };
    assert!(model.apply(&x, &cpu).is_ok() && model.decision_paths(&x, &cpu).is_ok());
    assert_eq!(model.predict_classes(&x, &cpu).is_err(), model.classes().is_empty());
    if on_gpu {
        let values = model.predict(&x, &on(GPU)).unwrap().values;
        assert_eq!(format!("{values:?}"), format!("{:?}", prediction.values));
    }
    true
}

#[test]
fn a_forged_file_is_refused_or_safe_to_use() {
    let rounds = std::env::var("WOODLOT_FUZZ_ROUNDS").map_or(20_000, |text| text.parse().unwrap());
    let with_forest = |(problem, model): (Problem, Model)| {
        let mut params = model.params().clone();
        params.forest = woodlot_tree::Params::random_forest(params.criterion, 2).forest;
        let forest = problem.fit(&params, CPU);
        [(problem.clone(), File::of(&model)), (problem, File::of(&forest))]
    };
    let originals: Vec<_> = crate::models().flat_map(with_forest).collect();
    let (mut refused, mut used) = (0, 0);
    for round in 0..rounds {
        let random = &mut Rng::with_seed(round);
        let (problem, mut file) = random.choice(&originals).unwrap().clone();
        for _ in 0..random.u8(..4) {
            let (_, donor) = random.choice(&originals).unwrap();
            file.alter(random, donor);
        }
        let (bytes, before) = (file.seal(random), ALLOCATED.get());
        let loaded = Model::from_bytes(&bytes);
        assert!(ALLOCATED.get() - before <= 4 * bytes.len() + 4096, "round {round}");
        match loaded {
            Ok(model) => used += u64::from(use_model(&model, &problem, round % 100 == 0)),
            Err(Error::Format(_)) => refused += 1,
            Err(other) => panic!("round {round}: {other}"),
        }
    }
    assert!(refused > rounds / 5 && used > rounds / 5, "{refused} refused, {used} used");
}
