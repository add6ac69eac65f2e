//! Runs the core without the GIL, while still hearing Ctrl-C and reporting progress.

use std::cell::Cell;

use bytesize::ByteSize;
use pyo3::prelude::*;
use woodlot_tree::{Device, Launch, Progress};

use crate::error::{exception, value_error};

#[pyclass(frozen, module = "woodlot._core")]
pub struct Options {
    device: Device,
    launch: Launch,
    threads: Option<usize>,
    memory_limit: Option<usize>,
    progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Options {
    #[new]
    fn new(
        device: &str,
        launch: &str,
        threads: Option<usize>,
        memory_limit: Option<&str>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let bytes = |text: &str| match text.trim().parse() {
            Ok(ByteSize(bytes @ 1..)) => Ok(bytes as usize),
            _ => Err(value_error(format!(
                "memory_limit must be a number of bytes, or text such as \"2GiB\", not {text:?}"
            ))),
        };
        let memory_limit = memory_limit.map(bytes).transpose()?;
        let (device, launch) =
            (device.parse().map_err(value_error)?, launch.parse().map_err(value_error)?);
        Ok(Self { device, launch, threads, memory_limit, progress })
    }

    /// Whether work on data that `gpu` holds is done there.
    fn stays_on(&self, gpu: usize) -> bool {
        [Device::Auto, Device::Cuda(gpu)].contains(&self.device)
    }
}

impl Options {
    /// An exception from a signal handler or from `progress` stops `work`, and is raised here.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&woodlot_tree::Options) -> woodlot_tree::Result<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| {
            let raised = Cell::new(None);
            let monitor = |progress| {
                // Attaching fails only for a thread that outlives the interpreter.
                let heard = Python::try_attach(|py| self.listen(py, progress));
                heard.is_some_and(|heard| heard.map_err(|error| raised.set(Some(error))).is_ok())
            };
            let mut options = woodlot_tree::Options::default();
            (options.device, options.threads) = (self.device, self.threads);
            (options.launch, options.memory_limit) = (self.launch, self.memory_limit);
            options.monitor = Some(&monitor);
            let result = work(&options);
            raised.take().map_or_else(|| result.map_err(exception), Err)
        })
    }

    fn listen(&self, py: Python, progress: Progress) -> PyResult<()> {
        py.check_signals()?;
        let told = (progress.done, progress.total, progress.validation_loss());
        self.progress.iter().try_for_each(|show| show.call1(py, told).map(drop))
    }
}
