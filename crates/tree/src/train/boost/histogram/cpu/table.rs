//! The bins of the training rows, in host memory.

use woodlot_memory::{map_with, zeros};

use crate::data::cpu::column::Column;
use crate::data::cpu::ranks::HostRanks;
use crate::data::gpu::matrix::with_host_matrix;
use crate::error::Result;
use crate::runtime::control::Control;
use crate::runtime::pages::large_zeros;
use crate::runtime::threads::try_each;
use crate::train::boost::histogram::bins::{Bins, Marks, whole_weights};
use crate::train::boost::histogram::fine;
use crate::train::boost::histogram::split::{BINS, Feature};
use crate::train::boost::job::Job;
use crate::train::boost::params::Histogram;

/// The bundles that are counted in one pass over some rows. Their histograms fit in the first cache.
pub(super) const TILE: usize = 4;

/// The rows that are turned at once from columns into rows.
const BLOCK_ROWS: usize = 2048;

/// From this many rows on, counting takes so much longer than searching that bundles repeat their cells.
const MANY_ROWS: usize = 1 << 15;

/// A bundle saves time for each row and costs some for each level, so few rows get small bundles.
const ROWS_A_LEVEL: usize = 32;

/// One feature of a bundle. Features with few bins share a byte, as the digits of a number, and are
/// counted as one.
pub(super) struct Member {
    pub feature: u32,
    /// The values of its digit, and what 1 in that digit is worth.
    pub levels: usize,
    pub unit: usize,
}

#[derive(Default)]
pub(super) struct Bundle {
    pub members: Vec<Member>,
    /// The values that its byte can have. Where there is room, a last digit comes from the row's
    /// number, so that one row after another need not wait for the same cell of a histogram.
    pub cells: usize,
}

impl Bundle {
    /// The values of its members' digits together.
    fn levels(&self) -> usize {
        self.members.last().map_or(1, |last| last.unit * last.levels)
    }
}

pub(super) struct Table {
    pub rows: usize,
    pub features: Vec<Feature>,
    /// One feature after another.
    pub by_column: Vec<u8>,
    /// They fill whole tiles, so a tile's last ones may have no cells.
    pub bundles: Vec<Bundle>,
    /// A byte for each bundle, one row after another.
    pub by_row: Vec<u8>,
}

impl Table {
    /// Also returns each feature's bins, and those of the rows that were held out, by column.
    pub fn new(
        job: &Job,
        histogram: &Histogram,
        threads: usize,
        control: &Control,
    ) -> Result<(Vec<Bins>, Self, Vec<u8>)> {
        let (x, rows) = (job.data.x.taking_infinity(true), job.training.len());
        let held_out = job.held_out();
        let (mut by_column, mut held_bins) =
            (large_zeros::<u8>(x.features() * rows)?, zeros::<u8>(x.features() * held_out.len())?);
        let weights = whole_weights(job);
        let mut held_columns = held_bins.chunks_mut(held_out.len().max(1));
        let columns = by_column.chunks_mut(rows).map(|own| (own, held_columns.next()));
        let (binned, are_fine) = with_host_matrix(&x, |x| {
            let binned = try_each(columns.enumerate(), |(feature, (own, held))| {
                let x = x.columns(feature..feature + 1);
                let mut ranks = HostRanks::new(&x, job.data.subset, control)?;
                let (wide, column) = (ranks.large.wide.pop(), &ranks.column(0));
                let marks = marks(column, &job.training, weights.as_deref(), histogram.max_bins)?;
                let bins = Bins::new(feature, marks, wide, &job.params.tree)?;
                let of_rank = bins.of_ranks(column.values);
                for (out, numbers) in
                    [(&mut *own, &job.training[..]), (held.unwrap_or_default(), held_out)]
                {
                    let numbers = numbers.iter().map(|&number| number as usize);
                    column.visit_rows(numbers, |row, rank| out[row] = of_rank[rank as usize]);
                }
                let has_missing = own.contains(&(bins.tops.len() as u8));
                Ok((bins, has_missing))
            })?;
            Ok((binned, fine::are_fine(x, &fine::sample(&job.training))))
        })?;
        let (mut bins, have_missing): (Vec<Bins>, Vec<bool>) = binned.into_iter().unzip();
        let mut store = |feature: usize, columns: [Vec<u8>; 2]| {
            for (column, table) in columns.iter().zip([&mut by_column, &mut held_bins]) {
                table[feature * column.len()..][..column.len()].copy_from_slice(column);
            }
            Ok(())
        };
        fine::bin_again(job, histogram.max_bins, &are_fine, &mut bins, &mut store)?;
        let features: Vec<_> =
            bins.iter().zip(have_missing).map(|(bins, any)| bins.feature(any)).collect();
        let bundles = bundle(&features, rows, threads);
        let by_row = by_row(&by_column, rows, &bundles)?;
        Ok((bins, Self { rows, features, by_column, bundles, by_row }, held_bins))
    }

    pub fn column(&self, feature: u32) -> &[u8] {
        &self.by_column[feature as usize * self.rows..][..self.rows]
    }
}

fn marks(column: &Column, rows: &[u32], weights: Option<&[u64]>, max_bins: usize) -> Result<Marks> {
    let mut totals: Vec<u64> = zeros(column.values.len() + 1)?;
    column.visit_rows(rows.iter().map(|&row| row as usize), |row, rank| {
        totals[rank as usize] += weights.map_or(1, |all| all[row]);
    });
    totals.pop();
    Ok(Marks::new(&|rank| column.values[rank].into(), totals, max_bins))
}

/// Each feature joins the emptiest bundle so far if it fits there. Constant ones are left out.
fn bundle(features: &[Feature], rows: usize, threads: usize) -> Vec<Bundle> {
    let (mut bundles, mut emptiest) = (vec![Vec::new()], (0, 1));
    let most_levels = (rows / ROWS_A_LEVEL).clamp(16, BINS);
    for (feature, own) in (0..).zip(features) {
        let levels = (own.bins + own.has_missing) as usize;
        if levels <= 1 {
            continue;
        }
        let (at, unit) = emptiest;
        if unit == 1 || unit * levels <= most_levels {
            bundles[at].push(Member { feature, levels, unit });
            emptiest = (at, unit * levels);
        } else {
            emptiest = if levels < unit { (bundles.len(), levels) } else { emptiest };
            bundles.push(vec![Member { feature, levels, unit: 1 }]);
        }
    }
    let mut tiles = bundles.len().div_ceil(TILE);
    if rows < MANY_ROWS {
        // The `threads` then share out a node by its tiles, so each should get as many bundles.
        tiles = tiles.next_multiple_of(threads).min(bundles.len());
    }
    let (mut tiled, mut rest) = (Vec::new(), bundles.into_iter());
    for tile in 0..tiles {
        let width = rest.len().div_ceil(tiles - tile);
        for members in rest.by_ref().take(width) {
            let own = Bundle { members, cells: 0 };
            let copies =
                if rows < MANY_ROWS { 1 } else { 1 << (BINS / own.levels()).ilog2().min(3) };
            tiled.push(Bundle { cells: own.levels() * copies, ..own });
        }
        tiled.resize_with((tile + 1) * TILE, Bundle::default);
    }
    tiled
}

fn by_row(by_column: &[u8], rows: usize, bundles: &[Bundle]) -> Result<Vec<u8>> {
    let mut table: Vec<u8> = large_zeros(rows * bundles.len())?;
    map_with(table.chunks_mut(BLOCK_ROWS * bundles.len()).enumerate(), |(), (block, out)| {
        for (at, bundle) in bundles.iter().enumerate() {
            if let copies @ 2.. = bundle.cells / bundle.levels() {
                for (number, row) in out.chunks_exact_mut(bundles.len()).enumerate() {
                    row[at] = ((number & (copies - 1)) * bundle.levels()) as u8;
                }
            }
            for Member { feature, unit, .. } in &bundle.members {
                let bins = &by_column[*feature as usize * rows + block * BLOCK_ROWS..];
                for (row, &bin) in out.chunks_exact_mut(bundles.len()).zip(bins) {
                    row[at] += bin * *unit as u8;
                }
            }
        }
    });
    Ok(table)
}
