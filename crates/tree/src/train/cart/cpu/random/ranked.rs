//! One task of an extra-tree on a column of ranks, or a sparse one.

use crate::data::cpu::unranked::{greatest_up_to, key_of_cell};
use crate::numeric::sort::{keep, key_of, place_of};
use crate::train::cart::cpu::cut::Cut;
use crate::train::cart::cpu::search::{Pass, Search};
use crate::train::cart::cpu::tallies::Tally;

/// Up to this many rows are each compared with the threshold. Their values are read all at once,
/// and are in the cache from the parent, where a search of the column waits for one after another.
const FEW_ROWS: usize = 256;

impl<T: Tally> Search<'_, T> {
    /// Tries one threshold, drawn between the least and the greatest value in the node.
    pub fn draw(
        &self,
        pass: Pass,
        items: &mut Vec<u64>,
        [low, high]: [u32; 2],
        zero: Option<u32>,
        left: &mut T::Left,
        best: &mut Cut,
    ) {
        let column = &self.columns.get(pass.feature);
        let (missing, values) = (column.missing(), column.values);
        let ranks = items.iter().map(|&item| key_of(item)).chain(zero);
        let top = match high == missing {
            true => ranks.clone().filter(|&rank| rank != missing).fold(low, u32::max),
            false => high,
        };
        let [least, greatest] = [low, top].map(|rank| column.value(rank).expect("neither is NaN"));
        let (threshold, missing_left) = match top == low {
            true => (f64::from(least), false),
            false => self.key.random_cut(pass.feature, least, greatest),
        };
        // Any rank serves that parts the node's rows as the threshold does.
        let is_left = |value: f32| f64::from(value) <= threshold;
        let cut = if column.has_keys {
            key_of_cell(greatest_up_to(threshold))
        } else if items.len() <= FEW_ROWS.min((top - low) as usize) {
            let if_left = |rank: u32| rank * u32::from(is_left(values[rank as usize]));
            ranks.fold(low, |cut, rank| cut.max(if_left(rank.min(top))))
        } else {
            let between = &values[low as usize + 1..=top as usize];
            low + between.partition_point(|&value| is_left(value)) as u32
        };
        let mirrored = zero.is_some_and(|zero| zero <= cut);

        let also_left = if missing_left { missing } else { cut };
        let rows =
            self.add_where(items, |rank| ((rank <= cut) | (rank == also_left)) != mirrored, left);
        let pass = Pass { missing_left, mirrored, threshold: Some(threshold), ..pass };
        self.consider(pass, self.tally.score(self.measure, left), left, rows, [cut, cut], best);
    }

    /// Makes `left` the tally of the `items` whose rank is `wanted`, and returns their number.
    #[inline(always)]
    fn add_where(
        &self,
        items: &mut Vec<u64>,
        wanted: impl Fn(u32) -> bool,
        left: &mut T::Left,
    ) -> u32 {
        self.tally.clear(left);
        if self.tally.channels() != Some(1) {
            keep(items, wanted);
            return items.iter().map(|&item| self.add(left, place_of(item))).sum();
        }
        // Adding a load or nothing costs less than picking the rows out first.
        let (mut sum, mut rows) = (T::Load::default(), 0);
        for &item in items.iter() {
            let ((_, load), wanted) = (self.tally.load(place_of(item)), wanted(key_of(item)));
            rows += u32::from(wanted);
            sum = sum + std::hint::select_unpredictable(wanted, load, T::Load::default());
        }
        self.tally.add(self.measure, left, (0, sum));
        rows
    }
}
