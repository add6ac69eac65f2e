//! `woodlot._core`, the private native half of the Python package.
//!
//! It lends NumPy and DLPack arrays to `woodlot-tree` and `woodlot-array`, and releases the GIL
//! while they work. Parameters and names cross as JSON.
//! python/woodlot/_core.pyi gives the types.

mod arrays;
mod dlpack;
mod dtype;
mod energy;
mod error;
mod frame;
mod input;
mod jobs;
mod kernel;
mod model;
mod options;

use pyo3::prelude::*;

#[pymodule(name = "_core")]
mod core_module {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use woodlot_gpu::Gpu;

    #[pymodule_export]
    use crate::arrays::{HostArray, Operations};
    #[pymodule_export]
    use crate::dlpack::{GpuArray, Stream};
    #[pymodule_export]
    use crate::energy::{Meter, tune};
    #[pymodule_export]
    use crate::frame::{Encodings, Frame};
    #[pymodule_export]
    use crate::jobs::{
        Projection, apply, check_size, decision_paths, draw_rows, drawn_features, fit, predict,
        predict_classes, predict_on_gpu, predict_out_of_bag,
    };
    #[pymodule_export]
    use crate::kernel::Kernel;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::options::Options;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| woodlot_cli::run(arguments))
    }

    #[pyfunction]
    fn add_library_folder(folder: PathBuf) {
        woodlot_gpu::add_library_folder(folder);
    }

    /// The bytes that woodlot holds on a GPU now.
    #[pyfunction]
    #[pyo3(signature = (gpu = 0))]
    fn device_bytes(gpu: usize) -> usize {
        if_open(gpu).map_or(0, Gpu::held_bytes)
    }

    /// The most that `device_bytes` has been since the last reset.
    #[pyfunction]
    #[pyo3(signature = (gpu = 0))]
    fn peak_device_bytes(gpu: usize) -> usize {
        if_open(gpu).map_or(0, Gpu::peak_bytes)
    }

    #[pyfunction]
    #[pyo3(signature = (gpu = 0))]
    fn reset_peak_device_bytes(gpu: usize) {
        if_open(gpu).inspect(|gpu| gpu.reset_peak_bytes());
    }

    fn if_open(gpu: usize) -> Option<&'static Gpu> {
        Gpu::is_open(gpu).then(|| Gpu::open(gpu).ok()).flatten()
    }
}
