//! Data frames, through the code that reads the command's tables.

use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyList;
use woodlot_memory::{Reserve, grow};
use woodlot_table::{
    ByColumn, DateOrder, Decimal, Declared, Features, Field, Frame, NO_INSTANT, Options,
};

use crate::columns::{Values, of_cell};
use crate::encodings::Encodings;
use crate::error::{exception, value_error};
use crate::views::Vector;

/// The most memory for a word on its way from Python, besides its text.
const WORD_BYTES: usize = 96;

/// A choice for a column by name, or with `None` for all others.
type Choices<T> = Vec<(Option<String>, T)>;

/// Reads frames as an estimator's parameters say.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Reader(Options);

/// A frame's rows, its names, its columns, and how many words those have in all.
type Table<'py> = (usize, Vec<PyBackedStr>, Bound<'py, PyList>, usize);

/// Features as Python gets them: the cells, and their remainders if there are any.
pub type Encoded<'py> = (Bound<'py, numpy::PyArray2<f32>>, Option<Remainders>);

fn table_error(error: woodlot_table::Error) -> PyErr {
    if error.is_out_of_memory {
        PyMemoryError::new_err(error.to_string())
    } else {
        value_error(error)
    }
}

fn by_column<T>(
    choices: Choices<String>,
    read: fn(&str) -> Option<T>,
    rule: &str,
) -> PyResult<ByColumn<T>> {
    let read = |(name, choice): (_, String)| {
        Ok((name, read(&choice).ok_or_else(|| value_error(format!("{rule}, not {choice:?}")))?))
    };
    choices.into_iter().map(read).collect()
}

pub fn to_python(py: Python, features: Features) -> PyResult<Encoded> {
    let Features { rows, cells, remainders, reals } = features;
    let is_needed =
        remainders.iter().any(|own| !own.is_empty()) || reals.iter().any(|own| !own.is_empty());
    let cells = Array2::from_shape_vec((rows, remainders.len()).f(), cells).map_err(value_error)?;
    Ok((cells.into_pyarray(py), is_needed.then_some(Remainders { wholes: remainders, reals })))
}

fn with_frame<T>(
    (rows, names, columns, words): Table,
    work: impl FnOnce(Frame) -> PyResult<T>,
) -> PyResult<T> {
    let reserve = Reserve::new(WORD_BYTES * words + 512 * names.len()).map_err(exception)?;
    let columns: Vec<Values> = columns.extract()?;
    let fields = columns
        .iter()
        .zip(&names)
        .map(|(values, name)| values.field(name))
        .collect::<PyResult<_>>()?;
    drop(reserve);
    work(Frame { rows, fields })
}

#[pymethods]
impl Reader {
    #[new]
    fn new(
        na_values: Vec<String>,
        decimal: Choices<String>,
        date_order: Choices<String>,
        first_year: Choices<i32>,
        threads: Option<usize>,
        keeps_float64: bool,
    ) -> PyResult<Self> {
        let mut options = Options::default();
        options.decimal = by_column(decimal, Decimal::named, "decimal is \"point\" or \"comma\"")?;
        let orders = "date_order is \"day-first\", \"month-first\" or \"year-first\"";
        options.date_order = by_column(date_order, DateOrder::named, orders)?;
        if let Some((_, year)) = first_year.iter().find(|own| !(1000..=9900).contains(&own.1)) {
            return Err(value_error(format!(
                "first_year is a year in full, such as 1930, not {year}"
            )));
        }
        options.first_year = first_year.into_iter().collect();
        (options.missing.na, options.threads) = (na_values, threads);
        options.keeps_float64 = keeps_float64;
        Ok(Self(options))
    }

    /// The features of a fit, their encodings, and a warning for each column whose cells may mean
    /// something else. `kinds` override what columns show. In the features `as_least`, a missing
    /// date or time is the least of all.
    fn learn<'py>(
        &self,
        table: Table<'py>,
        kinds: Vec<(usize, String)>,
        known: Option<&Encodings>,
        as_least: Vec<usize>,
    ) -> PyResult<(Encoded<'py>, Encodings, Vec<String>)> {
        let (rows, py, _reserve) =
            (table.0, table.2.py(), known.map(Encodings::reserve).transpose()?);
        let mut table = with_frame(table, |mut frame| {
            for (at, kind) in kinds {
                let unknown = |_| {
                    value_error(format!(
                        "a column's type is \"number\", \"boolean\", \"text\", \"date\" or \"time\", not {kind:?}"
                    ))
                };
                frame.fields[at].kind =
                    Some(serde_json::from_value(kind.as_str().into()).map_err(unknown)?);
            }
            py.detach(|| frame.learn(known.map(|known| &known.own), &self.0)).map_err(table_error)
        })?;
        for feature in as_least {
            let cells = table.features.cells[feature * rows..][..rows].iter_mut();
            cells.filter(|cell| cell.is_nan()).for_each(|cell| *cell = NO_INSTANT as f32);
        }
        let warnings = table.summaries.into_iter().filter_map(|own| own.warning).collect();
        Ok((to_python(py, table.features)?, table.encodings.into(), warnings))
    }

    /// The features for a model, and a warning if a column has its first unseen values.
    fn encode<'py>(
        &self,
        table: Table<'py>,
        encodings: &Encodings,
    ) -> PyResult<(Encoded<'py>, Option<String>)> {
        let py = table.2.py();
        let (features, unseen) = with_frame(table, |frame| {
            py.detach(|| frame.encode(&encodings.own, &self.0)).map_err(table_error)
        })?;
        Ok((to_python(py, features)?, encodings.first_warning(unseen)))
    }

    /// As `encode`, for one row of Python's own values; `None` if a cell is of another type.
    fn encode_row<'py>(
        &self,
        names: Vec<PyBackedStr>,
        cells: Bound<'py, PyList>,
        encodings: &Encodings,
    ) -> PyResult<Option<(Encoded<'py>, Option<String>)>> {
        let _reserve = Reserve::new(512 * names.len()).map_err(exception)?;
        let mut fields = Vec::with_capacity(names.len());
        for (cell, name) in cells.iter().zip(&names) {
            let Some(column) = of_cell(&cell)? else { return Ok(None) };
            fields.push(Field {
                name,
                declared: Declared::Strings,
                kind: None,
                text_size: [1, 0],
                read: Box::new(|| Ok(column)),
            });
        }
        let (features, unseen) =
            Frame { rows: 1, fields }.encode(&encodings.own, &self.0).map_err(table_error)?;
        Ok(Some((to_python(cells.py(), features)?, encodings.first_warning(unseen))))
    }
}

/// For each feature, what rounding to float32 took from it: the remainders and the reals of `Features`.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Remainders {
    pub wholes: Vec<Vec<i64>>,
    pub reals: Vec<Vec<f64>>,
}

pub fn copied<T: Copy>(items: &[T]) -> PyResult<Vec<T>> {
    let mut copy = Vec::new();
    grow(&mut copy, items.len()).map_err(exception)?;
    copy.extend_from_slice(items);
    Ok(copy)
}

#[pymethods]
impl Remainders {
    #[new]
    fn new(
        wholes: Vec<PyReadonlyArray1<i64>>,
        reals: Vec<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        Ok(Self {
            wholes: wholes.iter().map(|own| copied(own.as_slice()?)).collect::<PyResult<_>>()?,
            reals: reals.iter().map(|own| copied(own.as_slice()?)).collect::<PyResult<_>>()?,
        })
    }

    /// A copy of each feature's remainders.
    fn wholes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vector<'py, i64>>> {
        self.wholes.iter().map(|own| Ok(copied(own)?.into_pyarray(py))).collect()
    }

    /// A copy of each feature's reals.
    fn reals<'py>(&self, py: Python<'py>) -> PyResult<Vec<Vector<'py, f64>>> {
        self.reals.iter().map(|own| Ok(copied(own)?.into_pyarray(py))).collect()
    }
}
