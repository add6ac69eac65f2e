//! A column of text or booleans as a plain table of words, for programs that lack this crate's rules.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use crate::cell::boolean;
use crate::cell::date::{USUAL_FIRST_YEAR, date, time};
use crate::encoding::Encoding;
use crate::encodings::Encodings;
use crate::error::{Error, Result, quoted};
use crate::words::normal;

/// For 0 and for 1.
const TRUTHS: [&str; 2] =
    ["false False FALSE no No NO f F n N 0 0.0", "true True TRUE yes Yes YES t T y Y 1 1.0"];

/// The words that a column knows. Any other is missing.
pub struct Lookup {
    /// The place of each word's category.
    pub places: BTreeMap<String, usize>,
    /// Each category's feature.
    pub features: Vec<f64>,
    /// Whether every category is a date or a time, which each library spells in its own way.
    are_instants: bool,
}

impl Encodings {
    /// Refuses to export subset splits on dates or times. Their features are the `categorical` ones,
    /// and `names` are those of the columns, or empty.
    pub fn check_exportable(&self, categorical: &[u32], names: &[String]) -> Result<()> {
        let mut columns =
            categorical.iter().map(|&at| at as usize).filter(|&at| at < self.features.len());
        let Some(column) = columns.find(|&at| self.lookup(at).is_some_and(|own| own.are_instants))
        else {
            return Ok(());
        };
        Err(Error::new(format!(
            "the categories of column {} are dates or times, which an export could not find again; fit \
             with that column as plain dates, and not as a categorical one",
            names.get(column).map_or(column.to_string(), |name| quoted(name))
        )))
    }

    /// That of a column of text or booleans. It has the categories, and also how Python spells them
    /// where they were numbers or booleans.
    pub fn lookup(&self, column: usize) -> Option<Lookup> {
        let (mut places, features): (BTreeMap<String, usize>, Vec<f64>);
        match &self.features[column] {
            Encoding::Boolean => {
                let words = |at: usize| TRUTHS[at].split(' ').map(move |word| (word.into(), at));
                (places, features) = ((0..2).flat_map(words).collect(), vec![0.0, 1.0]);
            }
            Encoding::Text(categories) => {
                let values = categories.values();
                places = values.iter().cloned().zip(0..).collect();
                features = (0..values.len()).map(|at| categories.feature(at).value).collect();
                let mut add = |word: String, place: Option<usize>| {
                    place
                        .into_iter()
                        .for_each(|place| _ = places.entry(word.clone()).or_insert(place));
                };
                for word in values.iter().map(|value| normal(value)) {
                    add(word.to_string(), categories.find(&word));
                    add(word.nfd().collect(), categories.find(&word));
                    let typed = match (word.parse::<i64>(), boolean(&word)) {
                        (Ok(whole), _) => format!("{whole}.0"),
                        (_, Some(truth)) => if truth { "True" } else { "False" }.into(),
                        _ => continue,
                    };
                    add(typed.clone(), categories.find_meaning(&typed).ok().flatten());
                }
            }
            _ => return None,
        }
        places.retain(|word, _| !self.missing.is_given(word.trim()));
        let is_instant =
            |word: &String| date(word, USUAL_FIRST_YEAR).is_some() || time(word).is_some();
        let are_instants = !places.is_empty() && places.keys().all(is_instant);
        Some(Lookup { places, features, are_instants })
    }
}
