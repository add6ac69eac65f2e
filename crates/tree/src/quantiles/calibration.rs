//! How far an interval must reach to hold a given share of new targets.
//!
//! A row's targets from the trees have a mean, and a spread below it and above it. The *error* of an
//! out-of-bag row is its own target's distance from that mean, over the spread on that side. An
//! interval reaches as far as a quantile of those errors. They seldom tie, even where targets do.
//!
//! Only about a third of the trees leave a row out, and fewer trees make larger errors. So the errors
//! are also taken with half of those trees, and their fall is carried on to the whole forest.

use super::samples::Samples;
use crate::data::dataset::Dataset;
use crate::data::gpu::matrix::with_host_matrix;
use crate::error::{Result, require};
use crate::model::Model;
use crate::numeric::elementary::exp;
use crate::numeric::fixed::log2;
use crate::predict::{left_out, sample_rows};
use crate::runtime::options::Options;
use crate::runtime::threads::try_each;

const MOST_ROWS: usize = 10_000;
const MOST_TREES: usize = 500;

/// With fewer rows, a new target is too often past all of theirs to end an interval there.
const BOUNDING_ROWS: usize = 400;

/// The multiple of the rows' mean spread that every spread gains, since trees may agree by chance. The
/// spread of a few trees says so little that all intervals then get nearly one width.
fn floor_share(trees: f64) -> f64 {
    0.2 + 1000.0 / (trees * trees * trees.sqrt())
}

#[derive(Default)]
pub(super) struct Calibration {
    /// What an interval stays within.
    range: [f64; 2],
    /// Whether all of them are whole numbers.
    are_whole: bool,
    floor: f64,
    /// How many times the fall from half the out-of-bag trees to all of them is still to come.
    falls_left: f64,
    /// With all of a row's out-of-bag trees, and with half. Each list rises.
    errors: [Vec<f64>; 2],
}

/// The mean of `targets`, and the roots of their mean squares below it and above it.
fn spread(targets: &[f64]) -> (f64, [f64; 2]) {
    let count = targets.len() as f64;
    let mean = targets[0] + targets.iter().map(|own| own - targets[0]).sum::<f64>() / count;
    let mut squares = [0.0; 2];
    for offset in targets.iter().map(|own| own - mean) {
        squares[usize::from(offset > 0.0)] += offset * offset;
    }
    (mean, squares.map(|sum| (sum / count).sqrt()))
}

impl Calibration {
    pub fn new(
        model: &Model,
        samples: &Samples,
        data: &Dataset,
        options: &Options,
    ) -> Result<Self> {
        let Some(bootstrap) = model.params().bootstrap(data)? else { return Ok(Self::default()) };
        let (x, trees) = (model.check_rows(&data.x)?, model.trees().min(MOST_TREES));
        let threads = options.thread_limit().min(1 + trees * x.rows() / 100_000);
        let working_bytes = x.rows() / 8 + 32 * MOST_ROWS * (1 + trees / threads);
        options.run(threads, working_bytes, trees, |control| {
            let sample = sample_rows(data, MOST_ROWS);
            let by_tree = with_host_matrix(&x, |x| {
                try_each(0..trees, |tree| {
                    let out = left_out(&sample, &bootstrap, model.trees[tree].seed, control)?;
                    let rows: Vec<u32> = out.iter().map(|&at| sample[at as usize]).collect();
                    let mut places = vec![0; rows.len()];
                    model.trees[tree].find_leaves(x, &rows, &mut places);
                    control.advance(1);
                    Ok((out, places))
                })
            })?;
            let mut rows = Vec::from_iter(sample.iter().map(|&row| (data.y(row, 0), Vec::new())));
            for (tree, (out, places)) in by_tree.into_iter().enumerate() {
                control.check()?;
                for (at, place) in out.into_iter().zip(places) {
                    rows[at as usize].1.push(samples.get(model, tree, place));
                }
            }
            rows.retain(|row| !row.1.is_empty());
            let weighs = |&row: &usize| data.weights.is_none_or(|all| all[row] > 0.0);
            let all = data.rows().filter(weighs).map(|row| data.y(row as u32, 0));
            let are_whole = all.clone().all(|y| y.fract() == 0.0);
            let range = all.fold([f64::MAX, f64::MIN], |[low, high], y| [y.min(low), y.max(high)]);
            Ok(Self { are_whole, ..Self::of_rows(&rows, range, model.trees()) })
        })
    }

    /// Each of `rows` has its own target, and those of the trees that left it out.
    fn of_rows(rows: &[(f64, Vec<f64>)], range: [f64; 2], trees: usize) -> Self {
        let mean = |of: &dyn Fn(&[f64]) -> f64| {
            rows.iter().map(|row| of(&row.1)).sum::<f64>() / rows.len().max(1) as f64
        };
        let typical = mean(&|targets| spread(targets).1.iter().sum::<f64>() / 2.0);
        // The rest keeps the errors finite where all trees agree.
        let floor =
            floor_share(trees as f64) * typical + 1e-9 * (range[1] - range[0]) + f64::MIN_POSITIVE;
        let errors = [1, 2].map(|parts| {
            let error = |(y, targets): &(f64, Vec<f64>)| {
                let (mean, sides) = spread(&targets[..targets.len().div_ceil(parts)]);
                (y - mean).abs() / (sides[usize::from(*y > mean)] + floor)
            };
            let mut errors: Vec<f64> = rows.iter().map(error).collect();
            errors.sort_unstable_by(f64::total_cmp);
            errors
        });
        // What few trees add to an error goes as one over their number.
        let [all, half] = [1, 2].map(|parts| mean(&|own| 1.0 / own.len().div_ceil(parts) as f64));
        let falls_left = if half > all { (all - 1.0 / trees as f64) / (half - all) } else { 0.0 };
        let open = [if range[0] >= 0.0 { 0.0 } else { f64::MIN }, f64::MAX];
        let range = if rows.len() < BOUNDING_ROWS { open } else { range };
        Self { range, are_whole: false, floor, falls_left: falls_left.min(2.0), errors }
    }

    /// The multiple of a row's spreads for this `coverage`.
    pub fn reach(&self, coverage: f64) -> Result<f64> {
        require!(
            coverage > 0.0 && coverage < 1.0,
            "the coverage must be above 0 and below 1, such as 0.9, not {coverage}"
        );
        let rows = self.errors[0].len();
        require!(rows > 0, "intervals need out-of-bag rows, and so a forest with bootstrap");
        // A new row's error is as likely to come at any place among these.
        let place = (coverage * (rows + 1) as f64 - 1e-9).ceil().max(1.0) as usize;
        require!(
            place <= rows,
            "{rows} out-of-bag rows cannot vouch for a coverage of {coverage}; ask for at most {}",
            (1e4 * rows as f64 / (rows + 1) as f64).floor() / 1e4
        );
        let [all, half] = self.errors.each_ref().map(|errors| errors[place - 1]);
        if !(all > 0.0 && half > all) {
            return Ok(all);
        }
        let fall = (all / half).max(0.25);
        Ok(all * exp(self.falls_left * log2(fall) * std::f64::consts::LN_2))
    }

    /// The ends for a row with these `targets`.
    pub fn interval(&self, targets: &[f64], reach: f64) -> [f64; 2] {
        let ((mean, [below, above]), [least, greatest]) = (spread(targets), self.range);
        let ends = [mean - reach * (below + self.floor), mean + reach * (above + self.floor)];
        let [low, high] = ends.map(|end| end.max(least).min(greatest));
        // What lies past the last whole number holds no target. The mean stays inside.
        match self.are_whole {
            true => [low.ceil().min(mean), high.floor().max(mean)],
            false => [low, high],
        }
    }

    pub fn to_numbers(&self) -> Vec<f64> {
        let first =
            [self.range[0], self.range[1], self.are_whole.into(), self.floor, self.falls_left];
        [&first[..], &self.errors[0], &self.errors[1]].concat()
    }

    pub fn from_numbers(numbers: &[f64]) -> Option<Self> {
        let (&[least, greatest, whole, floor, falls_left], errors) = numbers.split_first_chunk()?;
        let (all, half) = errors.split_at(errors.len() / 2);
        let (range, are_whole, errors) =
            ([least, greatest], whole == 1.0, [all.to_vec(), half.to_vec()]);
        (all.len() == half.len() && all.is_sorted() && half.is_sorted()).then_some(Self {
            range,
            are_whole,
            floor,
            falls_left,
            errors,
        })
    }
}
