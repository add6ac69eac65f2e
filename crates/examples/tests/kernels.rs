//! The examples' kernels under NVIDIA's compiler. The tests in tests/examples run the programs.

use woodlot_gpu::Program;

macro_rules! program {
    ($name:literal) => {
        Program::new(
            $name,
            include_str!(concat!("../../../examples/kernels/", $name, "/kernel.cu")),
        )
    };
}

#[test]
#[ignore = "needs NVIDIA's NVRTC"]
fn every_kernel_compiles_with_the_real_nvrtc() {
    woodlot_emulator::compile_with_real_nvrtc(&[
        program!("vector_add"),
        program!("reduction"),
        program!("matrix_product"),
        program!("particle_simulation"),
    ]);
}
