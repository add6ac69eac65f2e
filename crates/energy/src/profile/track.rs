//! The time that one operation or range took in each bin. A *cell* is one bin of one track.

use crate::readings::Span;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bins widen until all tracks together hold no more cells than this.
pub(super) const MAX_CELLS: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Track {
    pub calls: u64,
    pub bytes: u64,
    /// A bin and its nanoseconds. Once tidy, each bin comes once and in order.
    #[serde(serialize_with = "write_cells", deserialize_with = "read_cells")]
    pub cells: Vec<(u64, u64)>,
}

impl Track {
    pub fn nanoseconds(&self) -> u64 {
        self.cells.iter().fold(0, |sum, cell| sum.saturating_add(cell.1))
    }

    /// Adds a call, and returns how many cells that took.
    pub(super) fn add(&mut self, span: Span, bytes: u64, bin_log2: u32) -> usize {
        self.calls += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        let before = self.cells.len();
        let mut start = span.start;
        while start < span.end {
            let bin = start >> bin_log2;
            let end = span.end.min((bin + 1) << bin_log2);
            match self.cells.last_mut() {
                Some(last) if last.0 == bin => last.1 = last.1.saturating_add(end - start),
                _ => self.cells.push((bin, end - start)),
            }
            start = end;
        }
        self.cells.len() - before
    }

    /// Adds a track with the same bins. The result is not tidy.
    pub(super) fn absorb(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.cells.extend(other.cells);
    }

    fn tidy(&mut self, doublings: u32) -> usize {
        self.cells.iter_mut().for_each(|cell| cell.0 >>= doublings);
        self.cells.sort_by_key(|cell| cell.0);
        self.cells.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(next.1);
            }
            same
        });
        self.cells.shrink_to_fit();
        self.cells.len()
    }
}

/// Tidies tracks, and doubles their bins' width at least `doublings` times, then until they fit
/// the budget. Returns the doublings made.
pub(super) fn tidy(tracks: &mut [&mut Track], mut doublings: u32) -> u32 {
    let mut cells: usize = tracks.iter_mut().map(|track| track.tidy(doublings)).sum();
    // With a cell or two in each track, wider bins would save nothing.
    while cells > MAX_CELLS.max(4 * tracks.len()) {
        cells = tracks.iter_mut().map(|track| track.tidy(1)).sum();
        doublings += 1;
    }
    doublings
}

/// Cells are saved as one flat list, each bin as its distance from the one before.
fn write_cells<S: Serializer>(cells: &[(u64, u64)], out: S) -> Result<S::Ok, S::Error> {
    let mut last = 0;
    out.collect_seq(
        cells
            .iter()
            .flat_map(|&(bin, nanoseconds)| [bin - std::mem::replace(&mut last, bin), nanoseconds]),
    )
}

fn read_cells<'a, D: Deserializer<'a>>(input: D) -> Result<Vec<(u64, u64)>, D::Error> {
    let flat = Vec::<u64>::deserialize(input)?;
    let (pairs, []) = flat.as_chunks() else {
        return Err(serde::de::Error::custom("a bin has no time"));
    };
    let mut bin = 0u64;
    let cell = |&[step, nanoseconds]: &[u64; 2]| {
        bin = bin.saturating_add(step);
        (bin, nanoseconds)
    };
    Ok(pairs.iter().map(cell).collect())
}
