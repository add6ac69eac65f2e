//! Some rows of one column, as a file or a data frame holds them.

use std::borrow::Cow;

use crate::cell::date::{DAY, SECOND, spell_date, spell_time};
use crate::cell::{DateOrder, NO_INSTANT, Notation};
use crate::encoding::Kind;
use crate::error::{Error, Result};
use crate::faults::{Faults, Problem};
use crate::words::{Dictionary, Words, tidy};

/// What a timestamp counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unit {
    Day,
    Second,
    Millisecond,
    Microsecond,
    Nanosecond,
}

impl Unit {
    /// Rounds down, and stops at the ends of the range, 292,000 years from 1970.
    pub(crate) fn to_microseconds(self, count: i64) -> i64 {
        let microseconds = match self {
            Self::Day => count.saturating_mul(DAY),
            Self::Second => count.saturating_mul(SECOND),
            Self::Millisecond => count.saturating_mul(1000),
            Self::Microsecond => count,
            Self::Nanosecond => count.div_euclid(1000),
        };
        microseconds.max(NO_INSTANT + 1)
    }
}

/// The values of one column, before they are encoded.
#[derive(Clone, Debug)]
pub struct Column(pub(crate) Cells);

#[derive(Clone, Debug)]
pub(crate) enum Cells {
    /// NaN is missing.
    Numbers(Vec<f64>),
    /// Dates or times, in microseconds.
    Instants(Kind, Vec<i64>),
    Text(Text),
}

/// Cells as they are spelled. A missing one is empty.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    /// In the order of their first rows.
    pub words: Words,
    pub codes: Vec<u32>,
    /// Whether the spelling is ours, as the source held numbers or dates.
    pub is_respelled: bool,
}

/// Where a word first stands, and in how many rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Use {
    pub first: usize,
    pub rows: usize,
}

impl Column {
    /// Numbers, with NaN for a missing one.
    pub fn numbers(values: Vec<f64>) -> Self {
        Self(Cells::Numbers(values))
    }

    /// True and false.
    pub fn booleans(values: impl IntoIterator<Item = Option<bool>>) -> Self {
        let spell = |value| if value { "true" } else { "false" };
        Text::of(values.into_iter().map(|value| value.map_or("", spell))).into()
    }

    /// Text, as each row's place among `values`, which may repeat or go unused. It is read just as
    /// a file's text is, so it may turn out to hold numbers, booleans, dates or times.
    pub fn text(
        values: &[impl AsRef<str>],
        places: impl IntoIterator<Item = Option<usize>>,
    ) -> Result<Self> {
        let (mut dictionary, mut known) = (Dictionary::default(), vec![None; values.len()]);
        let code =
            |place: Option<usize>| match place {
                None => Ok(dictionary.code("")),
                Some(place) if place < values.len() => Ok(*known[place]
                    .get_or_insert_with(|| dictionary.code(&tidy(values[place].as_ref())))),
                Some(place) => Err(Error::new(format!("no value {place} among {}", values.len()))),
            };
        let codes = places.into_iter().map(code).collect::<Result<_>>()?;
        Ok(Text { words: dictionary.words, codes, is_respelled: false }.into())
    }

    /// Dates or timestamps, counted from the start of 1970: in UTC, if they have a time zone.
    pub fn dates(counts: impl IntoIterator<Item = Option<i64>>, unit: Unit) -> Self {
        Self::instants(Kind::Date, counts, unit)
    }

    /// Times of day, counted from midnight.
    pub fn times(counts: impl IntoIterator<Item = Option<i64>>, unit: Unit) -> Self {
        Self::instants(Kind::Time, counts, unit)
    }

    fn instants(kind: Kind, counts: impl IntoIterator<Item = Option<i64>>, unit: Unit) -> Self {
        let instant = |count: Option<i64>| count.map_or(NO_INSTANT, |n| unit.to_microseconds(n));
        Self(Cells::Instants(kind, counts.into_iter().map(instant).collect()))
    }

    pub(crate) fn rows(&self) -> usize {
        match &self.0 {
            Cells::Numbers(values) => values.len(),
            Cells::Instants(_, values) => values.len(),
            Cells::Text(text) => text.codes.len(),
        }
    }

    /// The kind that the source gave it, if it is not text.
    pub(crate) fn kind(&self) -> Option<Kind> {
        match self.0 {
            Cells::Numbers(_) => Some(Kind::Number),
            Cells::Instants(kind, _) => Some(kind),
            Cells::Text(_) => None,
        }
    }

    /// Its distinct words, if it is text.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        let text = if let Cells::Text(text) = &self.0 { Some(text) } else { None };
        text.into_iter().flat_map(|text| text.words.iter())
    }

    pub(crate) fn spelled(&self) -> Cow<'_, Text> {
        let text = match &self.0 {
            Cells::Text(text) => return Cow::Borrowed(text),
            Cells::Numbers(values) => Text::of(values.iter().map(|&number| spell_number(number))),
            Cells::Instants(kind, values) => {
                Text::of(values.iter().map(|&instant| match instant {
                    NO_INSTANT => String::new(),
                    _ if *kind == Kind::Time => spell_time(instant),
                    _ => spell_date(instant),
                }))
            }
        };
        Cow::Owned(Text { is_respelled: true, ..text })
    }

    /// Each row's number. A cell that has none is NaN, and joins `faults`, where the column starts
    /// at row `start`.
    pub(crate) fn to_numbers(
        &self,
        notation: &Notation,
        as_f32: bool,
        (faults, start): (&mut Faults, usize),
    ) -> Vec<f64> {
        let Cells::Numbers(values) = &self.0 else {
            let read = |word: &str| notation.checked(notation.number(word)?, as_f32);
            return self.spelled().read(read, f64::NAN, (faults, start));
        };
        let check = |(&number, first)| {
            notation.checked(number, as_f32).unwrap_or_else(|problem| {
                faults.add(&format!("{number:e}"), problem, Use { first, rows: 1 });
                f64::NAN
            })
        };
        values.iter().zip(start..).map(check).collect()
    }

    /// Each row's date or time, as [`Column::to_numbers`] gives numbers.
    pub(crate) fn to_instants(
        &self,
        notation: &Notation,
        (kind, order): (Kind, Option<DateOrder>),
        faults: (&mut Faults, usize),
    ) -> Cow<'_, [i64]> {
        match &self.0 {
            Cells::Instants(own, values) if *own == kind => values.into(),
            _ => {
                let read = |word: &str| notation.instant(word, kind, order);
                self.spelled().read(read, NO_INSTANT, faults).into()
            }
        }
    }
}

fn spell_number(number: f64) -> String {
    // Adding zero turns -0.0 into 0.0.
    if number.is_nan() { String::new() } else { (number + 0.0).to_string() }
}

impl From<Text> for Column {
    fn from(text: Text) -> Self {
        Self(Cells::Text(text))
    }
}

impl Text {
    /// From cells that are already tidy.
    pub fn of(cells: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let mut dictionary = Dictionary::default();
        let codes = cells.map(|cell| dictionary.code(cell.as_ref())).collect();
        Self { words: dictionary.words, codes, is_respelled: false }
    }

    /// The use of each word, if the first row is number `start`.
    pub fn uses(&self, start: usize) -> Vec<Use> {
        let mut uses = vec![Use::default(); self.words.len()];
        for (row, &code) in self.codes.iter().enumerate().rev() {
            uses[code as usize] = Use { first: start + row, rows: uses[code as usize].rows + 1 };
        }
        uses
    }

    /// For each row, the value of its word.
    pub fn spread<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.codes.iter().map(|&code| values[code as usize]).collect()
    }

    /// Each row's value, reading each distinct word once. One that fails is `missing`.
    pub fn read<T: Copy>(
        &self,
        read: impl FnMut(&str) -> std::result::Result<T, Problem>,
        missing: T,
        (faults, start): (&mut Faults, usize),
    ) -> Vec<T> {
        self.spread(&faults.read_all(&self.words, &self.uses(start), read, missing))
    }
}
