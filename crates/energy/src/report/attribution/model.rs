//! The fit of power samples to shares of time, and the interval of any sum made from it.
//!
//! Every sum of watts times seconds is also a weighted sum of the samples. Its interval follows
//! from those weights: large ones of both signs mean that it rests on small differences.

use super::sensor::{Sample, Sensor, samples};
use super::solve::{Factor, Triangle, add_scaled, dot, extend_gram, non_negative};
use super::timeline::{Curve, Timeline, Window};
use crate::readings::GpuReadings;
use crate::report::Estimate;

/// How far off the model may be in every sample at once, as a part of its power.
const MISFIT: f64 = 0.015;
/// How far off the scale may be: the log against the counter, and a burst against a long run.
const SCALE: f64 = 0.02;
/// Standard deviations in a 95% interval, a little over 1.96 since they are themselves estimated.
const DEVIATIONS: f64 = 2.1;
/// The limit holds only on average, so a burst may pass it by this factor.
const OVERSHOOT: f64 = 1.2;
/// Samples are pooled until there are no more than this, nor more than `MAX_SHARES` shares.
const MAX_SAMPLES: usize = 1 << 14;
const MAX_SHARES: usize = 1 << 19;
/// How many of the longest columns take part in the search for the sensor's window.
const MAIN: usize = 6;

pub struct Model {
    pub sensor: Sensor,
    pub samples: Vec<Sample>,
    /// Whether each sample takes part in the fit.
    pub fitted: Vec<bool>,
    pub residuals: Vec<f64>,
    /// The watts of each column, then of idle time.
    pub watts: Vec<f64>,
    /// The least and the most watts that the card can draw.
    pub floor: f64,
    pub ceiling: f64,
    /// Each column's shares, idle time's, and the effects of a wrong window and a wrong delay.
    shares: Vec<Vec<f64>>,
    factor: Factor,
    /// The most that the pull towards its prior can distort each column's equation.
    distortion: Vec<f64>,
    mean: f64,
    variance: f64,
}

impl Model {
    /// Fits a GPU that has work and power samples. `columns` hold seconds by bin, longest first.
    /// If the trace is not `whole`, work may have gone on after its end.
    pub fn fit(
        readings: &GpuReadings,
        line: &Timeline,
        columns: &[Vec<(u64, f64)>],
        whole: bool,
    ) -> Self {
        let curves: Vec<Curve> = columns.iter().map(|cells| line.curve(cells.clone())).collect();
        let single = samples(&readings.power, line, 0.0);
        let most = MAX_SAMPLES.min(MAX_SHARES / columns.len());
        let step = single.iter().map(|sample| sample.seconds).sum::<f64>() / most as f64;
        let samples = samples(&readings.power, line, step.max(line.bin_seconds()));
        let sensor = Sensor::fit(&samples, line, &curves[..curves.len().min(MAIN)]);
        let is_fitted = |sample: &Sample| {
            sensor.is_near(sample, line) && (whole || sensor.saw(sample).end <= line.extent.end)
        };
        let fitted: Vec<bool> = samples.iter().map(is_fitted).collect();
        let kept = |column: &Vec<f64>| keep(column, &fitted);

        let all: Vec<&Sample> = samples.iter().collect();
        let mut shares: Vec<_> = curves.iter().map(|curve| sensor.shares(curve, &all)).collect();
        let busy = sensor.shares(&line.busy, &all);
        shares.push(busy.iter().map(|busy| (1.0 - busy).max(0.0)).collect());
        let power: Vec<f64> = samples.iter().map(|sample| sample.watts).collect();
        let (y, mut x): (_, Vec<_>) = (kept(&power), shares.iter().map(kept).collect());
        let count = y.len().max(1) as f64;

        let every = || single.iter().map(|sample| sample.watts);
        let (lowest, peak) = (every().fold(f64::MAX, f64::min), every().fold(1.0, f64::max));
        let ceiling = OVERSHOOT * readings.limit.map_or(2.0 * peak, |limit| peak.max(limit.into()));
        let mean = if y.is_empty() { lowest } else { y.iter().sum::<f64>() / count }.max(1.0);
        let quiet = quiet_watts(single.iter().filter(|sample| is_fitted(sample)), sensor, line);
        let (idle, idle_doubt) = quiet.map_or((lowest, lowest), |watts| (watts, 0.15 * watts));
        // A card that was never seen idle may draw far less than its lowest sample.
        let seen_idle = single.iter().any(|sample| line.busy.share(sensor.saw(sample)) < 0.01);
        let floor = if seen_idle { 0.95 * lowest } else { 0.0 };
        let busy = kept(&busy).iter().sum::<f64>() / count;
        let usual = (idle + (mean - idle) / busy.max(1e-9)).max(lowest).min(ceiling);
        let doubt = (ceiling - usual).max(usual - floor);

        let priors = [vec![usual; columns.len()], vec![idle]].concat();
        let doubts = [vec![doubt; columns.len()], vec![idle_doubt.max(1.0), doubt, doubt]].concat();
        let mut gram = Triangle::new();
        extend_gram(&mut gram, &x);
        // The ridge lets the prior decide only what the noise or the misfit would otherwise decide.
        let ridge = |x: &[Vec<f64>], variance: f64| -> Vec<f64> {
            let weigh = |(column, doubt): (&Vec<f64>, &f64)| {
                let present = column.iter().filter(|share| **share != 0.0).count() as f64;
                (DEVIATIONS.powi(2) * variance + present * (MISFIT * mean).powi(2)) / doubt.powi(2)
            };
            x.iter().zip(&doubts).map(weigh).collect()
        };
        let (mut watts, mut residuals, mut variance) =
            (priors.clone(), Vec::new(), (0.05 * mean).powi(2));
        for _ in 0..2 {
            let ridge = ridge(&x, variance);
            let target: Vec<_> =
                (0..x.len()).map(|j| dot(&x[j], &y) + ridge[j] * priors[j]).collect();
            watts = non_negative(&gram, &ridge, &target, watts);
            residuals = power.clone();
            shares
                .iter()
                .zip(&watts)
                .for_each(|(shares, watts)| add_scaled(&mut residuals, -watts, shares));
            // One imagined sample, a tenth off, keeps a fit to very few from looking exact.
            let (errors, spare) = (kept(&residuals), (count - x.len() as f64).max(count / 4.0));
            variance = (dot(&errors, &errors) + (0.1 * mean).powi(2)) / (spare + 1.0);
        }

        for effect in sensor_effects(sensor, line, columns, &watts, &all) {
            shares.push(effect.iter().map(|watts| watts / doubt).collect());
            x.extend(shares.last().map(kept));
        }
        extend_gram(&mut gram, &x);
        let ridge = ridge(&x, variance);
        let distortion = ridge.iter().zip(&doubts).map(|(ridge, doubt)| ridge * doubt).collect();
        let factor = Factor::new(gram, &ridge);
        Self {
            sensor,
            samples,
            fitted,
            residuals,
            watts,
            floor,
            ceiling,
            shares,
            factor,
            distortion,
            mean,
            variance,
        }
    }

    /// The joules of so many `seconds` of each column and of idle time, plus each sample's
    /// residual for so many `direct` seconds, which may be none.
    pub fn joules(&self, seconds: &[f64], direct: &[f64]) -> Estimate {
        let value = dot(seconds, &self.watts) + dot(direct, &self.residuals);
        // What the samples measure directly does not depend on the fit.
        let inferred = |(j, shares): (usize, &Vec<f64>)| {
            seconds.get(j).map_or(0.0, |seconds| seconds - dot(direct, shares))
        };
        let solved = self.factor.solve(self.shares.iter().enumerate().map(inferred).collect());
        let mut weights = vec![0.0; self.samples.len()];
        solved
            .iter()
            .zip(&self.shares)
            .for_each(|(scale, shares)| add_scaled(&mut weights, *scale, shares));
        weights.iter_mut().zip(&self.fitted).filter(|pair| !pair.1).for_each(|pair| *pair.0 = 0.0);

        let errors: Vec<f64> = weights.iter().zip(&self.residuals).map(|(a, b)| a * b).collect();
        let noise = variance_of_sum(&errors).max(self.variance * dot(&weights, &weights));
        let sizes = weights.iter().zip(&self.samples);
        let misfit: f64 =
            sizes.map(|(weight, sample)| weight.abs() * sample.watts.max(self.mean)).sum();
        let prior: f64 = solved.iter().zip(&self.distortion).map(|(a, b)| a.abs() * b).sum();
        let terms = [DEVIATIONS * noise.sqrt(), MISFIT * misfit, prior, SCALE * value];
        Estimate::around(value, dot(&terms, &terms).sqrt())
    }

    /// Holds the joules of `seconds` to what the card can draw.
    pub fn possible(&self, joules: Estimate, seconds: f64) -> Estimate {
        joules.within(self.floor * seconds, self.ceiling * seconds)
    }
}

fn keep(column: &[f64], fitted: &[bool]) -> Vec<f64> {
    column.iter().zip(fitted).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
}

/// The median of the samples that saw no work: the idle level of a live context.
fn quiet_watts<'a>(
    samples: impl Iterator<Item = &'a Sample>,
    sensor: Sensor,
    line: &Timeline,
) -> Option<f64> {
    let is_quiet = |sample: &&Sample| {
        let saw = sensor.saw(sample);
        line.busy.share(Window { start: saw.start - 0.01, end: saw.end + 0.01 }) < 0.01
    };
    let mut watts: Vec<f64> = samples.filter(is_quiet).map(|sample| sample.watts).collect();
    watts.sort_by(f64::total_cmp);
    watts.get(watts.len().saturating_sub(1) / 2).copied()
}

/// How the predicted samples would change if the window, or the delay, were as wrong as it may be.
fn sensor_effects(
    sensor: Sensor,
    line: &Timeline,
    columns: &[Vec<(u64, f64)>],
    watts: &[f64],
    samples: &[&Sample],
) -> [Vec<f64>; 2] {
    let idle = watts[columns.len()];
    let cells = columns.iter().zip(watts).flat_map(|(cells, watts)| {
        cells.iter().map(move |&(bin, seconds)| (bin, seconds * (watts - idle)))
    });
    let above_idle = line.curve(cells.collect());
    [(1.15, 0.0), (1.0, sensor.window / 10.0)].map(|(stretch, shift)| {
        let mut change = sensor.moved(stretch, shift).shares(&above_idle, samples);
        add_scaled(
            &mut change,
            -1.0,
            &sensor.moved(1.0 / stretch, -shift).shares(&above_idle, samples),
        );
        change.iter().map(|change| 2.0 * change).collect()
    })
}

/// Newey and West's variance of a sum whose neighbouring terms are alike.
fn variance_of_sum(terms: &[f64]) -> f64 {
    let reach = (1.5 * (terms.len() as f64).cbrt()).max(4.0) as usize;
    let term = |place: Option<usize>| place.and_then(|place| terms.get(place)).unwrap_or(&0.0);
    let (mut moving, mut squares) = (0.0, 0.0);
    for place in 0..terms.len() + reach {
        moving += term(Some(place)) - term(place.checked_sub(reach));
        squares += moving * moving;
    }
    squares / reach as f64
}
