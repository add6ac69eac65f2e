//! What a column's categories say of the target.
//!
//! A category's *effect* is the mean deviation of the target in its rows, pulled towards 0 if they are
//! few. If a row's own target went into its effect, trees would learn the target back from it. So the
//! rows are dealt into *folds*, and a row of the fit gets the effect that the other folds show.
//!
//! The folds also blur an effect. Where the target is *noisy*, that keeps deep trees from learning the
//! noise. Where it is clear, the blur only misleads them, so common categories go without.

use woodlot_memory::{filled, zeros};
use woodlot_table::{Encoding, Features};
use woodlot_tree::Result;

use crate::copies::Copies;
use crate::truth::{Channel, Truth, scramble};

/// How many standard errors show that a column is more than noise, such as random ids.
const SIGNIFICANT: f64 = 3.0;

const FOLDS: usize = 5;

/// For a noisy target. With few rows to a category, so many folds would give each row's target away.
const MANY_FOLDS: usize = 31;
const ROWS_FOR_MANY_FOLDS: f64 = 100.0;

/// For a clear target, a category needs no folds if one row counts as little as this in it.
const ROWS_FOR_NO_FOLDS: f64 = 25.0;

/// In larger categories, the copies of a row count for too little to give its target away.
const ROWS_FOR_COPIES: f64 = 200.0;

const NO_CODE: u32 = u32::MAX;

/// A column whose categories differ in one channel of the target.
pub struct Signal {
    /// Each row's category. A later copy of a row has none.
    codes: Vec<u32>,
    /// The row whose fold each row shares, if any has a copy.
    originals: Option<Vec<u32>>,
    categories: usize,
    found: Finding,
}

#[derive(Clone, Copy)]
struct Finding {
    channel: Channel,
    /// The mean deviation of the rows that have a category.
    centre: f64,
    /// The share of their variance that lies between categories.
    share: f64,
    /// The mean weight of a category.
    size: f64,
}

/// The sums over one category's rows.
#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    weight_squares: f64,
    /// Of the weighted deviations: their first, second and fourth powers.
    powers: [f64; 3],
}

impl Signal {
    /// For the channel in which the categories differ most, if chance does not explain that.
    pub fn find(
        features: &Features,
        column: usize,
        encoding: &Encoding,
        truth: &Truth,
        copies: &Copies,
    ) -> Result<Option<Self>> {
        let Encoding::Text(categories) = encoding else { return Ok(None) };
        let (categories, mut codes) = (categories.values().len(), zeros(features.rows)?);
        for (row, code) in codes.iter_mut().enumerate() {
            *code = encoding.place(features.cell(column, row)).map_or(NO_CODE, |at| at as u32);
        }
        let (mut best, mut originals) = (strongest(&codes, categories, truth)?, None);
        if best.is_some_and(|found| found.size < ROWS_FOR_COPIES) {
            originals = copies.originals(features, column, truth)?;
        }
        if let Some(originals) = &originals {
            let rows = codes.iter_mut().zip(originals).zip(0..);
            rows.filter(|((_, first), row)| *first != row)
                .for_each(|((code, _), _)| *code = NO_CODE);
            best = strongest(&codes, categories, truth)?;
        }
        Ok(best.map(|found| Self { codes, originals, categories, found }))
    }

    /// The share of the target's variance that lies between the categories.
    pub fn share(&self) -> f64 {
        self.found.share
    }

    /// The weight at which a category's mean is half noise.
    fn smoothing(&self) -> f64 {
        (1.0 / self.found.share.max(1e-3) - 1.0).max(1.0)
    }

    /// The weight and the weighted deviation of each category in each of `folds`.
    fn by_fold(&self, truth: &Truth, folds: usize) -> Result<Vec<[f64; 2]>> {
        let mut sums = zeros::<[f64; 2]>(self.categories * folds)?;
        for (row, code) in present(&self.codes) {
            let (weight, own) = (truth.weight(row), &mut sums[code * folds + fold_of(row, folds)]);
            own[0] += weight;
            own[1] += weight * (truth.deviation(&self.found.channel, row) - self.found.centre);
        }
        Ok(sums)
    }

    pub fn cross_fit(&self, truth: &Truth, is_noisy: bool) -> Result<Effects> {
        let folds =
            if is_noisy && self.found.size >= ROWS_FOR_MANY_FOLDS { MANY_FOLDS } else { FOLDS };
        let mut values = zeros::<f32>(self.categories * folds)?;
        for (sums, values) in
            self.by_fold(truth, folds)?.chunks(folds).zip(values.chunks_mut(folds))
        {
            // The pull is the same in every fold, so that rows of one target have one effect.
            let whole: f64 = sums.iter().map(|own| own[0]).sum();
            let trust = whole / (whole + self.smoothing());
            if !is_noisy && whole >= ROWS_FOR_NO_FOLDS {
                values.fill((trust * sums.iter().map(|own| own[1]).sum::<f64>() / whole) as f32);
                continue;
            }
            for (fold, value) in values.iter_mut().enumerate() {
                let others = sums[..fold].iter().chain(&sums[fold + 1..]);
                let [weight, sum] =
                    others.fold([0.0; 2], |all, own| [all[0] + own[0], all[1] + own[1]]);
                *value = if weight > 0.0 { (trust * sum / weight) as f32 } else { 0.0 };
            }
        }
        Ok(Effects { values, folds, originals: self.originals.clone() })
    }

    /// The codes in the order of their effects, unless that order would be mostly noise, or would
    /// serve only one of several channels.
    pub fn order(&self, truth: &Truth) -> Result<Option<Vec<u32>>> {
        if truth.channels.len() > 1 || self.found.size < 2.0 * self.smoothing() {
            return Ok(None);
        }
        let sums = self.by_fold(truth, 1)?;
        let effect =
            |code: u32| sums[code as usize][1] / (sums[code as usize][0] + self.smoothing());
        let mut codes = zeros::<u32>(self.categories)?;
        codes.iter_mut().zip(0..).for_each(|(own, code)| *own = code);
        codes.sort_unstable_by(|&a, &b| effect(a).total_cmp(&effect(b)).then(a.cmp(&b)));
        Ok(Some(codes))
    }
}

/// The rows that have a category, and their codes.
fn present(codes: &[u32]) -> impl Iterator<Item = (usize, usize)> {
    codes
        .iter()
        .enumerate()
        .filter(|own| *own.1 != NO_CODE)
        .map(|(row, &code)| (row, code as usize))
}

fn fold_of(row: usize, folds: usize) -> usize {
    ((u64::from(scramble(row) as u32) * folds as u64) >> 32) as usize
}

fn strongest(codes: &[u32], categories: usize, truth: &Truth) -> Result<Option<Finding>> {
    let strength = |own: &Finding| own.share.sqrt() * own.channel.spread;
    let mut best: Option<Finding> = None;
    for channel in &truth.channels {
        let found = test(codes, categories, truth, channel)?;
        best = found.filter(|own| best.is_none_or(|best| strength(own) > strength(&best))).or(best);
    }
    Ok(best)
}

/// Whether two rows of one category deviate alike. By chance, the products of their deviations
/// average 0, whatever the sizes of the categories and the shape of the target.
fn test(
    codes: &[u32],
    categories: usize,
    truth: &Truth,
    channel: &Channel,
) -> Result<Option<Finding>> {
    let (mut total, mut centre, mut variance) = (0.0, 0.0, 0.0);
    for (row, _) in present(codes) {
        total += truth.weight(row);
        centre += truth.weight(row) * truth.deviation(channel, row);
    }
    centre /= total;
    let mut all = filled(Sums::default(), categories)?;
    for (row, code) in present(codes) {
        let (weight, deviation) = (truth.weight(row), truth.deviation(channel, row) - centre);
        let (sums, own) = (&mut all[code], weight * deviation);
        variance += own * deviation / total;
        sums.weight += weight;
        sums.weight_squares += weight * weight;
        let powers = [own, own * own, own * own * own * own];
        sums.powers.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power);
    }
    all.retain(|own| own.weight > 0.0);
    let (mut products, mut noise, mut pairs) = (0.0, 0.0, 0.0);
    for &Sums { weight, weight_squares, powers: [first, second, fourth] } in &all {
        products += (first * first - second) / weight;
        noise += 2.0 * (second * second - fourth) / (weight * weight);
        pairs += (weight * weight - weight_squares) / weight;
    }
    // Where all those rows have one target, rounding leaves a trace of variance.
    let is_real = variance > 1e-9 && noise > 0.0 && products > SIGNIFICANT * noise.sqrt();
    let (share, size) = (products / pairs / variance, total / all.len() as f64);
    Ok(is_real.then_some(Finding { channel: *channel, centre, share, size }))
}

/// For each category and fold, the effect that the other folds show.
pub struct Effects {
    values: Vec<f32>,
    folds: usize,
    originals: Option<Vec<u32>>,
}

impl Effects {
    pub fn for_row(&self, code: usize, row: usize) -> f32 {
        let row = self.originals.as_ref().map_or(row, |all| all[row] as usize);
        self.values[code * self.folds + fold_of(row, self.folds)]
    }

    /// For new rows. The mean of all folds could lie past a split that none of them crossed.
    pub fn medians(&self) -> Vec<f32> {
        let median =
            |own: &[f32]| *own.to_vec().select_nth_unstable_by(self.folds / 2, f32::total_cmp).1;
        self.values.chunks(self.folds).map(median).collect()
    }
}
