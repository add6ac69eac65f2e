//! What a model is given: `f32` cells, and what rounding took from them where that is needed.

use woodlot_memory::{Shortage, grow, map_each, zeros};

use crate::error::Result;
use crate::numbers::{LONGEST, Number, Numbers};

/// Float32 holds every whole number that is smaller than this.
pub(crate) const LARGE: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// One row's value of one feature.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// The nearest `f32`. NaN is missing.
    pub rounded: f32,
    /// What a whole number has more than that.
    pub remainder: i64,
}

impl Cell {
    /// The greatest whole number that it is not below.
    pub(crate) fn whole(self) -> i128 {
        (self.rounded.floor() as i128).saturating_add(self.remainder.into())
    }
}

impl From<f32> for Cell {
    fn from(rounded: f32) -> Self {
        Self { rounded, remainder: 0 }
    }
}

/// Some rows of every feature.
#[derive(Clone, Debug)]
pub struct Features {
    /// The number of rows.
    pub rows: usize,
    /// One feature's cells after another's, with NaN for missing values.
    pub cells: Vec<f32>,
    /// For each feature, each row's whole number less its cell; empty where all are zero.
    pub remainders: Vec<Vec<i64>>,
    /// Under [`Options::keeps_float64`](crate::Options::keeps_float64), each feature's values; empty
    /// where its cells and remainders tell them.
    pub reals: Vec<Vec<f64>>,
}

impl Features {
    /// Has `make` give the feature of each of `items`, and something besides.
    pub(crate) fn new<T: Send, R: Send>(
        rows: usize,
        items: Vec<T>,
        make: impl Fn(T) -> Result<(Feature, R)> + Sync,
    ) -> Result<(Self, Vec<R>)> {
        let mut cells = zeros(rows.saturating_mul(items.len()))?;
        let columns = cells.chunks_mut(rows.max(1)).chain(std::iter::repeat_with(Default::default));
        let fill = |(item, column): (T, &mut [f32])| {
            let (feature, extra) = make(item)?;
            column.copy_from_slice(&feature.cells);
            Ok((feature.remainders, feature.reals, extra))
        };
        let filled = map_each(items.into_iter().zip(columns), fill);
        let (remainders, reals, extra) = filled.into_iter().collect::<Result<_>>()?;
        Ok((Self { rows, cells, remainders, reals }, extra))
    }

    /// One feature's cells.
    pub fn column(&self, feature: usize) -> &[f32] {
        &self.cells[feature * self.rows..][..self.rows]
    }

    /// One row's value of one feature.
    pub fn cell(&self, feature: usize, row: usize) -> Cell {
        let remainder = self.remainders[feature].get(row).copied().unwrap_or(0);
        Cell { rounded: self.cells[feature * self.rows + row], remainder }
    }

    /// Takes the memory for `more` calls of [`Features::push`].
    pub fn make_room(&mut self, more: usize) -> std::result::Result<(), Shortage> {
        grow(&mut self.cells, more.saturating_mul(self.rows))
    }

    /// Adds a feature, which `make` gives from each row's number and its cell in `source`.
    pub fn push(&mut self, source: usize, make: impl Fn(usize, Cell) -> f32) {
        for row in 0..self.rows {
            self.cells.push(make(row, self.cell(source, row)));
        }
        self.remainders.push(Vec::new());
        self.reals.push(Vec::new());
    }

    /// Adds the rows of `later`, which has the same features.
    pub fn append(&mut self, later: &Self) {
        let (both, mut cells) = ([&*self, later], Vec::new());
        let (mut remainders, mut reals) = (Vec::new(), Vec::new());
        for feature in 0..self.remainders.len() {
            both.iter().for_each(|own| cells.extend(own.column(feature)));
            let all = || both.into_iter().flat_map(|own| (0..own.rows).map(move |row| (own, row)));
            let real = |(own, row): (&Self, usize)| {
                let cell = own.cell(feature, row);
                *own.reals[feature]
                    .get(row)
                    .unwrap_or(&(f64::from(cell.rounded) + cell.remainder as f64))
            };
            let has_remainders = both.iter().any(|own| !own.remainders[feature].is_empty());
            let has_reals = both.iter().any(|own| !own.reals[feature].is_empty());
            let wholes = all().take_while(|_| has_remainders);
            remainders.push(wholes.map(|(own, row)| own.cell(feature, row).remainder).collect());
            reals.push(all().take_while(|_| has_reals).map(real).collect());
        }
        *self = Self { rows: self.rows + later.rows, cells, remainders, reals };
    }

    /// A copy of some rows.
    pub fn part(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Self {
        let columns = self.cells.chunks(self.rows.max(1));
        let cells = columns.flat_map(|column| rows.clone().map(|row| column[row])).collect();
        let remainders = rows_of(&self.remainders, rows.clone());
        Self { rows: rows.len(), cells, remainders, reals: rows_of(&self.reals, rows) }
    }
}

/// Some rows of each list that is not empty.
fn rows_of<T: Copy>(lists: &[Vec<T>], rows: impl Iterator<Item = usize> + Clone) -> Vec<Vec<T>> {
    lists.iter().map(|all| rows.clone().filter_map(|row| all.get(row).copied()).collect()).collect()
}

/// One feature, as it grows.
#[derive(Default)]
pub(crate) struct Feature {
    pub cells: Vec<f32>,
    /// Empty, or one for each cell.
    remainders: Vec<i64>,
    /// Likewise.
    reals: Vec<f64>,
    keeps_float64: bool,
    /// A fit keeps all digits only in a column of whole numbers, so it drops the remainders at the
    /// first large number with a fraction.
    is_for_fit: bool,
    has_fractions: bool,
}

impl Feature {
    pub fn new(keeps_float64: bool) -> Self {
        Self { keeps_float64, ..Self::default() }
    }

    pub fn for_fit(keeps_float64: bool) -> Self {
        Self { is_for_fit: true, ..Self::new(keeps_float64) }
    }

    pub fn extend(&mut self, numbers: &Numbers) {
        let start = self.cells.len();
        if self.needs_reals(&numbers.values) {
            self.reals.extend(&numbers.values);
        }
        self.cells.extend(numbers.values.iter().map(|&value| value as f32));
        if !self.remainders.is_empty() {
            self.remainders.resize(self.cells.len(), 0);
        }
        if numbers.values.iter().fold(false, |any, value| any | (value.abs() >= LARGE)) {
            numbers.iter().zip(start..).for_each(|(number, row)| self.set(row, number));
        }
    }

    /// Whether it has reals, which it starts to once its cells and remainders cannot hold `values`.
    #[inline]
    fn needs_reals(&mut self, values: &[f64]) -> bool {
        let is_lost = |&value: &f64| {
            let is_whole = value.fract() == 0.0 && value.abs() < LONGEST && !self.has_fractions;
            !is_whole && !value.is_nan() && value != f64::from(value as f32)
        };
        if !self.reals.is_empty() || !self.keeps_float64 || !values.iter().any(is_lost) {
            return !self.reals.is_empty();
        }
        self.reals = (0..self.cells.len()).map(|row| self.get(row).value).collect();
        true
    }

    pub fn get(&self, row: usize) -> Number {
        match self.remainders.get(row) {
            None | Some(0) => f64::from(self.cells[row]).into(),
            Some(&remainder) => Number::whole(self.cells[row] as i128 + i128::from(remainder)),
        }
    }

    #[inline]
    pub fn set(&mut self, row: usize, number: Number) {
        if self.needs_reals(&[number.value]) {
            self.reals[row] = number.value;
        }
        let (mut cell, mut remainder) = (number.value as f32, 0);
        if (LARGE..LONGEST).contains(&number.value.abs()) && !self.has_fractions {
            let whole = number.nearest_whole();
            cell = if number.lost == 0 { cell } else { whole as f32 };
            remainder = (whole - Number::from(f64::from(cell)).nearest_whole()) as i64;
            if self.is_for_fit && number.value.fract() != 0.0 {
                (self.has_fractions, self.remainders, remainder) = (true, Vec::new(), 0);
            }
        }
        self.cells[row] = cell;
        if remainder != 0 || !self.remainders.is_empty() {
            self.remainders.resize(self.cells.len(), 0);
            self.remainders[row] = remainder;
        }
    }

    pub fn remove(&mut self, rows: &[usize]) {
        remove_rows(&mut self.cells, rows);
        if !self.remainders.is_empty() {
            remove_rows(&mut self.remainders, rows);
        }
        if !self.reals.is_empty() {
            remove_rows(&mut self.reals, rows);
        }
    }
}

/// Removes `rows`, which are in rising order.
pub(crate) fn remove_rows<T: Copy>(cells: &mut Vec<T>, rows: &[usize]) {
    for (earlier, &row) in rows.iter().enumerate() {
        let end = rows.get(earlier + 1).copied().unwrap_or(cells.len());
        cells.copy_within(row + 1..end, row - earlier);
    }
    cells.truncate(cells.len() - rows.len());
}
