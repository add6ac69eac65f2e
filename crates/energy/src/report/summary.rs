//! The report's figures, as the saved file holds them.

use super::attribution::{Attribution, Sensor, Sparse, Split, outside};
use super::categories::{CategoryRow, categories, category};
use super::estimate::{Estimate, total};
use super::labels::labels;
use super::period;
use super::rows::{self, Kind, RangeRow, Row};
use crate::Energy;
use crate::profile::{Gpu, Machine, Profile};
use crate::readings::{Span, without};
use serde::Serialize;

/// How far off a total may be, as a part of it, when counted and when integrated.
const COUNTED: f64 = 0.01;
const INTEGRATED: f64 = 0.02;
/// How well a span's ends are placed between the readings, in seconds.
const EDGES: f64 = 0.02;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Summary {
    pub(super) seconds: f64,
    #[serde(flatten)]
    pub(super) total: Total,
    pub(super) gpus: Vec<GpuRow>,
    pub(super) packages: Vec<PackageRow>,
    pub(super) rows: Vec<Row>,
    pub(super) categories: Vec<CategoryRow>,
    pub(super) ranges: Vec<RangeRow>,
    pub(super) notes: Vec<Remark>,
    pub(super) suggestions: Vec<Remark>,
}

/// The energy of one device, or of several.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Total {
    #[serde(rename = "source", serialize_with = "source")]
    pub energy: Energy,
    pub joules: Option<Estimate>,
    pub mean_watts: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct GpuRow {
    pub host: String,
    pub uuid: String,
    pub name: String,
    pub seconds: f64,
    #[serde(flatten)]
    pub total: Total,
    pub peak_watts: Option<f32>,
    pub busy_seconds: f64,
    pub throttled_seconds: f64,
    pub sensor: Option<Sensor>,
    pub step: Option<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayRow>,
    #[serde(skip)]
    pub sparse: Sparse,
}

/// What replay took on one GPU, which is in none of the other figures, and what it found.
#[derive(Clone, Debug, Serialize)]
pub(super) struct ReplayRow {
    pub seconds: f64,
    pub joules: Option<f64>,
    pub groups: Vec<Split>,
}

/// One step of a GPU's main loop, as the mean of `count` in a row.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Step {
    pub count: usize,
    pub operations: usize,
    pub seconds: f64,
    pub joules: Option<Estimate>,
}

impl Step {
    fn of(gpu: &Gpu) -> Option<Self> {
        let period::Steps { span, count, operations } = period::find(&gpu.activity)?;
        let all = Total::of_gpu(gpu, &[span]).joules;
        let seconds = length(&without(&[span], &gpu.activity.pauses)) / count as f64;
        let joules =
            all.map(|all| Estimate::around(all.value / count as f64, all.margin() / count as f64));
        Some(Self { count, operations, seconds, joules })
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct PackageRow {
    pub host: String,
    pub name: String,
    #[serde(flatten)]
    pub total: Total,
}

/// A note or a suggestion. Scripts can rely on its kind, but not on its text.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Remark {
    pub kind: &'static str,
    pub text: String,
}

/// A kind of remark, and the function that gives its text if it applies.
pub(super) type Rule = (&'static str, fn(&Profile, &Summary) -> Option<String>);

impl Summary {
    pub(super) fn without_remarks(profile: &Profile) -> Self {
        let mut launched = vec![false; profile.names.ranges.len()];
        for &range in profile.gpus().flat_map(|(_, gpu)| gpu.activity.ranges.keys()) {
            profile.names.lineage(range).for_each(|range| launched[usize::from(range)] = true);
        }
        let (gpus, parts): (Vec<_>, Vec<_>) = profile
            .gpus()
            .map(|(machine, gpu)| GpuRow::new(profile, machine, gpu, &launched))
            .unzip();
        let packages = profile.machines.iter().flat_map(|machine| {
            let pauses = machine.pauses();
            machine.packages.iter().map(move |package| PackageRow {
                host: machine.host.clone(),
                name: package.readings.name.clone(),
                total: Total::over(&package.spans, &pauses, |span| {
                    package.readings.energy_without(span, &pauses)
                }),
            })
        });
        let paused = gpus.iter().filter_map(|gpu| gpu.replay.as_ref()).map(|replay| replay.seconds);
        let seconds = (length(&profile.spans()) - paused.fold(0.0, f64::max)).max(0.0);
        let total = Total::of(gpus.iter().map(|gpu| &gpu.total), seconds);
        let mut rows = rows::operations(profile, &parts, total.joules);
        describe(&mut rows);
        Self {
            seconds,
            categories: categories(&rows),
            rows,
            ranges: rows::ranges(profile, &parts),
            total,
            gpus,
            packages: packages.collect(),
            notes: Vec::new(),
            suggestions: Vec::new(),
        }
    }

    /// The CPU packages together.
    pub(super) fn cpu(&self) -> Total {
        Total::of(self.packages.iter().map(|package| &package.total), self.seconds)
    }

    /// The part of its time for which the most throttled GPU was throttled.
    pub(super) fn throttled_part(&self) -> f64 {
        let part = |gpu: &GpuRow| gpu.throttled_seconds / gpu.seconds.max(1e-9);
        self.gpus.iter().map(part).fold(0.0, f64::max)
    }

    /// What part of the GPUs' energy so many joules are.
    pub(super) fn share(&self, joules: Option<Estimate>) -> Option<f64> {
        Some(joules?.value / self.total.joules?.value)
    }
}

impl Total {
    fn of_gpu(gpu: &Gpu, spans: &[Span]) -> Self {
        let pauses = &gpu.activity.pauses;
        Self::over(spans, pauses, |span| gpu.readings.energy_without(span, pauses))
    }

    fn over(spans: &[Span], pauses: &[Span], energy: impl Fn(Span) -> Energy) -> Self {
        let (energy, parts): (Energy, _) =
            (spans.iter().map(|&span| energy(span)).sum(), without(spans, pauses));
        let cuts = parts.len().saturating_sub(spans.len()) as f64;
        let (seconds, edges) = (length(&parts), EDGES * (1.0 + cuts).sqrt());
        let scale = if matches!(energy, Energy::Counted(_)) { COUNTED } else { INTEGRATED };
        let joules = energy
            .joules()
            .map(|joules| Estimate::around(joules, joules * scale.hypot(edges / seconds)));
        Self { energy, joules, mean_watts: rows::watts(joules, seconds) }
    }

    fn of<'a>(parts: impl Iterator<Item = &'a Self> + Clone, seconds: f64) -> Self {
        let energy: Energy = parts.clone().map(|part| part.energy).sum();
        let joules = energy.joules().and_then(|_| total(parts.map(|part| part.joules)));
        Self { energy, joules, mean_watts: rows::watts(joules, seconds) }
    }
}

impl GpuRow {
    fn new(
        profile: &Profile,
        machine: &Machine,
        gpu: &Gpu,
        launched: &[bool],
    ) -> (Self, Attribution) {
        let readings = &gpu.readings;
        let (total, counted) = (Total::of_gpu(gpu, &gpu.spans), gpu.counted());
        let part = Attribution::new(profile, machine, gpu, total.joules, launched);
        let (start, end) = (gpu.spans[0].start, gpu.spans[gpu.spans.len() - 1].end);
        let pauses = &gpu.activity.pauses;
        let during = outside(&readings.power, pauses).flatten();
        let during = during.filter(|sample| (start..=end).contains(&sample.0));
        let held = |held: &Span| {
            length(&without(
                &[Span { start: held.start.max(start), end: held.end.min(end) }],
                pauses,
            ))
        };
        let replay = profile.replay.then(|| {
            let all: Energy = gpu.spans.iter().map(|&span| readings.energy(span)).sum();
            ReplayRow {
                seconds: length(&gpu.spans) - length(&counted),
                joules: all.joules().zip(total.joules).map(|(all, own)| all - own.value),
                groups: part.splits.clone(),
            }
        });
        let row = Self {
            host: machine.host.clone(),
            uuid: readings.uuid.clone(),
            name: readings.name.clone(),
            seconds: length(&counted),
            peak_watts: total.joules.and(during.map(|sample| sample.1).reduce(f32::max)),
            total,
            busy_seconds: part.busy_seconds,
            throttled_seconds: readings
                .throttled
                .iter()
                .map(held)
                .fold(0.0, |sum, held| sum + held),
            sensor: part.sensor,
            step: Step::of(gpu),
            replay,
            sparse: part.sparse,
        };
        (row, part)
    }
}

/// Gives each row its label, and each operation its category.
fn describe(rows: &mut [Row]) {
    let all = rows.iter().flat_map(Row::with_members);
    let mut labels = labels(&Vec::from_iter(all.map(|row| row.name.as_str()))).into_iter();
    let mut describe = |row: &mut Row| {
        row.label = labels.next().unwrap_or_default();
        let is_operation = matches!(row.kind, Kind::Kernel | Kind::Copy | Kind::Memset);
        row.category = is_operation.then(|| category(row.kind, &row.name));
    };
    for row in rows {
        row.members.iter_mut().for_each(&mut describe);
        describe(row);
    }
}

fn length(spans: &[Span]) -> f64 {
    spans.iter().fold(0.0, |sum, span| sum + span.seconds())
}

fn source<S: serde::Serializer>(energy: &Energy, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(match energy {
        Energy::Counted(_) => "counted",
        Energy::Integrated(_) => "integrated",
        Energy::TooShort => "too_short",
        Energy::NotMeasured => "not_measured",
    })
}
