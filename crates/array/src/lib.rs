//! Scans and sorts on the GPU.
//!
//! [`Scan`] is a device-wide sum scan, generic over a [`Word`]. The trees also use a segmented
//! radix sort and the block-level pieces in `kernels/`.

mod radix_sort;
mod scan;

#[doc(hidden)]
pub use radix_sort::{RadixSort, TILE, Tile, radix_passes};
pub use scan::Scan;

macro_rules! headers {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../kernels/", $name)))),*] };
}

/// The headers that other crates' kernels may include, each as its name and its text.
#[doc(hidden)]
pub const HEADERS: &[(&str, &str)] = headers!["team.cuh", "team_sort.cuh", "tile.cuh", "types.cuh"];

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
