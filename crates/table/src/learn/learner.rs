//! Finds one column's encoding in a single pass.
//!
//! The first rows are tallied: each cell is stored as the code of its word. Text goes on so to the
//! end. A column that has shown itself to hold numbers, or very many dates, is *settled*: later
//! cells are read at once, and their spelling is forgotten. In the end a [`Recode`] turns what was
//! stored into features.

use super::tally::Tally;
use super::target::{Spellings, boolean_classes};
use crate::batch::Form;
use crate::cell::number::{INEXACT, any_number};
use crate::cell::{DateOrder, NO_INSTANT, Notation, date};
use crate::column::Column;
use crate::encoding::{Encoding, Kind, rank};
use crate::faults::{Faults, KEPT_CELLS, Purpose};

/// Up to this many distinct dates take less room as words than at 8 bytes a row.
const TALLIED_DATES: usize = 1 << 16;

/// The most distinct long whole numbers that a target takes for names, unasked.
const LONG_NAMES: usize = 20;

/// A target with more distinct words than this is not taken for numbered classes, unasked.
const CLASS_SPELLINGS: usize = 256;

pub struct Learner {
    pub name: String,
    pub purpose: Purpose,
    /// The kind that the user asked for. For a target, text means classes, which may be numbers.
    pub wanted: Option<Kind>,
    /// Whether it is a target whose every spelling is a class.
    pub is_verbatim: bool,
    /// Whether it is never settled.
    pub is_held: bool,
    tally: Tally,
    tallied_rows: usize,
    settled: Option<Kind>,
    order: Option<DateOrder>,
    /// The dates or times since it was settled.
    instants: Vec<i64>,
    pub faults: Faults,
    /// Once it is finished: one of its dates, if they may all have the year first.
    pub doubtful_year: Option<String>,
}

/// What replaces a column's stored values.
pub struct Recode {
    /// The rows before this one hold codes.
    tallied_rows: usize,
    by_code: Vec<f64>,
    /// For each later row; empty if those stay as they are.
    by_row: Vec<f32>,
}

impl Recode {
    /// The first row from which on nothing changes.
    pub fn end(&self) -> usize {
        self.tallied_rows + self.by_row.len()
    }

    #[inline]
    pub fn value(&self, row: usize, stored: f64) -> f64 {
        match row.checked_sub(self.tallied_rows) {
            None => self.by_code[stored as usize],
            Some(later) => self.by_row.get(later).map_or(stored, |&rank| rank.into()),
        }
    }
}

impl Learner {
    pub fn new(name: String, purpose: Purpose, wanted: Option<Kind>) -> Self {
        let (tally, tallied_rows, settled, order, instants, faults) = Default::default();
        let (is_verbatim, is_held, doubtful_year) = Default::default();
        Self {
            name,
            purpose,
            wanted,
            is_verbatim,
            is_held,
            tally,
            tallied_rows,
            settled,
            order,
            instants,
            faults,
            doubtful_year,
        }
    }

    pub fn form(&self) -> Form {
        match (self.settled, self.wanted) {
            (Some(Kind::Number), _) => Form::Numbers,
            (_, Some(Kind::Text)) => Form::Spelled,
            _ => Form::Any,
        }
    }

    /// The kind, by the rows so far.
    pub fn kind(&self) -> Kind {
        let (numbers, others) = self.tally.votes(Kind::Number);
        let is_long = |word| any_number(word).is_some_and(|number| number.abs() >= INEXACT);
        let has_long_names = || {
            self.tally.words().iter().any(|word| !word.contains(['.', 'e', 'E']) && is_long(word))
        };
        match (self.settled, self.purpose, self.wanted) {
            (Some(kind), ..) => kind,
            _ if self.is_verbatim => Kind::Text,
            (_, Purpose::Target, Some(Kind::Text)) if others.rows == 0 && !has_long_names() => {
                Kind::Number
            }
            (.., Some(kind)) => kind,
            (_, Purpose::Target, None) => {
                let repeats = numbers.words <= LONG_NAMES.min(numbers.rows / 2);
                let is_text =
                    numbers.rows == 0 || (repeats && others.rows == 0 && has_long_names());
                if is_text { Kind::Text } else { Kind::Number }
            }
            _ => self.tally.verdict(),
        }
    }

    /// The tallied words, if they are numbers that may show the decimal mark.
    pub fn numbers(&self) -> impl Iterator<Item = &str> {
        let is_open = self.settled.is_none() && self.kind() == Kind::Number;
        is_open.then(|| self.tally.words().iter()).into_iter().flatten()
    }

    /// How its numbers were written, if they may be classes.
    pub fn spellings(&self, notation: &Notation) -> Spellings {
        Spellings::of(self.numbers().take_while(|_| self.needs_spelling()), notation)
    }

    fn needs_spelling(&self) -> bool {
        match self.wanted {
            None => self.purpose == Purpose::Target && self.tally.words().len() <= CLASS_SPELLINGS,
            Some(kind) => kind == Kind::Text,
        }
    }

    /// Takes the rows from `start` on, and returns what to store for each.
    pub fn take(&mut self, column: &Column, start: usize, notation: &Notation) -> Vec<f64> {
        if start == 0 {
            let fits = |&kind: &Kind| match self.wanted {
                None => self.purpose == Purpose::Feature || kind == Kind::Number,
                Some(wanted) => wanted == kind,
            };
            self.settled = column.kind().filter(fits);
        }
        let faults = (&mut self.faults, start);
        match self.settled {
            None => {
                let text = column.spelled();
                self.tallied_rows += text.codes.len();
                text.spread(&self.tally.add(&text, notation, faults))
            }
            Some(Kind::Number) => {
                column.to_numbers(notation, self.purpose == Purpose::Feature, faults)
            }
            Some(kind) => {
                self.order = self.order.or_else(|| notation.date_order(column.words()));
                self.instants.extend(&*column.to_instants(notation, (kind, self.order), faults));
                vec![0.0; column.rows()]
            }
        }
    }

    /// Settles the column, if it is clear how to read the rest of it.
    pub fn settle(&mut self, notation: &Notation) {
        if self.settled.is_some() || self.is_held || self.needs_spelling() {
            return;
        }
        let (kind, words) = (self.kind(), self.tally.words());
        let has_shown = self.wanted.is_some() || self.tally.votes(kind).0.rows > 0;
        let is_clear = match kind {
            Kind::Number => {
                notation.decimal.is_some() || !words.iter().any(|word| word.contains(['.', ',']))
            }
            Kind::Date if words.len() > TALLIED_DATES => {
                self.order = notation.date_order(words.iter());
                let mut dates = words.iter().filter_map(date::date);
                self.order.is_some() || dates.all(|date| date.under(None).is_some())
            }
            _ => kind == Kind::Time && words.len() > TALLIED_DATES,
        };
        self.settled = (has_shown && is_clear).then_some(kind);
    }

    /// Whether the words that came after it was settled may make it text after all.
    pub fn may_be_text(&self) -> bool {
        let Some(kind) = self.settled.filter(|_| self.wanted.is_none()) else { return false };
        let (own, others) = self.tally.votes(kind);
        // Missing cells are not counted once it is settled, so this errs towards reading again.
        let is_outvoted = self.faults.rows + others.rows > own.rows;
        let is_varied = self.faults.first.len() == KEPT_CELLS
            || self.faults.first.len() + others.words > own.words;
        self.purpose == Purpose::Feature && own.rows > 0 && is_outvoted && is_varied
    }

    /// Ends the column. `skipped` are the rows that the fit leaves out, in order, and `stored` gives
    /// what was stored for a row. The values that only those rows have get no code.
    pub fn finish(
        &mut self,
        notation: &Notation,
        skipped: &[usize],
        stored: impl Fn(usize) -> f64,
    ) -> (Encoding, Recode) {
        let (kind, tally) = (self.kind(), std::mem::take(&mut self.tally));
        let (words, uses, faults) = (tally.words(), &tally.uses, &mut self.faults);
        let (early, late) = skipped.split_at(skipped.partition_point(|&r| r < self.tallied_rows));
        let is_trained = || {
            let mut rows: Vec<usize> = uses.iter().map(|used| used.rows).collect();
            for &row in early {
                let left = &mut rows[stored(row) as usize];
                *left = left.saturating_sub(1);
            }
            rows.into_iter().map(|rows| rows > 0)
        };
        if (self.purpose, kind, self.is_verbatim) == (Purpose::Target, Kind::Text, false)
            && let Some(values) = boolean_classes(words, notation)
        {
            let by_code = faults.read_all(words, uses, |word| notation.boolean(word), f64::NAN);
            let recode = Recode { tallied_rows: self.tallied_rows, by_code, by_row: Vec::new() };
            return (Encoding::Text { values }, recode);
        }
        let mut by_row = Vec::new();
        let (encoding, by_code) = match kind {
            Kind::Number => {
                let as_f32 = self.purpose == Purpose::Feature;
                let read = |word: &str| notation.checked(notation.number(word)?, as_f32);
                (Encoding::Number, faults.read_all(words, uses, read, f64::NAN))
            }
            Kind::Boolean => {
                let read = |word: &str| notation.boolean(word);
                (Encoding::Boolean, faults.read_all(words, uses, read, f64::NAN))
            }
            Kind::Text => {
                let mut sorted: Vec<(&str, usize)> = (words.iter().zip(0..).zip(is_trained()))
                    .filter(|&((word, _), is_trained)| {
                        is_trained && !notation.missing.in_text(word)
                    })
                    .map(|(word_and_code, _)| word_and_code)
                    .collect();
                sorted.sort_unstable();
                let mut by_code = vec![f64::NAN; words.len()];
                sorted.iter().zip(0..).for_each(|(&(_, code), place)| by_code[code] = place.into());
                let values = sorted.into_iter().map(|(word, _)| word.into()).collect();
                (Encoding::Text { values }, by_code)
            }
            Kind::Date | Kind::Time => {
                let order = self.order.or_else(|| notation.date_order(words.iter()));
                self.doubtful_year = notation.doubtful_year(words.iter());
                let read = |word: &str| notation.instant(word, kind, order);
                let tallied = faults.read_all(words, uses, read, NO_INSTANT);
                let mut later = std::mem::take(&mut self.instants);
                late.iter().for_each(|row| later[row - self.tallied_rows] = NO_INSTANT);
                let trained = tallied.iter().zip(is_trained()).filter(|pair| pair.1);
                let mut values: Vec<i64> =
                    trained.map(|pair| pair.0).chain(&later).copied().collect();
                values.sort_unstable();
                values.dedup();
                values.retain(|&value| value != NO_INSTANT);
                values.shrink_to_fit();
                by_row = later.iter().map(|&instant| rank(&values, instant) as f32).collect();
                let by_code = tallied.iter().map(|&instant| rank(&values, instant)).collect();
                match kind {
                    Kind::Date => (Encoding::Date { values, order }, by_code),
                    _ => (Encoding::Time { values }, by_code),
                }
            }
        };
        (encoding, Recode { tallied_rows: self.tallied_rows, by_code, by_row })
    }
}
