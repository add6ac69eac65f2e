//! What can go wrong, and what to do about it.

/// The result of a call that may need the GPU.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the GPU could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// NVIDIA's driver is not installed.
    #[error("no NVIDIA driver was found ({reason}); install the driver, or use the CPU")]
    NoDriver {
        /// What the attempt to load it gave.
        reason: String,
    },

    /// There is a driver, but no GPU with this number.
    #[error("{}", no_device(*ordinal, *count))]
    NoDevice {
        /// The GPU asked for.
        ordinal: usize,
        /// How many the driver shows.
        count: usize,
    },

    /// A text names no [`Device`](crate::Device).
    #[error("the device must be \"auto\", \"cpu\", \"cuda\" or \"cuda:N\", not {text:?}")]
    UnknownDevice {
        /// The text.
        text: String,
    },

    /// There is no NVRTC that suits the driver and the GPU.
    #[error("no usable NVRTC, CUDA's run-time compiler, was found ({reason}); {remedy}")]
    NoCompiler {
        /// The libraries that were turned down, and why.
        reason: String,
        /// How to get one.
        remedy: String,
    },

    /// The GPU or its driver is too old.
    #[error("{reason}")]
    Unsupported {
        /// What was found, and what is needed.
        reason: String,
    },

    /// This process was forked from one that had started CUDA.
    #[error(
        "CUDA cannot be used in a process forked from one that had already started it; \
         start worker processes with the \"spawn\" start method, or use the CPU"
    )]
    Forked,

    /// An allocation on the device failed.
    #[error(
        "the GPU is out of memory: {} more were needed, with {} free; \
         free some, make the job smaller, or use the CPU",
        size(*needed), size(*free)
    )]
    OutOfMemory {
        /// The bytes asked for.
        needed: usize,
        /// The bytes that were free.
        free: usize,
    },

    /// A program did not compile.
    #[error("{name} did not compile:\n{log}")]
    Compile {
        /// The program's name.
        name: String,
        /// The compiler's own messages.
        log: String,
    },

    /// A program compiled, but could not be linked or loaded.
    #[error("{name} could not be loaded on the GPU: {reason}")]
    Load {
        /// The program's name.
        name: String,
        /// What the linker or the driver said, and what to do.
        reason: String,
    },

    /// A module has no kernel of this name.
    #[error("{program} has no kernel named {name:?}; declare it extern \"C\" __global__")]
    NoKernel {
        /// The program's name.
        program: String,
        /// The kernel asked for.
        name: String,
    },

    /// A kernel could not be launched.
    #[error("the kernel {kernel} could not be launched: {reason}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// The limit that it broke, or the driver's answer.
        reason: String,
    },

    /// A driver call failed. A fault inside a kernel shows here, at a later call.
    #[error("the CUDA driver failed in {call}: {message}; `woodlot doctor` checks the set-up")]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// Its `CUresult`.
        code: i32,
        /// The driver's name and words for that code.
        message: String,
    },
}

impl Error {
    /// The driver's refusal of the code of the program `name`.
    pub(crate) fn refused(name: &str, cause: &Self) -> Self {
        Self::Load { name: name.into(), reason: cause.to_string() }
    }

    /// Whether the GPU lacked the memory or the code for a job, which the CPU may then take.
    #[doc(hidden)]
    pub fn calls_for_the_cpu(&self) -> bool {
        matches!(
            self,
            Self::OutOfMemory { .. }
                | Self::NoCompiler { .. }
                | Self::Unsupported { .. }
                | Self::Compile { .. }
                | Self::Load { .. }
        )
    }
}

fn no_device(ordinal: usize, count: usize) -> String {
    match count {
        0 => "the NVIDIA driver shows no GPU; check CUDA_VISIBLE_DEVICES, or use the CPU".into(),
        1 => format!("there is no GPU {ordinal}; the only one is GPU 0"),
        _ => format!("there is no GPU {ordinal}; choose one from 0 to {}", count - 1),
    }
}

/// A number of bytes, for people.
pub(crate) fn size(bytes: usize) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|&(_, unit)| bytes >= unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} bytes"),
    }
}
