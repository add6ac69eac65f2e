//! The array operations, on NumPy arrays and on arrays that a GPU holds.

use std::sync::OnceLock;

use numpy::{PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use woodlot_array::{self as array, Algorithm, Array, Bins, Device, Dtype, Options, View};

use crate::dlpack::GpuArray;
use crate::dtype::CellType;
use crate::error::{array_exception, exception, value_error, warn};
use crate::gpus::{named_gpu, stream_of};
use crate::views::{address_of, view_of};

#[derive(FromPyObject)]
enum Input<'py> {
    Host(Bound<'py, PyUntypedArray>),
    Gpu(Bound<'py, GpuArray>),
}

impl Input<'_> {
    fn cell(&self) -> PyResult<CellType> {
        match self {
            Self::Host(array) => CellType::of_numpy(array),
            Self::Gpu(array) => Ok(array.get().cell()),
        }
    }

    fn gpu(&self) -> Option<usize> {
        if let Self::Gpu(array) = self { Some(array.get().gpu()) } else { None }
    }

    fn view(&self) -> PyResult<View<'_>> {
        self.view_as(self.cell()?.item()?)
    }

    /// `dtype` has the size of a cell.
    fn view_as(&self, dtype: Dtype) -> PyResult<View<'_>> {
        match self {
            // SAFETY: NumPy describes the cells, and `self` keeps them alive. As with any call that
            // releases the GIL, other threads must not write to them meanwhile.
            Self::Host(a) => unsafe { view_of(address_of(a), dtype, a.shape(), a.strides(), None) },
            Self::Gpu(array) => array.get().view(dtype),
        }
    }
}

#[derive(IntoPyObject)]
enum Output {
    Host(HostArray),
    Gpu(GpuArray),
}

/// A result on the host, which `numpy.asarray` takes with no copy.
#[pyclass(frozen, module = "woodlot._core")]
pub struct HostArray(Array);

#[pymethods]
impl HostArray {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let dtype = numpy::PyArrayDescr::new(py, self.0.dtype().to_string())?;
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, self.0.shape())?)?;
        interface.set_item("typestr", dtype.getattr("str")?)?;
        interface.set_item("data", (self.0.address(), false))?;
        Ok(interface)
    }
}

#[derive(FromPyObject)]
enum CountOrEdges<'py> {
    Edges(PyReadonlyArray1<'py, f64>),
    Count(usize),
}

/// The operations, with the options that they run under. Each has finished when it returns.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Operations {
    device: Device,
    algorithm: Algorithm,
    descending: bool,
}

#[pymethods]
impl Operations {
    #[new]
    #[pyo3(signature = (device, algorithm = "auto", descending = false))]
    fn new(device: &str, algorithm: &str, descending: bool) -> PyResult<Self> {
        let device = device.parse().map_err(value_error)?;
        Ok(Self { device, algorithm: algorithm.parse().map_err(value_error)?, descending })
    }

    fn sort(&self, py: Python, a: Input, axis: isize) -> PyResult<Vec<Output>> {
        let view = a.view()?;
        self.run(py, a.gpu(), |options| array::sort(&view, axis, options).map(|only| [only]))
    }

    fn argsort(&self, py: Python, a: Input, axis: isize) -> PyResult<Vec<Output>> {
        let view = a.view()?;
        self.run(py, a.gpu(), |options| array::argsort(&view, axis, options).map(|only| [only]))
    }

    fn sort_by_key(
        &self,
        py: Python,
        keys: Input,
        values: Input,
        axis: isize,
    ) -> PyResult<Vec<Output>> {
        let (gpu, keys, values) = (keys.gpu().or(values.gpu()), keys.view()?, values.view()?);
        self.run(py, gpu, |options| array::sort_by_key(&keys, &values, axis, options).map(pair))
    }

    fn segmented_sort(&self, py: Python, a: Input, offsets: Input) -> PyResult<Vec<Output>> {
        let (gpu, a, offsets) = (a.gpu().or(offsets.gpu()), a.view()?, offsets.view()?);
        self.run(py, gpu, |options| array::segmented_sort(&a, &offsets, options).map(|only| [only]))
    }

    fn topk(&self, py: Python, a: Input, k: usize) -> PyResult<Vec<Output>> {
        let view = a.view()?;
        self.run(py, a.gpu(), |options| array::topk(&view, k, options).map(pair))
    }

    /// One of the operations that take nothing but the array.
    fn reduce(&self, py: Python, a: Input, name: &str) -> PyResult<Vec<Output>> {
        let operation = match name {
            "sum" => array::sum,
            "cumsum" => array::cumsum,
            "min" => array::min,
            "max" => array::max,
            "argmin" => array::argmin,
            "argmax" => array::argmax,
            _ => return Err(value_error(format!("there is no operation {name:?}"))),
        };
        let view = a.view()?;
        self.run(py, a.gpu(), |options| operation(&view, options).map(|only| [only]))
    }

    fn compress(&self, py: Python, a: Input, mask: Input) -> PyResult<Vec<Output>> {
        let CellType { name, core, .. } = mask.cell()?;
        if core.size() != 1 {
            return Err(PyTypeError::new_err(format!(
                "a mask holds booleans or bytes, not {name}"
            )));
        }
        let (gpu, a, mask) = (a.gpu().or(mask.gpu()), a.view()?, mask.view_as(Dtype::U8)?);
        self.run(py, gpu, |options| array::compress(&mask, &a, options).map(|only| [only]))
    }

    fn histogram(
        &self,
        py: Python,
        a: Input,
        bins: CountOrEdges,
        range: Option<(f64, f64)>,
    ) -> PyResult<Vec<Output>> {
        let bins = match (&bins, range) {
            (CountOrEdges::Edges(edges), _) => Bins::Edges(edges.as_slice()?),
            (&CountOrEdges::Count(count), Some((low, high))) => Bins::Between(count, low, high),
            (&CountOrEdges::Count(count), None) => Bins::Count(count),
        };
        let view = a.view()?;
        self.run(py, a.gpu(), |options| array::histogram(&view, bins, options).map(pair))
    }

    fn to_device(&self, py: Python, a: Input) -> PyResult<GpuArray> {
        let gpu = named_gpu(self.device, "to_device")?.or(a.gpu()).unwrap_or(0);
        let cell = a.cell()?;
        let view = a.view_as(cell.item_or_bits())?;
        let stream = py.detach(|| stream_of(gpu)).map_err(exception)?;
        let copy = self.finish(py, Some(&stream), |options| array::to_device(&view, options))?;
        Ok(GpuArray::owning(&stream, copy, cell))
    }
}

impl Operations {
    /// `gpu` holds some of the input, and so gets the results.
    fn run<const N: usize>(
        &self,
        py: Python,
        gpu: Option<usize>,
        work: impl FnOnce(&Options) -> array::Result<[Array; N]> + Send,
    ) -> PyResult<Vec<Output>> {
        let stream = gpu.map(stream_of).transpose().map_err(exception)?;
        let output = |array: Array| match &stream {
            Some(stream) => CellType::of_item(array.dtype())
                .map(|cell| Output::Gpu(GpuArray::owning(stream, array, cell))),
            None => Ok(Output::Host(HostArray(array))),
        };
        self.finish(py, stream.as_ref(), work)?.into_iter().map(output).collect()
    }

    /// Waits for the stream even after a failure, since queued work may read the borrowed input.
    fn finish<T: Send>(
        &self,
        py: Python,
        stream: Option<&woodlot_gpu::Stream>,
        work: impl FnOnce(&Options) -> array::Result<T> + Send,
    ) -> PyResult<T> {
        let notice = OnceLock::new();
        let result = py.detach(|| {
            let notify = |text: &str| drop(notice.set(text.to_owned()));
            let mut options = Options::default();
            (options.device, options.algorithm) = (self.device, self.algorithm);
            (options.descending, options.stream) = (self.descending, stream);
            options.notify = Some(&notify);
            let result = work(&options);
            let waited = stream.map_or(Ok(()), woodlot_gpu::Stream::synchronize);
            result.and_then(|result| Ok(waited.map(|()| result)?))
        });
        warn(py, notice.into_inner())?;
        result.map_err(array_exception)
    }
}

fn pair((first, second): (Array, Array)) -> [Array; 2] {
    [first, second]
}
