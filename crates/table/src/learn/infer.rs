//! From a column's words to its kind and its encoding.

use std::collections::HashSet;

use super::tally::Tally;
use crate::categories::{Categories, Order};
use crate::cell::number::{any_number, is_too_long, plain_number};
use crate::cell::{Notation, boolean};
use crate::column::Declared;
use crate::encoding::Encoding;
use crate::faults::{Problem, Purpose};
use crate::kind::{Kind, Unit};
use crate::numbers::INEXACT;
use crate::words::normal;

/// The most distinct long whole numbers that a target takes for names, unasked.
const LONG_NAMES: usize = 20;

/// A target with more distinct words than this is not taken for numbered classes, unasked.
const CLASS_SPELLINGS: usize = 256;

/// What is known of a column before any cell is read.
pub struct Role {
    pub name: String,
    pub purpose: Purpose,
    pub is_feature: bool,
    /// The kind that the user asked for.
    pub wanted: Option<Kind>,
    /// Whether it is a target of classes, which may be numbers.
    pub has_classes: bool,
    pub declared: Declared,
    /// The encoding that earlier trees need.
    pub known: Option<Encoding>,
    /// Whether it must be the numbers that scikit-learn would see, as a data frame's column must.
    pub is_in_frame: bool,
    /// Whether it is a file's column that gets subset splits.
    pub is_categorical: bool,
}

impl Role {
    /// Whether its numbers may be classes, which are named as they are spelled.
    pub fn needs_spelling(&self, words: usize) -> bool {
        self.purpose == Purpose::Target
            && (self.has_classes || self.wanted.is_none() && words <= CLASS_SPELLINGS)
    }

    fn has_categories(&self) -> bool {
        matches!(self.declared, Declared::Categories | Declared::Levels(_))
    }
}

pub struct Evidence<'a> {
    pub role: &'a Role,
    pub tally: &'a Tally,
    pub has_nulls: bool,
    /// Whether the source held numbers or dates.
    pub is_respelled: bool,
}

impl Evidence<'_> {
    fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.tally.words().iter()
    }

    pub fn kind(&self, notation: &Notation) -> Kind {
        let role = self.role;
        if let Some(kind) = role.known.as_ref().map(Encoding::kind).or(role.wanted) {
            return kind;
        } else if role.has_categories() {
            return Kind::Text;
        } else if role.purpose == Purpose::Target {
            return self.kind_of_target();
        }
        let is_typed = role.declared != Declared::Nothing;
        let kept = self.words().filter(|word| !notation.missing.is_given(word.trim()));
        match self.tally.verdict() {
            Kind::Number if self.words().any(is_too_long) || is_typed && self.has_twins() => {
                Kind::Text
            }
            // Among strings, `Yes` and `yes` are two values, and `None` is a third.
            Kind::Boolean if is_typed && !are_distinct(kept.map(|word| boolean(word.trim()))) => {
                Kind::Text
            }
            kind => kind,
        }
    }

    fn kind_of_target(&self) -> Kind {
        let (numbers, others) = self.tally.votes(Kind::Number);
        let is_long = |word: &str| {
            !word.contains(['.', 'e', 'E'])
                && any_number(word).is_some_and(|own| own.value.abs() >= INEXACT)
        };
        let repeats = self.role.has_classes || numbers.words <= LONG_NAMES.min(numbers.rows / 2);
        let is_text = match self.role.has_classes {
            true => others.rows > 0,
            false => {
                numbers.rows == 0 && self.tally.unit().is_none()
                    || others.rows > 0 && self.tally.are_codes()
            }
        };
        if is_text || repeats && others.rows == 0 && self.words().any(is_long) {
            Kind::Text
        } else {
            Kind::Number
        }
    }

    /// Whether two words spell one number, as `01` and `1` do.
    fn has_twins(&self) -> bool {
        let mut seen = HashSet::new();
        let words = self.words().filter_map(|word| {
            Some((plain_number(word).filter(|own| !own.value.is_nan())?, word.trim()))
        });
        let spellings: HashSet<_> =
            words.map(|(own, word)| ((own.value + 0.0).to_bits(), own.lost, word)).collect();
        spellings.into_iter().any(|(bits, lost, _)| !seen.insert((bits, lost)))
    }

    /// Teaches `notation` how the column is written. Words that `are_skipped` get no code.
    pub fn encoding(&self, kind: Kind, notation: &mut Notation, are_skipped: &[bool]) -> Encoding {
        if kind == Kind::Number && notation.unit.is_none() && self.role.known.is_none() {
            notation.unit = self.tally.unit().map(String::from);
        }
        if !self.is_respelled {
            notation.learn(kind, self.words());
        }
        let (unit, Notation { decimal, order, first_year, .. }) = (Unit::Nanosecond, &*notation);
        if let Some(known) = &self.role.known {
            return known.clone();
        }
        match kind {
            Kind::Number => Encoding::Number { unit: notation.unit.clone(), decimal: *decimal },
            Kind::Boolean => Encoding::Boolean,
            Kind::Date => Encoding::Timestamp { unit, order: *order, first_year: *first_year },
            Kind::Time => Encoding::Duration { unit },
            Kind::Text => Encoding::Text(self.categories(notation, are_skipped)),
        }
    }

    fn categories(&self, notation: &Notation, are_skipped: &[bool]) -> Categories {
        let (role, missing) = (self.role, &notation.missing);
        if let Some(names) = self.boolean_classes(notation) {
            return Categories::new(names, Order::Letters);
        }
        let keeps_na = role.is_feature && self.has_na_as_a_code();
        let is_value = |word: &str| match role.declared {
            Declared::Nothing if !(keeps_na && word == "NA") => !missing.in_text(word),
            _ => !missing.is_given(word.trim()),
        };
        let words = self
            .words()
            .zip(are_skipped)
            .filter(|&(word, &is_skipped)| !is_skipped && is_value(word));
        let spell = |(word, _): (&str, _)| {
            if role.has_categories() { word.into() } else { normal(word).into() }
        };
        let mut values: Vec<String> = words.map(spell).collect();
        values.retain(|value| !value.is_empty() || role.declared != Declared::Nothing);

        // scikit-learn takes such strings for their numbers.
        let are_numbers = role.is_feature
            && (role.wanted.is_none() || role.is_in_frame || role.is_categorical)
            && !values.is_empty()
            && values.iter().all(|own| plain_number(own).is_some());
        match &role.declared {
            _ if are_numbers && role.is_categorical => Categories::of_numbers(values),
            _ if are_numbers => Categories::new(values, Order::Numbers),
            Declared::Levels(levels) if role.is_feature => {
                let known: HashSet<&String> = levels.iter().collect();
                // A file's later parts may have other levels, and then there is no one order.
                match known.len() == levels.len() && values.iter().all(|own| known.contains(own)) {
                    true => Categories::new(levels.clone(), Order::Declared),
                    false => Categories::new(values, Order::Letters),
                }
            }
            _ => Categories::new(values, Order::Letters),
        }
    }

    /// Whether `NA` stands among other codes, as Namibia and North America do.
    fn has_na_as_a_code(&self) -> bool {
        let mut others = self.words().filter(|&word| word != "NA");
        let is_code =
            |word: &str| word.len() <= 4 && word.bytes().all(|byte| byte.is_ascii_uppercase());
        others.clone().all(is_code)
            && others.any(|word| word.len() == 2 || self.has_nulls && word.len() > 1)
    }

    /// The names of false and true, if it is a target of those two in any spellings.
    fn boolean_classes(&self, notation: &Notation) -> Option<Vec<String>> {
        let role = self.role;
        (!role.is_feature && role.wanted.is_none() && !role.has_categories()).then_some(())?;
        let is_missing = |word: &str| match role.declared {
            Declared::Nothing => notation.missing.outside_text(word),
            _ => notation.missing.is_given(word),
        };
        let mut spellings = [Vec::new(), Vec::new()];
        for word in self.words().map(str::trim).filter(|word| !is_missing(word)) {
            spellings[usize::from(boolean(word)?)].push(word);
        }
        let names = match spellings.each_ref().map(Vec::as_slice) {
            [[], _] | [_, []] => return None,
            [&[no], &[yes]] if no < yes => [no, yes],
            _ if spellings[1].iter().all(|word| word.eq_ignore_ascii_case("yes")) => ["no", "yes"],
            _ => ["false", "true"],
        };
        Some(names.map(String::from).into())
    }

    /// Fails for a word of a target that may be one more of its `classes`, or a missing value.
    pub fn check_class(
        &self,
        classes: &Categories,
        notation: &Notation,
        word: &str,
    ) -> Result<(), Problem> {
        let names = classes.values();
        let is_plain = || {
            names.is_empty()
                || names.len() == 2 && names.iter().all(|name| boolean(name).is_some())
                || names.iter().all(|name| any_number(name).is_some())
        };
        let is_doubtful =
            self.role.declared == Declared::Nothing && notation.missing.is_doubtful(word);
        if is_doubtful && !is_plain() { Err(Problem::DoubtfulClass) } else { Ok(()) }
    }
}

/// Whether each word is true or false, and no two are the same one.
fn are_distinct(truths: impl Iterator<Item = Option<bool>>) -> bool {
    let mut seen = [false; 2];
    truths.into_iter().all(|truth| {
        truth.is_some_and(|truth| !std::mem::replace(&mut seen[usize::from(truth)], true))
    })
}
