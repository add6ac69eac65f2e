//! How much worse a forest's trees do on their out-of-bag rows when a column is shuffled among them.

use crate::data::dataset::Dataset;
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::error::{Result, require, try_table};
use crate::model::{Model, Node, Tree};
use crate::numeric::random::Key;
use crate::predict::{ROWS_AT_ONCE, Walks, left_out, sample_rows};
use crate::runtime::control::Control;
use crate::runtime::options::Options;
use crate::runtime::threads::try_each;

/// A larger table is sampled.
const MOST_ROWS: usize = 20_000;

impl Model {
    /// For each tree and then each column, how far the tree's score on its out-of-bag rows falls when
    /// the column is shuffled among them. A tree with no such rows has NaN.
    ///
    /// The score is the probability that a row's own class gets, or else R². `data` is what the forest
    /// was grown on, and a sparse matrix must now be given by rows. `columns` has each feature's
    /// column. It runs on the CPU, on at most 20,000 of the rows.
    pub fn out_of_bag_importances(
        &self,
        data: &Dataset,
        columns: &[u32],
        options: &Options,
    ) -> Result<Vec<f64>> {
        let (x, bootstrap) = (self.check_rows(&data.x)?, self.bootstrap(data)?);
        let count = self.count_columns(columns)?;
        require!(
            data.outputs == self.outputs() && data.classes.is_empty() == self.classes().is_empty(),
            "the targets are not of the kind that the forest predicts"
        );
        let mut falls = try_table(self.trees(), count)?;
        let threads = options.thread_limit().min(1 + self.trees() * x.rows() / 20_000);
        options.run(threads, x.rows() / 8 + (4 << 20), self.trees(), |control| {
            with_host_matrix(&x, |x| {
                let sample = Sample::new(self, data, x)?;
                try_each(self.trees.iter().zip(falls.chunks_mut(count)), |(tree, falls)| {
                    let out = left_out(&sample.rows, &bootstrap, tree.seed, control)?;
                    sample.shuffle(tree, &out, columns, falls, control).map(|()| control.advance(1))
                })
            })
        })?;
        Ok(falls)
    }

    /// The number of columns, from each feature's.
    pub(super) fn count_columns(&self, columns: &[u32]) -> Result<usize> {
        let features = self.features();
        require!(
            columns.len() == features && columns.iter().all(|&own| (own as usize) < features),
            "each of the {features} features needs a column, which is below that number"
        );
        Ok(columns.iter().max().map_or(0, |&last| last as usize + 1))
    }
}

struct Sample<'a> {
    model: &'a Model,
    data: &'a Dataset<'a>,
    x: &'a Matrix<'a>,
    rows: Vec<u32>,
    /// One of the rows after another, unless they are sparse.
    cells: Vec<f32>,
    /// For each output, what a unit of its score or squared error counts for.
    scales: Vec<f64>,
}

impl<'a> Sample<'a> {
    fn new(model: &'a Model, data: &'a Dataset<'a>, x: &'a Matrix<'a>) -> Result<Self> {
        let (rows, features) = (sample_rows(data, MOST_ROWS), x.features());
        let mut cells = try_table(x.dense().map_or(0, |_| rows.len()), features)?;
        woodlot_memory::map_with(cells.chunks_mut(features).zip(&rows), |(), (cells, &row)| {
            (0..).zip(cells).for_each(|(feature, cell)| *cell = x.cell(row as usize, feature));
        });
        let scale = |output: usize| {
            let ys = rows.iter().map(|&row| data.y(row, output));
            let mean = ys.clone().sum::<f64>() / rows.len() as f64;
            let variance = ys.map(|y| (y - mean) * (y - mean)).sum::<f64>() / rows.len() as f64;
            let unit = if data.classes.is_empty() && variance > 0.0 { variance } else { 1.0 };
            1.0 / (unit * data.outputs as f64)
        };
        let scales = (0..data.outputs).map(scale).collect();
        Ok(Self { model, data, x, rows, cells, scales })
    }

    /// Writes each column's fall for the rows at the places `out`.
    fn shuffle(
        &self,
        tree: &Tree,
        out: &[u32],
        columns: &[u32],
        falls: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (mut others, key) = (out.to_vec(), Key::shuffle(tree.seed));
        // No row keeps its place, unless it is alone.
        (1..out.len()).for_each(|at| others.swap(at, key.below(at as u64, at as u64) as usize));
        let (mut walks, mut pairs, features) = (Walks::default(), Vec::new(), self.x.features());
        let cells_of =
            |at: u32| self.cells.get(at as usize * features..(at as usize + 1) * features);
        for (own, others) in out.chunks(ROWS_AT_ONCE).zip(others.chunks(ROWS_AT_ONCE)) {
            control.check()?;
            let goes_right = |lane: usize, is_other: bool, split: &Node| {
                let at = if is_other { others[lane] } else { own[lane] };
                let (row, feature) = (self.rows[at as usize] as usize, split.feature() as usize);
                let cell =
                    cells_of(at).map_or_else(|| self.x.cell(row, feature), |own| own[feature]);
                split.goes_right_exactly(cell, &tree.details, (self.x, row, feature))
            };
            pairs.clear();
            pairs.extend(
                own.iter()
                    .zip(others)
                    .map(|(&a, &b)| [a, b].map(|at| cells_of(at).unwrap_or_default())),
            );
            let (plain, detours) = walks.take(tree, (columns, falls.len()), &pairs, &goes_right);
            for walk in detours {
                let (row, before) =
                    (self.rows[own[walk.row as usize] as usize], plain[walk.row as usize]);
                falls[walk.group as usize] +=
                    self.score(tree, before.place, row) - self.score(tree, walk.place, row);
            }
        }
        falls.iter_mut().for_each(|fall| *fall /= out.len() as f64);
        Ok(())
    }

    #[inline]
    fn score(&self, tree: &Tree, leaf: u32, row: u32) -> f64 {
        let (schema, mut score) = (&self.model.schema, 0.0);
        let (mut output, mut first_channel) = (0, 0);
        tree.leaf_values(&tree.nodes[leaf as usize], schema, |channel, value| {
            if !schema.classifies() {
                let error = value - self.data.y(row, channel);
                return score -= error * error * self.scales[channel];
            }
            while channel >= first_channel + schema.classes[output] as usize {
                (first_channel, output) =
                    (first_channel + schema.classes[output] as usize, output + 1);
            }
            if self.data.y(row, output) == (channel - first_channel) as f64 {
                score += value * self.scales[output];
            }
        });
        score
    }
}
