//! The distinct words of a column, and the kind of column that they make.

use crate::cell::Notation;
use crate::column::{Text, Use};
use crate::encoding::{Kind, MAX_CATEGORIES};
use crate::faults::{Faults, Problem};
use crate::words::{Dictionary, Words};

/// How many cells speak for a kind.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    pub rows: usize,
    pub words: usize,
}

#[derive(Default)]
pub struct Tally {
    dictionary: Dictionary,
    /// For each word.
    pub uses: Vec<Use>,
    kinds: Vec<Option<Kind>>,
    /// For each kind.
    votes: [Votes; 5],
}

impl Tally {
    pub fn words(&self) -> &Words {
        &self.dictionary.words
    }

    /// Counts `text`, which starts at row `start`, and returns the code of each of its words.
    pub fn add(
        &mut self,
        text: &Text,
        notation: &Notation,
        (faults, start): (&mut Faults, usize),
    ) -> Vec<f64> {
        let uses = text.uses(start);
        let mut each_use = uses.iter();
        let add = |word: &str| {
            let used = each_use.next().copied().unwrap_or_default();
            if self.uses.len() > MAX_CATEGORIES {
                return Err(Problem::TooManyValues);
            }
            let code = self.dictionary.code(word) as usize;
            if code == self.uses.len() {
                self.uses.push(Use { rows: 0, ..used });
                self.kinds.push(notation.kind_of(word));
            }
            if let Some(kind) = self.kinds[code] {
                self.votes[kind as usize].rows += used.rows;
                self.votes[kind as usize].words += usize::from(self.uses[code].rows == 0);
            }
            self.uses[code].rows += used.rows;
            if code < MAX_CATEGORIES { Ok(code as f64) } else { Err(Problem::TooManyValues) }
        };
        faults.read_all(&text.words, &uses, add, 0.0)
    }

    /// The votes for `kind`, and for all others.
    pub fn votes(&self, kind: Kind) -> (Votes, Votes) {
        let own = self.votes[kind as usize];
        let rows = self.votes.iter().map(|votes| votes.rows).sum::<usize>() - own.rows;
        let words = self.votes.iter().map(|votes| votes.words).sum::<usize>() - own.words;
        (own, Votes { rows, words })
    }

    /// Numbers, dates or times make the column theirs with half of its cells or half of its distinct
    /// values. The rest are then faults, so that stray words cannot turn it into text.
    pub fn verdict(&self) -> Kind {
        let wins = |&kind: &Kind| {
            let (own, others) = self.votes(kind);
            own.rows >= others.rows || own.words >= others.words
        };
        match [Kind::Number, Kind::Date, Kind::Time].into_iter().find(wins) {
            Some(kind) => kind,
            None if self.votes(Kind::Boolean).1.rows == 0 => Kind::Boolean,
            None => Kind::Text,
        }
    }
}
