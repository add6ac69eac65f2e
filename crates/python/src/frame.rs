//! Data frames, through the code that reads the command's tables.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use woodlot_table::{Column, Encoding, Kind, Missing, Options, Unit};

use crate::error::value_error;
use crate::jobs::Vector;

/// How a model's columns become its features.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Encodings(woodlot_table::Encodings);

impl Encodings {
    pub fn from_json(json: &serde_json::Value, features: usize) -> PyResult<Self> {
        woodlot_table::Encodings::from_json(json, features).map(Self).map_err(value_error)
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.0.to_json()
    }
}

#[pymethods]
impl Encodings {
    /// Without `json`, every feature is a number.
    #[new]
    #[pyo3(signature = (features, json = None))]
    fn new(features: usize, json: Option<&str>) -> PyResult<Self> {
        let Some(json) = json else { return Ok(Self(woodlot_table::Encodings::numbers(features))) };
        Self::from_json(&serde_json::from_str(json).map_err(value_error)?, features)
    }

    fn __getnewargs__(&self) -> (usize, String) {
        (self.0.features.len(), self.to_json().to_string())
    }

    /// Whether every column of numbers is its own feature.
    #[getter]
    fn keeps_numbers(&self) -> bool {
        self.0.features.iter().all(|encoding| *encoding == Encoding::Number)
            && self.0.missing == Missing::default()
    }

    /// Whether `feature` is a code or a rank, and not its column's own value.
    fn is_coded(&self, feature: usize) -> bool {
        !matches!(self.0.features.get(feature), None | Some(Encoding::Number | Encoding::Boolean))
    }

    /// Whether more of `feature` means more of anything.
    fn is_ordered(&self, feature: usize) -> bool {
        self.0.features.get(feature).is_none_or(Encoding::is_ordered)
    }
}

/// Gathers columns, and is empty again once it has given their features, row after row.
#[pyclass(module = "woodlot._core")]
pub struct Frame {
    frame: woodlot_table::Frame,
    options: Options,
}

#[pymethods]
impl Frame {
    #[new]
    fn new(threads: Option<usize>) -> Self {
        let mut options = Options::default();
        options.threads = threads;
        Self { frame: woodlot_table::Frame::default(), options }
    }

    fn add_numbers(&mut self, name: &str, values: PyReadonlyArray1<f64>) -> PyResult<()> {
        let (py, values) = (values.py(), values.as_slice()?);
        self.push(py, name, None, || Ok(Column::numbers(values.to_vec())))
    }

    /// Each row has its place among `words`, or a negative one if it is missing. Unless the words
    /// `are_categories`, they may turn out to spell numbers, booleans, dates or times.
    fn add_text(
        &mut self,
        name: &str,
        words: Vec<PyBackedStr>,
        places: PyReadonlyArray1<i64>,
        are_categories: bool,
    ) -> PyResult<()> {
        let (py, places) = (places.py(), places.as_slice()?);
        let column = || Column::text(&words, places.iter().map(|&place| place.try_into().ok()));
        self.push(py, name, are_categories.then_some(Kind::Text), column)
    }

    /// `counts` are those of NumPy's `datetime64` in `unit`, or of times since midnight.
    fn add_instants(
        &mut self,
        name: &str,
        counts: PyReadonlyArray1<i64>,
        unit: &str,
        are_times: bool,
    ) -> PyResult<()> {
        const NOT_A_TIME: i64 = i64::MIN;
        let unit = match unit {
            "D" => Unit::Day,
            "s" => Unit::Second,
            "ms" => Unit::Millisecond,
            "us" => Unit::Microsecond,
            "ns" => Unit::Nanosecond,
            _ => return Err(value_error(format!("column {name:?} has the unknown unit {unit:?}"))),
        };
        let (py, counts) = (counts.py(), counts.as_slice()?);
        let counts = counts.iter().map(|&count| (count != NOT_A_TIME).then_some(count));
        self.push(py, name, None, || {
            Ok(if are_times { Column::times(counts, unit) } else { Column::dates(counts, unit) })
        })
    }

    /// Also gives a warning for each column whose cells may mean something else.
    fn learn<'py>(
        &mut self,
        py: Python<'py>,
    ) -> PyResult<(Vector<'py, f32>, Encodings, Vec<String>)> {
        let frame = std::mem::take(&mut self.frame);
        let table = py.detach(|| frame.learn(&self.options)).map_err(value_error)?;
        let warnings = table.features.into_iter().filter_map(|own| own.warning).collect();
        Ok((table.cells.into_pyarray(py), Encodings(table.encodings), warnings))
    }

    /// Also gives the warning about values that were not seen in training.
    fn encode<'py>(
        &mut self,
        py: Python<'py>,
        encodings: &Encodings,
    ) -> PyResult<(Vector<'py, f32>, Option<String>)> {
        let frame = std::mem::take(&mut self.frame);
        let (cells, warning) =
            py.detach(|| frame.encode(&encodings.0, &self.options)).map_err(value_error)?;
        Ok((cells.into_pyarray(py), warning))
    }
}

impl Frame {
    fn push(
        &mut self,
        py: Python,
        name: &str,
        kind: Option<Kind>,
        column: impl Send + FnOnce() -> woodlot_table::Result<Column>,
    ) -> PyResult<()> {
        py.detach(|| self.frame.push(name, column()?, kind)).map_err(value_error)
    }
}
