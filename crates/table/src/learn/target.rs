//! A column to predict, in full precision.

use std::collections::HashMap;

use super::summary::lookalikes;
use crate::cell::Notation;
use crate::cell::number::has_leading_zero;
use crate::encoding::Encoding;
use crate::error::{Error, Result, quoted};
use crate::kind::Kind;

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
    /// Two spellings of one number that may be two codes.
    twins: Option<[String; 2]>,
    has_leading_zeros: bool,
    /// Whether any is not a plain whole number, so that `007` or `250.10` may be a code.
    are_codes: bool,
}

impl Spellings {
    pub fn of<'a>(words: impl Iterator<Item = &'a str>, notation: &Notation) -> Self {
        let mut own = Self::default();
        for word in words.map(str::trim) {
            let Some(number) =
                notation.number(word).ok().map(|own| own.value + 0.0).filter(|own| !own.is_nan())
            else {
                continue;
            };
            own.has_leading_zeros |= has_leading_zero(word);
            own.are_codes |= number.fract() != 0.0 || has_leading_zero(word);
            let first = own.first.entry(number.to_bits()).or_insert_with(|| word.into());
            // Programs write one whole number as 1 and as 1.0, but 01 and 250.10 are not theirs.
            let differ = number.fract() != 0.0 && first.len() != word.len()
                || has_leading_zero(word)
                || has_leading_zero(first);
            if first != word && differ {
                own.twins.get_or_insert_with(|| [first.clone(), word.into()]);
            }
        }
        own
    }

    /// For a target that is known to hold numbers, whatever their spelling.
    pub fn into_numbers(self) -> Self {
        Self { twins: None, has_leading_zeros: false, ..self }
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
        self.encoding.kind() != Kind::Number
    }

    /// Whether it holds whole numbers with leading zeros, such as postcodes.
    pub fn has_codes(&self) -> bool {
        self.spellings.has_leading_zeros && self.values.iter().all(|value| value.fract() == 0.0)
    }

    /// Two classes that may be one, spelled in two ways.
    pub fn lookalikes(&self) -> Option<[String; 2]> {
        lookalikes(&self.encoding)
    }

    /// Each row's class. Among numbers, `1` and `1.0` are one class.
    pub fn classes(&self) -> Result<Classes> {
        if let Some([first, second]) = &self.spellings.twins {
            let [name, first, second] = [&self.name, first, second].map(|own| quoted(own));
            return Err(Error::new(format!(
                "column {name}: {first} and {second} may be one class or two\nFor two, pass --text \
                 COLUMN; for one, --number COLUMN."
            )));
        }
        // Adding zero turns -0.0 into 0.0.
        let mut distinct: Vec<f64> = self.values.iter().map(|value| value + 0.0).collect();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let label = |value: &f64| distinct.partition_point(|class| class < value) as u32;
        let name = |&value: &f64| match &self.encoding {
            Encoding::Number { unit: Some(unit), .. } => {
                format!("{value}{}{unit}", if unit == "%" { "" } else { " " })
            }
            encoding => encoding.spell(value as i128).unwrap_or_else(|| self.spellings.name(value)),
        };
        Ok(Classes {
            labels: self.values.iter().map(label).collect(),
            names: distinct.iter().map(name).collect(),
        })
    }
}
