//! Why a kernel was not replayed. The report shows these words after "not replayed:".

use std::borrow::Cow;

#[derive(Clone, PartialEq)]
pub struct Refusal {
    pub reason: Cow<'static, str>,
    /// Another launch of the kernel may fare better.
    pub is_passing: bool,
}

pub type Result<T> = std::result::Result<T, Refusal>;

const fn lasting(reason: &'static str) -> Refusal {
    Refusal { reason: Cow::Borrowed(reason), is_passing: false }
}

const fn passing(reason: &'static str) -> Refusal {
    Refusal { reason: Cow::Borrowed(reason), is_passing: true }
}

// A stale address in an argument's padding can cause these, so they pass.
pub const HOST: Refusal = passing("it may touch host memory");
pub const MANAGED: Refusal = passing("it may touch managed memory");
pub const PEER: Refusal = passing("it may touch the memory of another GPU or context");
pub const SHARED: Refusal = passing("it may touch memory that is shared with another process");
pub const UNKNOWN_MEMORY: Refusal = passing("it may touch memory whose allocation was not seen");
pub const UNSAVED: Refusal = passing("it wrote to memory that its arguments do not lead to");

pub const BUSY: Refusal = passing("the work before it did not end");
pub const LAUNCH_FAILED: Refusal = passing("its launch failed");
pub const WAITS: Refusal = lasting("alone it did not end, so it may wait for other work");
pub const TOO_LONG: Refusal = lasting("one launch of it takes too long to repeat");
pub const WANDERS: Refusal = lasting("it writes to other places each time");
pub const COMMUNICATES: Refusal = lasting("it communicates with other GPUs");
pub const SIDE_EFFECTS: Refusal = lasting("it can print, allocate memory or launch kernels");
pub const HEAP: Refusal = lasting("the program's kernels allocate memory, which cannot be saved");
pub const SURFACES: Refusal = lasting("the program has surfaces, which cannot be saved");
pub const GREEN_CONTEXTS: Refusal = lasting("the program divides the GPU among green contexts");
pub const BLOCKING: Refusal = lasting("CUDA_LAUNCH_BLOCKING is set");
pub const UNKNOWN_CODE: Refusal = lasting("its module's variables could not be found");
pub const NO_DEVICE_ROOM: Refusal = lasting("the GPU has too little free memory");
pub const NO_HOST_ROOM: Refusal = lasting("the host has too little free memory");
pub const NO_TIME: Refusal = lasting("the time for replay was used up");
pub const OLD_DRIVER: Refusal = lasting("replay needs a driver for CUDA 12.4 or later");
pub const NO_KERNELS: Refusal = lasting("woodlot's own kernels were not compiled for its GPU");
pub const BROKEN: Refusal = lasting("replay's own thread failed");
pub const EXITING: Refusal = lasting("the program ended during its replay");
