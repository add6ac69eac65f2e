//! How a model's columns become its features.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use woodlot_memory::Reserve;
use woodlot_table::{Encoding, Kind, Missing, NO_INSTANT, Order, unseen_warning};

use crate::error::{exception, value_error};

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
        Reserve::new(self.own.features.iter().map(|own| 1024 + bytes(own)).sum()).map_err(exception)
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
        Ok((self.own.features.len(), self.own.to_json().to_string()))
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

    /// Whether more of `feature` means more of anything.
    fn is_ordered(&self, feature: usize) -> bool {
        self.own.features.get(feature).is_none_or(Encoding::is_ordered)
    }

    /// The first feature for which `other` gives a value another number.
    fn first_difference(&self, other: &Self) -> Option<usize> {
        self.own
            .features
            .iter()
            .zip(&other.own.features)
            .position(|(own, other)| !own.agrees_with(other))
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

    /// Those of some features.
    fn select(&self, features: Vec<usize>) -> PyResult<Self> {
        let _reserve = self.reserve()?;
        let mut own = self.own.clone();
        let chosen: Option<_> =
            features.iter().map(|&at| self.own.features.get(at).cloned()).collect();
        own.features = chosen.ok_or_else(|| value_error("there is no such feature"))?;
        Ok(own.into())
    }
}
