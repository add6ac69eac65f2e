//! What a search found.

use serde::Serialize;

use super::{Estimate, Setting, Trial};

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum End {
    /// Every setting has tight intervals, is clearly beaten, or has failed.
    Settled,
    /// It ran out of rounds.
    MaxRounds,
    /// It ran out of time.
    MaxTime,
    /// The work aborted it.
    Aborted,
}

/// What became of one setting.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The setting.
    pub setting: Setting,
    /// The time of one call of the work; none if the setting failed or was not reached.
    pub seconds: Option<Estimate>,
    /// The GPUs' energy for one call.
    pub joules: Option<Estimate>,
    /// How many measurements those rest on.
    pub measurements: usize,
    /// Why it failed, if it did.
    pub failure: Option<String>,
    /// Whether its joules are integrated power, for want of a counter.
    pub integrated: bool,
    /// Whether power or heat held a GPU's clock down.
    pub throttled: bool,
    /// Whether another process held one of the GPUs, or one is split by MIG.
    pub shared: bool,
    #[serde(skip)]
    values: [Vec<f64>; 2],
}

impl Outcome {
    pub(super) fn new(setting: Setting) -> Self {
        Self {
            setting,
            seconds: None,
            joules: None,
            measurements: 0,
            failure: None,
            integrated: false,
            throttled: false,
            shared: false,
            values: Default::default(),
        }
    }

    pub(super) fn add(&mut self, trial: Trial) {
        let [seconds, joules] = &mut self.values;
        seconds.push(trial.seconds);
        joules.push(trial.joules);
        (self.seconds, self.joules) = (Estimate::of(seconds), Estimate::of(joules));
        self.measurements += 1;
        self.integrated |= trial.integrated;
        self.throttled |= trial.throttled;
        self.shared |= trial.shared;
    }

    /// A setting that has failed once is no candidate, however well it did before.
    pub(super) fn fail(&mut self, reason: String) {
        *self = Self { failure: Some(reason), ..Self::new(self.setting.clone()) };
    }
}

/// A setting that has been measured.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub place: usize,
    pub seconds: Estimate,
    pub joules: Estimate,
}

/// The measured settings, fastest first.
pub(super) fn points(outcomes: &[Outcome]) -> Vec<Point> {
    let point = |(place, of): (usize, &Outcome)| {
        Some(Point { place, seconds: of.seconds?, joules: of.joules? })
    };
    let mut points: Vec<_> = outcomes.iter().enumerate().filter_map(point).collect();
    points.sort_by(|a, b| {
        a.seconds.mean.total_cmp(&b.seconds.mean).then(a.joules.mean.total_cmp(&b.joules.mean))
    });
    points
}

/// The places of the settings that work, and for which none as fast clearly uses less energy.
pub(super) fn unbeaten(outcomes: &[Outcome]) -> Vec<usize> {
    let is_new =
        |&place: &usize| outcomes[place].failure.is_none() && outcomes[place].measurements == 0;
    let mut places: Vec<_> = (0..outcomes.len()).filter(is_new).collect();
    let mut to_beat = f64::INFINITY;
    for point in points(outcomes) {
        if point.joules.low() <= to_beat {
            places.push(point.place);
        }
        to_beat = to_beat.min(point.joules.high());
    }
    places
}

/// The result of a search. Its numbers are places in `outcomes`, and it prints as a table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// One for each setting, with the space's last name changing fastest.
    pub outcomes: Vec<Outcome>,
    /// The setting that uses least energy within the allowed slowdown; none if none was measured.
    pub best: Option<usize>,
    /// The other allowed settings whose energy differs from the best's by no more than noise.
    pub ties: Vec<usize>,
    /// The settings that use less energy than every faster one, starting with the fastest of all.
    pub frontier: Vec<usize>,
    /// The slowdown that was allowed.
    pub max_slowdown: Option<f64>,
    /// Why the search ended.
    pub end: End,
}

impl Tuning {
    pub(super) fn of(outcomes: Vec<Outcome>, max_slowdown: Option<f64>, end: End) -> Self {
        let points = points(&outcomes);
        let mut frontier = points.clone();
        frontier.dedup_by(|next, kept| next.joules.mean >= kept.joules.mean);
        let is_allowed = |point: &&Point| {
            max_slowdown
                .is_none_or(|share| point.seconds.mean <= points[0].seconds.mean * (1.0 + share))
        };
        let best = frontier.iter().rfind(is_allowed);
        let is_tie = |point: &&Point| {
            best.is_some_and(|best| {
                best.place != point.place && !best.joules.is_clearly_below(&point.joules)
            })
        };
        Self {
            best: best.map(|best| best.place),
            ties: points.iter().filter(is_allowed).filter(is_tie).map(|tie| tie.place).collect(),
            frontier: frontier.iter().map(|point| point.place).collect(),
            outcomes,
            max_slowdown,
            end,
        }
    }
}
