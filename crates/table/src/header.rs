//! The names of a table's columns, and finding a column by its name.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use crate::error::{listed, quoted};

/// A name without what people vary in typing it: letter case, what stands between words, and what
/// cannot be seen.
pub(crate) fn folded(name: &str) -> String {
    let between_words = |c: char| c.is_whitespace() || c == '_' || c == '-';
    let is_seen = |c: &char| !between_words(*c) && !matches!(c, '\u{200b}' | '\u{feff}');
    name.to_lowercase().nfc().filter(is_seen).collect()
}

/// A name for each column, which may be empty.
pub(crate) struct Header(pub Vec<String>);

impl Header {
    /// The columns that have a name.
    pub fn named(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&column| !self.0[column].is_empty())
    }

    pub fn names(&self) -> Vec<String> {
        self.named().map(|column| self.0[column].clone()).collect()
    }

    /// The column for each of `names`: the one spelled just so, or else the only one like it.
    /// Several are an error, unless it `takes_all`.
    pub fn find(&self, names: &[String], takes_all: bool) -> Result<Vec<usize>, String> {
        let wanted: HashSet<&str> = names.iter().map(String::as_str).collect();
        let mut exact: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut alike: HashMap<String, Vec<usize>> = HashMap::new();
        for column in self.named() {
            match self.0[column].as_str() {
                name if wanted.contains(name) => exact.entry(name).or_default().push(column),
                name => alike.entry(folded(name)).or_default().push(column),
            }
        }
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for name in names {
            // Removing a match keeps one column from standing for two names.
            match exact.remove(name.as_str()).or_else(|| alike.remove(&folded(name))).as_deref() {
                Some(columns) if takes_all || columns.len() == 1 => found.extend(columns),
                Some(&[first, second, ..]) => {
                    let (first, second, name) = (first + 1, second + 1, quoted(name));
                    return Err(format!(
                        "columns {first} and {second} are both {name}; rename one"
                    ));
                }
                _ => absent.push(name),
            }
        }
        if absent.is_empty() {
            return Ok(found);
        }
        Err(format!("the header lacks {}; it has {}", listed(&absent), listed(&self.names())))
    }
}
