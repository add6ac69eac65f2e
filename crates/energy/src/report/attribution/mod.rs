//! Shares out one GPU's joules. docs/energy-method.md gives the method.
//!
//! 1. `timeline` turns binned tracks into shares of any window, with overlaps split.
//! 2. `sensor` finds the `response`: what each power sample saw.
//! 3. `model` fits watts to *columns*: one operation each, or several small ones.
//! 4. `groups` joins the operations that the fit cannot tell apart.
//! 5. `replayed` splits them again, if their kernels were replayed.
//! 6. `ranges` charges the same joules to NVTX ranges.

mod groups;
mod model;
mod ranges;
mod replayed;
mod response;
mod sensor;
mod solve;
mod timeline;

pub(super) use groups::{Group, Reason};
pub(super) use replayed::Split;
pub(super) use response::Sensor;
pub(super) use sensor::outside;
pub(super) use timeline::{Sparse, Timeline, Window};

use super::Estimate;
use crate::profile::{Gpu, Index, Machine, Profile};
use groups::Layout;
use model::Model;
use ranges::RangeUse;
use std::collections::BTreeMap;

/// Power far from any work counts as idle up to this many times the idle level.
const IDLE_CAP: f64 = 1.25;

/// Work is sparse where it fills less of a bin than this.
const SPARSE: f64 = 0.6;

/// Where one GPU's time and joules went.
#[derive(Default)]
pub(super) struct Attribution {
    pub groups: Vec<Group>,
    pub splits: Vec<Split>,
    pub ranges: BTreeMap<Index, RangeUse>,
    pub idle: Option<Estimate>,
    pub idle_seconds: f64,
    pub busy_seconds: f64,
    pub sparse: Sparse,
    pub sensor: Option<Sensor>,
}

impl Attribution {
    /// `total` is the GPU's joules, and `launched` says which ranges launched work on any GPU.
    pub fn new(
        profile: &Profile,
        machine: &Machine,
        gpu: &Gpu,
        total: Option<Estimate>,
        launched: &[bool],
    ) -> Self {
        let line = Timeline::new(gpu, profile.bin_log2);
        let (readings, activity) = (&gpu.readings, &gpu.activity);
        let idle_seconds = (line.run.total() - line.busy.total()).max(0.0);
        let whole = profile.gaps.is_empty() && profile.dropped == 0;
        if activity.operations.is_empty() {
            let alone = whole && readings.other_users == 0 && !readings.sliced;
            let idle = total.map(|total| if alone { total } else { Estimate::default() });
            let idle_seconds = if alone { idle_seconds } else { 0.0 };
            return Self { idle, idle_seconds, ..Self::default() };
        }
        let tracks = activity.operations.iter().map(|(&index, track)| (index, line.charged(track)));
        let layout = Layout::new(&line, tracks);
        let samples = outside(&readings.power, &activity.pauses).flatten().count();
        let measured = total.is_some() && samples > 0;
        let model = measured.then(|| Model::fit(gpu, &line, &layout.columns, whole));
        let model = model.as_ref();
        let (names, open) = (&profile.names, &machine.ranges);
        let mut groups = model.map_or_else(|| layout.unmeasured(), |model| layout.groups(model));
        let mut splits = Vec::new();
        if let Some(model) = model.filter(|_| profile.replay) {
            for group in std::mem::take(&mut groups) {
                let (parts, split) = replayed::split(group, gpu, names, model);
                groups.extend(parts);
                splits.extend(split);
            }
        }
        Self {
            groups,
            splits,
            ranges: ranges::Ranges { line: &line, layout: &layout, model, activity, names, open }
                .charge(launched),
            idle: model.map(|model| idle(model, &line, idle_seconds)),
            idle_seconds,
            busy_seconds: line.busy.total(),
            sparse: line.sparse(gpu, SPARSE),
            sensor: model.map(|model| model.sensor),
        }
    }
}

/// Idle time near work gets the fitted level. The rest gets what the samples show, whether or not
/// there was a context then, but for power that only untraced work explains.
fn idle(model: &Model, line: &Timeline, seconds: f64) -> Estimate {
    let only_idle = |seconds| [vec![0.0; model.watts.len() - 1], vec![seconds]].concat();
    let cap = IDLE_CAP * model.joules(&only_idle(1.0), &[]).high;
    let (mut direct, mut excess) = (Vec::new(), 0.0);
    for ((sample, view), &fitted) in model.samples.iter().zip(&model.views).zip(&model.fitted) {
        let far = !fitted && view.share(&line.busy) == 0.0;
        let seconds = if far { line.run.over(sample.covers(model.sensor)) } else { 0.0 };
        excess += seconds * (sample.watts - cap).max(0.0);
        direct.push(seconds);
    }
    let joules = model.joules(&only_idle(seconds), &direct);
    Estimate::around(joules.value - excess, joules.margin()).within(0.0, model.ceiling * seconds)
}
