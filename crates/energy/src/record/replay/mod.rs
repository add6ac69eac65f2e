//! The launcher's side of replay. It compiles the `kernels` that the tracer needs, makes a `plan` of
//! what to ask each process for, and gathers the `answers`. A `replayer` joins those two to the socket.

mod answers;
mod kernels;
mod plan;
mod replayer;

pub use kernels::Kernels;
pub use replayer::{GpuUsers, Replayer};
