//! A node's own copy of what it needs of its rows, in columns that are parted as it splits.
//!
//! Every pass over them is then in order, and a small subtree lies in a few cache lines.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::shared::{Kind, Screen};
use crate::data::dataset::Dataset;
use crate::data::entry::Entry;
use crate::train::cart::cpu::lanes::{Ints, LANES, first};
use crate::train::cart::cpu::row_table::WORD;

/// The columns. The first two are an entry's halves. Then come a regression's targets, low bits
/// first, or the numbers of classes, and last the words of the table if that is narrow.
pub(super) const ROW: usize = 0;
pub(super) const COUNT: usize = 1;
pub(super) const TARGET: usize = 2;

/// For each set of lanes, as bits: those lanes in order, and then the last of them again.
static FRONTS: [[i32; LANES]; 1 << LANES] = {
    let mut fronts = [[0; LANES]; 1 << LANES];
    let mut cell = 0;
    while cell < LANES << LANES {
        let (set, lane) = (cell / LANES, cell % LANES);
        let mut place = (set & ((1 << lane) - 1)).count_ones() as usize;
        while set >> lane & 1 == 1 && place < LANES {
            fronts[set][place] = lane as i32;
            place += 1;
        }
        cell += 1;
    }
    fronts
};

#[derive(Default)]
pub(crate) struct Cells {
    /// The last row fills each column's spare lanes.
    lanes: Vec<Ints>,
    /// From one column to the next. It leaves room to write all lanes after the last row.
    stride: usize,
    columns: usize,
    pub(super) rows: usize,
}

impl Cells {
    #[inline(always)]
    fn shape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns, self.stride) = (rows, columns, rows.div_ceil(LANES) + 1);
        first(&mut self.lanes, columns * self.stride);
    }

    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.rows.div_ceil(LANES)
    }

    #[inline(always)]
    pub(super) fn column(&self, column: usize) -> &[Ints] {
        &self.lanes[column * self.stride..][..self.width()]
    }

    /// The weights in a `chunk` of the column of `counts`, with zero in spare lanes.
    #[inline(always)]
    pub(super) fn weights(&self, chunk: usize, counts: Ints) -> Ints {
        let is_row = Ints::all((self.rows - chunk * LANES) as i32).above(Ints::numbered());
        counts >> Ints::all(1) & is_row
    }

    /// `numbers` has a number for each label that is present, if cells hold classes.
    #[inline(always)]
    pub(super) fn load(&mut self, screen: &Screen, entries: &[Entry], numbers: &[u8]) {
        let words = screen.words();
        self.shape(entries.len(), screen.first_word + words);
        for (chunk, some) in entries.chunks(LANES).enumerate() {
            let some: [Entry; LANES] = std::array::from_fn(|lane| some[lane.min(some.len() - 1)]);
            let mut put = |column: usize, lanes| self.lanes[column * self.stride + chunk] = lanes;
            let [rows, counts] = Ints::unzip(cast(some));
            put(ROW, rows);
            put(COUNT, counts);
            if screen.kind == Kind::Classes {
                let labels = screen.data.labels();
                put(
                    TARGET,
                    Ints::new(some.map(|own| numbers[labels[own.row as usize] as usize].into())),
                );
            } else if screen.kind == Kind::Values {
                let [low, high] = Ints::unzip(cast(some.map(|entry| screen.data.y(entry.row, 0))));
                put(TARGET, low);
                put(TARGET + 1, high);
            }
            if let Some(table) = screen.narrow() {
                let rows = table.rows(&rows);
                for word in 0..words {
                    put(screen.first_word + word, rows.words(word * WORD));
                }
            }
        }
    }

    pub fn store(&self, entries: &mut [Entry]) {
        let [rows, counts] = [ROW, COUNT].map(|column| cast_slice::<_, i32>(self.column(column)));
        for ((entry, &row), &count) in entries.iter_mut().zip(rows).zip(counts) {
            *entry = cast([row, count]);
        }
    }

    /// The first row's entry and its target.
    #[inline(always)]
    pub fn first(&self, data: &Dataset) -> (Entry, f64) {
        let cell = |column: usize| self.lanes[column * self.stride].lanes()[0];
        let entry: Entry = cast([cell(ROW), cell(COUNT)]);
        let target = match data.classes.len() {
            0 => cast([cell(TARGET), cell(TARGET + 1)]),
            _ if data.is_binary() => entry.binary_label().into(),
            _ => data.y(entry.row, 0),
        };
        (entry, target)
    }

    /// Moves `count` rows to `other`, keeping both in order. They are the bits of `sets ^ flip`.
    #[inline(always)]
    pub(super) fn part(&mut self, other: &mut Self, sets: &[u8], flip: u8, count: usize) {
        other.shape(count, self.columns);
        let (rows, columns, strides) = (self.rows, self.columns, [self.stride, other.stride]);
        let (here, there) = (self.lanes.as_mut_ptr(), other.lanes.as_mut_ptr());
        let (mut kept, mut moved) = (0, 0);
        for (chunk, &set) in sets[..self.width()].iter().enumerate() {
            let present = u8::MAX >> ((chunk + 1) * LANES).saturating_sub(rows);
            let [stay, go] = [!(set ^ flip) & present, (set ^ flip) & present];
            let fronts: [Ints; 2] = cast([FRONTS[usize::from(stay)], FRONTS[usize::from(go)]]);
            assert!(moved <= count);
            for column in 0..columns {
                // SAFETY: both have `columns` strides of lanes, and a stride has room for all lanes
                // after the last row. `kept` is no further than this chunk.
                unsafe {
                    let (here, there) =
                        (here.add(column * strides[0]), there.add(column * strides[1]));
                    let lanes = here.add(chunk).read();
                    here.cast::<i32>()
                        .add(kept)
                        .cast::<Ints>()
                        .write_unaligned(lanes.pick(fronts[0]));
                    there
                        .cast::<i32>()
                        .add(moved)
                        .cast::<Ints>()
                        .write_unaligned(lanes.pick(fronts[1]));
                }
            }
            (kept, moved) = (kept + stay.count_ones() as usize, moved + go.count_ones() as usize);
        }
        self.rows = kept;
        if rows > LANES {
            self.fill_spare_lanes();
            other.fill_spare_lanes();
        }
    }

    #[inline(always)]
    fn fill_spare_lanes(&mut self) {
        let cells: &mut [i32] = cast_slice_mut(&mut self.lanes);
        for column in 0..self.columns {
            let cells = &mut cells[column * self.stride * LANES + self.rows - 1..][..=LANES];
            let last = cells[0];
            cells[1..].fill(last);
        }
    }
}
