//! Keeps one column's cells until all of them have shown how it is to be read.
//!
//! A cell is stored as the code of its word in a tally. Once a column has shown itself to hold
//! numbers, or very many dates, its cells are read *early*, as they come, and only those that cannot
//! be are tallied. In the end each code is replaced by its word's number.

use super::infer::{Evidence, Role};
use super::tally::{Tally, Votes};
use crate::batch::ReadAs;
use crate::cell::Notation;
use crate::cell::number::{has_leading_zero, is_too_long};
use crate::column::{Cells, Column, Declared, Occurrences, Text};
use crate::convert::{Converter, label};
use crate::encoding::Encoding;
use crate::faults::{Faults, Problem, Purpose};
use crate::features::{Feature, remove_rows};
use crate::kind::{Kind, Unit};
use crate::numbers::{Number, Numbers};

/// Up to this many distinct dates are read once each, and not once a block.
const TALLIED_DATES: usize = 1 << 16;

/// What is kept of a column's cells.
pub trait Store: Send {
    fn append(&mut self, numbers: &Numbers);
    fn number(&self, row: usize) -> Number;
    fn set(&mut self, row: usize, number: Number);
    fn remove_rows(&mut self, rows: &[usize]);
}

impl Store for Feature {
    fn append(&mut self, numbers: &Numbers) {
        self.extend(numbers);
    }

    fn number(&self, row: usize) -> Number {
        self.get(row)
    }

    fn set(&mut self, row: usize, number: Number) {
        self.set(row, number);
    }

    fn remove_rows(&mut self, rows: &[usize]) {
        self.remove(rows);
    }
}

impl Store for Vec<f64> {
    fn append(&mut self, numbers: &Numbers) {
        self.extend_from_slice(&numbers.values);
    }

    fn number(&self, row: usize) -> Number {
        self[row].into()
    }

    fn set(&mut self, row: usize, number: Number) {
        self[row] = number.value;
    }

    fn remove_rows(&mut self, rows: &[usize]) {
        remove_rows(self, rows);
    }
}

pub struct Gatherer<S> {
    pub role: Role,
    pub notation: Notation,
    pub tally: Tally,
    pub store: S,
    pub faults: Faults,
    rows: usize,
    /// A bit for each row whose cell is stored as a code. It may end early.
    coded: Vec<u64>,
    /// How cells are read as they come.
    early: Option<Encoding>,
    /// Whether the source's type settled that.
    is_typed: bool,
    /// Whether no cell may be read early.
    pub is_held: bool,
    /// How many words the tally had when they last failed to settle it.
    tried_words: usize,
    has_nulls: bool,
    is_respelled: bool,
}

impl<S: Store> Gatherer<S> {
    pub fn new(role: Role, notation: Notation, store: S) -> Self {
        let (
            tally,
            faults,
            rows,
            coded,
            early,
            is_typed,
            is_held,
            tried_words,
            has_nulls,
            is_respelled,
        ) = Default::default();
        Self {
            role,
            notation,
            tally,
            store,
            faults,
            rows,
            coded,
            early,
            is_typed,
            is_held,
            tried_words,
            has_nulls,
            is_respelled,
        }
    }

    pub fn form(&self) -> ReadAs {
        self.early.as_ref().map_or(ReadAs::Any, |early| ReadAs::of(early.kind(), &self.notation))
    }

    /// Takes the next rows.
    pub fn take(&mut self, column: &Column) {
        if self.rows == 0 {
            self.early = self.by_type(column);
            self.is_typed = self.early.is_some();
        }
        let is_feature = self.role.is_feature;
        let read = |early| Converter::new(early, &self.notation, is_feature).typed(column);
        if let Some((early, numbers)) =
            self.early.as_ref().and_then(|early| Some((early, read(early)?)))
        {
            let rows = numbers.values.iter().filter(|value| !value.is_nan()).count();
            self.tally.add_votes(early.kind(), Votes { rows, words: 0 });
            self.store.append(&numbers);
        } else {
            self.take_words(&column.spelled());
        }
        self.rows += column.rows();
    }

    /// The encoding that a typed column has by its type, unless the user wants another.
    fn by_type(&self, column: &Column) -> Option<Encoding> {
        // A file's dates are counted alike, whatever its format.
        let unit = |own| if self.role.is_in_frame { own } else { Unit::Nanosecond };
        let own = match column.0 {
            Cells::Numbers(_) => Encoding::NUMBER,
            Cells::Instants(Kind::Date, own, _) => {
                Encoding::Timestamp { unit: unit(own), order: None, first_year: None }
            }
            Cells::Instants(_, own, _) => Encoding::Duration { unit: unit(own) },
            Cells::Text(_) => return None,
        };
        let fits = self
            .role
            .wanted
            .map_or(self.role.is_feature || own == Encoding::NUMBER, |kind| kind == own.kind());
        self.role.known.clone().or(fits.then_some(own)).filter(|own| own.kind() != Kind::Text)
    }

    fn take_words(&mut self, text: &Text) {
        self.is_respelled |= text.is_respelled;
        if let Some(early) = self.early.as_ref().filter(|_| !text.is_respelled) {
            self.notation.learn(early.kind(), text.words.iter());
        }
        let converter = self
            .early
            .as_ref()
            .map(|early| Converter::new(early, &self.notation, self.role.is_feature));
        // These words may yet show that the column holds codes.
        let may_be_code = |word| {
            is_too_long(word) || self.role.purpose == Purpose::Target && has_leading_zero(word)
        };
        let (mut numbers, mut are_codes, mut rows, mut cells) = (Vec::new(), Vec::new(), 0, 0);
        for (word, used) in text.words.iter().zip(text.occurrences(self.rows)) {
            let early = converter
                .as_ref()
                .filter(|_| !may_be_code(word))
                .and_then(|own| own.word(word, text.is_respelled).ok());
            let code = early.is_none().then(|| self.tally.add(word, used, &self.notation));
            let code = code
                .and_then(|code| code.map_err(|problem| self.faults.add(word, problem, used)).ok());
            numbers
                .push(early.or(code.map(|code| (code as f64).into())).unwrap_or(Number::MISSING));
            are_codes.push(code.is_some());
            rows += early.filter(|own| !own.value.is_nan()).map_or(0, |_| used.rows);
            cells += used.rows;
        }
        self.early
            .iter()
            .for_each(|early| self.tally.add_votes(early.kind(), Votes { rows, words: 0 }));
        self.has_nulls |= cells < text.codes.len();
        self.store.append(&text.expand(&numbers));
        if are_codes.contains(&true) {
            self.coded.resize((self.rows + text.codes.len()).div_ceil(64), 0);
            for (&code, row) in text.codes.iter().zip(self.rows..) {
                self.coded[row / 64] |=
                    u64::from(are_codes.get(code as usize) == Some(&true)) << (row % 64);
            }
        }
    }

    fn evidence(&self) -> Evidence<'_> {
        Evidence {
            role: &self.role,
            tally: &self.tally,
            has_nulls: self.has_nulls,
            is_respelled: self.is_respelled,
        }
    }

    /// Has later cells read early, if it is clear how to read them.
    pub fn choose_early_encoding(&mut self) {
        let words = self.tally.words().len();
        if self.early.is_some()
            || self.is_held
            || words < 2 * self.tried_words
            || self.role.needs_spelling(words)
        {
            return;
        }
        self.tried_words = words;
        let kind = self.evidence().kind(&self.notation);
        let is_due = match kind {
            // Two strings that spell one number must stay apart.
            Kind::Number => self.role.declared == Declared::Nothing,
            Kind::Date | Kind::Time => words > TALLIED_DATES,
            _ => false,
        };
        if is_due && self.tally.votes(kind).0.rows > 0 {
            let mut notation = self.notation.clone();
            self.early = Some(self.evidence().encoding(kind, &mut notation, &[]));
            self.notation = notation;
        }
    }

    /// Whether later cells have shown that it should not have been read early.
    pub fn is_misjudged(&self) -> bool {
        let early = self.early.as_ref().filter(|_| !self.is_typed);
        early.is_some_and(|early| early.kind() != self.evidence().kind(&self.notation))
    }

    fn is_coded(&self, row: usize) -> bool {
        self.coded.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1)
    }

    /// Finds the encoding, and applies it to all rows. The values that only the `skipped` rows have
    /// get no code.
    pub fn finish(&mut self, skipped: &[usize]) -> Encoding {
        let mut is_skipped: Vec<usize> =
            self.tally.occurrences.iter().map(|used| used.rows).collect();
        for &row in skipped.iter().filter(|&&row| self.is_coded(row)) {
            is_skipped[self.store.number(row).value as usize] -= 1;
        }
        let is_skipped: Vec<bool> = is_skipped.into_iter().map(|rows| rows == 0).collect();
        let mut notation = self.notation.clone();
        let encoding = match self.early.clone() {
            Some(typed) if self.is_typed => typed,
            Some(early) => self.evidence().encoding(early.kind(), &mut notation, &is_skipped),
            None => self.evidence().encoding(
                self.evidence().kind(&notation),
                &mut notation,
                &is_skipped,
            ),
        };
        self.notation = notation;

        let (converter, is_respelled) =
            (Converter::new(&encoding, &self.notation, self.role.is_feature), self.is_respelled);
        let read = |word| match &encoding {
            Encoding::Text(classes) if !self.role.is_feature => self
                .evidence()
                .check_class(classes, &self.notation, word)
                .map(|()| label(classes, &self.notation, word).into()),
            _ => converter.word(word, is_respelled),
        };
        let mut faults = Vec::new();
        let words = self.tally.words().iter().zip(&self.tally.occurrences).zip(is_skipped);
        let number = |((word, &used), is_skipped): ((_, &Occurrences), bool)| {
            read(word).unwrap_or_else(|problem| {
                faults.extend(
                    (problem != Problem::Unseen || !is_skipped).then_some((word, problem, used)),
                );
                Number::MISSING
            })
        };
        let numbers: Vec<Number> = words.map(number).collect();
        faults.into_iter().for_each(|(word, problem, used)| self.faults.add(word, problem, used));
        for row in 0..self.rows.min(64 * self.coded.len()) {
            if self.is_coded(row) {
                self.store.set(row, numbers[self.store.number(row).value as usize]);
            }
        }
        self.refuse_new_ranks(&encoding, skipped);
        self.coarsened(encoding)
    }

    /// New trees would take a date's rank for those of all others between the same neighbours.
    fn refuse_new_ranks(&mut self, encoding: &Encoding, skipped: &[usize]) {
        if matches!(encoding, Encoding::DateRank { .. } | Encoding::TimeRank { .. }) {
            let is_new = |row: &usize| {
                self.store.number(*row).value.fract().abs() > 0.0
                    && skipped.binary_search(row).is_err()
            };
            if let Some(first) = (0..self.rows).find(is_new) {
                self.faults.add(
                    &encoding.kind().to_string(),
                    Problem::Unseen,
                    Occurrences { first, rows: 1 },
                );
            }
        }
    }

    /// Dates and times that came with no unit to keep are counted in microseconds, unless they need
    /// nanoseconds and 64 bits hold those.
    fn coarsened(&mut self, mut encoding: Encoding) -> Encoding {
        let is_kept = self.role.known.is_some() || self.is_typed && self.role.is_in_frame;
        if let (Encoding::Timestamp { unit, .. } | Encoding::Duration { unit }, false) =
            (&mut encoding, is_kept)
        {
            let count = |store: &S, row| {
                Some(store.number(row)).filter(|own| !own.value.is_nan()).map(Number::nearest_whole)
            };
            let mut counts = (0..self.rows).filter_map(|row| count(&self.store, row));
            let is_fine = |own: i128| i64::try_from(own).is_ok_and(|own| own % 1000 != 0);
            if !(counts.clone().any(is_fine) && counts.all(|own| i64::try_from(own).is_ok())) {
                *unit = Unit::Microsecond;
                for row in 0..self.rows {
                    count(&self.store, row)
                        .into_iter()
                        .for_each(|own| self.store.set(row, Number::ratio(own, 1000)));
                }
            }
        }
        encoding
    }
}
