//! What a fit cost.

use woodlot_energy::{Energy, Measurement};
use woodlot_tree::Device;

/// The energy of the GPU that did the work, if one did, and of the CPU; each only if it was measured.
pub fn parts(measured: &Measurement, device: Device) -> [Option<Energy>; 2] {
    let gpu = match device {
        Device::Cuda(number) => measured.gpus.get(number).map(|gpu| gpu.energy),
        _ => None,
    };
    [gpu, Some(measured.cpu_energy())].map(|part| part.filter(|part| part.joules().is_some()))
}
