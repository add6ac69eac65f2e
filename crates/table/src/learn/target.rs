//! A column to predict, in full precision.

use std::collections::HashMap;

use super::summary::lookalikes;
use crate::cell::{Notation, boolean};
use crate::encoding::Encoding;
use crate::words::Words;

/// The target of each row that has one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Target {
    /// The name in the header.
    pub name: String,
    /// Each row's number or, for text, its place among the sorted words.
    pub values: Vec<f64>,
    pub(super) encoding: Encoding,
    pub(super) spellings: Spellings,
}

/// How a file wrote a target's numbers.
#[derive(Debug, Default)]
pub(super) struct Spellings {
    /// The first spelling of each, by its bits.
    first: HashMap<u64, String>,
    /// Two spellings of one number.
    merged: Option<[String; 2]>,
    /// Whether any has a leading zero or a fraction, so that `007` or `250.10` may be a code.
    are_codes: bool,
}

impl Spellings {
    pub fn of<'a>(words: impl Iterator<Item = &'a str>, notation: &Notation) -> Self {
        let mut own = Self::default();
        for word in words {
            let read = notation.number(word).and_then(|number| notation.checked(number, false));
            let Some(number) = read.ok().filter(|number| !number.is_nan()) else { continue };
            own.are_codes |=
                number.fract() != 0.0 || matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]);
            let first = own.first.entry((number + 0.0).to_bits()).or_insert_with(|| word.into());
            if first != word {
                own.merged.get_or_insert_with(|| [first.clone(), word.into()]);
            }
        }
        own
    }

    /// A decimal comma tells how the file was saved, and is no part of a code.
    fn name(&self, number: f64) -> String {
        let code = self.first.get(&number.to_bits()).filter(|_| self.are_codes);
        code.filter(|code| code.parse() == Ok(number)).map_or(number.to_string(), String::clone)
    }
}

/// A target read as classes.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Classes {
    /// The distinct values in rising order: as numbers if all are numbers, else as text.
    pub names: Vec<String>,
    /// Each row's place among the names.
    pub labels: Vec<u32>,
}

impl Target {
    /// Whether it holds words.
    pub fn is_text(&self) -> bool {
        self.encoding != Encoding::Number
    }

    /// Two classes that may be one, spelled in two ways.
    pub fn lookalikes(&self) -> Option<[String; 2]> {
        lookalikes(&self.encoding)
    }

    /// Two spellings of a number that [`Target::classes`] takes for one class.
    pub fn merged(&self) -> Option<&[String; 2]> {
        self.spellings.merged.as_ref()
    }

    /// Each row's class. Among numbers, spellings such as `1` and `1.0` are one class.
    pub fn classes(&self) -> Classes {
        // Adding zero turns -0.0 into 0.0.
        let mut distinct: Vec<f64> = self.values.iter().map(|value| value + 0.0).collect();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let label = |value: &f64| distinct.partition_point(|class| class < value) as u32;
        let name = |&value: &f64| {
            self.encoding.spell(value as usize).unwrap_or_else(|| self.spellings.name(value))
        };
        Classes {
            labels: self.values.iter().map(label).collect(),
            names: distinct.iter().map(name).collect(),
        }
    }
}

/// The names of false and true, if `words` are those two in any spellings.
pub(super) fn boolean_classes(words: &Words, notation: &Notation) -> Option<Vec<String>> {
    let mut spellings = [Vec::new(), Vec::new()];
    for word in words.iter().filter(|word| !notation.missing.outside_text(word)) {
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
