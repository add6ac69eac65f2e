//! Distinct strings, numbered in the order in which they came.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use unicode_normalization::UnicodeNormalization;

/// Unicode's own line break, which no reader of CSV counts as the end of a line.
pub const LINE_SEPARATOR: char = '\u{2028}';
const BREAKS: [char; 2] = ['\r', LINE_SEPARATOR];

/// A cell without what depends on how it was saved: spaces around it, and its kind of line break.
pub fn tidy(cell: &str) -> Cow<'_, str> {
    match cell.trim() {
        cell if cell.contains(BREAKS) => cell.replace("\r\n", "\n").replace(BREAKS, "\n").into(),
        cell => cell.into(),
    }
}

/// A [`tidy`] word, also without what cannot be seen: which of Unicode's spaces it has, characters
/// of no width, and whether an accent is a character of its own.
pub fn normal(word: &str) -> Cow<'_, str> {
    if word.is_ascii() {
        return tidy(word);
    }
    let is_space =
        |c: char| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{3000}');
    let is_seen = |c: &char| {
        !matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
    };
    let seen = word.chars().filter(is_seen).map(|c| if is_space(c) { ' ' } else { c });
    tidy(&seen.nfc().collect::<String>()).into_owned().into()
}

/// A list of strings in two allocations.
#[derive(Clone, Debug, Default)]
pub struct Words {
    text: String,
    ends: Vec<usize>,
}

impl Words {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, code: usize) -> &str {
        &self.text[code.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[code]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.len()).map(|code| self.get(code))
    }
}

/// Gives each distinct word a code.
#[derive(Default)]
pub struct Dictionary {
    pub words: Words,
    codes: HashTable<u32>,
    hasher: RandomState,
}

impl Dictionary {
    #[inline]
    pub fn code(&mut self, word: &str) -> u32 {
        let Self { words, codes, hasher } = self;
        let hash = hasher.hash_one(word);
        if let Some(&code) = codes.find(hash, |&code| words.get(code as usize) == word) {
            return code;
        }
        let code = words.len() as u32;
        words.text.push_str(word);
        words.ends.push(words.text.len());
        codes.insert_unique(hash, code, |&code| hasher.hash_one(words.get(code as usize)));
        code
    }
}
