//! How a model's columns become its features.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use woodlot_memory::Reserve;
use woodlot_table::{Derived, Encoding, Kind, Missing, NO_INSTANT, Order, unseen_warning};

use crate::error::{exception, value_error};

type Lookup = (BTreeMap<String, usize>, Vec<f64>);

/// The most memory that a byte of their JSON takes once it is parsed.
const PARSED_BYTES: usize = 32;

#[pyclass(frozen, module = "woodlot._core")]
pub struct Encodings {
    pub own: woodlot_table::Encodings,
    /// The features that have had their warning about unseen values.
    warned: Mutex<HashSet<usize>>,
}

impl From<woodlot_table::Encodings> for Encodings {
    fn from(own: woodlot_table::Encodings) -> Self {
        Self { own, warned: Mutex::default() }
    }
}

impl Encodings {
    pub fn from_json(json: &serde_json::Value, features: usize) -> PyResult<Self> {
        woodlot_table::Encodings::from_json(json, features).map(Self::from).map_err(value_error)
    }

    /// Holds back the memory for a copy of them, as JSON too.
    pub fn reserve(&self) -> PyResult<Reserve> {
        let bytes = |encoding: &Encoding| match encoding {
            Encoding::Text(own) => own.values().iter().map(|value| 128 + 4 * value.len()).sum(),
            _ => 64 * encoding.codes().unwrap_or(0),
        };
        // An effect takes less for a category than its name does.
        let all = self.own.sources().map(|column| 1024 + bytes(&self.own.features[column]));
        Reserve::new(all.sum()).map_err(exception)
    }

    /// The warning for those of the `unseen` features that have had none yet.
    pub fn first_warning(&self, unseen: Vec<(usize, String)>) -> Option<String> {
        unseen.first()?;
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        let new = unseen.into_iter().filter_map(|(at, column)| warned.insert(at).then_some(column));
        unseen_warning(&new.collect::<Vec<_>>())
    }
}

#[pymethods]
impl Encodings {
    /// Without `json`, every feature is a number.
    #[new]
    #[pyo3(signature = (features, json = None))]
    fn new(features: usize, json: Option<&str>) -> PyResult<Self> {
        let _reserve = Reserve::new(256 * features + PARSED_BYTES * json.map_or(0, str::len))
            .map_err(exception)?;
        let Some(json) = json else {
            return Ok(woodlot_table::Encodings::numbers(features).into());
        };
        Self::from_json(&serde_json::from_str(json).map_err(value_error)?, features)
    }

    fn __getnewargs__(&self) -> PyResult<(usize, String)> {
        let _reserve = self.reserve()?;
        Ok((self.own.width(), self.own.to_json().to_string()))
    }

    /// Whether they tell no more than that every feature is a number.
    #[getter]
    fn are_plain(&self) -> bool {
        self.own.features.iter().all(|encoding| *encoding == Encoding::NUMBER)
            && self.own.missing == Missing::default()
    }

    #[getter]
    fn has_dates(&self) -> bool {
        self.own.features.iter().any(|own| matches!(own.kind(), Kind::Date | Kind::Time))
    }

    /// The number of the table's columns, whose features come before the derived ones.
    #[getter]
    fn columns(&self) -> usize {
        self.own.features.len()
    }

    /// The number of features.
    #[getter]
    fn width(&self) -> usize {
        self.own.width()
    }

    /// The column that each feature comes from.
    fn sources(&self) -> Vec<usize> {
        self.own.sources().collect()
    }

    /// The name of each feature, from those of the `columns`.
    fn names(&self, columns: Vec<String>) -> Vec<String> {
        self.own.names(&columns)
    }

    /// Whether more of `feature` means more of anything.
    fn is_ordered(&self, feature: usize) -> bool {
        self.own.features.get(feature).is_none_or(Encoding::is_ordered)
    }

    /// The first column for which `other` gives a value other numbers.
    fn first_difference(&self, other: &Self) -> Option<usize> {
        let (own, other) = (&self.own, &other.own);
        let mut derived = (0..own.derived.len().max(other.derived.len()))
            .map(|at| (own.derived.get(at), other.derived.get(at)));
        let columns = own.features.iter().zip(&other.features).position(|(a, b)| !a.agrees_with(b));
        columns.or_else(|| derived.find(|(a, b)| a != b).and_then(|(a, b)| Some(a.or(b)?.column)))
    }

    /// Each feature in which some numbers of an array stand for a missing value, and those numbers.
    fn sentinels(&self) -> Vec<(usize, Vec<f64>)> {
        let given = self.own.missing.numbers();
        let numbers = |encoding: &Encoding| match encoding {
            Encoding::Timestamp { .. } | Encoding::Duration { .. } => vec![NO_INSTANT as f64],
            Encoding::Number { .. } => given.clone(),
            Encoding::Text(own) if own.order() == Order::Numbers => given.clone(),
            _ => Vec::new(),
        };
        self.own.features.iter().map(numbers).enumerate().filter(|own| !own.1.is_empty()).collect()
    }

    /// For a column of text or booleans: the place of each word, and each place's feature.
    fn lookup(&self, column: usize) -> PyResult<Option<Lookup>> {
        let _reserve = self.reserve()?;
        let known = self.own.features.get(column).and_then(|_| self.own.lookup(column));
        Ok(known.map(|own| (own.places, own.features)))
    }

    fn check_exportable(&self, categorical: Vec<u32>, names: Vec<String>) -> PyResult<()> {
        self.own.check_exportable(&categorical, &names).map_err(value_error)
    }

    /// The numbers that stand for a missing value, and the dates that do, in nanoseconds.
    fn missing(&self) -> (Vec<f64>, Vec<i128>) {
        (self.own.missing.numbers(), self.own.missing.dates())
    }

    /// Those of some columns, and the number here of each feature that they give.
    fn select(&self, mut features: Vec<usize>) -> PyResult<(Self, Vec<usize>)> {
        let _reserve = self.reserve()?;
        let mut own = self.own.clone();
        let chosen: Option<_> =
            features.iter().map(|&at| self.own.features.get(at).cloned()).collect();
        own.features = chosen.ok_or_else(|| value_error("there is no such feature"))?;
        own.derived.clear();
        for (derived, feature) in self.own.derived.iter().zip(self.own.features.len()..) {
            if let Some(column) = features.iter().position(|&at| at == derived.column) {
                own.derived.push(Derived { column, rule: derived.rule.clone() });
                features.push(feature);
            }
        }
        Ok((own.into(), features))
    }
}
