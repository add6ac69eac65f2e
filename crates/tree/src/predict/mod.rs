//! Sends rows down the trees. Trees are added in order, so every device gives the same bits.

mod cpu;
mod dependence;
mod gpu;
mod walk;

use woodlot_gpu::{Device, Gpu};

use crate::data::dataset::Dataset;
use crate::data::matrix::{Matrix, Storage};
use crate::error::{Error, Result, require, try_table};
use crate::model::{Link, Model, Sum};
use crate::runtime::control::Control;
use crate::runtime::options::Options;
pub use cpu::Paths;
pub(crate) use walk::Block;

/// What a model says about some rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prediction<T = f64> {
    /// [`Model::width`] numbers for each row: class probabilities, or predicted values. From
    /// [`Model::predict_classes`], a class for each row and output.
    pub values: Vec<T>,
    /// Where they were computed: never [`Device::Auto`].
    pub device: Device,
    /// Why `auto` passed over a GPU that is present. Show it to the user.
    pub notice: Option<String>,
}

/// Seconds that one CPU thread and a GPU take for a step down a tree, a GPU's fixed cost for a
/// prediction, and the seconds that a byte takes to reach it.
const CPU_SECONDS: f64 = 7e-9;
const GPU_SECONDS: f64 = 2e-11;
const GPU_FIXED_SECONDS: f64 = 1e-3;
const COPY_SECONDS: f64 = 5e-11;

/// The host memory that a thread takes to serve a prediction on a GPU.
const GPU_WORKING_BYTES: usize = 4 << 20;

type OnGpu<T> = fn(&'static Gpu, &Model, &Matrix, Option<usize>, &Control) -> Result<Vec<T>>;
type OnCpu<T> = fn(&Model, &Matrix, &Options, Option<usize>) -> Result<Vec<T>>;

impl Model {
    /// Class probabilities or predicted values. For a tree or forest they are the mean over the trees
    /// of what each row's leaf holds.
    pub fn predict(&self, x: &Matrix, options: &Options) -> Result<Prediction> {
        self.predict_by(x, options, gpu::predict_to_host, cpu::values)
    }

    /// A booster's scores: its [baseline](Model::baseline) plus its trees. For two classes that is
    /// the log-odds of the second.
    pub fn predict_scores(&self, x: &Matrix, options: &Options) -> Result<Prediction> {
        self.without_link()?.predict(x, options)
    }

    /// A booster that predicts this one's scores.
    #[doc(hidden)]
    pub fn without_link(&self) -> Result<Model> {
        let sum = Sum { link: Link::Identity, classes: Vec::new(), ..self.booster_sum()?.clone() };
        let plain = Self::new(self.schema.clone(), self.training.clone(), self.trees.clone());
        Ok(Self { sum: Some(sum), cache: self.cache.clone(), ..plain })
    }

    /// What [`Model::predict`] gives for rows with these [scores](Model::predict_scores).
    pub fn predict_from_scores(&self, scores: &[f64]) -> Result<Vec<f64>> {
        let sum = self.booster_sum()?;
        require!(scores.len().is_multiple_of(sum.scores()), "a row has {} scores", sum.scores());
        let mut values = try_table(scores.len() / sum.scores(), sum.width())?;
        for (row, own) in values.chunks_mut(sum.width()).zip(scores.chunks(sum.scores())) {
            row[..own.len()].copy_from_slice(own);
            sum.apply_link(row);
        }
        Ok(values)
    }

    /// [`Model::most_likely`] of [`Model::predict`], without ever holding all the probabilities.
    pub fn predict_classes(&self, x: &Matrix, options: &Options) -> Result<Prediction<u32>> {
        require!(!self.classes().is_empty(), "a regressor has no classes to predict");
        self.predict_by(x, options, gpu::classes_to_host, cpu::classes)
    }

    fn predict_by<T: Send>(
        &self,
        x: &Matrix,
        options: &Options,
        on_gpu: OnGpu<T>,
        on_cpu: OnCpu<T>,
    ) -> Result<Prediction<T>> {
        let x = &self.check_rows(x)?;
        let threads = self.threads_for(x, options);
        let moved = x.rows() * (4 * x.features() + 8 * self.width())
            + if gpu::is_resident(self) { 0 } else { self.bytes() };
        let saving = self.steps(x) * (CPU_SECONDS / threads.unwrap_or(1) as f64 - GPU_SECONDS)
            - moved as f64 * COPY_SECONDS
            - GPU_FIXED_SECONDS;
        let limit = options.memory_limit;
        let placed = x.workload(saving).place(options.device, &|gpu| match gpu {
            Some(gpu) => {
                options.run(threads.unwrap_or(1), GPU_WORKING_BYTES, x.rows(), |control| {
                    on_gpu(gpu, self, x, limit, control)
                })
            }
            None => on_cpu(self, x, options, threads),
        })?;
        Ok(Prediction { values: placed.result, device: placed.device, notice: placed.notice })
    }

    /// As [`Model::predict`] for a matrix on a GPU, leaving the values on that GPU.
    #[doc(hidden)]
    pub fn predict_on_gpu(
        &self,
        x: &Matrix,
        options: &Options,
    ) -> Result<woodlot_gpu::Buffer<f64>> {
        let x = &self.check_rows(x)?;
        let holder = x.dense().and_then(|dense| dense.gpu);
        let holder = holder.ok_or_else(|| Error::Invalid("the matrix is not on a GPU".into()))?;
        let gpu = Gpu::open(holder)?;
        let threads = options.thread_limit().min(1 + (self.bytes() >> 24));
        let limit = options.memory_limit;
        options.run(threads, GPU_WORKING_BYTES, x.rows(), |control| {
            gpu::predict_in_place(gpu, self, x, limit, control)
        })
    }

    /// For each row of the data that this forest was fitted on, the mean over the trees whose
    /// bootstrap left it out: [`Model::width`] numbers, which are NaN if there is no such tree.
    ///
    /// Runs on the CPU. A sparse matrix must now be given by rows.
    pub fn predict_out_of_bag(&self, data: &Dataset, options: &Options) -> Result<Prediction> {
        self.check_rows(&data.x)?;
        let bootstrap = self
            .params()
            .bootstrap(data)?
            .ok_or_else(|| Error::Invalid("out-of-bag rows need a forest with bootstrap".into()))?;
        let threads = self.threads_for(&data.x, options);
        let values = cpu::mean_out_of_bag(self, &data.x, &bootstrap, options, threads)?;
        Ok(Prediction { values, device: Device::Cpu, notice: None })
    }

    /// Whether this forest's bootstraps, drawn from `data`, fill each leaf with as many rows as it
    /// was grown on. If not, [`Model::predict_out_of_bag`] would be given rows that trees have seen.
    pub fn was_grown_on(&self, data: &Dataset, options: &Options) -> Result<bool> {
        self.check_rows(&data.x)?;
        let Some(bootstrap) = self.params().bootstrap(data)? else { return Ok(false) };
        cpu::fills_leaves(self, &data.x, &bootstrap, options, self.threads_for(&data.x, options))
    }

    /// For each row, the number of its leaf in each tree, as in [`Model::tree_table`]. Runs on the
    /// CPU.
    pub fn apply(&self, x: &Matrix, options: &Options) -> Result<Vec<u32>> {
        let x = &self.check_rows(x)?;
        cpu::leaves(self, x, options, self.threads_for(x, options))
    }

    /// The nodes that each row passes in each tree. Runs on the CPU.
    pub fn decision_paths(&self, x: &Matrix, options: &Options) -> Result<Paths> {
        let x = &self.check_rows(x)?;
        cpu::paths(self, x, options, self.threads_for(x, options))
    }

    /// For each row and output of a classifier's `probabilities`, the likeliest class; of equals,
    /// the first. Only whole rows are read, and a regressor has no classes to give.
    pub fn most_likely(&self, probabilities: &[f64]) -> Vec<u32> {
        let mut labels = Vec::new();
        for mut row in probabilities.chunks_exact(self.width()) {
            for &classes in self.classes() {
                let own;
                (own, row) = row.split_at(classes as usize);
                let best =
                    (0..own.len()).fold(0, |best, k| if own[k] > own[best] { k } else { best });
                labels.push(best as u32);
            }
        }
        labels
    }

    pub(crate) fn check_rows<'a>(&self, x: &Matrix<'a>) -> Result<Matrix<'a>> {
        require!(
            x.features() == self.features(),
            "X has {} features, but the model is expecting {} features as input",
            x.features(),
            self.features()
        );
        require!(
            !matches!(x.storage, Storage::SparseColumns(_)),
            "prediction takes a sparse matrix by rows, not by columns"
        );
        Ok(x.taking_infinity(self.sum.as_ref().is_some_and(|sum| sum.takes_infinity)))
    }

    /// Roughly how many nodes the rows pass in all.
    fn steps(&self, x: &Matrix) -> f64 {
        let depth = self.trees[0].nodes.len().ilog2() + 2;
        x.rows() as f64 * self.trees() as f64 * f64::from(depth)
    }

    /// `None` for a job so small that the calling thread should just do it.
    fn threads_for(&self, x: &Matrix, options: &Options) -> Option<usize> {
        let worth = ((self.steps(x) + (x.rows() * x.features()) as f64) / 1e5) as usize;
        (worth > 1).then(|| worth.min(options.thread_limit()))
    }
}
