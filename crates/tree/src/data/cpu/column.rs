//! One feature's ranks, and how to read them for a node's rows.

use super::sparse::SparseRanks;
use super::unranked::{MISSING_KEY, Unranked, cell_of_key, key_of_cell};
use crate::data::entry::Entry;
use crate::numeric::sort::item;

#[derive(Clone)]
pub(crate) struct Column<'a> {
    /// The distinct values, rising. NaN is not among them: its rank is their number. Keys need
    /// no such list.
    pub values: &'a [f32],
    pub any_missing: bool,
    /// Whether [keys](super::unranked) stand in for ranks.
    pub has_keys: bool,
    pub ranks: Ranks<'a>,
    pub by_row: Option<ByRow<'a>>,
}

#[derive(Clone)]
pub(crate) enum Ranks<'a> {
    Bytes(&'a [u8]),
    Halves(&'a [u16]),
    Words(&'a [u32]),
    Sparse(SparseRanks<'a>),
    /// Those of this feature.
    Keys(&'a Unranked, u32),
}

impl<'a> Column<'a> {
    /// A column whose `ranks` are keys. A dense one is not known to be free of NaN.
    pub fn of_keys(ranks: Ranks<'a>) -> Self {
        let any_missing = !matches!(ranks, Ranks::Sparse(_));
        Self { values: &[], any_missing, has_keys: true, ranks, by_row: None }
    }

    pub fn missing(&self) -> u32 {
        if self.has_keys { MISSING_KEY } else { self.values.len() as u32 }
    }

    /// `None` for NaN and past it.
    #[inline(always)]
    pub fn value(&self, rank: u32) -> Option<f32> {
        match self.has_keys {
            true => (rank < MISSING_KEY).then(|| cell_of_key(rank)),
            false => self.values.get(rank as usize).copied(),
        }
    }

    /// The rank of NaN, if any cell has it.
    pub fn missing_if_any(&self) -> Option<u32> {
        self.any_missing.then_some(self.missing())
    }

    /// The greatest rank.
    pub fn top(&self) -> u32 {
        self.missing() - u32::from(!self.any_missing)
    }

    pub fn sparse(&self) -> Option<&SparseRanks<'a>> {
        match &self.ranks {
            Ranks::Sparse(sparse) => Some(sparse),
            _ => None,
        }
    }

    /// Passes `take` the place and rank of each entry, in order. The column must be dense.
    #[inline(always)]
    pub fn visit(&self, entries: &[Entry], take: impl FnMut(usize, u32)) {
        let rows = entries.iter().map(|entry| entry.row as usize);
        let by_row = self.by_row.filter(|by_row| entries.len() <= by_row.most_rows);
        match by_row {
            Some(by_row) => visit_with(by_row.reader(), rows, take),
            None => self.visit_rows(rows, take),
        }
    }

    /// As [`Column::visit`], from the column itself.
    #[inline(always)]
    pub fn visit_rows(&self, rows: impl Iterator<Item = usize>, take: impl FnMut(usize, u32)) {
        match &self.ranks {
            Ranks::Bytes(ranks) => visit_with(|row| ranks[row].into(), rows, take),
            Ranks::Halves(ranks) => visit_with(|row| ranks[row].into(), rows, take),
            Ranks::Words(ranks) => visit_with(|row| ranks[row], rows, take),
            Ranks::Keys(x, feature) => {
                let cell = x.column(*feature);
                visit_with(|row| key_of_cell(cell(row)), rows, take)
            }
            Ranks::Sparse(_) => unreachable!("a sparse column has its own `gather`"),
        }
    }

    /// Replaces `items` by each entry's rank and place, and returns the least and greatest rank.
    #[inline]
    pub fn gather(&self, entries: &[Entry], items: &mut Vec<u64>) -> (u32, u32) {
        let (mut low, mut high) = (u32::MAX, 0);
        items.resize(entries.len(), 0);
        let items = &mut items[..entries.len()];
        self.visit(entries, |place, rank| {
            (low, high) = (low.min(rank), high.max(rank));
            items[place] = item(rank, place);
        });
        (low, high)
    }
}

#[inline(always)]
fn visit_with(
    rank_of: impl Fn(usize) -> u32,
    rows: impl Iterator<Item = usize>,
    mut take: impl FnMut(usize, u32),
) {
    for (place, row) in rows.enumerate() {
        take(place, rank_of(row));
    }
}

/// Where a feature lies in a row: within the word that starts at `byte`.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub byte: usize,
    pub shift: i32,
    pub mask: i32,
}

/// One feature in a second copy of the ranks, which is packed row by row.
#[derive(Clone, Copy)]
pub(crate) struct ByRow<'a> {
    /// The rows, and a word to spare.
    pub bytes: &'a [u8],
    pub row_bytes: usize,
    pub field: Field,
    /// Larger nodes are faster with the column.
    pub most_rows: usize,
}

impl ByRow<'_> {
    #[inline(always)]
    pub fn reader(self) -> impl Fn(usize) -> u32 {
        let Self { bytes, row_bytes, field, .. } = self;
        let bytes = &bytes[field.byte..];
        move |row| {
            let word: u32 =
                bytemuck::pod_read_unaligned(&bytes[row * row_bytes..][..size_of::<u32>()]);
            word >> field.shift & field.mask as u32
        }
    }
}
