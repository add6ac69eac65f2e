//! Fits the watts of each column, so that a power sample is about the sum of watts times the
//! column's share of the time that the sample covers.

mod interval;

use super::response::{self, Sensor, View};
use super::sensor::{Sample, is_just_before, is_near, samples, search, spread};
use super::solve::{Factor, Triangle, add_scaled, dot, extend_gram, non_negative};
use super::timeline::{Curve, Timeline};
use crate::profile::Gpu;

/// How far off the model may be in every sample at once, as a part of its power.
const MISFIT: f64 = 0.015;
/// Standard deviations in a 95% interval, a little over 1.96 since they are themselves estimated.
const DEVIATIONS: f64 = 2.1;
/// The limit holds only on average, so a burst may pass it by this factor.
const OVERSHOOT: f64 = 1.2;
/// A sample is quiet if work has less than this share of it.
const QUIET: f64 = 0.01;
/// Samples are pooled until there are no more than this, nor more than `MAX_SHARES` shares.
const MAX_SAMPLES: usize = 1 << 14;
const MAX_SHARES: usize = 1 << 19;
/// How many of the longest columns take part in the search for the sensor's window.
const MAIN: usize = 6;
/// The most samples on which the sensor's rivals are tried.
const RIVAL_SAMPLES: usize = 1000;

pub struct Model {
    pub sensor: Sensor,
    pub samples: Vec<Sample>,
    pub views: Vec<View>,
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
    /// The same equations as a slower sensor would give them. What sets columns apart only in a fast
    /// ripple is not trusted, since the true response may be blind just there.
    slow: Factor,
    /// The most that the pull towards its prior can distort each column's equation.
    distortion: Vec<f64>,
    /// How the watts would change with each sensor that explains the samples about as well.
    rivals: Vec<Vec<f64>>,
    mean: f64,
    variance: f64,
}

impl Model {
    /// Fits a GPU that has work and power samples. `columns` hold seconds by bin, longest first.
    /// If the trace is not `whole`, work may have gone on after its end.
    pub fn fit(gpu: &Gpu, line: &Timeline, columns: &[Vec<(u64, f64)>], whole: bool) -> Self {
        let curves: Vec<Curve> = columns.iter().map(|cells| line.curve(cells.clone())).collect();
        let (readings, pauses) = (&gpu.readings, &gpu.activity.pauses);
        let single = samples(&readings.power, pauses, line, 0.0);
        let most = MAX_SAMPLES.min(MAX_SHARES / columns.len());
        let step = single.iter().map(|sample| sample.seconds).sum::<f64>() / most as f64;
        let samples = samples(&readings.power, pauses, line, step.max(line.bin_seconds()));
        let (sensor, rivals) = search(&samples, line, &curves[..curves.len().min(MAIN)]);
        let views: Vec<View> = samples.iter().map(|sample| sample.view(sensor)).collect();
        let is_fitted =
            |view: &View| is_near(view, line) && (whole || view.window().end <= line.extent.end);
        let fitted: Vec<bool> = views.iter().map(is_fitted).collect();
        let kept = |column: &Vec<f64>| keep(column, &fitted);

        let mut shares = design(&views, &curves, line);
        let power: Vec<f64> = samples.iter().map(|sample| sample.watts).collect();
        let (y, mut x): (_, Vec<_>) = (kept(&power), shares.iter().map(kept).collect());
        let count = y.len().max(1) as f64;

        let every = || single.iter().map(|sample| sample.watts);
        let (lowest, peak) = (every().fold(f64::MAX, f64::min), every().fold(1.0, f64::max));
        let ceiling = OVERSHOOT * readings.limit.map_or(2.0 * peak, |limit| peak.max(limit.into()));
        let mean = if y.is_empty() { lowest } else { y.iter().sum::<f64>() / count }.max(1.0);
        let quiet = single.iter().filter(|sample| sample.view(sensor).share(&line.busy) < QUIET);
        let quiet: Vec<_> = quiet.collect();
        // A card that was never seen idle may draw far less than its lowest sample.
        let floor = if quiet.is_empty() { 0.0 } else { 0.95 * lowest };
        // The card idles higher with a context. That may be new before the work, or gone after it.
        let level = |is_taken: &dyn Fn(&View) -> bool| {
            let taken = quiet.iter().filter(|sample| is_taken(&sample.view(sensor)));
            median(taken.map(|sample| sample.watts).collect())
        };
        let levels = [level(&is_fitted), level(&|view| is_just_before(view, line))];
        let quiet = levels.into_iter().flatten().reduce(f64::max);
        let (idle, idle_uncertainty) =
            quiet.map_or((lowest, lowest), |watts| (watts, 0.15 * watts));
        let busy = 1.0 - x[columns.len()].iter().sum::<f64>() / count;
        let usual = (idle + (mean - idle) / busy.max(1e-9)).max(lowest).min(ceiling);
        let uncertainty = (ceiling - usual).max(usual - floor);

        let priors = [vec![usual; columns.len()], vec![idle]].concat();
        let uncertainties = [
            vec![uncertainty; columns.len()],
            vec![idle_uncertainty.max(1.0), uncertainty, uncertainty],
        ]
        .concat();
        let mut gram = Triangle::new();
        extend_gram(&mut gram, &x);
        // The ridge lets the prior decide only what the noise or the misfit would otherwise decide.
        let ridge = |x: &[Vec<f64>], variance: f64| -> Vec<f64> {
            let weigh = |(column, uncertainty): (&Vec<f64>, &f64)| {
                let present = column.iter().filter(|share| **share != 0.0).count() as f64;
                (DEVIATIONS.powi(2) * variance + present * (MISFIT * mean).powi(2))
                    / uncertainty.powi(2)
            };
            x.iter().zip(&uncertainties).map(weigh).collect()
        };
        let solve = |x: &[Vec<f64>], y: &[f64], gram: &Triangle, variance: f64, guess: Vec<f64>| {
            let ridge = ridge(x, variance);
            let target: Vec<_> =
                (0..x.len()).map(|j| dot(&x[j], y) + ridge[j] * priors[j]).collect();
            non_negative(gram, &ridge, &target, guess)
        };
        let (mut watts, mut residuals, mut variance) =
            (priors.clone(), Vec::new(), (0.05 * mean).powi(2));
        for _ in 0..2 {
            watts = solve(&x, &y, &gram, variance, watts);
            residuals = power.clone();
            shares
                .iter()
                .zip(&watts)
                .for_each(|(shares, watts)| add_scaled(&mut residuals, -watts, shares));
            // One imagined sample, a tenth off, keeps a fit to very few from looking exact.
            let (errors, spare) = (kept(&residuals), (count - x.len() as f64).max(count / 4.0));
            variance = (dot(&errors, &errors) + (0.1 * mean).powi(2)) / (spare + 1.0);
        }

        let used =
            Vec::from_iter(samples.iter().zip(&fitted).filter(|pair| *pair.1).map(|pair| pair.0));
        let some = spread(&used, RIVAL_SAMPLES);
        let watts_with = |sensor: Sensor| {
            let x = design(&Vec::from_iter(some.iter().map(|own| own.view(sensor))), &curves, line);
            let (y, mut gram) = (Vec::from_iter(some.iter().map(|own| own.watts)), Triangle::new());
            extend_gram(&mut gram, &x);
            solve(&x, &y, &gram, variance, watts.clone())
        };
        let own = watts_with(sensor);
        let change =
            |rival| watts_with(rival).iter().zip(&own).map(|(its, own)| its - own).collect();
        let rivals = rivals.into_iter().map(change).collect();

        let views_slow: Vec<_> = used.iter().map(|sample| sample.view(sensor.slowed())).collect();
        let mut slow = Triangle::new();
        extend_gram(&mut slow, &design(&views_slow, &curves, line));
        for effect in sensor_effects(sensor, line, columns, &watts, &samples) {
            shares.push(effect.iter().map(|watts| watts / uncertainty).collect());
            x.extend(shares.last().map(kept));
        }
        extend_gram(&mut gram, &x);
        let ridge = ridge(&x, variance);
        let distortion = ridge
            .iter()
            .zip(&uncertainties)
            .map(|(ridge, uncertainty)| ridge * uncertainty)
            .collect();
        let (factor, slow) = (Factor::new(gram, &ridge), Factor::new(slow, &ridge));
        Self {
            sensor,
            samples,
            views,
            fitted,
            residuals,
            watts,
            floor,
            ceiling,
            shares,
            factor,
            slow,
            distortion,
            rivals,
            mean,
            variance,
        }
    }
}

/// The shares of each column, and then of idle time.
fn design(views: &[View], curves: &[Curve], line: &Timeline) -> Vec<Vec<f64>> {
    let idle = views.iter().map(|view| (1.0 - view.share(&line.busy)).max(0.0)).collect();
    curves.iter().map(|curve| response::shares(views, curve)).chain([idle]).collect()
}

fn keep(column: &[f64], fitted: &[bool]) -> Vec<f64> {
    column.iter().zip(fitted).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
}

fn median(mut watts: Vec<f64>) -> Option<f64> {
    watts.sort_by(f64::total_cmp);
    watts.get(watts.len().saturating_sub(1) / 2).copied()
}

/// How the predicted samples would change if the window, or the delay, were as wrong as it may be.
fn sensor_effects(
    sensor: Sensor,
    line: &Timeline,
    columns: &[Vec<(u64, f64)>],
    watts: &[f64],
    samples: &[Sample],
) -> [Vec<f64>; 2] {
    let idle = watts[columns.len()];
    let cells = columns.iter().zip(watts).flat_map(|(cells, watts)| {
        cells.iter().map(move |&(bin, seconds)| (bin, seconds * (watts - idle)))
    });
    let above_idle = line.curve(cells.collect());
    [(1.15, 0.0), (1.0, sensor.width() / 10.0)].map(|(stretch, shift)| {
        let seen = |sample: &Sample, sensor| sample.view(sensor).share(&above_idle);
        let [more, less] = [sensor.moved(stretch, shift), sensor.moved(1.0 / stretch, -shift)];
        samples.iter().map(|sample| 2.0 * (seen(sample, more) - seen(sample, less))).collect()
    })
}
