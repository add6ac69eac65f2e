//! The source of the kernels, which is compiled at run time.

/// Each `.cuh` file in kernels/, by its path from there. build.rs lists them.
pub(crate) const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// The [`Program`](woodlot_gpu::Program) of a `.cu` file in kernels/.
macro_rules! program {
    ($path:literal) => {
        woodlot_gpu::Program::new(
            $path,
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $path)),
        )
        .headers(woodlot_array::HEADERS)
        .headers($crate::runtime::kernels::HEADERS)
    };
}
pub(crate) use program;
