//! `woodlot._core`, the private native half of the Python package.
//!
//! It lends NumPy and DLPack arrays to `woodlot-tree` and `woodlot-array`, and releases the GIL
//! while they work. Parameters and names cross as JSON.
//! python/woodlot/_core.pyi gives the types.

mod arrays;
mod boosting;
mod columns;
mod derived;
mod dlpack;
mod dtype;
mod encodings;
mod energy;
mod error;
mod explain;
mod frame;
mod gpus;
mod input;
mod jobs;
mod kernel;
mod model;
mod onnx;
mod options;
mod quantiles;
mod search;
mod views;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: woodlot_memory::Allocator = woodlot_memory::Allocator;

#[pymodule(name = "_core")]
mod core_module {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrays::{HostArray, Operations};
    #[pymodule_export]
    use crate::boosting::{boost, held_out};
    #[pymodule_export]
    use crate::derived::derive;
    #[pymodule_export]
    use crate::dlpack::{GpuArray, Stream};
    #[pymodule_export]
    use crate::encodings::Encodings;
    #[pymodule_export]
    use crate::energy::{Meter, tune};
    #[pymodule_export]
    use crate::explain::{Explainer, model_of_trees, out_of_bag_importances, predict_swapped};
    #[pymodule_export]
    use crate::frame::{Reader, Remainders};
    #[pymodule_export]
    use crate::gpus::{
        device_bytes, has_gpu, peak_device_bytes, release_memory, reset_peak_device_bytes,
    };
    #[pymodule_export]
    use crate::jobs::{
        SizeEstimate, apply, check_size, check_values, criteria, decision_paths, draw_rows,
        drawn_features, fit, in_other_form, partial_dependence, predict, predict_classes,
        predict_on_gpu, predict_out_of_bag, was_grown_on, with_class_weights,
    };
    #[pymodule_export]
    use crate::kernel::Kernel;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::onnx::to_onnx;
    #[pymodule_export]
    use crate::options::Options;
    #[pymodule_export]
    use crate::quantiles::Quantiles;
    #[pymodule_export]
    use crate::search::{Ranked, part_of};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn start(_module: &Bound<PyModule>) -> PyResult<()> {
        woodlot_memory::keep_reserves();
        Ok(())
    }

    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| woodlot_cli::run(arguments))
    }

    #[pyfunction]
    fn add_library_folder(folder: PathBuf) {
        woodlot_gpu::add_library_folder(folder);
    }
}
