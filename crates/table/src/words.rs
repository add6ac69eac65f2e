//! Distinct strings, numbered in the order in which they came.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A cell without what depends on how it was saved: spaces around it, and its kind of line break.
pub fn tidy(cell: &str) -> Cow<'_, str> {
    match cell.trim() {
        cell if cell.contains('\r') => cell.replace("\r\n", "\n").replace('\r', "\n").into(),
        cell => cell.into(),
    }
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

    pub fn iter(&self) -> impl Iterator<Item = &str> {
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
