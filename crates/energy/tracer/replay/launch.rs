//! A launch of the program's, which can be made again while its call has not returned.

use std::slice;

use super::calls::{Call, Launcher};
use super::driver::{call, output};
use super::refusal::{Result, UNKNOWN_CODE};

/// `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    shape: Shape,
    stream: usize,
    attributes: usize,
    attribute_count: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    blocks: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
}

/// The arguments of `cuLaunchKernel` but its last, which are those of a cooperative launch too.
#[derive(Clone, Copy)]
#[repr(C)]
struct Plain {
    kernel: usize,
    shape: Shape,
    stream: usize,
    parameters: usize,
}

/// `CUlaunchAttribute`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    value: [u64; 8],
}

/// The attributes that tie a launch to other work: programmatic serialization, and two events.
const DEPENDENCIES: [u32; 3] = [6, 7, 12];

#[derive(Clone)]
pub struct Launch {
    launcher: Launcher,
    /// A `CUfunction` or a `CUkernel`.
    kernel: usize,
    shape: Shape,
    /// The two ways to pass arguments: a list of their addresses, or a list of options.
    parameters: usize,
    extra: usize,
    attributes: Vec<Attribute>,
}

impl Launch {
    /// # Safety
    /// `call` is one of `launcher`, and the result is not used after it has returned to the program.
    pub unsafe fn of(launcher: Launcher, call: &Call) -> Option<Self> {
        // SAFETY: these are the arguments of each launcher, and what they point at.
        unsafe {
            if launcher != Launcher::Extended {
                let Plain { kernel, shape, parameters, .. } = call.arguments();
                let extra =
                    if launcher == Launcher::Plain { call.word(size_of::<Plain>() / 8) } else { 0 };
                let attributes = Vec::new();
                return Some(Self { launcher, kernel, shape, parameters, extra, attributes });
            }
            let [config, kernel, parameters, extra]: [usize; 4] = call.arguments();
            let config = (config as *const Config).as_ref()?;
            let count = if config.attributes == 0 { 0 } else { config.attribute_count as usize };
            let attributes = (0..count).map(|at| *(config.attributes as *const Attribute).add(at));
            let attributes = attributes.filter(|own| !DEPENDENCIES.contains(&own.id)).collect();
            Some(Self { launcher, kernel, shape: config.shape, parameters, extra, attributes })
        }
    }

    pub fn grid(&self) -> [u32; 3] {
        self.shape.blocks
    }

    /// Its kernel as a `CUfunction` of the current context.
    pub fn function(&self) -> Result<usize> {
        let is_function = output(|module| call!(cuFuncGetModule(module, self.kernel))).is_ok();
        let convert = |function: &mut usize| call!(cuKernelGetFunction(function, self.kernel));
        if is_function { Ok(self.kernel) } else { output(convert) }
    }

    /// The bytes of each argument.
    pub fn arguments(&self) -> Result<Vec<&[u8]>> {
        const PAST_THE_LAST: i32 = 1;
        let (driver, function) = (super::driver::driver()?, self.function()?);
        let mut arguments = Vec::new();
        loop {
            let (place, mut offset, mut bytes) = (arguments.len(), 0, 0);
            match (driver.cuFuncGetParamInfo)(function, place, &mut offset, &mut bytes) {
                PAST_THE_LAST => return Ok(arguments),
                status => super::driver::check("cuFuncGetParamInfo", status)?,
            }
            let start = self.argument(place, offset, bytes).filter(|&start| start != 0);
            // SAFETY: the driver reads as much there.
            arguments
                .push(unsafe { slice::from_raw_parts(start.ok_or(UNKNOWN_CODE)? as _, bytes) });
        }
    }

    /// Where an argument lies in the program's memory.
    fn argument(&self, place: usize, offset: usize, bytes: usize) -> Option<usize> {
        const BUFFER: usize = 1;
        const BUFFER_BYTES: usize = 2;
        // SAFETY: one list has a word for each argument, and the other has pairs up to a key of 0.
        let word = |list: usize, place| unsafe { *(list as *const usize).add(place) };
        if self.parameters != 0 {
            return Some(word(self.parameters, place));
        }
        let keys = (0..).step_by(2).take_while(|&at| self.extra != 0 && word(self.extra, at) != 0);
        let option = |key| keys.clone().find(|&at| word(self.extra, at) == key);
        let [buffer, size] =
            [BUFFER, BUFFER_BYTES].map(|key| Some(word(self.extra, option(key)? + 1)));
        (offset + bytes <= word(size.filter(|&size| size != 0)?, 0)).then_some(buffer? + offset)
    }

    pub fn repeat(&self, stream: usize) -> Result<()> {
        let Self { kernel, shape, parameters, extra, .. } = *self;
        let Shape { blocks: [x, y, z], threads: [a, b, c], shared_bytes: shared } = shape;
        match self.launcher {
            Launcher::Plain => {
                call!(cuLaunchKernel(kernel, x, y, z, a, b, c, shared, stream, parameters, extra))
            }
            Launcher::Cooperative => {
                call!(cuLaunchCooperativeKernel(
                    kernel, x, y, z, a, b, c, shared, stream, parameters
                ))
            }
            Launcher::Extended => {
                let attributes = self.attributes.as_ptr() as usize;
                let attribute_count = self.attributes.len() as u32;
                let config = Config { shape, stream, attributes, attribute_count };
                call!(cuLaunchKernelEx(&raw const config as _, kernel, parameters, extra))
            }
        }
    }
}
