//! Sorts, selections, sums and histograms, with the same results on the CPU and the GPU.
//!
//! An operation reads [`View`]s of host or device memory, and returns an [`Array`] that lies where
//! its input does. [`Options`] say where the work runs.
//!
//! ```
//! use woodlot_array::{Options, View, argsort, sum};
//!
//! let a = View::new(&[2.5f32, -1.0, 2.5, 0.0]);
//! let options = Options::default();
//! assert_eq!(argsort(&a, -1, &options)?.to_vec::<i64>()?, [1, 3, 0, 2]);
//! assert_eq!(sum(&a, &options)?.to_vec::<f32>()?, [4.0]);
//! # Ok::<(), woodlot_array::Error>(())
//! ```

mod array;
mod cpu;
mod dtype;
mod engine;
mod error;
mod gpu;
mod histogram;
mod options;
mod order;
mod place;
mod radix_sort;
mod reduce;
mod scan;
mod select;
mod sort;
mod view;
mod word;

pub use array::Array;
pub use dtype::{Dtype, Element};
pub use error::{Error, Result};
pub use histogram::{Bins, histogram};
pub use options::{Algorithm, Options};
pub use place::to_device;
pub use reduce::{argmax, argmin, cumsum, max, min, sum};
pub use select::{compress, topk};
pub use sort::{argsort, segmented_sort, sort, sort_by_key};
pub use view::View;
pub use woodlot_gpu::Device;
// These serve woodlot's other crates and tests, and may change in any release.
#[doc(hidden)]
pub use {
    gpu::programs,
    options::Recursion,
    radix_sort::{RadixSort, SortBuffers, TILE, Tile, radix_passes},
    scan::Scan,
    word::Word,
};

macro_rules! headers {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name)))),*]
    };
}

/// The headers that other crates' kernels may include, each as its name and its text.
#[doc(hidden)]
pub const HEADERS: &[(&str, &str)] = headers![
    "launcher.cuh",
    "pass_args.cuh",
    "radix_launch.cuh",
    "scan_args.cuh",
    "team.cuh",
    "team_sort.cuh",
    "tile.cuh",
    "types.cuh"
];

/// What both radix sorts are made of.
const RADIX_HEADERS: &[(&str, &str)] = headers!["radix.cuh", "scan.cu"];

/// The pieces that only this crate's kernels include.
const OWN_HEADERS: &[(&str, &str)] = headers![
    "code_digit.cuh",
    "cumsum.cuh",
    "extreme.cuh",
    "finish.cuh",
    "histogram.cuh",
    "look_back.cuh",
    "order.cuh",
    "pair.cuh",
    "select.cuh",
    "sort_args.cuh",
    "span.cuh",
    "sum.cuh",
];
