//! Compiles the kernels with which the tracer saves and restores a program's memory.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use woodlot_gpu::{Program, tracing};

use crate::record::error::Error;
use crate::record::wire;
use crate::sensors::visible;

/// The first that tells the sizes of a kernel's arguments.
const OLDEST_DRIVER: (u32, u32) = (12, 4);

/// A file's name and its cubin, for each kind of visible GPU.
pub struct Kernels(Vec<(String, Vec<u8>)>);

impl Kernels {
    pub fn compile() -> Result<Self, Error> {
        if let Some((major, minor)) = tracing::driver_version().filter(|&own| own < OLDEST_DRIVER) {
            return Err(Error::Replay(format!(
                "it needs a driver for CUDA 12.4 or later, and this one is for {major}.{minor}"
            )));
        }
        let program = Program::new("replay.cu", include_str!("../../../kernels/replay.cu"));
        let kinds =
            BTreeSet::from_iter(visible::cards()?.iter().flat_map(|card| card.capability()));
        let compile = |(major, minor)| {
            let cubin = woodlot_gpu::compile(&program, (major as u32, minor as u32));
            let cubin = cubin.map_err(|cause| Error::Replay(cause.to_string()))?;
            Ok((wire::cubin_name(major, minor), cubin))
        };
        kinds.into_iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub fn write_to(&self, folder: &Path) -> io::Result<()> {
        self.0.iter().try_for_each(|(name, cubin)| std::fs::write(folder.join(name), cubin))
    }
}
