//! A GPU's tracks as curves over time, in seconds since its first span began.

use crate::profile::{Gpu, Track};
use crate::readings::{Span, Time};

/// A stretch of seconds.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub start: f64,
    pub end: f64,
}

impl Window {
    pub fn around(centre: f64, width: f64) -> Self {
        Self { start: centre - width / 2.0, end: centre + width / 2.0 }
    }

    pub fn seconds(self) -> f64 {
        (self.end - self.start).max(0.0)
    }

    pub fn meet(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}

/// An amount that is spread evenly over each of some windows.
#[derive(Default)]
pub struct Curve {
    windows: Vec<Window>,
    /// The amount up to the end of each window.
    sums: Vec<f64>,
}

impl Curve {
    /// The parts must be in order, and apart.
    pub fn new(parts: impl IntoIterator<Item = (Window, f64)>) -> Self {
        let (mut curve, mut sum) = (Self::default(), 0.0);
        for (window, amount) in parts.into_iter().filter(|part| part.0.seconds() > 0.0) {
            sum += amount;
            curve.windows.push(window);
            curve.sums.push(sum);
        }
        curve
    }

    pub fn total(&self) -> f64 {
        self.sums.last().copied().unwrap_or(0.0)
    }

    /// The amount up to any time in `window`, unless the window holds none.
    pub fn within(&self, window: Window) -> Option<impl Fn(f64) -> f64> {
        let first = self.windows.partition_point(|part| part.end <= window.start);
        let count = self.windows[first..].partition_point(|part| part.start < window.end);
        let parts = &self.windows[first..first + count];
        (count > 0).then_some(move |time: f64| {
            let next = first + parts.partition_point(|part| part.end <= time);
            let before = next.checked_sub(1).map_or(0.0, |last| self.sums[last]);
            match self.windows.get(next) {
                Some(part) if part.start < time => {
                    before + (self.sums[next] - before) * (time - part.start) / part.seconds()
                }
                _ => before,
            }
        })
    }

    pub fn over(&self, window: Window) -> f64 {
        self.within(window).map_or(0.0, |until| until(window.end) - until(window.start))
    }

    /// The amount for each second of `window`.
    pub fn share(&self, window: Window) -> f64 {
        self.over(window) / window.seconds().max(1e-9)
    }
}

/// Stretches in which work comes with many gaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sparse {
    pub seconds: f64,
    pub busy_seconds: f64,
    pub calls: f64,
}

pub struct Timeline {
    origin: Time,
    bin_log2: u32,
    /// From the first operation's start to the last one's end.
    pub extent: Window,
    /// When the last rank ended.
    pub end: f64,
    /// The seconds that count: those in which some rank ran, and replay did not.
    pub run: Curve,
    pub busy: Curve,
    /// Each bin with work, and the busy seconds that a nanosecond of an operation stands for there.
    /// Operations that overlap split the time between them.
    rates: Vec<(u64, f64)>,
}

impl Timeline {
    pub fn new(gpu: &Gpu, bin_log2: u32) -> Self {
        let mut line = Self {
            origin: gpu.spans[0].start,
            bin_log2,
            extent: Window { start: 0.0, end: 0.0 },
            end: 0.0,
            run: Curve::default(),
            busy: Curve::default(),
            rates: gpu.activity.busy.cells.iter().map(|cell| (cell.0, 0.0)).collect(),
        };
        line.extent = gpu.activity.extent.map_or(line.extent, |span| line.window(span));
        line.end = line.seconds(gpu.spans[gpu.spans.len() - 1].end);
        line.run =
            Curve::new(gpu.counted().into_iter().map(|span| (line.window(span), span.seconds())));

        let mut sums = vec![0.0; line.rates.len()];
        for &(bin, nanoseconds) in gpu.activity.operations.values().flat_map(|track| &track.cells) {
            line.place(bin).into_iter().for_each(|place| sums[place] += nanoseconds as f64);
        }
        let mut busy = Vec::new();
        for (place, &(bin, nanoseconds)) in gpu.activity.busy.cells.iter().enumerate() {
            let window = line.bin(bin).meet(line.extent);
            let seconds = ((nanoseconds as f64).min(sums[place]) * 1e-9).min(window.seconds());
            line.rates[place].1 = seconds / sums[place].max(1.0);
            busy.push((window, seconds));
        }
        Self { busy: Curve::new(busy), ..line }
    }

    pub fn seconds(&self, time: Time) -> f64 {
        (i128::from(time) - i128::from(self.origin)) as f64 * 1e-9
    }

    pub fn window(&self, span: Span) -> Window {
        Window { start: self.seconds(span.start), end: self.seconds(span.end) }
    }

    pub fn bin(&self, bin: u64) -> Window {
        self.window(Span { start: bin << self.bin_log2, end: (bin + 1) << self.bin_log2 })
    }

    pub fn bin_seconds(&self) -> f64 {
        (1u64 << self.bin_log2) as f64 * 1e-9
    }

    /// The work in the bins that it fills to less than `share`.
    pub fn sparse(&self, gpu: &Gpu, share: f64) -> Sparse {
        let measure = |&(bin, _): &(u64, f64)| {
            let window = self.bin(bin).meet(self.extent);
            (window.seconds(), self.busy.over(window))
        };
        let bins: Vec<_> = self.rates.iter().map(measure).collect();
        let is_sparse = |(seconds, busy): &(f64, f64)| *busy < share * seconds;
        let calls = |track: &Track| {
            let cells = track
                .cells
                .iter()
                .filter(|cell| self.place(cell.0).is_some_and(|place| is_sparse(&bins[place])));
            cells.map(|cell| cell.1 as f64).sum::<f64>() * track.calls as f64
                / track.nanoseconds().max(1) as f64
        };
        Sparse {
            seconds: bins.iter().copied().filter(is_sparse).map(|bin| bin.0).sum(),
            busy_seconds: bins.iter().copied().filter(is_sparse).map(|bin| bin.1).sum(),
            calls: gpu.activity.operations.values().map(calls).sum(),
        }
    }

    fn place(&self, bin: u64) -> Option<usize> {
        self.rates.binary_search_by_key(&bin, |rate| rate.0).ok()
    }

    /// The busy seconds of a track, bin by bin.
    pub fn charged(&self, track: &Track) -> Vec<(u64, f64)> {
        let charge = |&(bin, nanoseconds): &(u64, u64)| {
            Some((bin, nanoseconds as f64 * self.rates[self.place(bin)?].1))
        };
        track.cells.iter().filter_map(charge).collect()
    }

    /// The curve of amounts by bin, which may come in any order.
    pub fn curve(&self, mut cells: Vec<(u64, f64)>) -> Curve {
        cells.sort_by_key(|cell| cell.0);
        let bins = cells.chunk_by(|a, b| a.0 == b.0);
        Curve::new(bins.map(|same| {
            (self.bin(same[0].0).meet(self.extent), same.iter().map(|cell| cell.1).sum())
        }))
    }
}
