//! A column of text or booleans as a plain table of words, for programs that lack this crate's rules.

use std::collections::BTreeMap;

use crate::cell::boolean;
use crate::encoding::Encoding;
use crate::encodings::Encodings;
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
}

impl Encodings {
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
        Some(Lookup { places, features })
    }
}
