//! The settings to try.

use std::collections::HashSet;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::{Error, Result};

/// The most settings in a space. At a second each, three rounds of them take eight hours.
pub const MAX_SETTINGS: usize = 10_000;

/// A grid: some names, each with the values to try.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Space(Vec<(String, Vec<String>)>);

impl Space {
    /// A space with no names yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a name. It must be new, and its values must differ.
    pub fn with(mut self, name: &str, values: impl IntoIterator<Item: ToString>) -> Result<Self> {
        let values = values.into_iter().take(MAX_SETTINGS + 1).map(|value| value.to_string());
        let values: Vec<_> = values.collect();
        let mut seen = HashSet::new();
        let fault = if self.names().any(|other| other == name) {
            format!("{name} is given twice; put all its values in one list")
        } else if values.is_empty() {
            format!("{name} has no values")
        } else if let Some(value) = values.iter().find(|&value| !seen.insert(value)) {
            format!("{name} has the value {value:?} twice")
        } else if self.size() * values.len() > MAX_SETTINGS {
            format!("with {name} there are more than {MAX_SETTINGS} settings; try fewer values")
        } else {
            self.0.push((name.into(), values));
            return Ok(self);
        };
        Err(Error::Invalid(fault))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    fn size(&self) -> usize {
        self.0.iter().map(|(_, values)| values.len()).product()
    }

    /// Every combination, with the last name changing fastest.
    pub(super) fn settings(&self) -> Vec<Setting> {
        let setting = |number: usize| {
            let mut stride = self.size();
            let (values, places) = (self.0.iter())
                .map(|(name, values)| {
                    stride /= values.len();
                    let place = number / stride % values.len();
                    ((name.clone(), values[place].clone()), place)
                })
                .unzip();
            Setting { values, places }
        };
        (0..self.size()).map(setting).collect()
    }
}

/// One value for each name of a [`Space`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    values: Vec<(String, String)>,
    places: Vec<usize>,
}

impl Setting {
    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|&(other, _)| other == name).map(|(_, value)| value)
    }

    /// The names and their values, in the space's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Where each value is in its list, for a caller whose values are not text.
    pub fn places(&self) -> &[usize] {
        &self.places
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(name, value)| format!("{name}={value}")).collect();
        out.pad(&crate::report::plain(&pairs.join(" ")))
    }
}

impl Serialize for Setting {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}
