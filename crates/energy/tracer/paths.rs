//! Gives a number to each path of nested ranges, such as `train/forward`, in bounded memory. The
//! limits here are higher than the report's.

use std::collections::HashMap;

use crate::outbox::Outbox;
use crate::wire::Message;

/// A deeper range counts as part of its parent.
const MAX_DEPTH: u32 = 32;
/// Past this many, a new range counts as part of its parent, or else as `UNNAMED`.
const MAX_PATHS: usize = 1 << 15;
const UNNAMED: &[u8] = b"(other ranges)";
/// Past this many siblings such as "step 17" and "step 18", the rest are "step #".
const MAX_NUMBERED: u32 = 64;

/// A range's number, which is 0 for none, and how deep it lies.
#[derive(Clone, Copy, Default)]
pub struct Path {
    pub number: u32,
    depth: u32,
}

/// A parent's number, and a name.
type Key = (u32, Vec<u8>);

#[derive(Default)]
pub struct Paths {
    numbers: HashMap<Key, u32>,
    /// How many names there are of each pattern.
    numbered: HashMap<Key, u32>,
}

impl Paths {
    /// The path of `name` within `parent`. The launcher is told of a new one.
    pub fn below(&mut self, parent: Path, name: &[u8], outbox: &mut Outbox) -> Path {
        let (mut key, depth) = ((parent.number, name.to_vec()), parent.depth + 1);
        if let Some(&number) = self.numbers.get(&key) {
            return Path { number, depth };
        }
        let is_full = self.numbers.len() >= MAX_PATHS;
        if depth > MAX_DEPTH || (is_full && depth > 1) {
            return parent;
        }
        let pattern = (parent.number, without_numbers(name));
        if self.numbered.get(&pattern) == Some(&MAX_NUMBERED) {
            key = pattern;
        } else if is_full {
            key.1 = UNNAMED.into();
        } else {
            *self.numbered.entry(pattern).or_default() += 1;
        }
        let next = self.numbers.len() as u32 + 1;
        let number = *self.numbers.entry(key).or_insert_with_key(|(parent, name)| {
            outbox.put(&Message::Range { name, parent: *parent });
            next
        });
        Path { number, depth }
    }
}

fn without_numbers(name: &[u8]) -> Vec<u8> {
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| if run[0].is_ascii_digit() { b'#' } else { run[0] }).collect()
}
