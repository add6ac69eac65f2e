//! One node: decide whether to split it, have its drawn features searched, and part its rows.

use super::cut::{Cut, Limits, Searcher, Sides};
use super::draw::Drawing;
use super::grower::Grower;
use super::measure::Measure;
use super::open::Open;
use super::order::Method;
use super::random::{self, RandomCuts};
use super::screen::{self, Cells};
use super::search::{Scratch, Search};
use super::tallies::Tally;
use crate::data::cpu::columns::Columns;
use crate::data::cpu::sparse::Directory;
use crate::data::entry::Entry;
use crate::error::Result;
use crate::model::Node;
use crate::train::cart::params::Splitter;

pub(super) enum Outcome<'a> {
    Leaf(Node),
    Split(Split<'a>),
}

pub(super) struct Split<'a> {
    /// The node, not yet linked to its children.
    pub node: Node,
    pub gain: f64,
    /// The larger one first.
    pub children: [Open<'a>; 2],
}

/// Memory that one node after another reuses.
#[derive(Default)]
pub(super) struct NodeBuffers<T: Tally> {
    measure: Measure,
    drawing: Drawing,
    screen: screen::Buffers,
    tally: T,
    directory: Directory,
    scratch: Scratch<T>,
    random: random::Scratch<T>,
    right: Vec<Entry>,
    pub nodes: Vec<Node>,
}

/// [`Tally::gain`].
type Gain = fn(&Measure, f64) -> f64;

impl Grower<'_> {
    #[inline(always)]
    pub fn split<'e, T: Tally>(
        &self,
        mut open: Open<'e>,
        buffers: &mut NodeBuffers<T>,
    ) -> Result<Outcome<'e>> {
        if let (Some(screen), None) = (self.source.screen, &open.cells) {
            open.cells = screen.load(open.entries, &mut buffers.screen);
        }
        if let Some(leaf) = self.leaf(&mut open, &mut buffers.measure, &mut buffers.screen) {
            buffers.screen.unused.extend(open.cells);
            return Ok(Outcome::Leaf(leaf));
        }
        let parted = match open.cells {
            Some(_) => self.by_screen(
                &mut open,
                &buffers.measure,
                T::gain,
                &mut buffers.drawing,
                &mut buffers.screen,
            )?,
            None => self.by_search(&mut open, buffers)?.map(|sides| (sides, None)),
        };
        let Some((sides, smaller)) = parted else {
            let leaf = open.pending();
            buffers.screen.unused.extend(open.cells);
            return Ok(Outcome::Leaf(leaf));
        };
        let found = &buffers.drawing.found;
        let node = found.best.node(&self.source.columns.get(found.best.feature), &sides);
        let children = open.children(found, &sides, smaller, &self.job.params.monotonic);
        Ok(Outcome::Split(Split {
            node,
            gain: T::gain(&buffers.measure, found.best.score),
            children,
        }))
    }

    /// Lets a node wait without its cells, which may have room for far more rows than it has.
    pub fn set_aside<T: Tally>(&self, open: &mut Open, buffers: &mut NodeBuffers<T>) {
        open.pending();
        buffers.screen.unused.extend(open.cells.take());
    }

    /// Measures the node, and gives its leaf if it is not to be searched.
    fn leaf(
        &self,
        open: &mut Open,
        measure: &mut Measure,
        buffers: &mut screen::Buffers,
    ) -> Option<Node> {
        let (job, rows) = (self.job, open.entries.len() as u32);
        if rows == 1 && job.writes_pure_leaves() {
            let (entry, y) = open.first(job.data);
            return Some(Node::plain(y, 1, entry.count()));
        }
        let is_last = open.depth >= job.max_depth || rows < job.min_split_rows;
        if is_last && !job.writes_pure_leaves() {
            return Some(open.pending());
        }
        let pure = match (self.source.screen, &open.cells) {
            (Some(screen), Some(cells)) => screen.measure(cells, measure, buffers),
            _ => measure.take(job.data, job.params.criterion, self.fractions, open.entries),
        };
        if pure && job.writes_pure_leaves() {
            return Some(Node::plain(open.first(job.data).1, rows, measure.weight as u32));
        }
        (pure || is_last).then(|| open.pending())
    }

    /// Also gives the smaller side's cells; the node keeps the other's.
    fn by_screen(
        &self,
        open: &mut Open,
        measure: &Measure,
        gain: Gain,
        drawing: &mut Drawing,
        buffers: &mut screen::Buffers,
    ) -> Result<Option<(Sides, Option<Box<Cells>>)>> {
        let (screen, mut cells) =
            self.source.screen.zip(open.cells.take()).expect("only a screen makes cells");
        let parted = screen.split(
            &mut cells,
            (measure, open.key, self.limits()),
            buffers,
            |node, scratch| {
                self.best_cut(open, (node, scratch), drawing, |score| gain(measure, score))
            },
        )?;
        open.cells = Some(cells);
        Ok(parted.map(|(sides, smaller)| (sides, Some(smaller))))
    }

    fn by_search<T: Tally>(
        &self,
        open: &mut Open,
        buffers: &mut NodeBuffers<T>,
    ) -> Result<Option<Sides>> {
        let NodeBuffers { measure, drawing, tally, directory, scratch, random, right, .. } =
            buffers;
        measure.has_one_cut = self.job.params.splitter == Splitter::Random;
        tally.prepare(measure);
        if self.job.data.x.dense().is_none() {
            let (rows, drawn) = (self.job.data.x.rows(), self.job.max_features as usize);
            directory.list(open.entries, rows, self.source.sparse_rows, drawn);
        }
        let search = Search {
            columns: self.source.columns,
            entries: open.entries,
            directory,
            measure,
            tally,
            key: open.key,
            splitter: self.job.params.splitter,
            limits: self.limits(),
            monotonic: &self.job.params.monotonic,
            categorical: &self.job.params.categorical,
            method: match self.job.params.splitter {
                Splitter::Random => Method::Random,
                _ if self.job.data.classes.is_empty() || self.job.data.is_binary() => {
                    Method::ByMean
                }
                _ => Method::ByClasses,
            },
            bounds: open.bounds,
            control: self.control,
        };
        let gain = |score| T::gain(measure, score);
        if let (Splitter::Random, Columns::DenseKeys(x)) = (search.splitter, self.source.columns) {
            random.clear();
            let cut =
                self.best_cut(open, (&RandomCuts { search: &search, x }, random), drawing, gain)?;
            return Ok(cut.map(|cut| random.part((x, open.key), &cut, open.entries, right)));
        }
        let Some(cut) = self.best_cut(open, (&search, scratch), drawing, gain)? else {
            return Ok(None);
        };
        let top = search.gather_for_parting(cut.feature, scratch);
        let (column, items) = (&self.source.columns.get(cut.feature), &mut scratch.items);
        Ok(Some(match column.sparse() {
            None => cut.part([top, column.missing()], open.entries, items, right),
            Some(sparse) => cut.part_sparse(sparse.zero, open.entries, items, right),
        }))
    }

    /// `None` unless the best cut gains enough.
    #[inline(always)]
    fn best_cut<S: Searcher>(
        &self,
        open: &Open,
        (searcher, scratch): (&S, &mut S::Scratch),
        drawing: &mut Drawing,
        gain: impl Fn(f64) -> f64,
    ) -> Result<Option<Cut>> {
        drawing.search(self, open, searcher, scratch)?;
        let (cut, least) = (drawing.found.best, self.minima.gain);
        Ok((cut.exists() && (least == f64::NEG_INFINITY || gain(cut.score) >= least))
            .then_some(cut))
    }

    fn limits(&self) -> Limits {
        Limits { rows: self.job.min_leaf_rows, weight: self.minima.leaf_weight }
    }
}
