//! Wide features: columns of whole numbers, such as keys and timestamps, that float32 would merge.
//!
//! The builders know only `f32`. So a wide feature is given to them as stand-ins, which are distinct
//! and ordered as its values are, and about as far apart. Afterwards each threshold is turned back
//! into the column's own units.

use rayon::prelude::*;
use woodlot_memory::grow;

use super::matrix::Matrix;
use crate::error::{Result, require, try_table};

/// Float32 holds every whole number that is smaller than this.
pub(crate) const LARGE: f32 = (1 << 24) as f32;

/// Set in a feature's number where its float64 values are meant, and not its whole numbers.
pub(crate) const FINE: u32 = 1 << 26;

/// Sorts pairs of a key and a row, on the current pool.
pub(crate) fn sort_by_keys(pairs: &mut [(u64, u32)]) {
    pairs.par_sort_unstable_by_key(|&(key, _)| key);
}

pub(crate) enum Threshold {
    Real(f64),
    /// The greatest whole number that goes left.
    Whole(i128),
}

/// What ranking found out about the features with cells of at least [`LARGE`].
#[derive(Default)]
pub(crate) struct LargeFeatures {
    /// Those whose type has whole numbers that `f32` lacks.
    pub candidates: Vec<usize>,
    /// Those of them that are ranked by their stand-ins, in rising order.
    pub wide: Vec<WideFeature>,
}

pub(crate) struct WideFeature {
    pub feature: usize,
    least: i128,
    /// The distinct values less the least, rising.
    offsets: Vec<u64>,
    /// What the builders see for each.
    stand_ins: Vec<f32>,
}

impl WideFeature {
    /// If `feature` of the host matrix `x` is wide, replaces its `cells` by their stand-ins. With a
    /// `subset`, only those rows count.
    pub fn find(
        x: &Matrix,
        feature: usize,
        subset: Option<&[u32]>,
        cells: &mut [f32],
    ) -> Result<Option<Self>> {
        let row_at = |place: usize| subset.map_or(place, |rows| rows[place] as usize);
        let rows = (0..subset.map_or(cells.len(), <[u32]>::len)).map(row_at);
        let present = || rows.clone().filter(|&row| !cells[row].is_nan());
        let (mut least, mut greatest, mut any_rounded) = (i128::MAX, i128::MIN, false);
        for row in present() {
            let (value, is_whole) = x.exact(row, feature, cells[row]);
            if !is_whole || !(i64::MIN.into()..=u64::MAX.into()).contains(&value) {
                return Ok(None);
            }
            (least, greatest) = (least.min(value), greatest.max(value));
            any_rounded |= cells[row].abs() >= LARGE && value != cells[row] as i128;
        }
        if !any_rounded || greatest - least > u64::MAX.into() {
            return Ok(None);
        }

        let mut sorted: Vec<(u64, u32)> = Vec::new();
        grow(&mut sorted, cells.len())?;
        let offset = |row| (x.exact(row, feature, cells[row]).0 - least) as u64;
        sorted.extend(present().map(|row| (offset(row), row as u32)));
        sort_by_keys(&mut sorted);
        let cell = |&(_, row): &(u64, u32)| cells[row as usize];
        if !sorted.windows(2).any(|two| two[0].0 != two[1].0 && cell(&two[0]) == cell(&two[1])) {
            return Ok(None);
        }

        // Float32 is finest near zero, so that is where the median goes.
        let median = sorted[sorted.len() / 2].0;
        let (mut offsets, mut stand_ins, mut last) = (Vec::new(), Vec::new(), f32::MIN);
        for run in sorted.chunk_by(|a, b| a.0 == b.0) {
            let distance = run[0].0.abs_diff(median) as f32;
            last = last.next_up().max(if run[0].0 < median { -distance } else { distance });
            run.iter().for_each(|&(_, row)| cells[row as usize] = last);
            offsets.push(run[0].0);
            stand_ins.push(last);
        }
        require!(last.is_finite(), "feature {feature} has too many distinct large whole numbers");
        Ok(Some(Self { feature, least, offsets, stand_ins }))
    }

    /// As [`WideFeature::find`], which it reads the cells for. Returns those too.
    pub fn read(
        x: &Matrix,
        feature: usize,
        subset: Option<&[u32]>,
    ) -> Result<Option<(Self, Vec<f32>)>> {
        let mut cells = try_table(x.rows(), 1)?;
        x.dense().inspect(|own| own.transposed().read_rows(feature, 0..x.rows(), 0, &mut cells));
        Ok(Self::find(x, feature, subset, &mut cells)?.map(|wide| (wide, cells)))
    }

    /// Why a wide feature cannot be categorical.
    pub fn not_categorical(feature: usize) -> String {
        format!(
            "the categorical feature {feature} (counted from 0) has large whole numbers that float32 \
             would merge; number its categories from 0, or give them as text"
        )
    }

    /// What parts the values as `threshold` parts their stand-ins.
    pub fn in_own_units(&self, threshold: f64) -> Threshold {
        let above = self.stand_ins.partition_point(|&stand_in| f64::from(stand_in) <= threshold);
        if above == self.stand_ins.len() {
            // Only the missing values go right.
            return Threshold::Real(f64::INFINITY);
        }
        let [from, to] = [above - 1, above].map(|at| f64::from(self.stand_ins[at]));
        let [low, high] = [above - 1, above].map(|at| self.least + i128::from(self.offsets[at]));
        let step = (threshold - from) / (to - from) * (high - low) as f64;
        if low as f32 == high as f32 {
            return Threshold::Whole((low + step as i128).min(high - 1));
        }
        // Float32 tells the two apart, so any tool can follow this split.
        let value =
            (low as f64 + step).clamp((low as f32).into(), f64::from(high as f32).next_down());
        Threshold::Real(value)
    }
}
