//! One node: decide whether to split it, search its drawn features, and partition its rows.

use rayon::prelude::*;
use smallvec::SmallVec;

use super::measure::Measure;
use super::ranks::Column;
use super::search::{Cut, Scratch, Search};
use super::sort::key_of;
use super::tallies::Tally;
use crate::error::Result;
use crate::job::{Job, Minima};
use crate::model::Node;
use crate::options::Watch;
use crate::random::{Draws, Key};
use crate::sample::{Entry, Weights};

/// Row-features from which spare threads share one node's features.
const SHARED_SEARCH: usize = 50_000;

/// For each feature that a node draws, the most that it remembers as constant. Each split copies
/// the list, which must not cost more than its search.
const REMEMBERED: usize = 512;

/// What all nodes of one tree share.
pub(super) struct Grower<'a> {
    pub job: &'a Job<'a>,
    pub threads_are_spare: &'a (dyn Fn() -> bool + Sync),
    columns: &'a [Column<'a>],
    fractions: Option<&'a [f64]>,
    minima: Minima,
    watch: &'a Watch,
}

/// A node that has not been looked at yet.
pub(super) struct Open<'a> {
    /// Its rows, rising, and where they start in the tree's list.
    pub entries: &'a mut [Entry],
    start: u32,
    key: Key,
    depth: u32,
    bounds: [f64; 2],
    /// A bit for each of the first features that did not vary in an ancestor.
    constants: SmallVec<[u64; 1]>,
}

impl<'a> Open<'a> {
    pub fn root(seed: u64, entries: &'a mut [Entry], job: &Job) -> Self {
        let features = job.data.x.features().min(REMEMBERED * job.max_features as usize);
        let (bounds, key) = ([f64::NEG_INFINITY, f64::INFINITY], Key::root(seed));
        let constants = SmallVec::from_elem(0, features.div_ceil(64));
        Self { entries, start: 0, key, depth: 0, bounds, constants }
    }

    pub fn pending(&self) -> Node {
        Node::pending(self.start, self.entries.len() as u32)
    }

    fn is_constant(&self, feature: u32) -> bool {
        self.constants
            .get(feature as usize / 64)
            .is_some_and(|word| word >> (feature % 64) & 1 == 1)
    }
}

pub(super) enum Outcome<'a> {
    Leaf(Node),
    Split(Split<'a>),
}

pub(super) struct Split<'a> {
    /// The node, not yet linked to its children.
    pub node: Node,
    pub gain: f64,
    pub children: [Open<'a>; 2],
}

/// Room that one node after another reuses.
#[derive(Default)]
pub(super) struct Room<T: Tally> {
    measure: Measure,
    tally: T,
    scratch: Scratch<T>,
    constants: Vec<u32>,
    right: Vec<Entry>,
}

impl<'a> Grower<'a> {
    pub fn new(
        job: &'a Job,
        columns: &'a [Column<'a>],
        weights: &'a Weights,
        watch: &'a Watch,
        threads_are_spare: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        let (fractions, minima) = (weights.fractions.as_deref(), job.minima(weights));
        Self { job, threads_are_spare, columns, fractions, minima, watch }
    }

    pub fn split<'e, T: Tally>(
        &self,
        mut open: Open<'e>,
        room: &mut Room<T>,
    ) -> Result<Outcome<'e>> {
        let (job, rows) = (self.job, open.entries.len() as u32);
        if rows == 1 && job.writes_pure_leaves() {
            let Entry { row, .. } = open.entries[0];
            return Ok(Outcome::Leaf(Node::plain(job.data.y(row, 0), 1, open.entries[0].count())));
        }
        let measure = &mut room.measure;
        let pure = measure.take(job.data, job.params.criterion, self.fractions, open.entries);
        if pure && job.writes_pure_leaves() {
            return Ok(Outcome::Leaf(Node::plain(
                measure.targets(0)[0],
                rows,
                measure.weight as u32,
            )));
        }
        if pure || open.depth >= job.max_depth || rows < job.min_split_rows {
            return Ok(Outcome::Leaf(open.pending()));
        }
        room.tally.prepare(measure);
        let cut = self.best_cut(&open, room)?;
        let gain = T::gain(&room.measure, cut.score);
        if !cut.exists() || gain < self.minima.gain {
            return Ok(Outcome::Leaf(open.pending()));
        }
        for feature in room.constants.drain(..) {
            if let Some(word) = open.constants.get_mut(feature as usize / 64) {
                *word |= 1 << (feature % 64);
            }
        }
        let (node, left_rows) = self.partition(&cut, open.entries, room);
        Ok(Outcome::Split(Split { node, gain, children: self.children(open, &cut, left_rows) }))
    }

    /// Also lists, in `room.constants`, the features that were found not to vary.
    fn best_cut<T: Tally>(&self, open: &Open, room: &mut Room<T>) -> Result<Cut> {
        let (job, features) = (self.job, self.columns.len() as u32);
        let search = Search {
            columns: self.columns,
            entries: open.entries,
            measure: &room.measure,
            tally: &room.tally,
            key: open.key,
            splitter: job.params.splitter,
            min_leaf_rows: job.min_leaf_rows,
            min_leaf_weight: self.minima.leaf_weight,
            monotonic: &job.params.monotonic,
            bounds: open.bounds,
            watch: self.watch,
        };
        let draws = Draws::new(open.key, features, job.max_features);
        let (mut best, mut varying, mut drawn) = (Cut::NONE, 0, 0);
        room.constants.clear();
        let mut record = |feature, varies: bool| {
            room.constants.extend((!varies).then_some(feature));
            u32::from(varies)
        };

        let work = open.entries.len() * job.max_features as usize;
        if work >= SHARED_SEARCH && (self.threads_are_spare)() {
            drawn = job.max_features;
            let wanted = (0..drawn).into_par_iter().map(|draw| draws.feature(draw));
            let task = |scratch: &mut Scratch<T>, feature| {
                let mut cut = Cut::NONE;
                self.watch
                    .check()
                    .map(|()| (feature, search.feature(feature, scratch, &mut cut), cut))
            };
            let tasks = wanted.filter(|&f| !open.is_constant(f)).map_init(Scratch::default, task);
            for (feature, varies, cut) in tasks.collect::<Result<Vec<_>>>()? {
                varying += record(feature, varies);
                best = if cut.beats(&best, open.key) { cut } else { best };
            }
        }
        while drawn < job.max_features || (varying < job.min_varying && drawn < features) {
            let feature = draws.feature(drawn);
            drawn += 1;
            if !open.is_constant(feature) {
                self.watch.check()?;
                varying += record(feature, search.feature(feature, &mut room.scratch, &mut best));
            }
        }
        Ok(best)
    }

    /// Moves the rows that go left to the front, keeping each side in order.
    fn partition<T: Tally>(
        &self,
        cut: &Cut,
        entries: &mut [Entry],
        room: &mut Room<T>,
    ) -> (Node, usize) {
        let column = &self.columns[cut.feature as usize];
        let (missing, items) = (column.missing(), &mut room.scratch.items);
        let (_, high) = column.gather(entries, items);
        room.right.resize(room.right.len().max(entries.len()), Entry::default());
        let (mut left, mut right) = (0, 0);
        for (place, &item) in items.iter().enumerate() {
            let goes_left =
                (key_of(item) <= cut.low) | (cut.missing_left & (key_of(item) == missing));
            (entries[left], room.right[right]) = (entries[place], entries[place]);
            (left, right) = (left + usize::from(goes_left), right + usize::from(!goes_left));
        }
        entries[left..].copy_from_slice(&room.right[..right]);

        let half = |rank: u32| {
            column.values.get(rank as usize).map_or(f64::INFINITY, |&v| f64::from(v) / 2.0)
        };
        let threshold = cut.threshold.unwrap_or_else(|| half(cut.low) + half(cut.high));
        // Where the node saw no missing value, later ones follow most of the rows.
        let missing_left = if high == missing { cut.missing_left } else { left > right };
        (Node::split(cut.feature, threshold, missing_left, 0), left)
    }

    fn children<'e>(&self, open: Open<'e>, cut: &Cut, left_rows: usize) -> [Open<'e>; 2] {
        let Open { entries, start, key, depth, bounds: [low, high], constants } = open;
        let bounds = match self.job.params.monotonic.get(cut.feature as usize) {
            Some(1) => [[low, cut.middle], [cut.middle, high]],
            Some(-1) => [[cut.middle, high], [low, cut.middle]],
            _ => [[low, high]; 2],
        };
        let child = |right: bool, entries, constants| Open {
            entries,
            start: start + if right { left_rows as u32 } else { 0 },
            key: key.child(right),
            depth: depth + 1,
            bounds: bounds[usize::from(right)],
            constants,
        };
        let (left, right) = entries.split_at_mut(left_rows);
        [child(false, left, constants.clone()), child(true, right, constants)]
    }
}
