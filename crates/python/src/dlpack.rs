//! Arrays on a GPU, taken from and given to other libraries as DLPack capsules.

use std::ffi::c_void;
use std::sync::Arc;

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::python::{ExportRequest, from_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use numpy::{IntoPyArray, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use woodlot_gpu::{Buffer, Gpu, Ptr};
use woodlot_tree::Matrix;

use crate::dtype::CellType;
use crate::error::{exception, value_error};
use crate::input::{address_of, pair};
use crate::jobs::Vector;

/// The stream that a producer makes wait for its array.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Stream(woodlot_gpu::Stream);

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python, gpu: usize) -> PyResult<Self> {
        py.detach(|| Gpu::open(gpu)?.stream()).map(Self).map_err(exception)
    }

    #[getter]
    fn handle(&self) -> usize {
        self.0.handle() as usize
    }

    /// Takes over a capsule that was made for this stream, and waits until its cells are written.
    fn receive(&self, capsule: &Bound<PyAny>) -> PyResult<GpuArray> {
        let owner = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = owner.validate().map_err(value_error)?;
        let (gpu, device) = (self.0.gpu(), tensor.device());
        let on_a_gpu =
            [DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&device.device_type);
        if !on_a_gpu || device.device_id as usize != gpu.ordinal() {
            return Err(value_error("the array is not on the GPU that __dlpack_device__ names"));
        }
        let cell = CellType::of_dlpack(tensor.dtype())?;
        let address = (tensor.data_ptr() as usize).wrapping_add(tensor.byte_offset() as usize);
        if !address.is_multiple_of(cell.core.size()) {
            return Err(value_error("the array's cells are not aligned; pass a copy of it"));
        }
        let shape = tensor.shape().iter().map(|&length| length as usize).collect();
        let in_bytes = |&cells: &i64| (cells as isize).wrapping_mul(cell.core.size() as isize);
        let strides = tensor.strides_or_compact().map_err(value_error)?;
        let strides = strides.iter().map(in_bytes).collect();
        capsule.py().detach(|| self.0.synchronize()).map_err(exception)?;
        Ok(GpuArray { gpu, address, cell, shape, strides, owner: Arc::new(owner) })
    }
}

/// Cells on a GPU that no queued work still writes.
#[pyclass(frozen, module = "woodlot._core")]
pub struct GpuArray {
    gpu: &'static Gpu,
    address: usize,
    cell: CellType,
    shape: Vec<usize>,
    /// In bytes.
    strides: Vec<isize>,
    owner: Arc<dyn Send + Sync>,
}

#[pymethods]
impl GpuArray {
    /// Copies an array that is in C order.
    #[staticmethod]
    fn from_host(array: &Bound<PyUntypedArray>, gpu: usize) -> PyResult<Self> {
        let cell = CellType::of_numpy(array)?;
        if !array.is_c_contiguous() {
            return Err(value_error("only an array in C order can be copied to the GPU"));
        }
        let length = array.len() * cell.core.size();
        // SAFETY: the cells follow one another, and `array` keeps them alive.
        let bytes = unsafe { std::slice::from_raw_parts(address_of(array) as *const u8, length) };
        let copy = || {
            let stream = Gpu::open(gpu)?.stream()?;
            let buffer = stream.to_device(bytes)?;
            stream.synchronize().map(|()| (stream.gpu(), buffer))
        };
        let (gpu, buffer) = array.py().detach(copy).map_err(exception)?;
        Self::owning(gpu, buffer, cell, array.shape().to_vec())
    }

    #[getter]
    fn gpu(&self) -> usize {
        self.gpu.ordinal()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    fn dtype(&self) -> &str {
        self.cell.name
    }

    /// The bytes from the lowest cell to the highest, the first cell's offset, and the strides.
    fn to_host<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py, u8>, usize, Vec<isize>)> {
        let reach = |(&length, stride): (&usize, &isize)| (length.max(1) - 1) as isize * stride;
        let reaches = self.shape.iter().zip(&self.strides).map(reach);
        let before: usize = reaches.clone().filter(|&r| r < 0).map(isize::unsigned_abs).sum();
        let span = reaches.map(isize::unsigned_abs).sum::<usize>() + self.cell.core.size();
        let (offset, span) = if self.shape.contains(&0) { (0, 0) } else { (before, span) };
        let lowest = Ptr::<u8>::from_address((self.address - offset) as u64);
        // SAFETY: the span lies within the one allocation that `owner` keeps alive.
        let bytes = py.detach(|| unsafe { self.gpu.stream()?.download_vec(lowest, span) });
        Ok((bytes.map_err(exception)?.into_pyarray(py), offset, self.strides.clone()))
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.device().into()
    }

    /// The cells are ready on every stream. The consumer must be done with them when it lets go.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__(
        &self,
        py: Python,
        stream: Option<&Bound<PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let request = ExportRequest::parse(stream, max_version, dl_device, copy)?;
        let flags = DlpackFlags::empty();
        request.export_zero_copy(py, self.device(), flags, || self.tensor(), || self.tensor())
    }
}

impl GpuArray {
    pub fn matrix(&self) -> PyResult<Matrix<'_>> {
        let (shape, strides) = (pair(&self.shape)?, pair(&self.strides)?);
        // SAFETY: the cells are aligned and written, and `owner` keeps them alive. DLPack's CUDA
        // memory belongs to the primary context.
        Ok(unsafe {
            Matrix::from_raw_on_gpu(self.gpu(), self.address, self.cell.core, shape, strides)
        })
    }

    /// An array of finished `values` that lie on the same GPU as this one.
    pub fn beside(&self, values: Buffer<f64>, shape: Vec<usize>) -> PyResult<Self> {
        Self::owning(self.gpu, values, CellType::FLOAT64, shape)
    }

    fn owning<T: 'static>(
        gpu: &'static Gpu,
        buffer: Buffer<T>,
        cell: CellType,
        shape: Vec<usize>,
    ) -> PyResult<Self> {
        let bytes_from = |axis: usize| cell.core.size() * shape[axis..].iter().product::<usize>();
        if bytes_from(0) != buffer.len() * size_of::<T>() {
            return Err(value_error(format!("the values do not fill the shape {shape:?}")));
        }
        let strides = (1..=shape.len()).map(|axis| bytes_from(axis) as isize).collect();
        let address = buffer.ptr().address() as usize;
        Ok(Self { gpu, address, cell, shape, strides, owner: Arc::new(buffer) })
    }

    fn device(&self) -> DLDevice {
        DLDevice::cuda(self.gpu() as i32)
    }

    fn tensor<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let size = self.cell.core.size() as isize;
        let strides: Vec<isize> = self.strides.iter().map(|bytes| bytes / size).collect();
        let mut tensor = Dynamic::new(&self.shape[..], &strides[..])
            .initialize_as::<M>(Box::new(self.owner.clone()))
            .map_err(value_error)?;
        tensor.set_data(self.address as *mut c_void);
        tensor.set_dtype(self.cell.dlpack()).set_device(self.device());
        // SAFETY: it describes this array's cells, and holds their owner until its deleter runs.
        Ok(unsafe { tensor.finish() })
    }
}
