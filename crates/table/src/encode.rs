//! Applies a model's encodings to new rows.

use std::collections::HashMap;

use rayon::iter::Either;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::batch::{Batch, Form, Lines, append_rows};
use crate::cell::number::{INEXACT, any_number};
use crate::cell::{DateOrder, Notation, boolean, date};
use crate::column::Column;
use crate::encoding::{Encoding, Kind, rank};
use crate::error::{Result, quoted};
use crate::faults::{Faults, Origin, Problem, Purpose};

/// How many columns the warning about unseen values names.
const WARNED_COLUMNS: usize = 10;

/// What a word stands for, whichever way it is spelled.
#[derive(PartialEq, Eq, Hash)]
enum Meaning {
    Number(u64),
    Boolean(bool),
    Date(i64),
    Time(i64),
}

impl Meaning {
    fn of(word: &str) -> Option<Self> {
        if let Some(number) = any_number(word) {
            return (number.abs() < INEXACT).then(|| Self::Number((number + 0.0).to_bits()));
        }
        let date = || date::date(word)?.under(None).map(Self::Date);
        let is_boolean = word.eq_ignore_ascii_case("true") || word.eq_ignore_ascii_case("false");
        let boolean = boolean(word).filter(|_| is_boolean).map(Self::Boolean);
        boolean.or_else(date).or_else(|| date::time(word).map(Self::Time))
    }
}

/// What a column is turned into.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Feature(&'a Encoding),
    /// Numbers in full precision.
    Values,
    /// The place among these names, or -1 for another class.
    Labels(&'a [String]),
}

/// Encodes one column, batch after batch.
struct Encoder<'a> {
    name: String,
    goal: Goal<'a>,
    /// Fixed by the first batch, so that one spelling has one meaning.
    order: Option<DateOrder>,
    /// The warning, if that order may be wrong.
    doubt: Option<String>,
    /// The code of each class's name.
    labels: HashMap<&'a str, usize>,
    /// The code for each meaning among the model's words, or `None` if several have it.
    meanings: Option<HashMap<Meaning, Option<usize>>>,
    faults: Faults,
    unseen: Faults,
}

impl Encoder<'_> {
    fn form(&self) -> Form {
        match self.goal {
            Goal::Feature(Encoding::Number) | Goal::Values => Form::Numbers,
            Goal::Feature(Encoding::Text { .. }) | Goal::Labels(_) => Form::Spelled,
            Goal::Feature(_) => Form::Any,
        }
    }

    fn encode(&mut self, column: &Column, start: usize, notation: &Notation) -> Vec<f64> {
        let read_boolean = |word: &str| notation.boolean(word);
        let faults = (&mut self.faults, start);
        match self.goal {
            // A model that was fitted on an array knows booleans as numbers.
            Goal::Feature(Encoding::Number) if is_boolean(column, notation) => {
                column.spelled().read(read_boolean, f64::NAN, faults)
            }
            Goal::Feature(Encoding::Number) => column.to_numbers(notation, true, faults),
            Goal::Values => column.to_numbers(notation, false, faults),
            Goal::Feature(Encoding::Boolean) => {
                column.spelled().read(read_boolean, f64::NAN, (&mut self.unseen, start))
            }
            Goal::Feature(kept @ (Encoding::Date { values, .. } | Encoding::Time { values })) => {
                let instants = column.to_instants(notation, (kept.kind(), self.order), faults);
                instants.iter().map(|&instant| rank(values, instant)).collect()
            }
            Goal::Feature(Encoding::Text { values }) => self.codes(column, start, notation, values),
            Goal::Labels(names) => self.codes(column, start, notation, names),
        }
    }

    /// Each row's place among `known`.
    fn codes(
        &mut self,
        column: &Column,
        start: usize,
        notation: &Notation,
        known: &[String],
    ) -> Vec<f64> {
        let (text, is_target) = (column.spelled(), matches!(self.goal, Goal::Labels(_)));
        let truths = match known {
            [first, second] if is_target => boolean(first).zip(boolean(second)),
            _ => None,
        };
        let first_truth = truths.filter(|(first, second)| first != second).map(|pair| pair.0);
        let mut codes = Vec::new();
        for (word, used) in text.words.iter().zip(text.uses(start)) {
            if let Some(first) = first_truth
                && let Ok(truth) = notation.boolean(word)
            {
                codes.push(if first { 1.0 - truth } else { truth });
                continue;
            }
            let find = |word: &str| match is_target {
                true => self.labels.get(word).copied(),
                false => known.binary_search_by(|value| value.as_str().cmp(word)).ok(),
            };
            // Unicode can write é as one character or as two, and systems differ.
            let forms = || [word.nfc().collect::<String>(), word.nfd().collect()];
            let exact = find(word)
                .or_else(|| (!word.is_ascii()).then(forms)?.iter().find_map(|form| find(form)));
            // Text has its own spelling, so "01" is not "1". A number's spelling was lost, and a
            // class may be a number. Every library spells booleans in its own way.
            let by_meaning = match exact {
                Some(_) => text.is_respelled && !is_target,
                None => text.is_respelled || is_target || boolean(word).is_some(),
            };
            let meant = by_meaning.then(|| Meaning::of(word)).flatten().and_then(|meaning| {
                self.meanings.get_or_insert_with(|| meanings(known)).get(&meaning).copied()
            });
            let is_missing = notation.missing.in_text(word)
                || (is_target || known.is_empty())
                    && notation.missing.outside_text(word)
                    && known.iter().all(|n| any_number(n).is_some());
            codes.push(match (meant, meant.flatten().or(exact)) {
                (Some(None), _) if text.is_respelled => {
                    self.faults.add(word, Problem::Twins, used);
                    f64::NAN
                }
                // A model that was fitted on labels from Python may have a class called NA.
                (_, Some(code)) if is_target || !is_missing => code as f64,
                _ if is_missing => f64::NAN,
                _ if is_target => -1.0,
                _ => {
                    self.unseen.add(word, Problem::Unseen, used);
                    f64::NAN
                }
            });
        }
        text.spread(&codes)
    }

    /// Takes the order of a date's numbers from the column at `at`, or else from the training table.
    fn find_order(&mut self, batch: &Batch, at: usize, notation: &Notation, origin: &Origin) {
        let (Goal::Feature(&Encoding::Date { order, .. }), None) = (self.goal, self.order) else {
            return;
        };
        // A date that the training table's order can read is no sign of another.
        let is_new = |word: &&str| {
            order.is_none() || date::date(word).is_some_and(|date| date.under(order).is_none())
        };
        self.order = notation.date_order(batch.words(at).filter(is_new)).or(order);
        if order.is_none() && batch.start == 0 {
            let cell = notation.doubtful_year(batch.words(at));
            self.doubt = cell.map(|cell| origin.doubtful_year(&self.name, &cell));
        } else if order.is_some() && self.order != order && notation.date_order.is_none() {
            let shows = |word: &&str| notation.date_order([*word].into_iter()).is_some();
            let cell = batch.words(at).filter(is_new).find(shows);
            self.doubt = cell.map(|cell| origin.other_order(&self.name, cell));
        }
    }
}

fn is_boolean(column: &Column, notation: &Notation) -> bool {
    let mut kinds = column.words().filter_map(|word| notation.kind_of(word)).peekable();
    kinds.peek().is_some() && kinds.all(|kind| kind == Kind::Boolean)
}

fn meanings(words: &[String]) -> HashMap<Meaning, Option<usize>> {
    let mut codes = HashMap::new();
    for (code, word) in words.iter().enumerate() {
        if let Some(meaning) = Meaning::of(word) {
            codes.entry(meaning).and_modify(|known| *known = None).or_insert(Some(code));
        }
    }
    codes
}

/// Encodes the first columns of each batch: the features, and then any targets.
pub struct Encoders<'a> {
    encoders: Vec<Encoder<'a>>,
    origin: Origin,
    pub notation: Notation,
}

impl<'a> Encoders<'a> {
    pub fn new(
        goals: impl Iterator<Item = (String, Goal<'a>)>,
        origin: Origin,
        notation: Notation,
    ) -> Self {
        let encoder = |(name, goal)| {
            let names = if let Goal::Labels(names) = goal { names } else { &[] };
            let labels = names.iter().map(String::as_str).zip(0..).collect();
            let (order, doubt, meanings, faults, unseen) = Default::default();
            Encoder { name, goal, order, doubt, labels, meanings, faults, unseen }
        };
        Self { encoders: goals.map(encoder).collect(), origin, notation }
    }

    pub fn forms(&self) -> impl Iterator<Item = Form> {
        self.encoders.iter().map(Encoder::form)
    }

    /// The features by rows, and the targets by columns.
    pub fn encode(&mut self, batch: &Batch) -> Result<(Vec<f32>, Vec<Vec<f64>>)> {
        let numeric = self.encoders.iter().zip(0..).filter(|(own, _)| own.form() == Form::Numbers);
        self.notation.find_decimal(numeric.flat_map(|(_, at)| batch.words(at)));
        let notation = &self.notation;
        let encode = |(at, encoder): (usize, &mut Encoder)| {
            encoder.find_order(batch, at, notation, &self.origin);
            let parts = batch.parts(at).map(|(part, start)| encoder.encode(part, start, notation));
            let values = parts.collect::<Vec<_>>().concat();
            match encoder.goal {
                Goal::Feature(_) => Either::Left(values.iter().map(|&v| v as f32).collect()),
                _ => Either::Right(values),
            }
        };
        let (features, targets): (Vec<Vec<f32>>, _) =
            self.encoders.par_iter_mut().enumerate().partition_map(encode);
        let mut lines = Lines::default();
        batch.add_lines(&mut lines);
        let faults =
            self.encoders.iter().map(|own| (own.name.as_str(), Purpose::Fixed, &own.faults));
        self.origin.check(&lines, faults)?;
        let mut cells = Vec::new();
        append_rows(&mut cells, &features)?;
        Ok((cells, targets))
    }

    /// One warning for all the values so far that were not seen in training, or are in doubt.
    pub fn warning(&self) -> Option<String> {
        let columns: Vec<_> = self.encoders.iter().filter(|own| own.unseen.rows > 0).collect();
        let describe = |Encoder { name, unseen, .. }: &&Encoder| {
            let rows = if unseen.rows == 1 { "row" } else { "rows" };
            format!("{} in {} {rows}, such as {}", quoted(name), unseen.rows, unseen.examples(0))
        };
        let mut named: Vec<_> = columns.iter().take(WARNED_COLUMNS).map(describe).collect();
        if let more @ 1.. = columns.len().saturating_sub(WARNED_COLUMNS) {
            named.push(format!("{more} more columns"));
        }
        let lead = "values that were not seen in training count as missing";
        let unseen = (!named.is_empty()).then(|| format!("{lead}: {}", named.join("; ")));
        let doubts = self.encoders.iter().filter_map(|own| own.doubt.clone()).take(WARNED_COLUMNS);
        unseen.into_iter().chain(doubts).reduce(|unseen, doubt| format!("{unseen}. Also, {doubt}"))
    }
}
