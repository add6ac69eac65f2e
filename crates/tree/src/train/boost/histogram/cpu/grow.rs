//! Grows one tree, a split at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use woodlot_memory::{map_with, zeros};

use super::count::{Block, Cell, Slopes, Tile};
use super::lists::{Lists, Part};
use super::table::{Bundle, Member, TILE, Table};
use crate::error::Result;
use crate::numeric::lanes::{vectorized, widely_vectorized};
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

/// A node of up to this many rows gets no histogram. It is counted as it is searched, a tile at a time,
/// in memory that stays in the cache.
const FEW_ROWS: i64 = 256;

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
        let (mut nodes, counted) = (vec![GrowingNode::root(tree_key)], self.count(growth, &drawn)?);
        let cells = counted.iter().flat_map(|own| &own[0][0][..table.bundles[0].cells]);
        nodes[0].sums = cells.fold(Sums::default(), |sum, cell| sum + cell.sums());
        let histogram = self.search(growth, &mut nodes, [Some(0), None], (counted, &[]), None);
        let mut held = vec![Held { parts: drawn, histogram }];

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
            nodes.extend(nodes[parent].children(parent, sign, rules, &slopes.units));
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
        if nodes[larger].sums.rows <= FEW_ROWS {
            self.spare.extend(parents.take());
        }
        let mut search = |at: usize, parents: Option<&mut [Tile]>| {
            if parents.is_none() && !growth.rules.may_split(&nodes[at]) {
                return Ok(None);
            }
            let parts = &held[at].parts[..];
            let rows = match nodes[at].sums.rows <= FEW_ROWS {
                true => (self.histograms(growth, 1)?, parts),
                false => (self.count(growth, parts)?, &[][..]),
            };
            let pair = [Some(at), parents.as_ref().map(|_| larger)];
            Result::Ok(self.search(growth, nodes, pair, rows, parents))
        };
        let own = search(smaller, parents.as_deref_mut())?;
        Ok([own, if parents.is_some() { parents } else { search(larger, None)? }])
    }

    /// So many, which may hold anything.
    fn histograms(&mut self, growth: &Growth, count: usize) -> Result<Vec<Histogram>> {
        let mut taken = self.spare.split_off(self.spare.len().saturating_sub(count));
        while taken.len() < count {
            taken.push(zeros(growth.table.bundles.len() / TILE)?);
        }
        Ok(taken)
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
        let (step, mut counted) = (step(counters), self.histograms(growth, counters)?);
        let tasks = counted.iter_mut().enumerate().flat_map(|(counter, histogram)| {
            histogram.chunks_mut(step).enumerate().map(move |(at, own)| (counter, at * step, own))
        });
        map_with(tasks, |block: &mut Block, (counter, first_tile, tiles)| {
            let parts = parts.iter().skip(counter).step_by(counters);
            block.count((growth.table, &self.lists, growth.slopes), parts, first_tile, tiles);
        });
        Ok(counted)
    }

    /// The histogram of the first of `pair` is the sum of those `counted`, and is returned, unless its
    /// rows are `uncounted`. Takes it from `parents`, which is then the second's. Each of the two gets
    /// its best split.
    fn search(
        &mut self,
        growth: &Growth,
        nodes: &mut [GrowingNode],
        pair: [Option<usize>; 2],
        (mut counted, uncounted): (Vec<Histogram>, &[Part]),
        parents: Option<&mut [Tile]>,
    ) -> Option<Histogram> {
        let Growth { table, rules, interactions, slopes, .. } = *growth;
        let pair = pair.map(|at| at.filter(|&at| rules.may_split(&nodes[at])));
        let searches = pair.map(|at| {
            let node = &nodes[at?];
            Some((
                Search { node, rules, units: &slopes.units },
                interactions.usable(nodes, node, rules),
            ))
        });
        let (own, others) = counted.split_first_mut().expect("there is always one counter");
        let (step, is_counted) = (own.len().div_ceil(self.threads), uncounted.is_empty());
        let mut parents = parents.unwrap_or_default().chunks_mut(step);
        let tasks = own.chunks_mut(step).map(|own| (own, parents.next().unwrap_or_default()));
        let found = map_with(tasks.enumerate(), |scratch: &mut Scratch, (task, (own, parents))| {
            let (mut best, parents) = ([None; 2], parents.as_flattened_mut());
            for at in 0..own.len() * TILE {
                let (bundle, place) =
                    (task * step * TILE + at, if is_counted { at } else { at % TILE });
                if !is_counted && place == 0 {
                    let source = (table, &self.lists, slopes);
                    Block::default().count(source, uncounted.iter(), bundle / TILE, &mut own[..1]);
                }
                let own = &mut own.as_flattened_mut()[place];
                let others = others.iter().map(|other| &other.as_flattened()[bundle]);
                let Bundle { ref members, cells: used } = table.bundles[bundle];
                combine(&mut own[..used], others, parents.get_mut(at));
                let cells = [Some(&*own), parents.get(at)];
                for ((search, cells), best) in searches.iter().zip(cells).zip(&mut best) {
                    let (Some((search, usable)), Some(cells)) = (search, cells) else { continue };
                    scratch.improve(best, (search, usable), table, members, &cells[..used]);
                }
            }
            best
        });
        for (side, at) in pair.into_iter().enumerate() {
            let best = found.iter().filter_map(|own| own[side]).reduce(better);
            at.zip(best).into_iter().for_each(|(at, best)| nodes[at].choose(best));
        }
        self.spare.extend(counted.drain(usize::from(is_counted)..));
        counted.pop()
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
    /// One member's bins, and the cells of the bundle without it and those after it.
    digits: Vec<Cell>,
    rest: Vec<Cell>,
    cuts: Cuts,
}

impl Scratch {
    /// Makes `best` the better of itself and the best split of a bundle's usable `members`.
    fn improve(
        &mut self,
        best: &mut Option<Split>,
        (search, usable): (&Search, &[bool]),
        table: &Table,
        members: &[Member],
        cells: &[Cell],
    ) {
        let Self { digits, rest, cuts } = self;
        let is_alone = members.first().is_some_and(|only| only.levels == cells.len());
        rest.clear();
        rest.extend_from_slice(if is_alone { &[] } else { cells });
        widely_vectorized(
            #[inline(always)]
            || {
                for &Member { feature, levels, unit } in members.iter().rev() {
                    if !is_alone {
                        take_last_digit(rest, [levels, unit], digits);
                    }
                    if usable[feature as usize] {
                        let cells = if is_alone { cells } else { &digits[..] };
                        let bins =
                            |bin: usize| cells.get(bin).map_or(Sums::default(), |own| own.sums());
                        let to_beat = best.map_or(f64::NEG_INFINITY, |best| best.score.next_down());
                        let feature = (feature, &table.features[feature as usize]);
                        if let Some(found) = search.best(feature, bins, to_beat, cuts) {
                            *best = Some(best.map_or(found, |best| better(best, found)));
                        }
                    }
                }
            },
        );
    }
}

/// Makes `digits` the sums for each of the `levels` of the digit that is worth `unit`. Of the `cells`,
/// it leaves the sums for each value of the lower digits.
#[inline(always)]
fn take_last_digit(cells: &mut Vec<Cell>, [levels, unit]: [usize; 2], digits: &mut Vec<Cell>) {
    digits.clear();
    digits.resize(levels, Cell::default());
    let (first, others) = cells.split_at_mut(unit);
    first.iter().for_each(|&cell| digits[0].add(cell));
    for (run, digit) in others.chunks_exact(unit).zip((0..levels).cycle().skip(1)) {
        let mut sum = digits[digit];
        for (lower, &cell) in first.iter_mut().zip(run) {
            lower.add(cell);
            sum.add(cell);
        }
        digits[digit] = sum;
    }
    cells.truncate(unit);
}
