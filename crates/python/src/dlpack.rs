//! Arrays on a GPU, taken from and given to other libraries as DLPack capsules or by address.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::python::{ExportRequest, from_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use numpy::{IntoPyArray, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use woodlot_array::{Array, Dtype, View};
use woodlot_gpu::{Buffer, Gpu, Ptr};
use woodlot_tree::Matrix;

use crate::dtype::CellType;
use crate::error::{exception, value_error};
use crate::gpus::stream_of;
use crate::views::{Vector, pair, view_of};

/// A GPU's [`stream_of`], which a producer makes wait for its array.
#[pyclass(frozen, module = "woodlot._core")]
pub struct Stream(woodlot_gpu::Stream);

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python, gpu: usize) -> PyResult<Self> {
        py.detach(|| stream_of(gpu)).map(Self).map_err(exception)
    }

    #[getter]
    fn handle(&self) -> usize {
        self.0.handle() as usize
    }

    fn synchronize(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.0.synchronize()).map_err(exception)
    }

    /// Takes over a capsule, whose cells are ready in the order of the stream that it was made for.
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
        check_aligned(address, cell)?;
        let shape = tensor.shape().iter().map(|&length| length as usize).collect();
        let in_bytes = |&cells: &i64| (cells as isize).wrapping_mul(cell.core.size() as isize);
        let strides = tensor.strides_or_compact().map_err(value_error)?;
        let strides = strides.iter().map(in_bytes).collect();
        Ok(GpuArray { address, cell, shape, strides, owner: Owner::new(&self.0, owner) })
    }

    /// The number of the GPU that holds `address`.
    #[staticmethod]
    fn gpu_holding(py: Python, address: u64) -> PyResult<usize> {
        let gpu = py.detach(|| Gpu::holding(address)).map_err(exception)?;
        gpu.map(Gpu::ordinal).ok_or_else(|| {
            value_error(
                "the array's memory is not in a GPU's primary context, the one that CuPy, Numba \
                 and PyTorch use; allocate it there, or copy it to the host",
            )
        })
    }

    /// Views cells of `sample`'s type on this GPU, which `owner` keeps alive, once all the GPU's work
    /// is done. Strides are in bytes, and with none the cells are in C order.
    fn view(
        &self,
        owner: Py<PyAny>,
        address: usize,
        sample: &Bound<PyUntypedArray>,
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
    ) -> PyResult<GpuArray> {
        let cell = CellType::of_numpy(sample)?;
        let strides = strides.unwrap_or_else(|| c_strides(&shape, cell).collect());
        if strides.len() != shape.len() {
            return Err(value_error(format!(
                "the strides {strides:?} do not fit the shape {shape:?}"
            )));
        }
        check_aligned(address, cell)?;
        strides.iter().try_for_each(|stride| check_aligned(stride.unsigned_abs(), cell))?;
        sample.py().detach(|| self.0.gpu().synchronize()).map_err(exception)?;
        Ok(GpuArray { address, cell, shape, strides, owner: Owner::new(&self.0, owner) })
    }
}

fn check_aligned(bytes: usize, cell: CellType) -> PyResult<()> {
    if !bytes.is_multiple_of(cell.core.size()) {
        return Err(value_error("the array's cells are not aligned; pass a copy of it"));
    }
    Ok(())
}

/// Keeps an array's memory alive.
struct Owner {
    stream: woodlot_gpu::Stream,
    /// Whether streams other than ours may have work on the memory.
    lent: AtomicBool,
    _memory: Box<dyn Send + Sync>,
}

impl Owner {
    fn new(stream: &woodlot_gpu::Stream, memory: impl Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { stream: stream.clone(), lent: false.into(), _memory: Box::new(memory) })
    }
}

impl Drop for Owner {
    /// A library lets go while its streams may still use the memory, and DLPack does not say which
    /// they are. So this waits for them all, as `cudaFree` does.
    fn drop(&mut self) {
        if *self.lent.get_mut() {
            // A GPU that cannot be waited for runs nothing more, so its error changes nothing.
            let wait = || drop(self.stream.gpu().synchronize());
            // A stream may be waiting for a callback that needs the GIL.
            Python::try_attach(|py| py.detach(wait)).unwrap_or_else(wait);
        }
    }
}

/// Cells on a GPU.
#[pyclass(frozen, module = "woodlot._core")]
pub struct GpuArray {
    address: usize,
    cell: CellType,
    shape: Vec<usize>,
    /// In bytes.
    strides: Vec<isize>,
    owner: Arc<Owner>,
}

#[pymethods]
impl GpuArray {
    /// Waits until no queued work uses the cells.
    fn wait(&self, py: Python) -> PyResult<()> {
        let stream = &self.owner.stream;
        py.detach(|| if self.lent() { stream.gpu().synchronize() } else { stream.synchronize() })
            .map_err(exception)
    }

    /// Whether streams other than ours may use it.
    #[getter]
    fn lent(&self) -> bool {
        self.owner.lent.load(SeqCst)
    }

    #[getter]
    pub fn gpu(&self) -> usize {
        self.owner.stream.gpu().ordinal()
    }

    #[getter]
    fn address(&self) -> usize {
        self.address
    }

    #[getter]
    fn in_c_order(&self) -> bool {
        let mut axes = self.shape.iter().zip(&self.strides).zip(c_strides(&self.shape, self.cell));
        self.shape.contains(&0) || axes.all(|((&length, &is), must)| length == 1 || is == must)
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
        let bytes = py.detach(|| unsafe { self.owner.stream.download_vec(lowest, span) });
        Ok((bytes.map_err(exception)?.into_pyarray(py), offset, self.strides.clone()))
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.device().into()
    }

    /// Waits for our own work on the cells, so that they are ready on every stream.
    fn lend(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.owner.stream.synchronize()).map_err(exception)?;
        self.owner.lent.store(true, SeqCst);
        Ok(())
    }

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
        self.lend(py)?;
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

    pub fn cell(&self) -> CellType {
        self.cell
    }

    /// The cells as items of a type of their size, for work on [`stream_of`] their GPU.
    pub fn view(&self, dtype: Dtype) -> PyResult<View<'_>> {
        // SAFETY: `owner` keeps the cells alive, and they are ready in that stream's order.
        unsafe { view_of(self.address, dtype, &self.shape, &self.strides, Some(self.gpu())) }
    }

    /// An array of finished `values` that lie on the same GPU as this one.
    pub fn beside(&self, values: Buffer<f64>, shape: Vec<usize>) -> PyResult<Self> {
        if shape.iter().product::<usize>() != values.len() {
            return Err(value_error(format!("the values do not fill the shape {shape:?}")));
        }
        let (address, owner) = (values.ptr().address(), Owner::new(&self.owner.stream, values));
        // The buffer is freed in the order of its own stream, which does not wait for ours.
        owner.lent.store(true, SeqCst);
        Ok(Self::packed(address, CellType::FLOAT64, shape, owner))
    }

    /// Takes over an array that was made on `stream`, as cells of a type of its items' size.
    pub fn owning(stream: &woodlot_gpu::Stream, array: Array, cell: CellType) -> Self {
        Self::packed(array.address(), cell, array.shape().to_vec(), Owner::new(stream, array))
    }

    fn packed(address: u64, cell: CellType, shape: Vec<usize>, owner: Arc<Owner>) -> Self {
        let strides = c_strides(&shape, cell).collect();
        Self { address: address as usize, cell, shape, strides, owner }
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

fn c_strides(shape: &[usize], cell: CellType) -> impl Iterator<Item = isize> {
    let bytes_from = move |axis| cell.core.size() * shape[axis..].iter().product::<usize>();
    (1..=shape.len()).map(move |axis| bytes_from(axis) as isize)
}
