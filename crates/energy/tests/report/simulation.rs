//! A program on a card like the H100, and what that card's sensors would say of it.

use woodlot_energy::profile::{Exit, Operation, Profile, RangeId, Recorder, Work};
use woodlot_energy::readings::{GpuReadings, Readings, Span, Time};

pub const UUID: &str = "GPU-00000000-0000-0000-0000-000000000000";
pub const FOUR: [(&str, f64); 4] =
    [("sgemm", 609.0), ("copy", 499.0), ("sort", 408.0), ("spin", 127.0)];
pub const NO_CONTEXT: f64 = 70.0;
pub const CONTEXT: f64 = 121.0;
/// The true power is worked out in steps of this many seconds, from `MARGIN` before the start.
const STEP: f64 = 2.5e-4;
const MARGIN: f64 = 1.5;

pub fn at(seconds: f64) -> Time {
    1_790_000_000_000_000_000u64.wrapping_add_signed((seconds * 1e9).round() as i64)
}

pub fn span(start: f64, end: f64) -> Span {
    Span { start: at(start), end: at(end) }
}

pub struct Random(pub u64);

impl Random {
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * (mixed >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// How a card's power and its sensor behave.
#[derive(Clone, Copy)]
pub struct Card {
    pub period: f64,
    pub window: f64,
    pub lag: f64,
    /// The time constant with which power follows the load.
    pub ramp: f64,
    /// The part by which the power grows as the card warms.
    pub drift: f64,
    /// The log's watts over the counter's.
    pub scale: f64,
    pub noise: f64,
    /// The most that a sample's time is wrong by. Samples also come early and late.
    pub jitter: f64,
}

pub const H100: Card = Card {
    period: 0.02,
    window: 0.005,
    lag: 0.0,
    ramp: 0.015,
    drift: 0.015,
    scale: 1.01,
    noise: 5.0,
    jitter: 0.002,
};

pub struct Program {
    pub recorder: Recorder,
    pub random: Random,
    pub card: Card,
    pub uuid: String,
    pub now: f64,
    range: Option<RangeId>,
    /// The joules above idle in each step.
    load: Vec<f64>,
    /// When the context was made.
    context: f64,
}

impl Program {
    /// A program that makes its context after `seconds`, and is ready 0.2 s later.
    pub fn after(seconds: f64, seed: u64) -> Self {
        Self {
            recorder: Recorder::new(),
            random: Random(seed),
            card: H100,
            uuid: UUID.into(),
            now: seconds + 0.2,
            range: None,
            load: Vec::new(),
            context: seconds,
        }
    }

    pub fn new(seed: u64) -> Self {
        Self::after(0.1, seed)
    }

    pub fn wait(&mut self, seconds: f64) -> &mut Self {
        self.now += seconds;
        self
    }

    /// Work that the trace does not show.
    pub fn untraced(&mut self, watts: f64, seconds: f64) -> &mut Self {
        let (start, end) = (self.now + MARGIN, self.now + MARGIN + seconds);
        self.load.resize(self.load.len().max((end / STEP) as usize + 1), 0.0);
        for step in (start / STEP) as usize..=(end / STEP) as usize {
            let part = end.min((step + 1) as f64 * STEP) - start.max(step as f64 * STEP);
            self.load[step] += part * (watts - CONTEXT);
        }
        self.wait(seconds)
    }

    pub fn run(&mut self, operation: Operation, watts: f64, seconds: f64) -> &mut Self {
        let work = Work {
            gpu: self.recorder.gpu(&self.uuid),
            operation: self.recorder.operation(&operation),
            range: self.range,
            span: span(self.now, self.now + seconds),
            bytes: if matches!(operation, Operation::Kernel(_)) { 0 } else { 1_000_000 },
            process: 100,
            stream: 7,
        };
        self.recorder.add(work);
        self.untraced(watts, seconds)
    }

    pub fn kernel(&mut self, name: &str, watts: f64, seconds: f64) -> &mut Self {
        self.run(Operation::Kernel(name.into()), watts, seconds)
    }

    pub fn range(&mut self, name: &str, body: impl FnOnce(&mut Self)) -> &mut Self {
        let (outer, start) = (self.range, self.now);
        let range = self.recorder.range(outer, name);
        self.range = Some(range);
        body(self);
        self.range = outer;
        self.recorder.add_range(range, span(start, self.now), 100, 100);
        self
    }

    /// Random bursts of the four kernels, each up to 2% off its power when run alone.
    pub fn bursts(&mut self, shortest: f64, longest: f64, seconds: f64) -> &mut Self {
        let errors = FOUR.map(|_| self.random.between(0.98, 1.02));
        let end = self.now + seconds;
        while self.now < end {
            let kernel = self.random.between(0.0, 4.0) as usize;
            let length = self.random.between(shortest, longest);
            self.kernel(FOUR[kernel].0, FOUR[kernel].1 * errors[kernel], length).wait(3e-5);
        }
        self
    }

    /// A steady loop over kernels, each a name, watts and seconds, with `pause` after each.
    pub fn steady(
        &mut self,
        kernels: &[(impl AsRef<str>, f64, f64)],
        pause: f64,
        seconds: f64,
    ) -> &mut Self {
        let end = self.now + seconds;
        while self.now < end {
            for (name, watts, length) in kernels {
                let length = length * self.random.between(0.98, 1.02);
                self.kernel(name.as_ref(), *watts, length).wait(pause);
            }
        }
        self
    }

    /// The true joules up to any moment. The card keeps its higher idle level a while after the end.
    pub fn truth(&self) -> impl Fn(f64) -> f64 + use<> {
        let (mut sums, mut power) = (vec![0.0], NO_CONTEXT);
        let follow = 1.0 - (-STEP / self.card.ramp).exp();
        for step in 0..((self.now + 2.0 * MARGIN) / STEP) as usize {
            let time = step as f64 * STEP - MARGIN;
            let idle =
                if (self.context..self.now + 0.05).contains(&time) { CONTEXT } else { NO_CONTEXT };
            let warmth = 1.0 + self.card.drift * (0.5 - (-time.max(0.0) / 3.0).exp());
            power +=
                follow * (warmth * (idle + self.load.get(step).unwrap_or(&0.0) / STEP) - power);
            sums.push(sums[step] + power * STEP);
        }
        move |time| {
            let place = (time + MARGIN) / STEP;
            let (low, high) = (sums[place as usize], sums[place as usize + 1]);
            low + (high - low) * place.fract()
        }
    }

    /// What a launcher that watched from `start` to `end` would have read.
    pub fn readings(&mut self, start: f64, end: f64) -> Readings {
        let (truth, card) = (self.truth(), self.card);
        let times = (0..).map(|tick| f64::from(tick) * card.period - 0.4);
        let times =
            times.skip_while(|time| *time < start - 0.3).take_while(|time| *time < end + 0.12);
        let sample = |time: f64| {
            let time = time + self.random.between(-0.005, 0.005);
            let end = time - card.lag + self.random.between(-card.jitter, card.jitter);
            let watts = (truth(end) - truth(end - card.window)) / card.window;
            (at(time), (watts * card.scale + self.random.between(-card.noise, card.noise)) as f32)
        };
        let step = |time: f64| (at(time), ((truth(time) - truth(start)) * 1e3) as u64);
        let gpu = GpuReadings {
            uuid: self.uuid.clone(),
            name: "Simulated H100".into(),
            power: times.map(sample).collect(),
            counter: vec![step(start + 0.04), step(end + 0.06)],
            limit: Some(700.0),
            throttled: Vec::new(),
            other_users: 0,
            sliced: false,
        };
        Readings {
            host: "node".into(),
            span: span(start, end),
            gpus: vec![gpu],
            packages: Vec::new(),
        }
    }

    /// Ends the program 0.1 s later, with readings that `alter` may change.
    pub fn finish_with(&mut self, alter: impl FnOnce(&mut Readings)) -> Profile {
        self.wait(0.1);
        let mut readings = self.readings(0.0, self.now);
        alter(&mut readings);
        std::mem::take(&mut self.recorder).finish(
            readings,
            vec!["./solver".into()],
            None,
            Exit::Code(0),
        )
    }

    pub fn finish(&mut self) -> Profile {
        self.finish_with(|_| ())
    }
}
