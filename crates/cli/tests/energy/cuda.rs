//! The test program's use of CUDA, straight through the driver.

use std::ffi::{CStr, CString, c_void};

use woodlot_gpu::{Program, library};

/// The file of the compiled kernels, which are named `a` to `f` and do nothing.
pub const KERNELS: &str = "kernels.cubin";
pub const COPY_BYTES: usize = 4096;

pub fn compile() -> Vec<u8> {
    let kernel = |name| format!("extern \"C\" __global__ void {name}(int) {{}}\n");
    compile_source(&String::from_iter(('a'..='f').map(kernel)))
}

pub fn compile_source(source: &str) -> Vec<u8> {
    let limits = woodlot_gpu::survey().devices.remove(0).limits.unwrap();
    woodlot_gpu::compile(&Program::new("kernels.cu", source.to_owned()), limits.capability).unwrap()
}

/// The address of a function in a library, which is loaded if need be.
pub fn function(library: impl Into<std::ffi::OsString>, name: &CStr) -> *const c_void {
    // SAFETY: any function has an address.
    *unsafe { library::open(&library.into()).unwrap().get(name.to_bytes()) }.unwrap()
}

/// Calls a driver function, all of whose arguments fit a word, and expects success.
macro_rules! call {
    (@word $argument:expr) => { usize };
    ($name:literal($($argument:expr),*)) => {{
        static FUNCTION: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let driver = || std::env::var_os("WOODLOT_CUDA_DRIVER").unwrap_or("libcuda.so.1".into());
        let address = *FUNCTION.get_or_init(|| $crate::cuda::function(driver(), $name) as usize);
        let function: extern "C" fn($(call!(@word $argument)),*) -> i32 =
            // SAFETY: the arguments are those of the driver's function.
            unsafe { std::mem::transmute(address) };
        assert_eq!(function($($argument as usize),*), 0, "{:?}", $name);
    }};
}
pub(crate) use call;

/// Adds a node to no graph, which only the emulated device allows. A `kind` is a `CUgraphNodeType`.
pub fn add_graph_node(kind: Option<usize>) {
    output(|node| match kind {
        Some(kind) => call!(c"cuGraphAddNode_v2"(node, 0, 0, 0, 0, &raw const kind)),
        None => call!(c"cuGraphAddMemAllocNode"(node, 0, 0, 0, 0)),
    });
}

/// The word that a call writes.
pub fn output(call: impl FnOnce(*mut usize)) -> usize {
    let mut word = 0;
    call(&raw mut word);
    word
}

#[derive(Clone, Copy)]
pub struct Gpu {
    context: usize,
    pub stream: usize,
    module: usize,
    memory: usize,
}

impl Gpu {
    pub fn open(number: usize) -> Self {
        call!(c"cuInit"(0));
        let context = output(|out| call!(c"cuDevicePrimaryCtxRetain"(out, number)));
        call!(c"cuCtxPushCurrent_v2"(context));
        let cubin = std::fs::read(KERNELS).unwrap();
        Self {
            context,
            stream: output(|out| call!(c"cuStreamCreate"(out, 1))),
            module: output(|out| call!(c"cuModuleLoadData"(out, cubin.as_ptr()))),
            memory: output(|out| call!(c"cuMemAlloc_v2"(out, COPY_BYTES))),
        }
    }

    /// Runs `body` with a new stream, and waits for that stream alone.
    pub fn aside(self, body: impl FnOnce(Self)) {
        let stream = output(|out| call!(c"cuStreamCreate"(out, 1)));
        body(Self { stream, ..self });
        call!(c"cuStreamDestroy_v2"(stream));
    }

    /// Lets this thread use it.
    pub fn enter(self) {
        call!(c"cuCtxPushCurrent_v2"(self.context));
    }

    pub fn launch(self, name: &str, times: usize) {
        let name = CString::new(name).unwrap();
        let kernel = output(|out| call!(c"cuModuleGetFunction"(out, self.module, name.as_ptr())));
        let arguments = [&0i32];
        for _ in 0..times {
            call!(c"cuLaunchKernel"(
                kernel,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                self.stream,
                arguments.as_ptr(),
                0
            ));
        }
    }

    pub fn memset(self, times: usize) {
        for _ in 0..times {
            call!(c"cuMemsetD8Async"(self.memory, 0, COPY_BYTES, self.stream));
        }
    }

    /// To the GPU from pageable memory once, from pinned memory twice, and back three times.
    pub fn copy(self) {
        let pageable = [0u8; COPY_BYTES];
        let pinned = output(|out| call!(c"cuMemHostAlloc"(out, COPY_BYTES, 0)));
        call!(c"cuMemcpyHtoD_v2"(self.memory, pageable.as_ptr(), COPY_BYTES));
        for _ in 0..2 {
            call!(c"cuMemcpyHtoDAsync_v2"(self.memory, pinned, COPY_BYTES, self.stream));
        }
        for _ in 0..3 {
            call!(c"cuMemcpyDtoHAsync_v2"(pinned, self.memory, COPY_BYTES, self.stream));
        }
    }

    pub fn copy_to(self, peer: Self) {
        let Self { context, stream, memory, .. } = self;
        call!(c"cuMemcpyPeerAsync"(peer.memory, peer.context, memory, context, COPY_BYTES, stream));
    }

    /// The graph of the work that `body` gives.
    pub fn capture(self, body: impl FnOnce()) -> usize {
        call!(c"cuStreamBeginCapture_v2"(self.stream, 0));
        body();
        let graph = output(|out| call!(c"cuStreamEndCapture"(self.stream, out)));
        output(|out| call!(c"cuGraphInstantiateWithFlags"(out, graph, 0)))
    }

    pub fn replay(self, graph: usize) {
        call!(c"cuGraphLaunch"(graph, self.stream));
    }

    pub fn wait(self) {
        call!(c"cuCtxSynchronize"());
    }
}
