//! What a fit cost.

use woodlot_energy::{Energy, Measurement, Meter};
use woodlot_tree::{Device, Params};

/// `auto` keeps a fit of fewer row-features than this on the CPU, even with one thread.
const SMALL_FIT: f64 = 2e7;

/// Starts to measure a fit of `rows` and `features`. NVML takes longer to start than a small fit
/// does to finish, so it is left alone unless a GPU may do the work.
pub fn meter(device: Device, params: &Params, rows: usize, features: usize) -> Option<Meter> {
    let trees = params.forest.as_ref().map_or(1, |forest| forest.trees) as f64;
    let depth = ((rows as f64).log2() + 1.0).min(params.max_depth.unwrap_or(usize::MAX) as f64);
    let work = trees * rows as f64 * depth * params.max_features.of(features) as f64;
    let is_on_cpu = device == Device::Cpu || device == Device::Auto && work < SMALL_FIT;
    // Joules are an extra, so a machine without sensors is no error.
    (!is_on_cpu).then(Meter::start).and_then(Result::ok).or_else(|| Meter::start_on_cpu().ok())
}

/// The energy of the GPU that did the work, if one did, and of the CPU; each only if it was measured.
pub fn parts(measured: &Measurement, device: Device) -> [Option<Energy>; 2] {
    let gpu = match device {
        Device::Cuda(number) => measured.gpus.get(number).map(|gpu| gpu.energy),
        _ => None,
    };
    [gpu, Some(measured.cpu_energy())].map(|part| part.filter(|part| part.joules().is_some()))
}
