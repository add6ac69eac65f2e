//! The GPUs that Python names: their streams and their memory.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use woodlot_gpu::{Device, Gpu};

use crate::error::{exception, value_error};

/// The GPU that `device` names, if it names one. `user` cannot do without.
pub fn named_gpu(device: Device, user: &str) -> PyResult<Option<usize>> {
    match device {
        Device::Cpu => Err(value_error(format!("{user} needs a GPU, not the device \"cpu\""))),
        Device::Cuda(gpu) => Ok(Some(gpu)),
        _ => Ok(None),
    }
}

/// Whether `auto` has a GPU to choose.
#[pyfunction]
pub fn has_gpu(py: Python) -> bool {
    py.detach(|| Gpu::open(0).is_ok())
}

/// The one stream a GPU on which Python's arrays are read and written. It lasts with the process.
pub fn stream_of(gpu: usize) -> woodlot_gpu::Result<woodlot_gpu::Stream> {
    static STREAMS: Mutex<Vec<woodlot_gpu::Stream>> = Mutex::new(Vec::new());
    // This fails in a forked child, which must not take the lock.
    let opened = Gpu::open(gpu)?;
    let mut streams = STREAMS.lock().unwrap_or_else(PoisonError::into_inner);
    match streams.iter().find(|stream| stream.gpu().ordinal() == gpu) {
        Some(stream) => Ok(stream.clone()),
        None => opened.stream().inspect(|stream| streams.push(stream.clone())),
    }
}

#[pyfunction]
pub fn release_memory(py: Python, device: &str) -> PyResult<()> {
    let gpu = named_gpu(device.parse().map_err(value_error)?, "release_memory")?;
    let Some(gpu) = if_open(gpu.unwrap_or(0)) else { return Ok(()) };
    // The pool hands back only what it has seen the end of.
    py.detach(|| gpu.synchronize().and_then(|()| gpu.trim(0))).map_err(exception)
}

/// The bytes that woodlot holds on a GPU now.
#[pyfunction]
#[pyo3(signature = (gpu = 0))]
pub fn device_bytes(gpu: usize) -> usize {
    if_open(gpu).map_or(0, Gpu::held_bytes)
}

/// The most that `device_bytes` has been since the last reset.
#[pyfunction]
#[pyo3(signature = (gpu = 0))]
pub fn peak_device_bytes(gpu: usize) -> usize {
    if_open(gpu).map_or(0, Gpu::peak_bytes)
}

#[pyfunction]
#[pyo3(signature = (gpu = 0))]
pub fn reset_peak_device_bytes(gpu: usize) {
    if_open(gpu).inspect(|gpu| gpu.reset_peak_bytes());
}

fn if_open(gpu: usize) -> Option<&'static Gpu> {
    Gpu::is_open(gpu).then(|| Gpu::open(gpu).ok()).flatten()
}
