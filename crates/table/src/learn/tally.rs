//! The distinct words of a column, and the kind of column that they make.

use crate::cell::Notation;
use crate::cell::amount::Amount;
use crate::cell::number::is_digits;
use crate::column::Occurrences;
use crate::faults::Problem;
use crate::kind::{Kind, MAX_CATEGORIES};
use crate::words::{Dictionary, Words};

/// Fewer values such as `12 kg` are told apart in a few splits, whatever their order.
pub const FEWEST_AMOUNTS: usize = 8;

/// Numbers of this many digits are codes, if a single code stands among them.
const CODE_DIGITS: usize = 5;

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
    pub occurrences: Vec<Occurrences>,
    kinds: Vec<Option<Kind>>,
    /// For each kind.
    votes: [Votes; 5],
}

impl Tally {
    pub fn words(&self) -> &Words {
        &self.dictionary.words
    }

    /// Counts a word, and returns its code.
    pub fn add(
        &mut self,
        word: &str,
        used: Occurrences,
        notation: &Notation,
    ) -> Result<usize, Problem> {
        if self.occurrences.len() > MAX_CATEGORIES {
            return Err(Problem::TooManyValues);
        }
        let code = self.dictionary.code(word) as usize;
        let is_new = code == self.occurrences.len();
        if is_new {
            self.occurrences.push(Occurrences { rows: 0, ..used });
            self.kinds.push(notation.kind_of(word));
        }
        if let Some(kind) = self.kinds[code] {
            self.add_votes(kind, Votes { rows: used.rows, words: is_new.into() });
        }
        self.occurrences[code].rows += used.rows;
        if code < MAX_CATEGORIES { Ok(code) } else { Err(Problem::TooManyValues) }
    }

    pub fn add_votes(&mut self, kind: Kind, more: Votes) {
        self.votes[kind as usize].rows += more.rows;
        self.votes[kind as usize].words += more.words;
    }

    /// The votes for `kind`, and for all others.
    pub fn votes(&self, kind: Kind) -> (Votes, Votes) {
        let own = self.votes[kind as usize];
        let rows = self.votes.iter().map(|votes| votes.rows).sum::<usize>() - own.rows;
        let words = self.votes.iter().map(|votes| votes.words).sum::<usize>() - own.words;
        (own, Votes { rows, words })
    }

    /// The words that speak for a kind, each with that kind and its use.
    fn voters(&self) -> impl Iterator<Item = (&str, Kind, Occurrences)> + Clone {
        let all = self.words().iter().zip(&self.kinds).zip(&self.occurrences);
        all.filter_map(|((word, kind), &used)| Some((word.trim(), (*kind)?, used)))
    }

    /// Numbers, dates or times make the column theirs with half of its cells or half of its distinct
    /// values. The rest are then faults, so that stray words cannot turn it into text.
    pub fn verdict(&self) -> Kind {
        let wins = |&kind: &Kind| {
            let (own, others) = self.votes(kind);
            own.rows >= others.rows || own.words >= others.words
        };
        match [Kind::Number, Kind::Date, Kind::Time].into_iter().find(wins) {
            _ if self.unit().is_some() => Kind::Number,
            Some(Kind::Number) if self.are_codes() => Kind::Text,
            Some(Kind::Date) if self.are_seasons() => Kind::Text,
            Some(kind) => kind,
            None if self.votes(Kind::Boolean).1.rows == 0 => Kind::Boolean,
            None => Kind::Text,
        }
    }

    /// The word that follows every number, as `kg` does in `12 kg`.
    pub fn unit(&self) -> Option<&str> {
        let mut units =
            self.voters().filter(|own| own.1 != Kind::Number).map(|own| Amount::of(own.0).unit);
        let unit = units.next().filter(|unit| !unit.is_empty())?;
        (self.votes(Kind::Number).1.words >= FEWEST_AMOUNTS && units.all(|own| own == unit))
            .then_some(unit)
    }

    /// Whether it holds pairs of years, such as 2011-12 and 2012-13, some of which look like months.
    fn are_seasons(&self) -> bool {
        let years = |word: &str| {
            let (first, second) = word.split_once('-')?;
            first.parse::<u32>().ok().zip(second.parse::<u8>().ok().map(u32::from))
        };
        self.votes(Kind::Date).1.words > 0
            && self.voters().all(|own| years(own.0).is_some_and(|(a, b)| a % 100 == (b + 99) % 100))
    }

    /// Whether its numbers are codes that happen to have no letters, as 113803 is beside `PC 17599`.
    pub fn are_codes(&self) -> bool {
        let (numbers, strays) = self.votes(Kind::Number);
        let of_numbers =
            |wanted: bool| self.voters().filter(move |own| (own.1 == Kind::Number) == wanted);
        if strays.words == 0 || !of_numbers(true).all(|own| is_digits(own.0)) {
            return false;
        }
        // A few small counts may end in `3+`, and a postcode may be a long one, as 02134-1234 is.
        let have_digits =
            |digits: fn(usize) -> bool| of_numbers(true).all(|own| digits(own.0.len()));
        let may_have_ranges = numbers.words <= FEWEST_AMOUNTS && have_digits(|count| count <= 2)
            || have_digits(|count| count == CODE_DIGITS)
                && of_numbers(false).all(|own| own.0.len() == "02134-1234".len());
        if may_have_ranges && of_numbers(false).all(|own| is_range(own.0)) {
            return true;
        }
        let codes: Vec<Occurrences> =
            of_numbers(false).filter(|own| is_code(own.0)).map(|own| own.2).collect();
        let long = of_numbers(true).filter(|own| own.0.len() >= CODE_DIGITS).count();
        // One odd cell among counts or years is more likely a slip.
        let is_common = |code: &Occurrences| code.first > 0 && 20 * code.rows >= numbers.rows;
        2 * codes.len() >= strays.words
            && (codes.len() > 1 || 2 * long >= numbers.words || is_common(&codes[0]))
    }
}

/// Letters and digits, as in `PC 17599`, `85123A` or `ab123`, but not `ca. 1990` or `12 kg`.
fn is_code(word: &str) -> bool {
    let is_one_word = word.starts_with(char::is_alphabetic) && !word.contains(' ');
    word.matches(|c: char| c.is_ascii_digit()).count() >= 2
        && word.contains(char::is_alphabetic)
        && (is_one_word || !word.contains(char::is_lowercase))
}

/// As in `3+`, `<1` or `2-5`.
fn is_range(word: &str) -> bool {
    let end = word.strip_suffix('+').or_else(|| word.strip_prefix(['<', '>']));
    end.is_some_and(is_digits)
        || word.split_once('-').is_some_and(|(low, high)| is_digits(low) && is_digits(high))
}
