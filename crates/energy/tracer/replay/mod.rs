//! Repeats a launch of the program's by itself, so that the launcher can read its power.
//!
//! `watch` follows the program's `calls` to the driver, and from them its `resources` and `modules`.
//! When one of the launcher's `requests` is launched, an `attempt` takes these steps:
//!
//! 1. A `hold` closes the `gate` to the other threads' calls, and waits for the GPUs.
//! 2. The memory's `layout` shows whether the `launch` can reach any that could not be put back.
//!    `pageable` looks after the host's ordinary memory.
//! 3. A `snapshot` of the memory goes into a `store`.
//! 4. The program's own launch runs. If it does not end, the program goes on untouched.
//! 5. `bursts` repeat the launch, each time from the memory before it.
//! 6. The memory is made what the program's own launch left, and is checked.
//!
//! A step that fails gives a `refusal`. The `worker` makes the calls, with our kernels on the `device`.

mod attempt;
mod bursts;
mod calls;
mod cubin;
mod device;
mod driver;
mod gate;
mod hold;
mod launch;
mod layout;
mod log;
mod modules;
mod pageable;
mod refusal;
mod requests;
mod resources;
mod shared;
mod snapshot;
mod store;
mod watch;
mod worker;

pub use calls::Call;
pub use log::Log;
pub use shared::Replay;
