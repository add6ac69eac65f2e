//! The bins of the rows, in device memory. The features are ranked a few at a time to find them.

use std::ops::Range;

use woodlot_array::Scan;
use woodlot_gpu::{Buffer, Grid, Module, Stream};

use super::args::{BinArgs, GatherArgs};
use super::plan::Plan;
use crate::data::gpu::matrix::{Viewer, with_host_matrix, with_uploaded};
use crate::data::gpu::ranks::GpuRanks;
use crate::data::matrix::Matrix;
use crate::error::Result;
use crate::runtime::control::Control;
use crate::train::boost::histogram::bins::{Bins, Marks, by_value, whole_weights};
use crate::train::boost::histogram::fine;
use crate::train::boost::histogram::split::{BINS, Feature};
use crate::train::boost::job::Job;

const THREADS: usize = 256;
const ROWS_A_THREAD: usize = 8;

pub(super) struct Table {
    pub bins: Vec<Bins>,
    pub features: Buffer<Feature>,
    /// The training rows' bins and the validation rows', one feature after another.
    pub by_column: [Buffer<u8>; 2],
}

/// What binning needs on the device.
pub(super) struct Binner<'a> {
    pub stream: &'a Stream,
    pub kernels: &'a Module,
    pub job: &'a Job<'a>,
    pub max_bins: usize,
}

impl Binner<'_> {
    pub fn table(&self, plan: &Plan, control: &Control) -> Result<Table> {
        let Self { stream, job, .. } = *self;
        let (x, count) = (job.data.x.taking_infinity(true), job.data.x.features());
        let by_column = [
            stream.alloc(count * job.training.len())?,
            stream.alloc(count * job.validation.len())?,
        ];
        let mut table = Table { bins: Vec::new(), features: stream.alloc(count)?, by_column };
        let numbers = [stream.to_device(&job.training)?, stream.to_device(job.held_out())?];
        let weights = stream.to_device(&whole_weights(job).unwrap_or_default())?;
        let mut add = |x: Matrix| {
            let first = table.bins.len();
            let mut ranks =
                GpuRanks::new(stream, &x, job.data.subset, plan.ranking_bytes, control)?;
            let args = BinArgs {
                columns: ranks.columns.ptr(),
                weights: weights.ptr(),
                max_bins: self.max_bins as u32,
                features: table.features.ptr().add(first),
                ..BinArgs::default()
            };
            let marks = self.marks(&ranks, &numbers[0], args)?;
            let mut wide = ranks.large.wide.drain(..).peekable();
            for (at, marks) in marks.into_iter().enumerate() {
                let wide = wide.next_if(|wide| wide.feature == at);
                table.bins.push(Bins::new(first + at, marks, wide, &job.params.tree)?);
            }
            self.write_bins(&table, first..table.bins.len(), &numbers, args)
        };
        for x in groups(x, plan.uploaded) {
            with_uploaded(stream, &x, |x| groups(*x, plan.ranked).try_for_each(&mut add))?;
        }
        drop((numbers, weights));
        self.bin_fine_features(&mut table, plan)?;
        if let Some(other) = job.other_data {
            let bins = with_host_matrix(&other.x, |x| by_value(&table.bins, x, &job.validation))?;
            // SAFETY: there is a byte for each feature of each validation row.
            unsafe { stream.upload(&bins, table.by_column[1].ptr()) }?;
        }
        Ok(table)
    }

    fn bin_fine_features(&self, table: &mut Table, plan: &Plan) -> Result<()> {
        let Self { stream, job, max_bins, .. } = *self;
        let (x, sample, mut are_fine) = (job.data.x, fine::sample(&job.training), Vec::new());
        if !(0..x.features()).any(|feature| x.may_be_fine(feature)) {
            return Ok(());
        } else if x.dense().is_some_and(|dense| dense.gpu.is_none()) {
            are_fine = fine::are_fine(&x, &sample);
        } else {
            let rows: Vec<u32> = (0..sample.len() as u32).collect();
            for x in groups(x, plan.ranked) {
                let values = self.gather(&x, &sample)?;
                are_fine
                    .extend(fine::are_fine(&Matrix::from_columns(&values, x.features())?, &rows));
            }
        }
        let Table { bins, features, by_column } = table;
        fine::bin_again(job, max_bins, &are_fine, bins, &mut |feature, columns| {
            for (column, table) in columns.iter().zip(&*by_column) {
                // SAFETY: the table has a byte for each feature of each row of its set.
                unsafe { stream.upload(column, table.ptr().add(feature * column.len())) }?;
            }
            Ok(())
        })?;
        // SAFETY: the buffer has a place for each feature.
        unsafe {
            let before = stream.download_vec(features.ptr(), bins.len())?;
            let now = bins.iter().zip(before).map(|(bins, own)| bins.feature(own.has_missing != 0));
            Ok(stream.upload(&Vec::from_iter(now), features.ptr())?)
        }
    }

    /// Some `rows` of a matrix on the device, one feature after another.
    fn gather(&self, x: &Matrix, rows: &[u32]) -> Result<Vec<f64>> {
        let (stream, viewer) = (self.stream, Viewer::new(self.stream, x, 0)?);
        let (numbers, values) = (stream.to_device(rows)?, stream.alloc(rows.len() * x.features())?);
        let args = GatherArgs {
            matrix: viewer.view(0..x.rows(), 0..x.features())?,
            numbers: numbers.ptr(),
            values: values.ptr(),
            rows: rows.len() as u32,
            padding: 0,
        };
        let grid = Grid::new(x.features(), THREADS);
        // SAFETY: the rows are the matrix's, and each of their cells has a place.
        unsafe { stream.launch(&self.kernels.kernel("gather_rows")?, grid, &args) }?;
        Ok(values.to_vec()?)
    }

    /// The arguments and the grid of a kernel whose threads take the rows `numbers` of some columns.
    fn over_rows(args: BinArgs, numbers: &Buffer<u32>, columns: usize) -> (BinArgs, Grid) {
        let blocks = numbers.len().div_ceil(THREADS * ROWS_A_THREAD);
        let (rows, grid) = (numbers.len() as u32, Grid::new(blocks * columns, THREADS));
        (BinArgs { numbers: numbers.ptr(), rows, blocks: blocks as u32, ..args }, grid)
    }

    fn marks(&self, ranks: &GpuRanks, numbers: &Buffer<u32>, args: BinArgs) -> Result<Vec<Marks>> {
        let (stream, count) = (self.stream, ranks.columns.len());
        // SAFETY: the buffer has that many.
        let columns = unsafe { stream.download_vec(args.columns, count) }?;
        let mut length = 0;
        let next = |ranks: u32| {
            length += u64::from(ranks) + 1;
            length - u64::from(ranks) - 1
        };
        let starts: Vec<u64> = columns.iter().map(|column| column.missing).map(next).collect();
        let (starts, totals) = (stream.to_device(&starts)?, stream.zeros(length as usize)?);
        let (marks, counts) = (stream.zeros::<f32>(count * 2 * BINS)?, stream.alloc::<u32>(count)?);
        let args = BinArgs {
            totals: totals.ptr(),
            starts: starts.ptr(),
            marks: marks.ptr(),
            counts: counts.ptr(),
            ..args
        };
        let (args, grid) = Self::over_rows(args, numbers, count);
        // SAFETY: each column has a total for each of its ranks, and room for its marks.
        unsafe {
            stream.launch(&self.kernels.kernel("weigh_ranks")?, grid, &args)?;
            Scan::<u64>::new(stream, totals.len())?.exclusive(stream, args.totals, totals.len())?;
            stream.launch(&self.kernels.kernel("find_marks")?, Grid::new(count, 32), &args)?;
        }
        let read = |(marks, count): (&[f64], u32)| match count as usize {
            count if count <= self.max_bins => Marks::Values(marks[..count].to_vec()),
            _ => Marks::Quantiles(marks.as_chunks().0[..self.max_bins - 1].to_vec()),
        };
        let marks: Vec<f64> = marks.to_vec()?.into_iter().map(f64::from).collect();
        Ok(marks.chunks(2 * BINS).zip(counts.to_vec()?).map(read).collect())
    }

    fn write_bins(
        &self,
        table: &Table,
        features: Range<usize>,
        numbers: &[Buffer<u32>; 2],
        args: BinArgs,
    ) -> Result<()> {
        let bins = &table.bins[features.clone()];
        let mut tops = vec![0.0; bins.len() * BINS];
        for (own, tops) in bins.iter().zip(tops.chunks_mut(BINS)) {
            tops[..own.tops.len()].copy_from_slice(&own.tops);
        }
        let (tops, kernel) = (self.stream.to_device(&tops)?, self.kernels.kernel("write_bins")?);
        let described: Vec<Feature> = bins.iter().map(|own| own.feature(false)).collect();
        // SAFETY: the table has room for these features, in each set of rows.
        unsafe {
            self.stream.upload(&described, args.features)?;
            for (set, (numbers, by_column)) in numbers.iter().zip(&table.by_column).enumerate() {
                let by_column = by_column.ptr().add(features.start * numbers.len());
                let args = BinArgs {
                    tops: tops.ptr(),
                    by_column,
                    are_training: (set == 0).into(),
                    ..args
                };
                let (args, grid) = Self::over_rows(args, numbers, bins.len());
                self.stream.launch(&kernel, grid, &args)?;
            }
        }
        Ok(())
    }

    /// The training rows' bins, by group of features and then by row.
    pub fn by_group(&self, table: &Table, group: usize) -> Result<Buffer<u8>> {
        let (rows, features) = (self.job.training.len(), table.bins.len());
        let by_group = self.stream.alloc(features.next_multiple_of(group) * rows)?;
        let args = BinArgs {
            by_column: table.by_column[0].ptr(),
            by_group: by_group.ptr(),
            rows: rows as u32,
            feature_count: features as u32,
            group: group as u32,
            ..BinArgs::default()
        };
        let grid = Grid::new(by_group.len().div_ceil(4 * THREADS * ROWS_A_THREAD), THREADS);
        // SAFETY: both tables have these rows and features.
        unsafe { self.stream.launch(&self.kernels.kernel("group_bins")?, grid, &args) }?;
        Ok(by_group)
    }
}

/// The columns of `x`, so many at a time.
fn groups(x: Matrix, size: usize) -> impl Iterator<Item = Matrix> {
    (0..x.features())
        .step_by(size)
        .map(move |first| x.columns(first..x.features().min(first + size)))
}
