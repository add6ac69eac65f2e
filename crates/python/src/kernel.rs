//! A user's kernel: compiling it, learning its parameters, and launching it.

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use woodlot_gpu::{Argument, Device, Grid, Module, Program, Result, Stream};

use crate::dlpack::stream_of;
use crate::error::{exception, value_error};

const SIGNATURE: &str = include_str!("../kernels/signature.cu");

/// CUDA gives a kernel's parameters fewer bytes than this, so there are fewer of them.
const MAX_PARAMETERS: usize = 32 << 10;

/// Whether it is a pointer, and NumPy's kind and the size of it or of what it points at.
type Parameter = (bool, char, usize);

#[pyclass(frozen, module = "woodlot._core")]
pub struct Kernel {
    kernel: woodlot_gpu::Kernel,
    stream: Stream,
    #[pyo3(get)]
    parameters: Vec<Parameter>,
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(
        py: Python,
        source: &str,
        name: &str,
        defines: Vec<(String, String)>,
        device: &str,
    ) -> PyResult<Self> {
        let gpu = match device.parse().map_err(value_error)? {
            Device::Cpu => return Err(value_error("a Kernel needs a GPU, not the device \"cpu\"")),
            Device::Cuda(gpu) => gpu,
            _ => 0,
        };
        let text = format!(
            "{source}\n\n#define WOODLOT_KERNEL {name}\n\
             #line 1 \"looking for the kernel {name}\"\n{SIGNATURE}"
        );
        let program = Program::new(format!("{name}.cu"), text);
        let program = defines.iter().fold(program, |program, (name, to)| program.define(name, to));
        let load = || -> Result<Self> {
            let stream = stream_of(gpu)?;
            let module = stream.gpu().module(&program)?;
            let (kernel, parameters) = (module.kernel(name)?, parameters(&module, &stream)?);
            Ok(Self { kernel, stream, parameters })
        };
        py.detach(load).map_err(exception)
    }

    #[getter]
    fn gpu(&self) -> usize {
        self.stream.gpu().ordinal()
    }

    /// Queues the kernel on another library's `stream`, or else on ours.
    fn launch(
        &self,
        py: Python,
        blocks: [u32; 3],
        threads: [u32; 3],
        shared_bytes: usize,
        stream: Option<usize>,
        arguments: Vec<PyBackedBytes>,
    ) -> PyResult<()> {
        let size = |&(is_pointer, _, size): &Parameter| if is_pointer { 8 } else { size };
        if !arguments.iter().map(|bytes| bytes.len()).eq(self.parameters.iter().map(size)) {
            return Err(value_error("the arguments do not fit the kernel's parameters"));
        }
        let (kernel, grid) = (&self.kernel, Grid::xyz(blocks, threads).shared(shared_bytes));
        let launch = || {
            let args: Vec<_> = arguments.iter().map(|bytes| Argument::new(&bytes[..])).collect();
            // SAFETY: each parameter has its bytes. What the kernel does with them, and that the
            // stream is alive, the user answers for, as in CUDA C++.
            unsafe {
                match stream.map(|handle| handle as *mut c_void) {
                    Some(theirs) => self.stream.gpu().launch_on(theirs, kernel, grid, &args),
                    None => self.stream.launch_with(kernel, grid, &args),
                }
            }
        };
        py.detach(launch).map_err(exception)
    }
}

fn parameters(module: &Module, stream: &Stream) -> Result<Vec<Parameter>> {
    let (kernel, words) =
        (module.kernel("woodlot_signature")?, stream.alloc(1 + 3 * MAX_PARAMETERS)?);
    // SAFETY: the kernel writes the count and three words a parameter, for which there is room.
    let words: Vec<u32> = unsafe {
        stream.launch_with(&kernel, Grid::new(1, 1), &[Argument::new(&words.ptr())])?;
        let count = stream.download_vec(words.ptr(), 1)?[0];
        stream.download_vec(words.ptr().add(1), 3 * count as usize)?
    };
    let read =
        |&[pointer, kind, size]: &[u32; 3]| (pointer == 1, kind as u8 as char, size as usize);
    Ok(words.as_chunks().0.iter().map(read).collect())
}
