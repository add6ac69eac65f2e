//! Which operations get a column of the fit, and which can only be reported together.

use super::model::Model;
use super::solve::dot;
use super::timeline::Timeline;
use crate::profile::Index;
use crate::report::Estimate;
use serde::Serialize;
use std::collections::BTreeMap;

/// The longest operations get a column each. The rest share one with those that run when they do.
const OWN_COLUMNS: usize = 48;
const MAX_PHASES: usize = 24;
/// Operations are of one phase if the cosine between their times, block by block, passes this.
const ALIKE: f64 = 0.9;
const MAX_BLOCKS: f64 = 256.0;
const SHORTEST_BLOCK: f64 = 0.25;
/// A figure stands alone if its margin is within this part of it, or of a quarter of the ceiling.
const RESOLVED: f64 = 0.15;

/// Why operations are reported together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// They ran for too little time.
    Brief,
    /// Their shares of the sensor's window hardly vary.
    Together,
}

pub struct Member {
    pub operation: Index,
    /// Its time, less the others' shares of what overlaps it.
    pub seconds: f64,
    pub bounds: Option<[f64; 2]>,
    /// Why replay, if it was asked for, left it in its group.
    pub not_replayed: Option<String>,
}

/// One operation, or several that have only a total.
pub struct Group {
    pub members: Vec<Member>,
    pub joules: Option<Estimate>,
    pub reason: Option<Reason>,
    /// Whether its joules are its part of a larger group's, by its watts in replay.
    pub is_replayed: bool,
}

impl Member {
    fn new(operation: Index, seconds: f64) -> Self {
        Self { operation, seconds, bounds: None, not_replayed: None }
    }
}

impl Group {
    /// Sets the members' bounds: each has at least what the others cannot have used, and at most
    /// what they leave.
    pub fn new(
        mut members: Vec<Member>,
        joules: Estimate,
        reason: Option<Reason>,
        model: &Model,
    ) -> Self {
        let all: f64 = members.iter().map(|member| member.seconds).sum();
        let ceiling = model.brief_ceiling();
        for Member { seconds, bounds, .. } in &mut members {
            let high = (ceiling * *seconds).min(joules.high - model.floor * (all - *seconds));
            let low = (model.floor * *seconds).max(joules.low - ceiling * (all - *seconds));
            *bounds = Some([low, high.max(low)]);
        }
        let reason = reason.filter(|_| members.len() > 1);
        Self { members, joules: Some(joules), reason, is_replayed: false }
    }
}

struct Placed {
    operation: Index,
    seconds: f64,
    phase: Option<usize>,
    column: usize,
}

/// The operations of one GPU, longest first.
pub struct Layout {
    operations: Vec<Placed>,
    /// The seconds of each column, by bin.
    pub columns: Vec<Vec<(u64, f64)>>,
    /// How many operations each column holds.
    pub sizes: Vec<usize>,
}

impl Layout {
    pub fn new(line: &Timeline, tracks: impl Iterator<Item = (Index, Vec<(u64, f64)>)>) -> Self {
        let timed = |(operation, cells): (Index, Vec<(u64, f64)>)| {
            (operation, cells.iter().map(|cell| cell.1).sum::<f64>(), cells)
        };
        let mut tracks: Vec<_> = tracks.map(timed).collect();
        tracks.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut layout = Self { operations: Vec::new(), columns: Vec::new(), sizes: Vec::new() };
        let (mut phases, mut shared) = (Vec::new(), BTreeMap::new());
        for (operation, seconds, cells) in tracks {
            let phase = phase_of(pattern(line, &cells), &mut phases);
            let mut column = layout.columns.len();
            if column >= OWN_COLUMNS {
                column = *shared.entry(phase).or_insert(column);
            }
            if column == layout.columns.len() {
                layout.columns.push(Vec::new());
                layout.sizes.push(0);
            }
            layout.columns[column].extend(cells);
            layout.sizes[column] += 1;
            layout.operations.push(Placed { operation, seconds, phase, column });
        }
        layout
    }

    /// Each operation, with its column and its seconds.
    pub fn places(&self) -> impl Iterator<Item = (Index, usize, f64)> {
        self.operations.iter().map(|placed| (placed.operation, placed.column, placed.seconds))
    }

    /// Every operation by itself, for a run with no joules to share out.
    pub fn unmeasured(&self) -> Vec<Group> {
        let alone = |(operation, _, seconds)| Group {
            members: vec![Member::new(operation, seconds)],
            joules: None,
            reason: None,
            is_replayed: false,
        };
        self.places().map(alone).collect()
    }

    /// Operations that stand alone, then phases whose totals do, then all that is left.
    pub fn groups(&self, model: &Model) -> Vec<Group> {
        let mut groups = Vec::new();
        let mut resolve = |members: &[&Placed]| {
            let (joules, seconds) = self.joules(model, members);
            let resolved =
                joules.margin() < RESOLVED * joules.value.max(model.ceiling / 4.0 * seconds);
            groups.extend(resolved.then(|| self.group(model, members, Reason::Together)));
            resolved
        };
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        for placed in &self.operations {
            if self.sizes[placed.column] > 1 || !resolve(&[placed]) {
                phases.entry(placed.phase).or_default().push(placed);
            }
        }
        phases.retain(|phase, members| phase.is_none() || !resolve(members));
        let rest: Vec<_> = phases.into_values().flatten().collect();
        if !rest.is_empty() {
            let seconds = |placed: &Placed| placed.seconds;
            let all: f64 = self.operations.iter().map(seconds).sum();
            let brief = rest.iter().copied().map(seconds).sum::<f64>()
                < (0.02 * all).max(3.0 * model.sensor.width());
            groups.push(self.group(
                model,
                &rest,
                if brief { Reason::Brief } else { Reason::Together },
            ));
        }
        groups
    }

    /// The joules and the seconds of operations that fill their columns.
    fn joules(&self, model: &Model, members: &[&Placed]) -> (Estimate, f64) {
        let mut seconds = vec![0.0; self.columns.len() + 1];
        members.iter().for_each(|placed| seconds[placed.column] += placed.seconds);
        (model.joules(&seconds, &[]), seconds.iter().sum())
    }

    fn group(&self, model: &Model, members: &[&Placed], reason: Reason) -> Group {
        let (joules, all) = self.joules(model, members);
        let members = members.iter().map(|placed| Member::new(placed.operation, placed.seconds));
        Group::new(members.collect(), model.possible(joules, all), Some(reason), model)
    }
}

/// When an operation ran, as a unit vector of its time in each block.
fn pattern(line: &Timeline, cells: &[(u64, f64)]) -> Vec<f64> {
    let block = (line.extent.seconds() / MAX_BLOCKS).max(SHORTEST_BLOCK);
    let mut blocks = vec![0.0; (line.extent.seconds() / block) as usize + 1];
    let last = blocks.len() - 1;
    for &(bin, seconds) in cells {
        blocks[last.min(((line.bin(bin).start - line.extent.start) / block) as usize)] += seconds;
    }
    let length = dot(&blocks, &blocks).sqrt().max(f64::MIN_POSITIVE);
    blocks.iter().map(|seconds| seconds / length).collect()
}

/// The first phase like `pattern`, or a new one while there is room.
fn phase_of(pattern: Vec<f64>, phases: &mut Vec<Vec<f64>>) -> Option<usize> {
    phases.iter().position(|phase| dot(phase, &pattern) > ALIKE).or_else(|| {
        (phases.len() < MAX_PHASES).then(|| {
            phases.push(pattern);
            phases.len() - 1
        })
    })
}
