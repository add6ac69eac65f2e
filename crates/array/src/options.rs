//! How an operation runs.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::AtomicU32;

use woodlot_gpu::{Device, Stream};

use crate::{Error, Result};

/// A way to sort. All give the same result. Parses from `auto`, `radix`, `quick` and `bitonic`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// The fastest on the device: radix on a GPU, and on the CPU whichever suits the length.
    #[default]
    Auto,
    /// A radix sort.
    Radix,
    /// A quicksort. On a GPU its kernels launch each other, which needs `libcudadevrt.a`.
    Quick,
    /// A bitonic network. It runs only on a GPU.
    Bitonic,
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::Auto, Self::Radix, Self::Quick, Self::Bitonic];
        all.into_iter().find(|algorithm| algorithm.to_string() == text).ok_or_else(|| {
            Error::Invalid(format!(
                "the algorithm must be \"auto\", \"radix\", \"quick\" or \"bitonic\", not {text:?}"
            ))
        })
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How an operation runs.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Where the work is done. The result lies where the input does, whatever this is.
    pub device: Device,
    /// How the sorts sort.
    pub algorithm: Algorithm,
    /// Whether the sorts put the largest first. Equal keys keep their order either way.
    pub descending: bool,
    /// The most CPU threads to use. `None` takes the cores that the process may use.
    pub threads: Option<usize>,
    /// The stream for work on the GPU. A result on the GPU is then ready in that stream's order;
    /// with `None` it is ready on return.
    pub stream: Option<&'a Stream>,
    /// Told why, when [`Device::Auto`] wanted a GPU that is there and had to take the CPU.
    pub notify: Option<&'a (dyn Fn(&str) + Sync)>,
    #[doc(hidden)]
    pub recursion: Option<&'a Recursion>,
}

/// For tests: limits on the launches that the GPU's quicksort makes, and what it did.
#[derive(Debug)]
pub struct Recursion {
    /// The most launches.
    pub budget: u32,
    /// The most launches in one line of descent.
    pub depth: u32,
    /// The launches that its kernels made.
    pub launches: AtomicU32,
    /// The long ranges that one block sorted, for want of a launch.
    pub fallbacks: AtomicU32,
}

impl Default for Recursion {
    /// CUDA has room for 2,048 pending launches.
    fn default() -> Self {
        Self { budget: 2000, depth: 48, launches: 0.into(), fallbacks: 0.into() }
    }
}
