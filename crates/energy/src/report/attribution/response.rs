//! The sensor's response: which stretch of time a power sample averages, and with what weights.

use super::timeline::{Curve, Window};

/// The pieces of a response: how much of the window, and how many time constants, each ends after.
const PIECES: [(f64, f64); 7] =
    [(0.35, 0.0), (1.0, 0.0), (1.0, 0.5), (1.0, 1.1), (1.0, 1.9), (1.0, 3.0), (1.0, 5.0)];

/// A reading follows the load with the time constant `decay`. A sample is its mean over a `window`
/// that ends `lag` before the sample's time. All are in seconds.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Sensor {
    pub window: f64,
    pub decay: f64,
    pub lag: f64,
}

impl Sensor {
    /// How old the power in a sample is, on average.
    pub fn delay(self) -> f64 {
        self.lag + self.window / 2.0 + self.decay
    }

    /// About how long the sensor takes to follow a step.
    pub fn width(self) -> f64 {
        self.window.hypot(2.0 * self.decay)
    }

    /// The response stretched about its middle, and moved back in time.
    pub fn moved(self, stretch: f64, shift: f64) -> Self {
        let lag = self.lag + shift - (stretch - 1.0) * (self.delay() - self.lag);
        Self { window: self.window * stretch, decay: self.decay * stretch, lag }
    }

    /// A sensor that still sees bursts, but hardly any ripple as short as this one's width.
    pub fn slowed(self) -> Self {
        let width = self.width().max(0.03);
        Self { window: width, decay: width, ..self }
    }

    /// What a sample at `time` saw. If it pools several, `spread` adds to the window's square.
    pub fn view(self, time: f64, spread: f64) -> View {
        let (window, decay) = ((self.window.powi(2) + spread).sqrt(), self.decay);
        if window > 12.0 * decay {
            let width = (window.powi(2) + 12.0 * decay.powi(2)).sqrt();
            let Window { start, end } = Window::around(time - self.delay(), width);
            return View { end, pieces: vec![(start, 1.0 / width)] };
        }
        let end = time - self.lag + (window - self.window) / 2.0;
        // The part of the response that is younger than `age`, times the window.
        let ramp = |age: f64| age.max(0.0) + decay * (-age.max(0.0) / decay).exp_m1();
        let younger = |age: f64| ramp(age) - ramp(age - window);
        let ages = PIECES.map(|(part, constants)| part * window + constants * decay);
        let (whole, mut last) = (younger(ages[ages.len() - 1]), 0.0);
        let piece = |age: f64| {
            let from = std::mem::replace(&mut last, age);
            (end - age, (younger(age) - younger(from)) / whole / (age - from))
        };
        View { end, pieces: ages.map(piece).into() }
    }
}

/// One sample's weights over time, which add up to 1.
pub struct View {
    end: f64,
    /// Going back from `end`: where each piece starts, and the weight of a second in it.
    pieces: Vec<(f64, f64)>,
}

impl View {
    pub fn window(&self) -> Window {
        Window { start: self.pieces[self.pieces.len() - 1].0, end: self.end }
    }

    /// The weighted mean of a curve's amount a second.
    pub fn share(&self, curve: &Curve) -> f64 {
        let Some(until) = curve.within(self.window()) else { return 0.0 };
        let mut later = until(self.end);
        let weigh = |&(start, weight): &(f64, f64)| {
            let earlier = until(start);
            weight * (std::mem::replace(&mut later, earlier) - earlier)
        };
        self.pieces.iter().map(weigh).sum()
    }
}

pub fn shares(views: &[View], curve: &Curve) -> Vec<f64> {
    views.iter().map(|view| view.share(curve)).collect()
}
