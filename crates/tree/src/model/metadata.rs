//! What a model keeps besides its trees, and never reads.

use std::any::Any;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::schema::Schema;

/// A trainer's record of how it made a model, such as its parameters.
pub(crate) trait Training: Any + Send + Sync {
    fn to_json(&self) -> serde_json::Result<Box<RawValue>>;

    /// Whether it could have made a model of this `schema`.
    fn suits(&self, schema: &Schema) -> bool;
}

/// What a model's file holds besides its trees. None of it enters the fingerprint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metadata {
    /// The name of each feature, or empty.
    pub feature_names: Vec<String>,
    /// The name of each output, or empty.
    pub output_names: Vec<String>,
    /// For each output, the name of each class, or empty.
    pub class_names: Vec<Vec<String>>,
    /// How a table's columns became features. This crate only keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns: Option<serde_json::Value>,
    /// Named bytes that belong to the caller, except for `quantiles` and `importances`.
    #[serde(skip)]
    pub sections: BTreeMap<String, Vec<u8>>,
}

impl Metadata {
    /// The sections that hold only for the trees that they came with.
    pub(crate) const QUANTILES: &str = "quantiles";
    #[doc(hidden)]
    pub const IMPORTANCES: &str = "importances";

    /// Roughly the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        fn of_json(value: &serde_json::Value) -> usize {
            use serde_json::Value;
            size_of::<Value>()
                + match value {
                    Value::String(text) => 16 + text.len(),
                    Value::Array(items) => items.iter().map(of_json).sum(),
                    Value::Object(fields) => 640 + fields.values().map(of_json).sum::<usize>(),
                    _ => 0,
                }
        }
        let names = self.feature_names.iter().chain(self.class_names.iter().flatten());
        names.map(|name| 40 + name.len()).sum::<usize>()
            + self.columns.as_ref().map_or(0, of_json)
            + self.sections.values().map(Vec::len).sum::<usize>()
    }
}
