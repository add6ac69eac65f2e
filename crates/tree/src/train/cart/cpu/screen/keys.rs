//! The keys that a node's rows are ordered by: their ranks in one feature.

use bytemuck::cast_slice;

use crate::data::cpu::column::Field;
use crate::train::cart::cpu::lanes::Ints;

/// Where missing values go left they take this key, which is below every rank.
pub(super) const MISSING_FIRST: i32 = -1;

/// One order of the node's rows. A feature with missing values has two.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub feature: u32,
    pub missing_left: bool,
    /// Where its keys start among those that were read, unless they are in the node's words.
    pub start: Option<u32>,
}

/// Each row's key in one order. The last row fills the spare lanes.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub words: &'a [Ints],
    pub field: Field,
}

impl Keys<'_> {
    #[inline(always)]
    pub fn at(&self, place: usize) -> i32 {
        cast_slice::<_, i32>(self.words)[place] >> self.field.shift & self.field.mask
    }

    #[inline(always)]
    pub fn contains(&self, key: i32) -> bool {
        for &words in self.words {
            if self.field.of(words).equals(Ints::all(key)).signs() != 0 {
                return true;
            }
        }
        false
    }

    #[inline(always)]
    pub fn range(&self) -> [i32; 2] {
        let (mut low, mut high) = (Ints::all(i32::MAX), Ints::all(MISSING_FIRST));
        for &words in self.words {
            (low, high) = (low.min(self.field.of(words)), high.max(self.field.of(words)));
        }
        [low.least(), high.greatest()]
    }
}

/// Bins for the keys from `low` to `high`. Each is for 2^`shift` keys in a row.
#[derive(Clone, Copy)]
pub(super) struct Bins {
    pub low: i32,
    pub high: i32,
    pub shift: i32,
}

impl Bins {
    #[inline(always)]
    pub fn of(self, keys: Ints) -> Ints {
        (keys - Ints::all(self.low)) >> Ints::all(self.shift)
    }
}
