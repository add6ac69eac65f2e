//! A data frame's columns, in the forms that python/woodlot/_columns.py gives them.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString, PyTuple};
use woodlot_table::{Column, Declared, Field, NO_INSTANT, Unit};
use woodlot_tree::Dtype;

use crate::dtype::CellType;
use crate::error::value_error;
use crate::views::address_of;

/// A NumPy array of one dimension, which is read without the GIL.
pub struct Items {
    _array: Py<PyUntypedArray>,
    address: usize,
    stride: isize,
    length: usize,
    dtype: Dtype,
}

impl FromPyObject<'_, '_> for Items {
    type Error = PyErr;

    fn extract(array: Borrowed<PyAny>) -> PyResult<Self> {
        let array = array.cast::<PyUntypedArray>()?.to_owned();
        let (&[length], &[stride]) = (array.shape(), array.strides()) else {
            return Err(value_error("a column has one dimension"));
        };
        let (address, dtype) = (address_of(&array), CellType::of_numpy(&array)?.core);
        Ok(Self { _array: array.unbind(), address, stride, length, dtype })
    }
}

/// Runs `$body` with `$items` as an iterator over the items, if their type is among those listed.
macro_rules! with_items {
    ($own:expr, [$($dtype:ident: $type:ty),+], |$items:ident| $body:expr, $otherwise:expr) => {
        match $own.dtype {
            $(Dtype::$dtype => {
                // SAFETY: the array is alive, and holds this many items of this type at this
                // stride. As with any call that releases the GIL, no thread may write to it meanwhile.
                let read = |at: usize| unsafe { ($own.address.wrapping_add_signed(at as isize * $own.stride) as *const $type).read_unaligned() };
                let $items = (0..$own.length).map(read);
                $body
            })+
            _ => $otherwise,
        }
    };
}

impl Items {
    #[allow(clippy::useless_conversion, reason = "one conversion serves every type")]
    fn wholes(&self) -> Vec<i64> {
        with_items!(self, [U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, I64: i64], |items| items.map(i64::from).collect(), Vec::new())
    }

    /// `missing` has a flag for each item, or none.
    #[allow(clippy::useless_conversion, reason = "one conversion serves every type")]
    fn numbers(&self, missing: &[i64]) -> Column {
        let is_there = |at: usize| missing.get(at).is_none_or(|&flag| flag == 0);
        let floats = |mut values: Vec<f64>| {
            values
                .iter_mut()
                .zip(missing)
                .filter(|own| *own.1 != 0)
                .for_each(|own| *own.0 = f64::NAN);
            Column::numbers(values)
        };
        let narrow = || with_items!(self, [F32: f32, F64: f64, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32], |items| items.map(f64::from).collect(), Vec::new());
        with_items!(self, [I64: i64, U64: u64], |items| Column::wholes(items.enumerate().map(|(at, own)| is_there(at).then_some(own.into()))), floats(narrow()))
    }
}

#[derive(FromPyObject)]
pub enum Values {
    Numbers {
        values: Items,
        missing: Option<Items>,
    },
    /// Each row has its place among `words`, or a negative one if it is missing.
    Text {
        words: Vec<PyBackedStr>,
        places: Items,
        declared: PyBackedStr,
    },
    Instants {
        counts: Items,
        unit: PyBackedStr,
        are_times: bool,
    },
}

fn unit_named(name: &str) -> PyResult<Unit> {
    serde_json::from_value(name.into()).map_err(value_error)
}

fn instants(counts: Vec<i64>, unit: Unit, are_times: bool) -> Column {
    if are_times { Column::times(counts, unit) } else { Column::dates(counts, unit) }
}

impl Values {
    pub fn field<'a>(&'a self, name: &'a str) -> PyResult<Field<'a>> {
        let (mut declared, mut text_size) = (Declared::Strings, [0; 2]);
        let read: Box<dyn FnOnce() -> _ + Send> = match self {
            Self::Numbers { values, missing } => Box::new(|| {
                Ok(values.numbers(&missing.as_ref().map_or_else(Vec::new, Items::wholes)))
            }),
            Self::Text { words, places, declared: said } => {
                text_size = [words.len(), words.iter().map(|word| word.len()).sum()];
                declared = match &**said {
                    "levels" => Declared::Levels(words.iter().map(ToString::to_string).collect()),
                    "categories" => Declared::Categories,
                    _ => declared,
                };
                Box::new(|| {
                    Column::text(
                        words,
                        places.wholes().into_iter().map(|place| place.try_into().ok()),
                    )
                })
            }
            Self::Instants { counts, unit, are_times } => {
                let unit = unit_named(unit)?;
                Box::new(move || Ok(instants(counts.wholes(), unit, *are_times)))
            }
        };
        Ok(Field { name, declared, kind: None, text_size, read })
    }
}

/// A column of one `cell`, if that is `None`, a plain number, boolean or string, or a date or a time
/// as its count, its unit and whether it is a time.
pub fn of_cell(cell: &Bound<PyAny>) -> PyResult<Option<Column>> {
    Ok(Some(if let Ok(number) = cell.cast::<PyFloat>() {
        Column::numbers(vec![number.value()])
    } else if let Ok(word) = cell.cast::<PyString>() {
        Column::text(&[word.to_cow()?], [Some(0)]).map_err(value_error)?
    } else if let Ok(truth) = cell.cast::<PyBool>() {
        Column::booleans([Some(truth.is_true())])
    } else if let Some(whole) = cell.cast::<PyInt>().ok().and_then(|own| own.extract::<i64>().ok())
    {
        Column::wholes([Some(whole.into())])
    } else if cell.is_none() {
        Column::numbers(vec![f64::NAN])
    } else if let Some((count, unit, is_time)) = cell
        .cast::<PyTuple>()
        .ok()
        .and_then(|own| own.extract::<(Option<i64>, PyBackedStr, bool)>().ok())
    {
        instants(vec![count.unwrap_or(NO_INSTANT)], unit_named(&unit)?, is_time)
    } else {
        return Ok(None);
    }))
}
