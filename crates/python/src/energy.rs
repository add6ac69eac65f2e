//! The meter and the tuner. Their results cross as JSON.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use woodlot_energy::Error;
use woodlot_energy::tune::{Failure, Options, Setting, Space};
use woodlot_gpu::synchronize_all;

use crate::error::{exception, value_error};

fn energy_exception(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => value_error(message),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

#[pyclass(frozen, module = "woodlot._core")]
pub struct Meter(Mutex<Option<woodlot_energy::Meter>>);

#[pymethods]
impl Meter {
    /// Starts once the kernels queued so far have ended.
    #[new]
    fn new(py: Python) -> PyResult<Self> {
        py.detach(|| {
            synchronize_all().map_err(exception)?;
            Ok(Self(Mutex::new(Some(woodlot_energy::Meter::start().map_err(energy_exception)?))))
        })
    }

    /// Stops once the kernels queued so far have ended. Gives the measurement, and its energy in
    /// words.
    fn stop(&self, py: Python) -> PyResult<(String, String)> {
        let meter = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        let meter = meter.ok_or_else(|| value_error("this measurement has already ended"))?;
        let measured = py.detach(|| synchronize_all().map(|()| meter.stop())).map_err(exception)?;
        Ok((serde_json::to_string(&measured).map_err(value_error)?, measured.energy.to_string()))
    }
}

/// Calls `run` with the place of each name's value. Gives the tuning, and its table.
#[pyfunction]
pub fn tune(
    py: Python,
    run: Py<PyAny>,
    values: Vec<(String, Vec<String>)>,
    limits: (Option<f64>, f64, u32, Option<f64>, f64, bool),
) -> PyResult<(String, String)> {
    let with = |space: Space, (name, values): (String, _)| space.with(&name, values);
    let space = values.into_iter().try_fold(Space::new(), with).map_err(energy_exception)?;
    let time = |seconds| {
        let refusal = |_| value_error(format!("{seconds} is not a number of seconds"));
        Duration::try_from_secs_f64(seconds).map_err(refusal)
    };
    let (max_slowdown, precision, max_rounds, max_time, min_time, warm_up) = limits;
    let mut options = Options::default();
    (options.max_slowdown, options.precision) = (max_slowdown, precision);
    (options.max_rounds, options.warm_up) = (max_rounds, warm_up);
    (options.max_time, options.min_time) = (max_time.map(time).transpose()?, time(min_time)?);

    let mut interruption = None;
    let work = |setting: &Setting| {
        Python::attach(|py| {
            match py.check_signals().and_then(|()| run.call1(py, (setting.places(),))) {
                Ok(_) => Ok(()),
                Err(error) if error.is_instance_of::<PyException>(py) => Err(Failure::from(error)),
                Err(error) => {
                    interruption = Some(error);
                    Err(Failure::Abort)
                }
            }
        })?;
        Ok(synchronize_all()?)
    };
    let tuning = py.detach(|| woodlot_energy::tune::tune(&space, &options, work));
    let tuning = interruption.map_or_else(|| tuning.map_err(energy_exception), Err)?;
    Ok((serde_json::to_string(&tuning).map_err(value_error)?, tuning.to_string()))
}
