//! The integers that the scan and the trees' sort work on.

/// An unsigned integer that the kernels work on: `u32` or `u64`.
pub trait Word: bytemuck::Pod + Send + Sync + sealed::Named {}

impl Word for u32 {}
impl Word for u64 {}

mod sealed {
    pub trait Named {
        /// The type's name in `types.cuh`.
        const NAME: &'static str;
    }

    impl Named for u32 {
        const NAME: &'static str = "u32";
    }

    impl Named for u64 {
        const NAME: &'static str = "u64";
    }
}
