//! The power samples, and the search for the sensor's time constant, window and lag.

use super::response::{Sensor, View, shares};
use super::solve::{Factor, dot, extend_gram};
use super::timeline::{Curve, Timeline, Window};
use crate::readings::{MILLISECOND, Span, Time};

/// A sample this soon after work is fitted. A later one is idle, at whatever level it shows.
const NEAR: f64 = 0.1;
/// A sample this soon after one of replay's pauses may still show it.
const AFTER_PAUSE: Time = 150 * MILLISECOND;
/// The search looks at no more samples than this.
const SEARCHED: usize = 500;
/// Among them are this many at each end of the work, where even a periodic loop shows the lag.
const EDGE: usize = 20;
/// A *rival* is a sensor that explains the samples about as well as the best. Its misfit is greater by no
/// more than the first part of the best's, and an error of the second part in every sample.
const RIVAL: [f64; 2] = [0.05, 0.025];
/// The search goes on from a start whose misfit is at most this many times the least, if no better start
/// has about the same delay and width.
const HOPEFUL: f64 = 12.0;
const SAME_DELAY: f64 = 0.012;
const MAX_STARTS: usize = 16;
/// The H100's, which stands unless the samples say otherwise.
const USUAL: Sensor = Sensor { window: 0.005, decay: 0.015, lag: 0.0 };
/// The windows and time constants from which the search starts.
const SHAPES: [(f64, f64); 9] = [
    (0.005, 0.007),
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

/// The readings that saw none of the `pauses`, pooled so that each stands for about `step` seconds
/// or more.
pub fn samples(power: &[(Time, f32)], pauses: &[Span], line: &Timeline, step: f64) -> Vec<Sample> {
    outside(power, pauses).flat_map(|stretch| pooled(stretch, line, step)).collect()
}

/// The stretches of readings that saw none of the `pauses`.
pub fn outside<'a>(
    power: &'a [(Time, f32)],
    pauses: &[Span],
) -> impl Iterator<Item = &'a [(Time, f32)]> {
    let saw_pause = |&(time, _): &(Time, f32)| {
        let next = pauses.partition_point(|pause| pause.end + AFTER_PAUSE <= time);
        pauses.get(next).is_some_and(|pause| pause.start <= time)
    };
    power.split(saw_pause)
}

fn pooled(power: &[(Time, f32)], line: &Timeline, step: f64) -> Vec<Sample> {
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

/// Whether there was work in a view or just before it, and so a live context. Once the program has
/// ended there is none, however recent its work.
pub fn is_near(view: &View, line: &Timeline) -> bool {
    let saw = view.window();
    line.busy.over(Window { start: saw.start - NEAR, ..saw }) > 0.0 && saw.end <= line.end
}

/// Whether the first work came just after a view, so that its context was live or being made.
pub fn is_just_before(view: &View, line: &Timeline) -> bool {
    (0.0..NEAR).contains(&(line.extent.start - view.window().end))
}

/// No more than about `most` of `items`: those at both ends, and others evenly spread.
pub fn spread<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let stride = items.len().div_ceil(most).max(1);
    let is_taken = |at: usize| at.is_multiple_of(stride) || at < EDGE || at + EDGE >= items.len();
    (0..items.len()).filter(|&at| is_taken(at)).map(|at| items[at]).collect()
}

/// The sensor with which the main operations explain the samples best, and its rivals.
pub fn search(samples: &[Sample], line: &Timeline, main: &[Curve]) -> (Sensor, Vec<Sensor>) {
    let near: Vec<_> = samples.iter().filter(|sample| is_near(&sample.view(USUAL), line)).collect();
    let samples = spread(&near, SEARCHED);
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
        Tried { cost: evidence * misfit.ln() + dot(&oddness, &oddness), misfit, sensor }
    };
    // In a loop, a wrong lag can swap two kernels' watts, so the search starts from several places.
    let grid = SHAPES.into_iter().flat_map(|(window, decay)| {
        let lags = (0..=120).step_by(((window * 250.0) as usize).max(10));
        lags.map(move |lag| Sensor { window, decay, lag: f64::from(lag) * 1e-3 })
    });
    let mut grid: Vec<Tried> = grid.map(cost).collect();
    grid.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut starts = Vec::<Tried>::new();
    for &tried in grid.iter().filter(|tried| tried.misfit <= HOPEFUL * grid[0].misfit) {
        let is_alike = |start: &Tried| {
            (start.sensor.decay > 0.0) == (tried.sensor.decay > 0.0)
                && (start.sensor.delay() - tried.sensor.delay()).abs() < SAME_DELAY
                && (start.sensor.width() / tried.sensor.width()).ln().abs() < 0.5
        };
        if starts.len() < MAX_STARTS && !starts.iter().any(is_alike) {
            starts.push(tried);
        }
    }
    let ends: Vec<Tried> = starts.into_iter().map(|start| descend(start, cost)).collect();
    let Some(best) = ends.iter().min_by(|a, b| a.cost.total_cmp(&b.cost)) else {
        return (USUAL, Vec::new());
    };
    let most = (1.0 + RIVAL[0]) * best.misfit + RIVAL[1].powi(2) * square;
    // In a loop, a slower sensor and a larger swing give the same ripple, and only oddness chose between
    // them. So the search is also made without it, from slower sensors and from a faster one.
    let unbiased = |sensor| {
        let tried = cost(sensor);
        Tried { cost: evidence * tried.misfit.ln(), ..tried }
    };
    let slower = Sensor { decay: 2.0 * best.sensor.decay.max(USUAL.decay), ..best.sensor };
    let faster = Sensor { decay: USUAL.decay / 2.0, ..USUAL };
    let others = [slower, Sensor { lag: 0.0, ..slower }, faster]
        .map(|start| descend(unbiased(start), unbiased));
    let rivals = others.iter().chain(&ends).chain(&grid).filter(|tried| tried.misfit <= most);
    let rivals = rivals.take(2 * MAX_STARTS).filter(|&tried| !std::ptr::eq(tried, best));
    (best.sensor, rivals.map(|tried| tried.sensor).collect())
}

#[derive(Clone, Copy)]
struct Tried {
    sensor: Sensor,
    /// The sum of squared errors, and what the search lowers: that, and how odd the sensor is.
    misfit: f64,
    cost: f64,
}

/// Makes ever smaller moves while they lower the cost.
fn descend(mut best: Tried, cost: impl Fn(Sensor) -> Tried) -> Tried {
    let mut size = 0.25;
    for _ in 0..16 {
        let before = best.cost;
        for [window, decay, lag] in MOVES {
            let from = best.sensor;
            for step in [size * from.width(), -size * from.width()] {
                let window = (from.window + step * window).clamp(0.001, 4.0);
                let decay = (from.decay + step * decay).clamp(0.0, 1.0);
                let tried = cost(Sensor { window, decay, lag: from.lag + step * lag });
                if tried.cost < best.cost {
                    best = tried;
                    break;
                }
            }
        }
        size /= if best.cost < before - 1.0 { 1.0 } else { 2.0 };
        if size < 0.02 {
            break;
        }
    }
    best
}
