//! The power samples, and the search for the sensor's time constant, window and lag.

use super::response::{Sensor, View, shares};
use super::solve::{Factor, dot, extend_gram};
use super::timeline::{Curve, Timeline, Window};
use crate::readings::Time;

/// A sample this soon after work is fitted. A later one is idle, at whatever level it shows.
const NEAR: f64 = 0.1;
/// The search looks at no more samples than this.
const SEARCHED: usize = 500;
/// The H100's, which stands unless the samples say otherwise.
const USUAL: Sensor = Sensor { window: 0.005, decay: 0.015, lag: 0.0 };
/// The windows and time constants from which the search starts.
const SHAPES: [(f64, f64); 8] = [
    (0.005, 0.015),
    (0.02, 0.04),
    (0.015, 0.0),
    (0.03, 0.0),
    (0.06, 0.0),
    (0.12, 0.0),
    (0.3, 0.0),
    (1.0, 0.0),
];
/// Its moves: each a change of window, time constant and lag that keeps clear of the others' effect.
const MOVES: [[f64; 3]; 4] =
    [[1.0, 0.0, -0.5], [0.0, 0.5, -0.15], [0.0, 0.0, 0.5], [-1.0, 0.5, 0.1]];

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

impl Sample {
    pub fn view(&self, sensor: Sensor) -> View {
        sensor.view(self.time, self.spread)
    }

    /// The stretch that it stands for in a sum over time.
    pub fn covers(&self, sensor: Sensor) -> Window {
        Window::around(self.time - sensor.delay(), self.seconds)
    }
}

/// Whether there was work in a view, or just before it.
pub fn is_near(view: &View, line: &Timeline) -> bool {
    let saw = view.window();
    line.busy.over(Window { start: saw.start - NEAR, ..saw }) > 0.0
}

/// The sensor with which the main operations explain the samples best.
pub fn search(samples: &[Sample], line: &Timeline, main: &[Curve]) -> Sensor {
    let near: Vec<_> = samples.iter().filter(|sample| is_near(&sample.view(USUAL), line)).collect();
    let stride = near.len().div_ceil(SEARCHED).max(1);
    let samples: Vec<_> = near.into_iter().step_by(stride).collect();
    let watts: Vec<_> = samples.iter().map(|sample| sample.watts).collect();
    let square = dot(&watts, &watts);
    // Neighbouring samples repeat each other, and the fit itself uses some up.
    let evidence = samples.len().saturating_sub(main.len() + 2) as f64 / 3.0;
    let cost = |sensor: Sensor| {
        let views: Vec<_> = samples.iter().map(|sample| sample.view(sensor)).collect();
        let curves = main.iter().chain([&line.busy]);
        let mut columns: Vec<_> = curves.map(|curve| shares(&views, curve)).collect();
        columns.push(vec![1.0; samples.len()]);
        let mut gram = Vec::new();
        extend_gram(&mut gram, &columns);
        let target: Vec<_> = columns.iter().map(|column| dot(column, &watts)).collect();
        let ridge = vec![1e-5 * samples.len() as f64; columns.len()];
        let explained = dot(&Factor::new(gram, &ridge).solve(target.clone()), &target);
        let misfit = (square - explained).max(0.0) + 1e-5 * square + 1e-9;
        let oddness = [
            (sensor.width() / USUAL.width()).ln() / 0.5,
            (sensor.decay - USUAL.decay) / 0.015,
            // No sensor sees the future, though its clock may be a little off.
            sensor.lag / if sensor.lag < 0.0 { 0.003 } else { 0.02 },
        ];
        (evidence * misfit.ln() + dot(&oddness, &oddness), sensor)
    };
    // In a loop, a wrong lag can swap two kernels' watts, so the search starts from several places.
    let start = |decays: bool| {
        let shapes = SHAPES.into_iter().filter(|shape| (shape.1 > 0.0) == decays);
        let grid = shapes.flat_map(|(window, decay)| {
            let lags = (0..=120).step_by(((window * 250.0) as usize).max(15));
            lags.map(move |lag| Sensor { window, decay, lag: f64::from(lag) * 1e-3 })
        });
        grid.map(cost).reduce(better)
    };
    let ends = [true, false].into_iter().filter_map(start).map(|start| descend(start, cost));
    ends.reduce(better).map_or(USUAL, |best| best.1)
}

/// A sensor after its cost.
type Tried = (f64, Sensor);

fn better(a: Tried, b: Tried) -> Tried {
    if b.0 < a.0 { b } else { a }
}

/// Makes ever smaller moves while they lower the cost.
fn descend(mut best: Tried, cost: impl Fn(Sensor) -> Tried) -> Tried {
    let mut size = 0.25;
    for _ in 0..16 {
        let before = best.0;
        for [window, decay, lag] in MOVES {
            let from = best.1;
            for step in [size * from.width(), -size * from.width()] {
                let window = (from.window + step * window).clamp(0.001, 4.0);
                let decay = (from.decay + step * decay).clamp(0.0, 1.0);
                let tried = cost(Sensor { window, decay, lag: from.lag + step * lag });
                if tried.0 < best.0 {
                    best = tried;
                    break;
                }
            }
        }
        size /= if best.0 < before - 1.0 { 1.0 } else { 2.0 };
        if size < 0.02 {
            break;
        }
    }
    best
}
