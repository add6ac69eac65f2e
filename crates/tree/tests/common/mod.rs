//! Seeded random problems, and short ways to fit them.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod oracle;

use fastrand::Rng;
use woodlot_tree::{
    Criterion, Dataset, Device, Matrix, MaxFeatures, Model, Options, Params, Splitter, fit,
};

pub const CPU: Device = Device::Cpu;
pub const GPU: Device = Device::Cuda(0);

pub fn on(device: Device) -> Options<'static> {
    woodlot_emulator::install();
    let mut options = Options::default();
    options.device = device;
    options
}

/// The first on the emulated device or under a sanitizer, and otherwise the second.
pub fn effort<T>(emulated: T, real: T) -> T {
    woodlot_emulator::install();
    let sanitized = std::env::var_os("WOODLOT_TEST_SMALL").is_some();
    if woodlot_emulator::is_emulated() || sanitized { emulated } else { real }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weights {
    None,
    Whole,
    Fractional,
}

/// What sets one variant of the kernels apart from another.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub criterion: Criterion,
    /// Ignored for regression.
    pub classes: u32,
    pub outputs: usize,
    pub weights: Weights,
    pub splitter: Splitter,
    pub monotonic: bool,
}

impl Kind {
    pub const fn plain(criterion: Criterion, classes: u32) -> Self {
        let (weights, splitter) = (Weights::None, Splitter::Best);
        Self { criterion, classes, outputs: 1, weights, splitter, monotonic: false }
    }

    pub fn all() -> Vec<Self> {
        use Criterion::*;
        let mut kinds = Vec::new();
        for criterion in [Gini, Entropy, SquaredError, Poisson, AbsoluteError] {
            for (classes, outputs, monotonic) in
                [(2, 1, false), (2, 1, true), (7, 1, false), (3, 2, false)]
            {
                for weights in [Weights::None, Weights::Whole, Weights::Fractional] {
                    for splitter in [Splitter::Best, Splitter::Random] {
                        kinds.push(Self {
                            criterion,
                            classes,
                            outputs,
                            weights,
                            splitter,
                            monotonic,
                        });
                    }
                }
            }
        }
        kinds
    }
}

#[derive(Clone, Default)]
pub struct Problem {
    pub features: usize,
    pub cells: Vec<f32>,
    /// Labels too.
    pub y: Vec<f64>,
    pub weights: Option<Vec<f64>>,
}

impl Problem {
    pub fn new(features: usize, cells: impl Into<Vec<f32>>, y: impl Into<Vec<f64>>) -> Self {
        Self { features, cells: cells.into(), y: y.into(), weights: None }
    }

    /// Columns take turns at being continuous, few-valued, continuous with NaN, mostly zero,
    /// constant, few-valued with NaN, and many-valued. The target is noisy in the first three.
    pub fn random(random: &mut Rng, kind: &Kind, rows: usize, features: usize) -> Self {
        let mut problem = Self { features, ..Self::default() };
        for _ in 0..rows {
            let cell = |feature: usize| match feature % 7 {
                2 | 5 if random.u8(..6) == 0 => f32::NAN,
                0 | 2 => random.f32() * 4.0 - 2.0,
                1 | 5 => f32::from(random.i8(-2..3)),
                3 => f32::from(random.u8(..12) == 0),
                4 => 1.5,
                _ => f32::from(random.u16(..700)),
            };
            let row: Vec<f32> = (0..features).map(cell).collect();
            let signal: f32 = row.iter().take(3).map(|x| if x.is_nan() { 1.0 } else { *x }).sum();
            for output in 0..kind.outputs {
                let y = f64::from(signal) + 4.0 * random.f64() - 2.0;
                problem.y.push(match kind.criterion {
                    Criterion::Gini | Criterion::Entropy => ((y / 8.0 + 0.5)
                        * f64::from(kind.classes))
                    .floor()
                    .rem_euclid(kind.classes.into()),
                    Criterion::Poisson if random.u8(..4) == 0 => 0.0,
                    Criterion::Poisson => (y / 3.0).exp(),
                    _ if output == 1 => y.round() * 3.0,
                    _ => y,
                });
            }
            problem.cells.extend(row);
        }
        if kind.criterion == Criterion::Poisson {
            problem.y[..kind.outputs].fill(1.0);
        }
        let weight = |row: usize| match kind.weights {
            _ if row > 0 && random.u8(..8) == 0 => 0.0,
            Weights::Whole => f64::from(random.u8(1..5)),
            _ => (random.f64() * 6.0 - 3.0).exp(),
        };
        problem.weights = (kind.weights != Weights::None).then(|| (0..rows).map(weight).collect());
        problem
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.features
    }

    pub fn x(&self) -> Matrix<'_> {
        Matrix::from_rows(&self.cells, self.features).unwrap()
    }

    pub fn with_data<T>(&self, x: Matrix, classifies: bool, work: impl FnOnce(&Dataset) -> T) -> T {
        let labels: Vec<u32> = self.y.iter().map(|&y| y as u32).collect();
        let data = match classifies {
            true => Dataset::classification(x, &labels).unwrap(),
            false => Dataset::regression(x, &self.y).unwrap(),
        };
        match &self.weights {
            Some(weights) => work(&data.with_weights(weights).unwrap()),
            None => work(&data),
        }
    }

    pub fn try_fit(
        &self,
        x: Matrix,
        params: &Params,
        options: &Options,
    ) -> woodlot_tree::Result<Model> {
        let fit =
            self.with_data(x, params.criterion.classifies(), |data| fit(data, params, options))?;
        assert!([Device::Auto, fit.device].contains(&options.device));
        Ok(fit.model)
    }

    pub fn fit(&self, params: &Params, device: Device) -> Model {
        self.try_fit(self.x(), params, &on(device)).unwrap()
    }

    pub fn predict(&self, model: &Model, device: Device) -> Vec<f64> {
        model.predict(&self.x(), &on(device)).unwrap().values
    }

    /// Fits on both devices, and checks that the models and their predictions are the same.
    pub fn fit_on_both(&self, params: &Params) -> Model {
        let (cpu, gpu) = (self.fit(params, CPU), self.fit(params, GPU));
        let context = format!("{} rows, {} features, {params:?}", self.rows(), self.features);
        if cpu.fingerprint() != gpu.fingerprint() {
            panic!("the devices differ {} on {context}", first_difference(&cpu, &gpu));
        }
        assert!(
            self.predict(&cpu, CPU) == self.predict(&gpu, GPU),
            "predictions differ: {context}"
        );
        if params.criterion.classifies() {
            let expected = cpu.most_likely(&self.predict(&cpu, CPU));
            // The emulated device is slow, and needs few rows to show this.
            let devices =
                if self.rows() < effort(100, usize::MAX) { &[CPU, GPU][..] } else { &[CPU] };
            for &device in devices {
                assert!(gpu.predict_classes(&self.x(), &on(device)).unwrap().values == expected);
            }
        }
        gpu
    }
}

fn first_difference(a: &Model, b: &Model) -> String {
    for tree in 0..a.trees() {
        let tables = [a, b].map(|model| model.tree_table(tree).unwrap());
        for node in 0..tables[0].left.len().min(tables[1].left.len()) {
            let [a, b] = tables.each_ref().map(|t| {
                (t.feature[node], t.threshold[node].to_bits(), t.missing_left[node], t.rows[node])
            });
            if a != b {
                return format!("at tree {tree}, node {node}: {a:?} and {b:?}");
            }
        }
    }
    "in a leaf".into()
}

/// A tree's parameters, with each limit set now and then.
pub fn random_params(random: &mut Rng, kind: &Kind, features: usize) -> Params {
    let mut params = Params::tree(kind.criterion);
    params.seed = random.u64(..);
    params.splitter = kind.splitter;
    if kind.monotonic {
        params.monotonic = (0..features).map(|_| random.i8(-1..=1)).collect();
    }
    for _ in 0..random.u8(..4) {
        match random.u8(..8) {
            0 => params.max_depth = Some(random.usize(1..6)),
            1 => params.min_samples_leaf = random.usize(2..6),
            2 => params.min_samples_split = random.usize(3..12),
            3 => params.min_weight_fraction_leaf = random.f64() / 10.0,
            4 => params.min_impurity_decrease = random.f64() / 100.0,
            5 => params.max_leaf_nodes = Some(random.usize(2..20)),
            _ => params.max_features = MaxFeatures::Count(random.usize(1..=features)),
        }
    }
    params.skip_constant_features = random.bool();
    params
}
