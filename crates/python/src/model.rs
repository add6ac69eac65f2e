//! A fitted model, and what can be read from it without any rows.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};
use woodlot_memory::Reserve;
use woodlot_tree::Metadata;

use crate::encodings::Encodings;
use crate::error::{exception, value_error};
use crate::views::Vector;

/// Pickles name this class and pass it the bytes of a model file, so both must stay as they are.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Model(pub woodlot_tree::Model);

/// As `PyBytes::new`, but a lack of memory is an error.
pub fn bytes_of<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |room| {
        room.copy_from_slice(bytes);
        Ok(())
    })
}

impl Model {
    /// Holds back the memory for working on `trees` at once, and for a copy of the metadata.
    fn reserve(&self, trees: usize) -> PyResult<Reserve> {
        self.0.reserve(trees).map_err(exception)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, data: &[u8]) -> PyResult<Self> {
        py.detach(|| woodlot_tree::Model::from_bytes(data)).map(Self).map_err(exception)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        let bytes = py.detach(|| self.0.to_bytes()).map_err(exception)?;
        Ok((py.get_type::<Self>(), (bytes_of(py, &bytes)?,)))
    }

    /// A model never changes, so a copy can be the model itself.
    fn __deepcopy__(this: Py<Self>, _memo: Py<PyAny>) -> Py<Self> {
        this
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| woodlot_tree::Model::load(path)).map(Self).map_err(exception)
    }

    /// Saves it under new `names`. Each of `sections` is replaced, or removed if it is `None`.
    fn save(
        &self,
        py: Python,
        path: PathBuf,
        names: &str,
        sections: Vec<(String, Option<Bound<PyBytes>>)>,
    ) -> PyResult<()> {
        let given = sections.iter().flat_map(|own| &own.1).map(|own| own.as_bytes().len());
        let _reserves = (
            self.reserve(0)?,
            Reserve::new(32 * names.len() + given.sum::<usize>()).map_err(exception)?,
        );
        let mut model = self.0.clone();
        let names: Metadata = serde_json::from_str(names).map_err(value_error)?;
        let mut kept = std::mem::replace(&mut model.metadata, names).sections;
        for (name, bytes) in sections {
            match bytes {
                Some(bytes) => kept.insert(name, bytes.as_bytes().to_vec()),
                None => kept.remove(&name),
            };
        }
        model.metadata.sections = kept;
        py.detach(|| model.save(path)).map_err(exception)
    }

    /// Reads and checks them at each call.
    fn encodings(&self, py: Python) -> PyResult<Option<Encodings>> {
        let _reserve = self.reserve(0)?;
        let read = |json| Encodings::from_json(json, self.0.features());
        py.detach(|| self.0.metadata.columns.as_ref().map(read).transpose())
    }

    /// The same trees, with what is known of their table's columns.
    fn with_columns(&self, encodings: Option<&Encodings>, targets: Vec<String>) -> PyResult<Self> {
        let _reserves = (self.reserve(0)?, encodings.map(Encodings::reserve).transpose()?);
        let mut model = self.0.clone();
        model.metadata.columns = encodings.map(|encodings| encodings.own.to_json());
        model.metadata.output_names = targets;
        Ok(Self(model))
    }

    #[getter]
    fn has_encodings(&self) -> bool {
        self.0.metadata.columns.is_some()
    }

    /// Whether a split parts two whole numbers that float32 merges.
    #[getter]
    fn is_wide(&self) -> bool {
        !self.0.wide_features().is_empty()
    }

    #[getter]
    fn has_subsets(&self) -> bool {
        self.0.has_subsets()
    }

    fn section<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Option<Bound<'py, PyBytes>>> {
        self.0.metadata.sections.get(name).map(|bytes| bytes_of(py, bytes)).transpose()
    }

    #[getter]
    fn names(&self) -> PyResult<String> {
        let _reserve = self.reserve(0)?;
        serde_json::to_string(&self.0.metadata).map_err(value_error)
    }

    #[getter]
    fn params(&self) -> PyResult<String> {
        serde_json::to_string(self.0.params()).map_err(value_error)
    }

    #[getter]
    fn boost_params(&self) -> PyResult<Option<String>> {
        self.0.boost_params().map(serde_json::to_string).transpose().map_err(value_error)
    }

    /// A booster's losses on the training, the validation and the out-of-bag rows.
    fn history<'py>(&self, py: Python<'py>) -> [Vector<'py, f64>; 3] {
        let history = self.0.history().cloned().unwrap_or_default();
        [history.training, history.validation, history.out_of_bag].map(|own| own.into_pyarray(py))
    }

    #[getter]
    fn baseline(&self) -> &[f64] {
        self.0.baseline()
    }

    #[getter]
    fn rounds(&self) -> usize {
        self.0.rounds()
    }

    fn with_rounds(&self, start: usize, end: usize) -> PyResult<Self> {
        self.0.with_rounds(start..end).map(Self).map_err(exception)
    }

    fn without_link(&self) -> PyResult<Self> {
        self.0.without_link().map(Self).map_err(exception)
    }

    fn unshrunk_tree(&self, index: usize, rate: f64) -> PyResult<Self> {
        self.0.unshrunk_tree(index, rate).map(Self).map_err(exception)
    }

    fn predict_from_scores<'py>(
        &self,
        scores: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Vector<'py, f64>> {
        let values = self.0.predict_from_scores(scores.as_slice()?).map_err(exception)?;
        Ok(values.into_pyarray(scores.py()))
    }

    #[getter]
    fn features(&self) -> usize {
        self.0.features()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    #[getter]
    fn classes(&self) -> &[u32] {
        self.0.classes()
    }

    #[getter]
    fn trees(&self) -> usize {
        self.0.trees()
    }

    #[getter]
    fn nodes(&self) -> usize {
        self.0.nodes()
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    #[getter]
    fn seeds(&self) -> Vec<u64> {
        self.0.seeds()
    }

    fn tree(&self, index: usize) -> PyResult<Self> {
        self.0.tree(index).map(Self).map_err(exception)
    }

    fn with_trees_of(&self, parts: Vec<Bound<Self>>) -> PyResult<Self> {
        let _reserve = self.reserve(0)?;
        let parts: Vec<_> = parts.iter().map(|part| &part.get().0).collect();
        self.0.with_trees_of(&parts).map(Self).map_err(exception)
    }

    fn fingerprint(&self, py: Python) -> PyResult<String> {
        let _reserve = self.reserve(usize::MAX)?;
        Ok(py.detach(|| self.0.fingerprint()))
    }

    fn feature_importances<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f64>> {
        let _reserve = self.reserve(usize::MAX)?;
        Ok(py.detach(|| self.0.feature_importances()).into_pyarray(py))
    }

    /// The columns of the first tree's `TreeTable`, by name.
    fn tree_table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let table = py.detach(|| self.0.tree_table(0)).map_err(exception)?;
        let columns = PyDict::new(py);
        macro_rules! copy {
            ($($name:ident)+) => {
                $(columns.set_item(stringify!($name), table.$name.into_pyarray(py))?;)+
            };
        }
        copy!(left right feature threshold missing_left impurity rows weight values);
        let exact = table.whole_thresholds.into_keys().chain(table.fine_splits);
        columns.set_item("exact_splits", Vec::from_iter(exact))?;
        columns.set_item("subsets", table.subsets)?;
        columns.set_item("depth", table.depth)?;
        Ok(columns)
    }

    /// The first tree's alphas and impurities.
    fn pruning_path<'py>(&self, py: Python<'py>) -> PyResult<[Vector<'py, f64>; 2]> {
        let path = py.detach(|| self.0.pruning_path(0)).map_err(exception)?;
        Ok([path.alphas, path.impurities].map(|column| column.into_pyarray(py)))
    }
}
