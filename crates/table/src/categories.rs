//! The categories of a text column, and the look-up of another table's words among them.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::cell::date::{USUAL_FIRST_YEAR, date, time};
use crate::cell::number::{any_number, plain_number};
use crate::cell::{boolean, truth};
use crate::faults::Problem;
use crate::features::{Cell, LARGE};
use crate::kind::MAX_CATEGORIES;
use crate::numbers::Number;
use crate::words::normal;

/// What orders a column's categories, and so gives each its feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Their code points. The feature is the place among them.
    #[default]
    Letters,
    /// The order that their source declared. The feature is the place among them.
    Declared,
    /// Each spells a number, and that is its feature.
    Numbers,
    /// The target's mean in their rows. The feature is the place among them.
    Target,
}

/// The values of a column of text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Categories {
    values: Vec<String>,
    #[serde(default, skip_serializing_if = "is_by_letters")]
    order: Order,
    /// The rest is worked out on first use.
    #[serde(skip)]
    sorted: OnceLock<Vec<u32>>,
    #[serde(skip)]
    numbers: OnceLock<Vec<Number>>,
    /// The codes, in the order of those numbers.
    #[serde(skip)]
    rising: OnceLock<Vec<u32>>,
    /// The code for each meaning, or `None` if several values have it.
    #[serde(skip)]
    meanings: OnceLock<HashMap<Meaning, Option<u32>>>,
}

fn is_by_letters(order: &Order) -> bool {
    *order == Order::Letters
}

impl PartialEq for Categories {
    fn eq(&self, other: &Self) -> bool {
        (&self.values, self.order) == (&other.values, other.order)
    }
}

/// What a word stands for, whichever way it is spelled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Meaning {
    Text(String),
    Number(u64, i32),
    Boolean(bool),
    Date(i128),
    Time(i128),
}

impl Meaning {
    fn of(word: &str) -> Option<Self> {
        if let Some(Number { value, lost }) = any_number(word) {
            return Some(Self::Number((value + 0.0).to_bits(), lost));
        }
        let date = || date(word, USUAL_FIRST_YEAR)?.under(None).map(Self::Date);
        let is_boolean = word.eq_ignore_ascii_case("true") || word.eq_ignore_ascii_case("false");
        let boolean = boolean(word).filter(|_| is_boolean).map(Self::Boolean);
        boolean.or_else(date).or_else(|| time(word).map(Self::Time))
    }
}

/// Fills `cell` outside its lock, which a fork could otherwise leave held.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let made = make();
        cell.get_or_init(|| made)
    })
}

impl Categories {
    /// Unless their order is declared, `values` are sorted, and may repeat.
    pub(crate) fn new(mut values: Vec<String>, order: Order) -> Self {
        if order != Order::Declared {
            values.sort_unstable();
            values.dedup();
        }
        Self { values, order, ..Self::default() }
    }

    /// For subset splits, from `values` that all spell numbers. Those splits tell only float32 values
    /// apart, so long ids get codes.
    pub(crate) fn of_numbers(values: Vec<String>) -> Self {
        let own = Self::new(values, Order::Numbers);
        let numbers = || (0..own.values.len()).map(|code| own.feature(code).value);
        let are_ids = numbers().any(|value| value.abs() >= LARGE)
            && numbers().all(|value| value.fract() == 0.0);
        if are_ids { Self { order: Order::Declared, ..own.reordered(own.rising()) } } else { own }
    }

    /// The values of these `codes`, which the target put in that order.
    pub fn reordered(&self, codes: &[u32]) -> Self {
        let values = codes.iter().map(|&code| self.value(code).into()).collect();
        Self { values, order: Order::Target, ..Self::default() }
    }

    /// In the order that was declared or that the target gave, or else in that of their code points.
    pub fn values(&self) -> &[String] {
        &self.values
    }

    /// What gives each its feature.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Whether a greater feature means more of something. By their letters, no and yes happen to.
    pub(crate) fn is_ordered(&self) -> bool {
        match &self.values[..] {
            _ if matches!(self.order, Order::Declared | Order::Numbers) => true,
            [no, yes] => truth(no) == Some(0.0) && truth(yes) == Some(1.0),
            values => values.len() < 2,
        }
    }

    pub(crate) fn is_sound(&self) -> bool {
        let rises = match self.order {
            Order::Declared | Order::Target => {
                self.sorted().is_sorted_by(|&a, &b| self.value(a) < self.value(b))
            }
            _ => self.values.is_sorted_by(|a, b| a < b),
        };
        let is_number = |value: &String| plain_number(value).is_some();
        rises
            && self.values.len() <= MAX_CATEGORIES
            && (self.order != Order::Numbers || self.values.iter().all(is_number))
    }

    fn value(&self, code: u32) -> &str {
        &self.values[code as usize]
    }

    fn sorted(&self) -> &[u32] {
        cached::<Vec<u32>>(&self.sorted, || {
            let mut codes: Vec<u32> = (0..self.values.len() as u32).collect();
            codes.sort_unstable_by_key(|&code| self.value(code));
            codes
        })
    }

    fn exact(&self, word: &str) -> Option<usize> {
        if matches!(self.order, Order::Letters | Order::Numbers) {
            return self.values.binary_search_by(|value| value.as_str().cmp(word)).ok();
        }
        let sorted = self.sorted();
        sorted
            .binary_search_by(|&code| self.value(code).cmp(word))
            .ok()
            .map(|at| sorted[at] as usize)
    }

    fn by_meaning(&self, meaning: &Meaning) -> Option<Option<usize>> {
        let meanings = cached(&self.meanings, || {
            let mut codes = HashMap::new();
            for (value, code) in self.values.iter().zip(0..) {
                let plain = normal(value);
                let text = (plain != *value).then(|| Meaning::Text(plain.to_string()));
                for meaning in text.into_iter().chain(Meaning::of(&plain)) {
                    codes.entry(meaning).and_modify(|known| *known = None).or_insert(Some(code));
                }
            }
            codes
        });
        meanings.get(meaning).map(|code| code.map(|code| code as usize))
    }

    /// The place of the value that is spelled as `word`, but for what cannot be seen.
    pub(crate) fn find(&self, word: &str) -> Option<usize> {
        self.exact(word).or_else(|| {
            let word = normal(word);
            self.exact(&word).or_else(|| self.by_meaning(&Meaning::Text(word.into())).flatten())
        })
    }

    /// The place of the value that spells the same number, boolean, date or time as `word`.
    pub(crate) fn find_meaning(&self, word: &str) -> Result<Option<usize>, Problem> {
        let found = Meaning::of(word.trim()).and_then(|meaning| self.by_meaning(&meaning));
        found.map(|code| code.ok_or(Problem::AmbiguousNumber)).transpose()
    }

    fn rising(&self) -> &[u32] {
        cached::<Vec<u32>>(&self.rising, || {
            let mut codes: Vec<u32> = (0..self.values.len() as u32).collect();
            codes.sort_by(|&a, &b| {
                let [a, b] = [a, b].map(|code| self.feature(code as usize));
                (a.value.is_nan().cmp(&b.value.is_nan()))
                    .then(a.value.total_cmp(&b.value))
                    .then(a.lost.cmp(&b.lost))
            });
            codes
        })
    }

    /// The place of the value whose feature is `cell`.
    pub(crate) fn place(&self, cell: Cell) -> Option<usize> {
        if self.order != Order::Numbers {
            return (cell.rounded >= 0.0)
                .then_some(cell.rounded as usize)
                .filter(|&at| at < self.values.len());
        }
        let (rising, number) = (self.rising(), |code: u32| self.feature(code as usize));
        let first = rising.partition_point(|&code| (number(code).value as f32) < cell.rounded);
        let alike = &rising[first..];
        let alike =
            &alike[..alike.partition_point(|&code| number(code).value as f32 == cell.rounded)];
        // Only whole numbers share a float32, and only they keep a remainder.
        let at = match alike {
            [only] if number(*only).value.fract() != 0.0 || cell.remainder == 0 => 0,
            _ => alike
                .binary_search_by_key(&cell.whole(), |&code| number(code).nearest_whole())
                .ok()?,
        };
        Some(alike[at] as usize)
    }

    /// The feature of the value at this place.
    pub(crate) fn feature(&self, code: usize) -> Number {
        match self.order {
            Order::Numbers => cached(&self.numbers, || distinct_numbers(&self.values))[code],
            _ => (code as f64).into(),
        }
    }
}

/// The number that each of `values` spells. Where that would merge two, as it would `1` and `01`,
/// the longer spelling gets the next number that a feature can hold.
fn distinct_numbers(values: &[String]) -> Vec<Number> {
    let read = |value: &String| plain_number(value).unwrap_or(Number::MISSING);
    let mut numbers: Vec<Number> = values.iter().map(read).collect();
    let mut rising: Vec<usize> =
        (0..values.len()).filter(|&at| !numbers[at].value.is_nan()).collect();
    let key = |at: usize| (numbers[at].value + 0.0, numbers[at].lost, values[at].len(), at);
    rising.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));

    let is_kept_whole = |number: Number| number.value.fract() == 0.0 && number.value.abs() < 9e18;
    let is_small_twin =
        |two: &[usize]| numbers[two[0]] == numbers[two[1]] && numbers[two[0]].value.abs() < LARGE;
    let are_whole = rising.iter().all(|&at| is_kept_whole(numbers[at]))
        && !rising.windows(2).any(is_small_twin);
    for two in rising.windows(2) {
        let [before, own] = [numbers[two[0]], numbers[two[1]]];
        if are_whole {
            numbers[two[1]] = Number::whole(own.nearest_whole().max(before.nearest_whole() + 1));
        } else if own.value as f32 <= before.value as f32 {
            numbers[two[1]] = f64::from((before.value as f32).next_up().min(f32::MAX)).into();
        }
    }
    numbers
}
