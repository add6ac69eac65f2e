//! Some rows of one column, as a file or a data frame holds them.

use std::borrow::Cow;

use crate::cell::date::{spell_date, spell_time};
use crate::error::{Error, Result};
use crate::kind::{Kind, Unit};
use crate::numbers::{INEXACT, Number, Numbers};
use crate::words::{Dictionary, Words};

/// The count of a missing date or time, as in NumPy.
pub const NO_INSTANT: i64 = i64::MIN;

/// The code of a missing cell.
pub(crate) const NULL: u32 = u32::MAX;

/// What a source says of a whole column's text.
#[derive(Clone, Debug, PartialEq)]
pub enum Declared {
    /// Nothing: it is a file's text, in which `NA` may mean a missing value.
    Nothing,
    /// Its strings are values, and only a null is missing. They may all spell numbers or dates.
    Strings,
    /// Each string is a category.
    Categories,
    /// These are its categories, in rising order.
    Levels(Vec<String>),
}

/// The values of one column, before they are encoded.
#[derive(Clone, Debug)]
pub struct Column(pub(crate) Cells);

#[derive(Clone, Debug)]
pub(crate) enum Cells {
    Numbers(Numbers),
    /// Dates or times.
    Instants(Kind, Unit, Vec<i64>),
    Text(Text),
}

/// Cells as they are spelled.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    /// Each is in some row.
    pub words: Words,
    pub codes: Vec<u32>,
    /// Whether the spelling is ours, as the source held numbers or dates.
    pub is_respelled: bool,
}

/// Where a word first stands, and in how many rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Occurrences {
    pub first: usize,
    pub rows: usize,
}

impl Column {
    /// Numbers, with NaN for a missing one.
    pub fn numbers(values: Vec<f64>) -> Self {
        Self(Cells::Numbers(values.into()))
    }

    /// Whole numbers, with all their digits.
    pub fn wholes(values: impl IntoIterator<Item = Option<i128>>) -> Self {
        let number = |value: Option<i128>| value.map_or(Number::MISSING, Number::whole);
        Self(Cells::Numbers(values.into_iter().map(number).collect()))
    }

    /// True and false.
    pub fn booleans(values: impl IntoIterator<Item = Option<bool>>) -> Self {
        Text::of(values.into_iter().map(|value| Some(if value? { "true" } else { "false" }))).into()
    }

    /// Text, as each row's place among `values`, which may repeat or go unused.
    pub fn text(
        values: &[impl AsRef<str>],
        places: impl IntoIterator<Item = Option<usize>>,
    ) -> Result<Self> {
        let (mut dictionary, mut known) = (Dictionary::default(), vec![NULL; values.len()]);
        let code = |place: Option<usize>| {
            let Some(place) = place else { return Ok(NULL) };
            let absent = || Error::new(format!("no value {place} among {}", values.len()));
            let code = known.get_mut(place).ok_or_else(absent)?;
            if *code == NULL {
                *code = dictionary.code(values[place].as_ref());
            }
            Ok(*code)
        };
        let codes = places.into_iter().map(code).collect::<Result<_>>()?;
        Ok(Text { words: dictionary.words, codes, is_respelled: false }.into())
    }

    /// Dates or timestamps, counted from the start of 1970: in UTC, if they have a time zone.
    pub fn dates(counts: Vec<i64>, unit: Unit) -> Self {
        Self(Cells::Instants(Kind::Date, unit, counts))
    }

    /// Durations, or times of day counted from midnight.
    pub fn times(counts: Vec<i64>, unit: Unit) -> Self {
        Self(Cells::Instants(Kind::Time, unit, counts))
    }

    pub(crate) fn rows(&self) -> usize {
        match &self.0 {
            Cells::Numbers(numbers) => numbers.values.len(),
            Cells::Instants(.., counts) => counts.len(),
            Cells::Text(text) => text.codes.len(),
        }
    }

    /// Its distinct words, if it is text.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> + Clone {
        let text = if let Cells::Text(text) = &self.0 { Some(text) } else { None };
        text.into_iter().flat_map(|text| text.words.iter())
    }

    pub(crate) fn spelled(&self) -> Cow<'_, Text> {
        let text = match &self.0 {
            Cells::Text(text) => return Cow::Borrowed(text),
            Cells::Numbers(numbers) => Text::of(numbers.iter().map(spell_number)),
            Cells::Instants(kind, unit, counts) => {
                let spell = if *kind == Kind::Time { spell_time } else { spell_date };
                let cell =
                    |&count| (count != NO_INSTANT).then(|| spell(unit.to_nanoseconds(count)));
                Text::of(counts.iter().map(cell))
            }
        };
        Cow::Owned(Text { is_respelled: true, ..text })
    }
}

fn spell_number(number: Number) -> Option<String> {
    Some(match number.value.abs() {
        size if size.is_nan() => return None,
        // Adding zero turns -0.0 into 0.0.
        ..INEXACT => (number.value + 0.0).to_string(),
        ..1e21 => number.nearest_whole().to_string(),
        _ => format!("{:e}", number.value),
    })
}

impl From<Text> for Column {
    fn from(text: Text) -> Self {
        Self(Cells::Text(text))
    }
}

impl Text {
    pub fn of(cells: impl Iterator<Item = Option<impl AsRef<str>>>) -> Self {
        let mut dictionary = Dictionary::default();
        let codes =
            cells.map(|cell| cell.map_or(NULL, |own| dictionary.code(own.as_ref()))).collect();
        Self { words: dictionary.words, codes, is_respelled: false }
    }

    /// The use of each word, if the first row is number `start`.
    pub fn occurrences(&self, start: usize) -> Vec<Occurrences> {
        let mut occurrences = vec![Occurrences::default(); self.words.len()];
        for (row, &code) in self.codes.iter().enumerate().rev() {
            if let Some(used) = occurrences.get_mut(code as usize) {
                *used = Occurrences { first: start + row, rows: used.rows + 1 };
            }
        }
        occurrences
    }

    /// For each row, the number of its word.
    pub fn expand(&self, numbers: &[Number]) -> Numbers {
        let number = |&code: &u32| numbers.get(code as usize).copied().unwrap_or(Number::MISSING);
        self.codes.iter().map(number).collect()
    }
}
