//! Grows one tree, a split at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use woodlot_memory::{map_with, zeros};

use super::count::{Block, Cell, Slopes, Tile};
use super::lists::{Lists, Part};
use super::table::{Member, TILE, Table};
use crate::error::Result;
use crate::numeric::lanes::vectorized;
use crate::numeric::random::Key;
use crate::runtime::control::Control;
use crate::train::boost::histogram::interactions::Interactions;
use crate::train::boost::histogram::search::{Cuts, Search};
use crate::train::boost::histogram::split::{BINS, GrowingNode, Rules, Split, Sums};

/// The most memory in which all growers keep the histograms of nodes that wait to be split. The
/// children of a node that has lost its histogram are both counted.
const KEPT_BYTES: usize = 1 << 30;

/// Roughly the nanoseconds that it takes to fetch a row, to count it in one tile, and to clear a tile
/// and add it to another thread's.
const FETCH_COST: usize = 10;
const COUNT_COST: usize = 3;
const MERGE_COST: usize = 3000;

type Histogram = Vec<Tile>;

/// What one tree is grown from.
pub(super) struct Growth<'a> {
    pub table: &'a Table,
    pub rules: &'a Rules,
    pub interactions: &'a Interactions,
    pub slopes: Slopes<'a>,
    pub control: &'a Control,
}

pub(super) struct Grower {
    lists: Lists,
    threads: usize,
    kept_bytes: usize,
    spare: Vec<Histogram>,
}

/// A node's rows and histogram, until its children take them over.
#[derive(Default)]
struct Held {
    parts: Vec<Part>,
    histogram: Option<Histogram>,
}

impl Grower {
    /// It is one of `growers`, and may keep `threads` threads busy.
    pub fn new(rows: usize, threads: usize, growers: usize) -> Result<Self> {
        let (lists, kept_bytes) = (Lists::new(rows, threads)?, KEPT_BYTES / growers);
        Ok(Self { lists, threads, kept_bytes, spare: Vec::new() })
    }

    /// Returns the nodes, and writes each row's leaf.
    pub fn grow(
        &mut self,
        growth: &Growth,
        rows_key: Key,
        tree_key: Key,
        leaves: &mut [u32],
    ) -> Result<Vec<GrowingNode>> {
        let Growth { table, rules, slopes, control, .. } = *growth;
        let [drawn, others] = self.lists.reset(rules, rows_key);
        let (mut nodes, mut counted) =
            (vec![GrowingNode::root(tree_key)], self.count(growth, &drawn)?);
        let cells = counted.iter().flat_map(|histogram| &histogram[0][0]);
        nodes[0].sums = cells.fold(Sums::default(), |sum, cell| sum + cell.sums());
        self.search(growth, &mut nodes, [Some(0), None], &mut counted, None);
        let mut held = vec![Held { parts: drawn, histogram: self.keep_first(counted) }];

        // Where every split will be made, going deep first keeps the fewest histograms.
        let is_limited = (rules.max_splits as usize) < rules.possible_splits(table.rows);
        let entry = |node: &GrowingNode, at: usize| {
            let priority = if is_limited { node.gain.to_bits() } else { node.depth.into() };
            (node.gain > 0.0).then_some((priority, Reverse(node.key), at))
        };
        let mut open = BinaryHeap::from_iter(entry(&nodes[0], 0));
        let most_kept = self.kept_bytes / (size_of::<Tile>() * table.bundles.len() / TILE);
        while let Some((_, _, parent)) = open.pop() {
            control.check()?;
            let (split, first) = (nodes[parent].split, nodes.len());
            let sign = table.features[split.feature as usize].sign;
            nodes[parent].children = first as u32;
            nodes.extend(nodes[parent].children(parent, sign, rules, slopes.units));
            held.resize_with(nodes.len(), Held::default);
            if nodes.len() / 2 == rules.max_splits as usize {
                break;
            }
            if !nodes[first..].iter().any(|child| rules.may_split(child)) {
                self.spare.extend(held[parent].histogram.take());
                continue;
            }
            let Held { parts, histogram } = std::mem::take(&mut held[parent]);
            [held[first].parts, held[first + 1].parts] =
                self.lists.split(parts, &split, table.column(split.feature));
            let is_left_smaller = nodes[first].sums.rows <= nodes[first + 1].sums.rows;
            let pair = if is_left_smaller { [first, first + 1] } else { [first + 1, first] };
            let histograms = self.search_pair(growth, &mut nodes, pair, &held, histogram)?;
            for (child, histogram) in pair.into_iter().zip(histograms) {
                open.extend(entry(&nodes[child], child));
                match nodes[child].gain > 0.0 && open.len() <= most_kept {
                    true => held[child].histogram = histogram,
                    false => self.spare.extend(histogram),
                }
            }
        }
        self.spare.extend(held.iter_mut().filter_map(|own| own.histogram.take()));
        held[0].parts.extend(others);
        let parts = |(at, own): (usize, Held)| own.parts.into_iter().map(move |part| (at, part));
        let held = held.into_iter().enumerate().flat_map(parts);
        self.lists.find_leaves(&nodes, held, &table.by_column, leaves);
        Ok(nodes)
    }

    /// Finds the splits of two siblings, the smaller first, and returns their histograms.
    fn search_pair(
        &mut self,
        growth: &Growth,
        nodes: &mut [GrowingNode],
        [smaller, larger]: [usize; 2],
        held: &[Held],
        mut parents: Option<Histogram>,
    ) -> Result<[Option<Histogram>; 2]> {
        let mut counted = self.count(growth, &held[smaller].parts)?;
        let pair = [Some(smaller), parents.as_ref().map(|_| larger)];
        self.search(growth, nodes, pair, &mut counted, parents.as_deref_mut());
        let own = self.keep_first(counted);
        if parents.is_none() {
            counted = self.count(growth, &held[larger].parts)?;
            self.search(growth, nodes, [Some(larger), None], &mut counted, None);
            parents = self.keep_first(counted);
        }
        Ok([own, parents])
    }

    fn keep_first(&mut self, mut counted: Vec<Histogram>) -> Option<Histogram> {
        self.spare.extend(counted.drain(1..));
        counted.pop()
    }

    /// Histograms that add up to that of `parts`. Threads share out the rows if there are many, and
    /// otherwise the tiles.
    fn count(&mut self, growth: &Growth, parts: &[Part]) -> Result<Vec<Histogram>> {
        let tiles = growth.table.bundles.len() / TILE;
        let rows: usize = parts.iter().map(|part| part.places.len()).sum();
        let step = |counters: usize| tiles.div_ceil(self.threads / counters);
        let cost = |&counters: &usize| {
            rows / counters * (FETCH_COST + step(counters) * COUNT_COST)
                + (counters - 1) * step(1) * MERGE_COST
        };
        let counters = (1..=self.threads.min(parts.len())).min_by_key(cost).unwrap_or(1);
        let step = step(counters);
        let mut counted = self.spare.split_off(self.spare.len().saturating_sub(counters));
        while counted.len() < counters {
            counted.push(zeros(tiles)?);
        }
        let tasks = counted.iter_mut().enumerate().flat_map(|(counter, histogram)| {
            histogram.chunks_mut(step).enumerate().map(move |(at, own)| (counter, at * step, own))
        });
        map_with(tasks, |block: &mut Block, (counter, first_tile, tiles)| {
            let parts = parts.iter().skip(counter).step_by(counters);
            block.count((growth.table, &self.lists, growth.slopes), parts, first_tile, tiles);
        });
        Ok(counted)
    }

    /// Adds all of `counted` to the first, which is then the histogram of the first of `pair`. Takes
    /// that from `parents`, which is then the second's. Each of the two gets its best split.
    fn search(
        &self,
        growth: &Growth,
        nodes: &mut [GrowingNode],
        pair: [Option<usize>; 2],
        counted: &mut [Histogram],
        parents: Option<&mut [Tile]>,
    ) {
        let Growth { table, rules, interactions, slopes, .. } = *growth;
        let pair = pair.map(|at| at.filter(|&at| rules.may_split(&nodes[at])));
        let searches = pair.map(|at| {
            let node = &nodes[at?];
            Some((
                Search { node, rules, units: slopes.units },
                interactions.usable(nodes, node, rules),
            ))
        });
        let (own, others) = counted.split_first_mut().expect("there is always one counter");
        let step = own.len().div_ceil(self.threads);
        let mut parents = parents.unwrap_or_default().chunks_mut(step);
        let tasks = own.chunks_mut(step).map(|own| (own, parents.next().unwrap_or_default()));
        let found = map_with(tasks.enumerate(), |scratch: &mut Scratch, (task, (own, parents))| {
            let (mut best, parents) = ([None; 2], parents.as_flattened_mut());
            for (at, own) in own.as_flattened_mut().iter_mut().enumerate() {
                let bundle = task * step * TILE + at;
                let others = others.iter().map(|other| &other.as_flattened()[bundle]);
                let members = &table.bundles[bundle];
                let used = members.last().map_or(0, |last| last.unit * last.levels);
                combine(&mut own[..used], others, parents.get_mut(at));
                let cells = [Some(&*own), parents.get(at)];
                for ((search, cells), best) in searches.iter().zip(cells).zip(&mut best) {
                    let (Some((search, usable)), Some(cells)) = (search, cells) else { continue };
                    for member in members.iter().filter(|own| usable[own.feature as usize]) {
                        scratch.improve(best, search, table, member, &cells[..used]);
                    }
                }
            }
            best
        });
        for (side, at) in pair.into_iter().enumerate() {
            let best = found.iter().filter_map(|own| own[side]).reduce(better);
            at.zip(best).into_iter().for_each(|(at, best)| nodes[at].choose(best));
        }
    }
}

fn combine<'a>(
    own: &mut [Cell],
    others: impl Iterator<Item = &'a [Cell; BINS]>,
    parents: Option<&mut [Cell; BINS]>,
) {
    vectorized(
        #[inline(always)]
        || {
            for other in others {
                own.iter_mut().zip(other).for_each(|(own, &other)| own.add(other));
            }
            if let Some(parents) = parents {
                parents.iter_mut().zip(own).for_each(|(parents, own)| parents.subtract(*own));
            }
        },
    );
}

/// Of equal scores, the lower feature's wins.
fn better(a: Split, b: Split) -> Split {
    if b.score > a.score || (b.score == a.score && b.feature < a.feature) { b } else { a }
}

/// What a thread searches in.
#[derive(Default)]
struct Scratch {
    /// One member's bins.
    digits: Vec<Cell>,
    cuts: Cuts,
}

impl Scratch {
    /// Makes `best` the better of itself and the best split of one member of a bundle.
    fn improve(
        &mut self,
        best: &mut Option<Split>,
        search: &Search,
        table: &Table,
        member: &Member,
        cells: &[Cell],
    ) {
        let (&Member { feature, levels, unit }, Self { digits, cuts }) = (member, self);
        let to_beat = best.map_or(f64::NEG_INFINITY, |best| best.score.next_down());
        let found = vectorized(
            #[inline(always)]
            || {
                digits.clear();
                if levels < cells.len() {
                    digits.resize(levels, Cell::default());
                    for runs in cells.chunks(unit * levels) {
                        for (digit, run) in digits.iter_mut().zip(runs.chunks(unit)) {
                            run.iter().for_each(|&cell| digit.add(cell));
                        }
                    }
                }
                let cells = if digits.is_empty() { cells } else { digits };
                let bins = |bin: usize| cells.get(bin).map_or(Sums::default(), |cell| cell.sums());
                search.best((feature, &table.features[feature as usize]), bins, to_beat, cuts)
            },
        );
        *best = best.iter().copied().chain(found).reduce(better);
    }
}
