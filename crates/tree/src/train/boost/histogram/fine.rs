//! Fine features: those whose values float32 would merge, such as times with fractions of a second,
//! or p-values below 1e-45.
//!
//! Both trainers first bin every feature as float32. The host then bins the fine ones again, as
//! float64, and their splits compare float64.

use woodlot_memory::{grow, map_each};

use super::bins::{Bins, Marks, by_value, whole_weights};
use crate::data::gpu::matrix::with_host_matrix;
use crate::data::matrix::Matrix;
use crate::data::wide::sort_by_keys;
use crate::error::Result;
use crate::numeric::random::Key;
use crate::train::boost::job::Job;

const SAMPLE_ROWS: usize = 4096;

/// A feature is fine if float32 merges one in this many of the sample's values: about a bin's worth.
const VALUES_A_MERGE: usize = 256;

/// One of each stretch of `rows`.
pub(super) fn sample(rows: &[u32]) -> Vec<u32> {
    let stretches = (0..).zip(rows.chunks(rows.len().div_ceil(SAMPLE_ROWS)));
    stretches.map(|(at, rows)| rows[Key::root(0).below(at, rows.len() as u64) as usize]).collect()
}

/// Whether each feature of the host matrix `x` is fine, going by these `rows`.
pub(super) fn are_fine(x: &Matrix, rows: &[u32]) -> Vec<bool> {
    map_each(0..x.features(), |feature| {
        let rows = if x.may_be_fine(feature) { rows } else { &[] };
        let values = rows.iter().map(|&row| x.real(row as usize, feature));
        let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let merges = values.windows(2).filter(|two| two[0] as f32 == two[1] as f32).count();
        merges * VALUES_A_MERGE >= values.len().max(1)
    })
}

/// Replaces the `bins` of the features that `are_fine`. For each, `store` gets its number and the new
/// bins of the training rows and of the rows that were held out.
pub(super) fn bin_again(
    job: &Job,
    max_bins: usize,
    are_fine: &[bool],
    bins: &mut [Bins],
    store: &mut dyn FnMut(usize, [Vec<u8>; 2]) -> Result<()>,
) -> Result<()> {
    let features = (0..bins.len()).filter(|&feature| are_fine[feature] && bins[feature].is_plain());
    let features: Vec<usize> = features.collect();
    if features.is_empty() {
        return Ok(());
    }
    let weights = whole_weights(job);
    with_host_matrix(&job.data.x, |x| {
        features.into_iter().try_for_each(|feature| {
            let x = x.columns(feature..feature + 1);
            let marks = marks(&x, &job.training, weights.as_deref(), max_bins)?;
            bins[feature] = Bins::new(feature, marks, None, &job.params.tree)?.into_fine();
            let of = |rows: &[u32]| by_value(&bins[feature..=feature], &x, rows);
            store(feature, [of(&job.training)?, of(job.held_out())?])
        })
    })
}

fn marks(x: &Matrix, rows: &[u32], weights: Option<&[u64]>, max_bins: usize) -> Result<Marks> {
    // Keys that are in the order of their values. Adding zero turns -0.0 into 0.0.
    let flip = |bits: u64, is_negative: bool| if is_negative { !bits } else { bits ^ 1 << 63 };
    let values = rows.iter().map(|&row| x.real(row as usize, 0) + 0.0).zip(0..);
    let (mut sorted, mut distinct, mut totals) = (Vec::new(), Vec::new(), Vec::new());
    grow(&mut sorted, rows.len())?;
    grow(&mut distinct, rows.len())?;
    grow(&mut totals, rows.len())?;
    let present = values.filter(|(value, _)| !value.is_nan());
    sorted.extend(present.map(|(value, row)| (flip(value.to_bits(), value < 0.0), row)));
    sort_by_keys(&mut sorted);
    for run in sorted.chunk_by(|a, b| a.0 == b.0) {
        distinct.push(f64::from_bits(flip(run[0].0, run[0].0 >> 63 == 0)));
        totals.push(run.iter().map(|&(_, row)| weights.map_or(1, |all| all[row as usize])).sum());
    }
    Ok(Marks::new(&|rank| distinct[rank], totals, max_bins))
}
