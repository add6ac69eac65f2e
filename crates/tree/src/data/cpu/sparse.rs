//! A sparse matrix's ranks, and how to find those of a node's rows. Its entries must rise.

use woodlot_memory::{check_room, map_with};

use super::unranked::key_of_cell;
use crate::data::entry::Entry;
use crate::data::sparse::Sparse;
use crate::data::transpose::Transposed;
use crate::error::Result;
use crate::numeric::sort::{item, key_of, pick, place_of};
use crate::runtime::pages::prefetch;

/// Looking up each cell beats skipping through both lists up to this many cells for each row.
const CELLS_A_ROW: usize = 16;

/// The cells in a line of the cache, and the lines of a column that are asked for ahead.
const LINE_CELLS: usize = 16;
const PREFETCHED_LINES: usize = 12;

/// No rank is as great as the key of zero.
const KEY_OF_ZERO: u32 = 1 << 31;

/// What it costs to look up a column, and then each of its cells.
const COLUMN_COST: f64 = 30.0;
const LOOK_UP_COST: f64 = 1.0;
/// What it costs to list a cell under its feature, and to read it there.
const LIST_COST: f64 = 2.0;
const READ_COST: f64 = 6.0;

/// A column's cells that are not zero.
#[derive(Clone, Copy)]
pub(crate) struct SparseRanks<'a> {
    pub rows: &'a [u32],
    /// Or, where keys stand in for ranks, the bits of the cells.
    pub ranks: &'a [u32],
    pub zero: u32,
}

/// The same cells of all columns, row by row.
pub(crate) struct SparseRows {
    features: usize,
    /// Each one's feature and rank.
    cells: Transposed,
}

impl SparseRows {
    pub fn new<'a>(
        [rows, features]: [usize; 2],
        column: impl Fn(usize) -> SparseRanks<'a> + Sync,
    ) -> Result<Self> {
        let ranks_of = |feature| {
            let own = column(feature);
            (0..own.rows.len()).map(move |cell| own.rank(cell))
        };
        let cells = Transposed::new(rows, features, |feature| column(feature).rows, ranks_of)?;
        Ok(Self { features, cells })
    }

    fn of(&self, entry: &Entry) -> &[[u32; 2]] {
        self.cells.at(entry.row)
    }

    /// Whether a node of so many `rows` finds its cells in the `drawn` features faster from a copy of a
    /// matrix with this `shape` and so many `cells`.
    pub fn serve(shape: [usize; 2], cells: usize, rows: usize, drawn: usize) -> bool {
        let [all_rows, features, stored] = [shape[0], shape[1], cells].map(|own| own as f64);
        let own = stored * rows as f64 / all_rows;
        let by_column = drawn as f64 * (COLUMN_COST + LOOK_UP_COST * stored / features);
        own * (LIST_COST + READ_COST * drawn as f64 / features) < by_column
            && cells < u32::MAX as usize / 2
    }
}

/// Gives some indexes a number each, for one node after another, and is seldom cleared.
#[derive(Default)]
struct Marks {
    /// The present node's are its numbers plus `start`. Older ones are below that.
    marks: Vec<u32>,
    start: u32,
    count: u32,
}

impl Marks {
    /// Forgets all numbers. The new ones are below `count`, for indexes below `indexes`.
    fn restart(&mut self, indexes: usize, count: usize) {
        self.start += self.count;
        if self.marks.len() != indexes || self.start.checked_add(count as u32).is_none() {
            (self.marks, self.start) = (vec![0; indexes], 1);
        }
        self.count = count as u32;
    }

    #[inline(always)]
    fn set(&mut self, index: u32, number: usize) {
        self.marks[index as usize] = self.start + number as u32;
    }

    /// At least `count` for an index that has no number.
    #[inline(always)]
    fn get(&self, index: u32) -> u32 {
        self.marks[index as usize].wrapping_sub(self.start)
    }
}

/// Finds a node's cells in one feature after another.
#[derive(Default)]
pub(crate) struct Directory {
    /// Whether the node's cells are listed by feature. If not, its rows have places.
    is_listed: bool,
    places: Marks,
    /// Each feature's last link. A link has an item, and the number of the feature's link before it.
    lasts: Marks,
    links: Vec<(u64, u32)>,
}

impl Directory {
    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    /// Whether the node is known to have only zeros in `feature`.
    #[inline(always)]
    pub fn lacks(&self, feature: u32) -> bool {
        self.is_listed && self.lasts.get(feature) as usize >= self.links.len()
    }

    /// Gets ready for a node that has `entries` of all the `rows`, and draws so many features.
    pub fn list(
        &mut self,
        entries: &[Entry],
        rows: usize,
        by_row: Option<&SparseRows>,
        drawn: usize,
    ) {
        let by_row = by_row.filter(|own| {
            SparseRows::serve([rows, own.features], own.cells.cells(), entries.len(), drawn)
        });
        self.is_listed = by_row.is_some();
        let Some(by_row) = by_row else {
            self.places.restart(rows, entries.len());
            entries.iter().enumerate().for_each(|(place, entry)| self.places.set(entry.row, place));
            return;
        };
        self.lasts
            .restart(by_row.features, entries.iter().map(|entry| by_row.of(entry).len()).sum());
        self.links.clear();
        for (place, entry) in entries.iter().enumerate() {
            let (cells, start) = (by_row.of(entry).iter(), self.links.len());
            self.links.extend(cells.zip(start..).map(|(&[feature, rank], link)| {
                let before = self.lasts.get(feature);
                self.lasts.set(feature, link);
                (item(rank, place), before)
            }));
        }
    }
}

/// The columns of a sparse matrix, with keys for ranks. Only those that store zeros are copied.
pub(crate) struct SparseKeys<'a> {
    x: Sparse<'a>,
    /// Empty if no column needs one.
    copies: Vec<Option<Box<Copied>>>,
}

/// The rows and the cells.
type Copied = (Vec<u32>, Vec<f32>);

impl<'a> SparseKeys<'a> {
    pub fn new(x: Sparse<'a>) -> Result<Self> {
        if !x.stores_zeros() {
            return Ok(Self { x, copies: Vec::new() });
        }
        check_room(size_of::<[u32; 2]>() * x.cells())?;
        let copies = map_with(0..x.lines(), |(), feature| {
            let (rows, cells) = x.line(feature);
            let others = rows.iter().copied().zip(cells.iter().copied()).filter(|own| own.1 != 0.0);
            cells.contains(&0.0).then(|| Box::new(others.unzip()))
        });
        Ok(Self { x, copies })
    }

    #[inline(always)]
    pub fn prefetch(&self, feature: usize) {
        self.x.prefetch(feature);
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> SparseRanks<'_> {
        let copy = self.copies.get(feature).and_then(Option::as_deref);
        let copy = copy.map(|(rows, cells)| (&rows[..], &cells[..]));
        let (rows, cells) = copy.unwrap_or_else(|| self.x.line(feature));
        SparseRanks { rows, ranks: bytemuck::cast_slice(cells), zero: KEY_OF_ZERO }
    }
}

impl SparseRanks<'_> {
    #[inline(always)]
    fn rank(&self, cell: usize) -> u32 {
        let own = self.ranks[cell];
        if self.zero == KEY_OF_ZERO { key_of_cell(f32::from_bits(own)) } else { own }
    }

    /// Asks for its start to be brought into the cache: the rows, and the ranks if a node has so many
    /// rows that it will read most lines of them.
    pub fn prefetch(&self, directory: &Directory) {
        let Marks { marks, count, .. } = &directory.places;
        let ranks = if 2 * LINE_CELLS * *count as usize >= marks.len() { self.ranks } else { &[] };
        for own in [self.rows, ranks] {
            own.chunks(LINE_CELLS).take(PREFETCHED_LINES).for_each(|line| prefetch(line.as_ptr()));
        }
    }

    /// Replaces `items` by the rank and place of each entry that is not zero, and returns the least
    /// and greatest rank of them all. This is the column of `feature`.
    #[inline]
    pub fn gather(
        &self,
        feature: u32,
        entries: &[Entry],
        directory: &Directory,
        items: &mut Vec<u64>,
    ) -> (u32, u32) {
        if directory.is_listed {
            items.clear();
            let mut link = directory.lasts.get(feature);
            while let Some(&(item, before)) = directory.links.get(link as usize) {
                items.push(item);
                link = before;
            }
        } else if self.rows.len() <= CELLS_A_ROW * entries.len() {
            let cells = self.rows.iter().enumerate().map(|(cell, &row)| {
                let place = directory.places.get(row) as usize;
                (item(cell as u32, place), place < entries.len())
            });
            pick(items, cells);
            // Only the ranks of the node's own cells are read.
            items
                .iter_mut()
                .for_each(|own| *own = item(self.rank(key_of(*own) as usize), place_of(*own)));
        } else {
            items.clear();
            self.merge(entries, |place, rank| items.push(item(rank, place)));
        }
        let zeros =
            if items.len() < entries.len() { (self.zero, self.zero) } else { (u32::MAX, 0) };
        items.iter().fold(zeros, |(low, high), &it| (low.min(key_of(it)), high.max(key_of(it))))
    }

    /// Passes `take` the place and rank of each entry that is not zero. The time depends on the
    /// shorter list.
    fn merge(&self, entries: &[Entry], mut take: impl FnMut(usize, u32)) {
        let (mut cell, mut place) = (0, 0);
        while let (Some(&row), Some(entry)) = (self.rows.get(cell), entries.get(place)) {
            if row < entry.row {
                cell += gallop(&self.rows[cell..], |&row| row < entry.row);
            } else if entry.row < row {
                place += gallop(&entries[place..], |entry| entry.row < row);
            } else {
                take(place, self.rank(cell));
                (cell, place) = (cell + 1, place + 1);
            }
        }
    }
}

/// As `partition_point`, in time that grows with the answer and not with the list.
fn gallop<T>(list: &[T], before: impl Fn(&T) -> bool) -> usize {
    let mut end = 1;
    while end < list.len() && before(&list[end]) {
        end *= 2;
    }
    end / 2 + list[end / 2..end.min(list.len())].partition_point(before)
}
