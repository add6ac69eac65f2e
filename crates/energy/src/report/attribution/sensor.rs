//! The power samples, and which stretch of time each one saw.

use super::solve::{Factor, dot, extend_gram};
use super::timeline::{Curve, Timeline, Window};
use crate::readings::Time;

/// A sample this soon after work is fitted. A later one is idle, at whatever level it shows.
pub const NEAR: f64 = 0.15;
/// The search looks at no more samples than this.
const SEARCHED: usize = 600;
const WINDOWS: [f64; 8] = [0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1.0];

/// One power sample, or the mean of several in a row.
pub struct Sample {
    /// The mean of their times.
    pub time: f64,
    /// The time since the sample before them.
    pub seconds: f64,
    /// What their spread in time adds to the square of the window.
    spread: f64,
    pub watts: f64,
}

/// The readings, pooled so that each stands for about `step` seconds or more.
pub fn samples(power: &[(Time, f32)], line: &Timeline, step: f64) -> Vec<Sample> {
    let mut samples = Vec::new();
    let (mut count, mut seconds, mut times, mut joules) = (0.0, 0.0, 0.0, 0.0);
    let mut usual = 0.1_f64;
    for (place, &(time, watts)) in power.iter().enumerate() {
        let since = |earlier: usize| line.seconds(time) - line.seconds(power[earlier].0);
        let gap = place.checked_sub(1).map_or(0.02, since).max(1e-6);
        // A sample says nothing of a hole in the readings before it.
        let length = if gap > 0.25_f64.max(4.0 * usual) { usual } else { gap };
        usual = gap;
        count += 1.0;
        seconds += length;
        times += line.seconds(time) * length;
        joules += f64::from(watts) * length;
        if seconds >= step || place + 1 == power.len() {
            let spread = seconds * seconds * (1.0 - 1.0 / (count * count));
            samples.push(Sample {
                time: times / seconds,
                seconds,
                spread,
                watts: joules / seconds,
            });
            (count, seconds, times, joules) = (0.0, 0.0, 0.0, 0.0);
        }
    }
    samples
}

/// A sample is the mean power over `window` seconds, centred `delay` seconds before its time.
#[derive(Clone, Copy, Debug)]
pub struct Sensor {
    pub window: f64,
    pub delay: f64,
}

impl Sensor {
    /// The H100's, which stands unless the samples say otherwise.
    const USUAL: Self = Self { window: 0.03, delay: 0.015 };

    /// How long before a sample's time its window ends.
    pub fn lag(self) -> f64 {
        self.delay - self.window / 2.0
    }

    pub fn moved(self, stretch: f64, shift: f64) -> Self {
        Self { window: self.window * stretch, delay: self.delay + shift }
    }

    pub fn saw(self, sample: &Sample) -> Window {
        Window::around(sample.time - self.delay, (self.window.powi(2) + sample.spread).sqrt())
    }

    /// The stretch that a sample stands for in a sum over time.
    pub fn covers(self, sample: &Sample) -> Window {
        Window::around(sample.time - self.delay, sample.seconds)
    }

    pub fn shares(self, curve: &Curve, samples: &[&Sample]) -> Vec<f64> {
        samples.iter().map(|sample| curve.share(self.saw(sample))).collect()
    }

    /// Whether there was work in a sample's window, or just before it.
    pub fn is_near(self, sample: &Sample, line: &Timeline) -> bool {
        let saw = self.saw(sample);
        line.busy.over(Window { start: saw.start - NEAR, ..saw }) > 0.0
    }

    /// The window and delay with which the main operations explain the samples best.
    pub fn fit(samples: &[Sample], line: &Timeline, main: &[Curve]) -> Self {
        let near: Vec<_> =
            samples.iter().filter(|sample| Self::USUAL.is_near(sample, line)).collect();
        let stride = near.len().div_ceil(SEARCHED).max(1);
        let samples: Vec<_> = near.into_iter().step_by(stride).collect();
        let watts: Vec<_> = samples.iter().map(|sample| sample.watts).collect();
        let square = dot(&watts, &watts);
        // Neighbouring samples repeat each other, and the fit itself uses some up.
        let evidence = samples.len().saturating_sub(main.len() + 2) as f64 / 3.0;
        let cost = |sensor: Self| {
            let curves = main.iter().chain([&line.busy]);
            let mut columns: Vec<_> = curves.map(|curve| sensor.shares(curve, &samples)).collect();
            columns.push(vec![1.0; samples.len()]);
            let mut gram = Vec::new();
            extend_gram(&mut gram, &columns);
            let target: Vec<_> = columns.iter().map(|column| dot(column, &watts)).collect();
            let ridge = vec![1e-5 * samples.len() as f64; columns.len()];
            let explained = dot(&Factor::new(gram, &ridge).solve(target.clone()), &target);
            let misfit = (square - explained).max(0.0) + 1e-5 * square + 1e-9;
            let oddness = ((sensor.window / Self::USUAL.window).ln() / 0.5).powi(2)
                + (sensor.lag() / 0.02).powi(2);
            (evidence * misfit.ln() + oddness, sensor)
        };
        let better = |a: (f64, Self), b: (f64, Self)| if b.0 < a.0 { b } else { a };

        let grid = WINDOWS.into_iter().flat_map(|window| {
            let lags = (-20..=120).step_by(((window * 250.0) as usize).max(10));
            lags.map(move |lag| Self { window, delay: f64::from(lag) * 1e-3 + window / 2.0 })
        });
        let mut best = grid.map(cost).fold(cost(Self::USUAL), better);
        for size in [0.3, 0.3, 0.15, 0.15, 0.08, 0.08, 0.04, 0.04, 0.02, 0.01] {
            let (from, shift) = (best.1, best.1.window * size / 2.0);
            let moves = [(1.0 + size, 0.0), (1.0 / (1.0 + size), 0.0), (1.0, shift), (1.0, -shift)];
            best = moves
                .map(|(stretch, shift)| cost(from.moved(stretch, shift)))
                .into_iter()
                .fold(best, better);
        }
        best.1
    }
}
