//! Why a kernel was not replayed. The report shows these words after "not replayed:".

use std::borrow::Cow;

#[derive(Clone, PartialEq)]
pub struct Refusal {
    pub reason: Cow<'static, str>,
    /// Another launch of the kernel may fare better.
    pub is_transient: bool,
}

pub type Result<T> = std::result::Result<T, Refusal>;

const fn permanent(reason: &'static str) -> Refusal {
    Refusal { reason: Cow::Borrowed(reason), is_transient: false }
}

const fn transient(reason: &'static str) -> Refusal {
    Refusal { reason: Cow::Borrowed(reason), is_transient: true }
}

// A stale address in an argument's padding can cause these, so they are transient.
pub const HOST: Refusal = transient("it may touch host memory");
pub const MANAGED: Refusal = transient("it may touch managed memory");
pub const PEER: Refusal = transient("it may touch the memory of another GPU or context");
pub const SHARED: Refusal = transient("it may touch memory that is shared with another process");
pub const UNKNOWN_MEMORY: Refusal = transient("it may touch memory whose allocation was not seen");
pub const GRAPH_MEMORY: Refusal = transient("it may touch a graph's memory");
pub const UNSAVED: Refusal = transient("it wrote to memory that its arguments do not lead to");

pub const BUSY: Refusal = transient("the work before it did not end");
pub const LOADING: Refusal = transient("the program was loading a library");
pub const LAUNCH_FAILED: Refusal = transient("its launch failed");
pub const WAITS: Refusal = permanent("alone it did not end, so it may wait for other work");
pub const TOO_LONG: Refusal = permanent("one launch of it takes too long to repeat");
pub const WANDERS: Refusal = permanent("it writes to other places each time");
pub const COMMUNICATES: Refusal = permanent("it communicates with other GPUs");
pub const SIDE_EFFECTS: Refusal = permanent("it can print, allocate memory or launch kernels");
pub const HEAP: Refusal = permanent("the program's kernels allocate memory, which cannot be saved");
pub const SURFACES: Refusal = permanent("the program has surfaces, which cannot be saved");
pub const GRAPH_NODES: Refusal =
    permanent("the program's graphs own memory, which cannot be saved");
pub const GREEN_CONTEXTS: Refusal = permanent("the program divides the GPU among green contexts");
pub const BLOCKING: Refusal = permanent("CUDA_LAUNCH_BLOCKING is set");
pub const UNKNOWN_CODE: Refusal = permanent("its module's variables could not be found");
pub const NO_DEVICE_ROOM: Refusal = permanent("the GPU has too little free memory");
pub const NO_HOST_ROOM: Refusal = permanent("the host has too little free memory");
pub const NO_TIME: Refusal = permanent("the time for replay was used up");
pub const OLD_DRIVER: Refusal = permanent("replay needs a driver for CUDA 12.4 or later");
pub const NO_KERNELS: Refusal = permanent("woodlot's own kernels were not compiled for its GPU");
pub const BROKEN: Refusal = permanent("replay's own thread failed");
pub const EXITING: Refusal = permanent("the program ended during its replay");
