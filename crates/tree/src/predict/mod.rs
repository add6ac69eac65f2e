//! Sends rows down the trees. Trees are added in order, so every device gives the same bits.

mod cpu;
mod dependence;
mod drawn;
mod gpu;
mod request;
mod swap;
mod walk;
mod zeros;

use bytemuck::Zeroable;
use woodlot_gpu::{Device, Gpu};
use woodlot_memory::check_room;

use crate::data::dataset::Dataset;
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::{Matrix, Storage};
use crate::error::{Error, Result, require, try_table};
use crate::model::{Link, Model, Sum};
use crate::runtime::options::Options;
use crate::runtime::pages::large_zeros;
use crate::runtime::threads::map_in_parallel;
pub use cpu::Paths;
pub(crate) use drawn::{left_out, sample_rows};
use request::{Request, Swaps, TakeLeaves};
pub(crate) use swap::{ROWS_AT_ONCE, Walks};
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
const GPU_FIXED_SECONDS: f64 = 5e-4;
const COPY_SECONDS: f64 = 5e-11;
/// What each tree adds to the first copy of a model, however small it is.
const TREE_COPY_SECONDS: f64 = 1.2e-5;

/// The bytes to or from a GPU that make one more thread worth starting.
const BYTES_A_THREAD: usize = 2 << 20;

/// The host memory that a thread takes to serve a prediction on a GPU.
const GPU_WORKING_BYTES: usize = 4 << 20;

/// The most groups of features that are swapped in one call.
const MAX_GROUPS: usize = 1 << 12;

/// Fills a result on each device.
type Ways<'a, T> = (
    &'a (dyn Fn(&gpu::Call, &mut [T]) -> Result<()> + Sync),
    &'a dyn Fn(&cpu::Call, &mut [T]) -> Result<()>,
);

impl Model {
    /// Class probabilities or predicted values. For a tree or forest they are the mean over the trees
    /// of what each row's leaf holds.
    pub fn predict(&self, x: &Matrix, options: &Options) -> Result<Prediction> {
        self.values(x, Request::Values, options)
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
        self.likeliest(x, Request::Values, options)
    }

    /// For each row and then each of `count` groups, what [`Model::predict`] gives if the group's
    /// features are taken from the same row of `other`. `groups` has each feature's, or a number past
    /// them all. This takes a fraction of the time of that many predictions.
    #[doc(hidden)]
    pub fn predict_swapped(
        &self,
        [x, other]: [&Matrix; 2],
        groups: (&[u32], usize),
        options: &Options,
    ) -> Result<Prediction> {
        self.values(x, Request::Swapped(&self.swaps(x, other, groups)?), options)
    }

    /// [`Model::most_likely`] of [`Model::predict_swapped`].
    #[doc(hidden)]
    pub fn predict_swapped_classes(
        &self,
        [x, other]: [&Matrix; 2],
        groups: (&[u32], usize),
        options: &Options,
    ) -> Result<Prediction<u32>> {
        self.likeliest(x, Request::Swapped(&self.swaps(x, other, groups)?), options)
    }

    fn swaps<'a>(
        &self,
        x: &Matrix,
        other: &Matrix<'a>,
        (groups, count): (&'a [u32], usize),
    ) -> Result<Swaps<'a>> {
        let place = |own: &Matrix| (own.rows(), own.dense().map(|dense| dense.gpu));
        require!(
            place(x) == place(other) && place(x).1.flatten().is_none(),
            "a swap needs two matrices on the host, of one shape and kind"
        );
        require!(
            groups.len() == self.features() && (1..=MAX_GROUPS).contains(&count),
            "a swap needs a group for each feature, and 1 to {MAX_GROUPS} groups"
        );
        Ok(Swaps { other: self.check_rows(other)?, groups, count })
    }

    fn values(&self, x: &Matrix, request: Request, options: &Options) -> Result<Prediction> {
        let ways: Ways<_> = (&|call, out| call.values(out), &|call, out| call.values(out));
        self.predict_by(x, request, options, request.versions() * self.width(), ways)
    }

    fn likeliest(
        &self,
        x: &Matrix,
        request: Request,
        options: &Options,
    ) -> Result<Prediction<u32>> {
        require!(!self.classes().is_empty(), "a regressor has no classes to predict");
        let ways: Ways<_> = (&|call, out| call.classes(out), &|call, out| call.classes(out));
        self.predict_by(x, request, options, request.versions() * self.outputs(), ways)
    }

    /// `take` makes so many `items` for each row from its leaves.
    pub(crate) fn by_leaves<T: Zeroable + Send>(
        &self,
        x: &Matrix,
        options: &Options,
        items: usize,
        take: TakeLeaves<T>,
    ) -> Result<Prediction<T>> {
        let ways: Ways<_> =
            (&|call, out| call.by_leaves(out, take), &|call, out| call.by_leaves(out, take));
        self.predict_by(x, Request::Leaves, options, items, ways)
    }

    fn predict_by<T: Zeroable + Send>(
        &self,
        x: &Matrix,
        request: Request,
        options: &Options,
        items: usize,
        (on_gpu, on_cpu): Ways<T>,
    ) -> Result<Prediction<T>> {
        let (x, model) = (&self.check_rows(x)?, self);
        let steps = self.steps(x) * (request.versions() as f64).sqrt();
        let threads = self.threads_for(x, steps, options);
        let (new_trees, new_bytes) =
            if gpu::is_resident(self) { (0, 0) } else { (self.trees(), self.bytes()) };
        let moved = x.rows() * (4 * x.features() + request.row_bytes(self)) + new_bytes;
        let saving = steps * (CPU_SECONDS / threads.unwrap_or(1) as f64 - GPU_SECONDS)
            - moved as f64 * COPY_SECONDS
            - new_trees as f64 * TREE_COPY_SECONDS
            - GPU_FIXED_SECONDS;
        let (limit, workload) = (options.memory_limit, x.workload(saving));
        let is_plain = matches!(request, Request::Values | Request::Swapped(_));
        let device = if is_plain || x.dense().is_some() { options.device } else { Device::Cpu };
        let placed = workload.place(device, &|gpu| {
            let mut result = large_zeros(x.rows().saturating_mul(items))?;
            match gpu {
                Some(gpu) => {
                    let threads = options.thread_limit().min(1 + moved / BYTES_A_THREAD);
                    options.run(threads, GPU_WORKING_BYTES, x.rows(), |control| {
                        on_gpu(&gpu::Call { gpu, model, x, request, limit, control }, &mut result)
                    })
                }
                None => with_host_matrix(x, |x| {
                    on_cpu(&cpu::Call { model, x, request, options, threads }, &mut result)
                }),
            }?;
            Ok(result)
        })?;
        Ok(Prediction { values: placed.result, device: placed.device, notice: placed.notice })
    }

    /// Does `work` on the CPU, wherever `x` is.
    fn on_cpu<T>(
        &self,
        x: &Matrix,
        request: Request,
        options: &Options,
        work: impl FnOnce(&cpu::Call) -> Result<T>,
    ) -> Result<T> {
        let threads = self.threads_for(x, self.steps(x), options);
        with_host_matrix(&self.check_rows(x)?, |x| {
            work(&cpu::Call { model: self, x, request, options, threads })
        })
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
            gpu::Call { gpu, model: self, x, request: Request::Values, limit, control }.in_place()
        })
    }

    /// For each row of the data that this forest was fitted on, the mean over the trees whose
    /// bootstrap left it out: [`Model::width`] numbers, which are NaN if there is no such tree.
    ///
    /// A sparse matrix must now be given by rows, and runs on the CPU.
    pub fn predict_out_of_bag(&self, data: &Dataset, options: &Options) -> Result<Prediction> {
        self.check_rows(&data.x)?;
        self.values(&data.x, Request::OutOfBag(&self.bootstrap(data)?), options)
    }

    /// Whether this forest's bootstraps, drawn from `data`, fill each leaf with as many rows as it
    /// was grown on. If not, [`Model::predict_out_of_bag`] would be given rows that trees have seen.
    pub fn was_grown_on(&self, data: &Dataset, options: &Options) -> Result<bool> {
        self.check_rows(&data.x)?;
        let Some(bootstrap) = self.params().bootstrap(data)? else { return Ok(false) };
        self.on_cpu(&data.x, Request::OutOfBag(&bootstrap), options, |call| call.fills_leaves())
    }

    /// For each row, the number of its leaf in each tree, as in [`Model::tree_table`]. A sparse matrix
    /// runs on the CPU.
    pub fn apply(&self, x: &Matrix, options: &Options) -> Result<Vec<u32>> {
        Ok(self.apply_as(x, options)?.values)
    }

    /// [`Model::apply`], in any type of number.
    #[doc(hidden)]
    pub fn apply_as<T: From<u32> + Zeroable + Send>(
        &self,
        x: &Matrix,
        options: &Options,
    ) -> Result<Prediction<T>> {
        let numbers = self.numbers()?;
        self.leaves(x, options, |tree, place| numbers[tree][place as usize].into())
    }

    /// For each row, the place of its leaf in each tree.
    pub(crate) fn places(&self, x: &Matrix, options: &Options) -> Result<Vec<u32>> {
        Ok(self.leaves(x, options, |_, place| place)?.values)
    }

    /// For each row and tree, `name(tree, place of the leaf)`.
    fn leaves<T: Zeroable + Send>(
        &self,
        x: &Matrix,
        options: &Options,
        name: impl Fn(usize, u32) -> T + Sync,
    ) -> Result<Prediction<T>> {
        let trees = self.trees();
        self.by_leaves(x, options, trees, &|places, leaves| {
            for (tree, places) in places.chunks(places.len() / trees).enumerate() {
                for (leaves, &place) in leaves.chunks_exact_mut(trees).zip(places) {
                    leaves[tree] = name(tree, place);
                }
            }
        })
    }

    /// The nodes that each row passes in each tree. Runs on the CPU.
    pub fn decision_paths(&self, x: &Matrix, options: &Options) -> Result<Paths> {
        let numbers = self.numbers()?;
        self.on_cpu(x, Request::Leaves, options, |call| call.paths(&numbers))
    }

    /// The numbers that users see for each tree's nodes.
    fn numbers(&self) -> Result<Vec<&[u32]>> {
        let new = Vec::from_iter(self.trees.iter().filter(|tree| !tree.is_numbered()));
        let nodes = new.iter().map(|tree| tree.nodes.len()).sum();
        check_room(4 * nodes)?;
        let reserve = self.reserve(new.len())?;
        map_in_parallel(&new, nodes, |tree| reserve.alarm.check().map(|()| _ = tree.numbers()));
        reserve.alarm.check()?;
        Ok(self.trees.iter().map(|tree| tree.numbers()).collect())
    }

    /// For each row and output of a classifier's `probabilities`, the likeliest class; of equals,
    /// the first. Only whole rows are read, and a regressor has no classes to give.
    pub fn most_likely(&self, probabilities: &[f64]) -> Vec<u32> {
        let mut labels = Vec::with_capacity(probabilities.len() / self.width() * self.outputs());
        for mut row in probabilities.chunks_exact(self.width()) {
            for &classes in self.classes() {
                let own;
                (own, row) = row.split_at(classes as usize);
                labels.push(first_greatest(own) as u32);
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
    fn threads_for(&self, x: &Matrix, steps: f64, options: &Options) -> Option<usize> {
        let cells = x.dense().map_or(x.stored_cells(), |_| x.rows() * x.features());
        let worth = ((steps + cells as f64 / 8.0) / 1e5) as usize;
        (worth > 1).then(|| worth.min(options.thread_limit()))
    }
}

/// The place of the first of the greatest `values`.
#[inline(always)]
fn first_greatest(values: &[f64]) -> usize {
    let greater = |most: f64, own: f64| if own > most { own } else { most };
    let (groups, rest) = values.as_chunks::<8>();
    if groups.len() < 2 {
        let first = |(best, most), (at, &own): (usize, &f64)| {
            std::hint::select_unpredictable(own > most, (at, own), (best, most))
        };
        return values.iter().enumerate().fold((0, values[0]), first).0;
    }
    // Each step above waits for the last, and these do not.
    let widen =
        |most: [f64; 8], own: &[f64; 8]| std::array::from_fn(|at| greater(most[at], own[at]));
    let lanes = groups.iter().fold([values[0]; 8], widen);
    let most = lanes.iter().chain(rest).copied().fold(values[0], greater);
    values.iter().position(|&own| own == most).unwrap_or(0)
}
