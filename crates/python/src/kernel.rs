//! A user's kernel: compiling it, learning its parameters, and launching it.

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use woodlot_gpu::{Argument, Error, Grid, Module, Program, Result, Stream};

use crate::error::{exception, value_error};
use crate::gpus::{named_gpu, stream_of};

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
    /// `names` are all the kernels that the source may have, so that they share one module.
    #[new]
    fn new(
        py: Python,
        source: &str,
        name: &str,
        names: Vec<String>,
        defines: Vec<(String, String)>,
        device: &str,
    ) -> PyResult<Self> {
        let gpu = named_gpu(device.parse().map_err(value_error)?, "a Kernel")?.unwrap_or(0);
        let place = names.iter().position(|other| other == name);
        let place = place.ok_or_else(|| value_error(format!("{name} is not among the names")))?;
        let each: String = names.iter().map(|name| format!(" DO({name})")).collect();
        let text = format!(
            "{source}\n\n#define WOODLOT_EACH_KERNEL(DO){each}\n\
             #line 1 \"looking for the kernel {}\"\n{SIGNATURE}",
            names.join(", ")
        );
        let file = if names.len() == 1 { name } else { "kernels" };
        let program = Program::new(format!("{file}.cu"), text);
        let program = defines.iter().fold(program, |program, (name, to)| program.define(name, to));
        let load = || -> Result<Self> {
            let stream = stream_of(gpu)?;
            let module = stream.gpu().module(&program)?;
            let kernel = module.kernel(name)?;
            let parameters = parameters(&module, place as u32, &stream)?.ok_or_else(|| {
                let reason = "it must be declared outside any namespace".into();
                Error::Launch { kernel: name.into(), reason }
            })?;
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

/// Those of the kernel at `place` among the names, if the global namespace has it.
fn parameters(module: &Module, place: u32, stream: &Stream) -> Result<Option<Vec<Parameter>>> {
    let (kernel, words) =
        (module.kernel("woodlot_signature")?, stream.alloc(1 + 3 * MAX_PARAMETERS)?);
    // SAFETY: the kernel writes the count and three words a parameter, for which there is room.
    let words: Vec<u32> = unsafe {
        let out = words.ptr();
        stream.launch_with(
            &kernel,
            Grid::new(1, 1),
            &[Argument::new(&out), Argument::new(&place)],
        )?;
        let count = stream.download_vec(out, 1)?[0];
        if count == u32::MAX {
            return Ok(None);
        }
        stream.download_vec(out.add(1), 3 * count as usize)?
    };
    let read =
        |&[pointer, kind, size]: &[u32; 3]| (pointer == 1, kind as u8 as char, size as usize);
    Ok(Some(words.as_chunks().0.iter().map(read).collect()))
}
