//! What the user says about a table, in place of what its text shows.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cell::{DateOrder, Decimal, Missing};
use crate::error::{Error, Result};

/// How to read a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// Whether 03/04/2020 is in April or in March.
    pub date_order: Option<DateOrder>,
    /// Changes to the usual spellings of a missing value. They add to those of a model.
    pub missing: Missing,
    /// The character between a file's cells.
    pub delimiter: Option<u8>,
    /// A file's character encoding, such as `windows-1252`, if it is not UTF-8.
    pub encoding: Option<String>,
    /// The most threads to use, if not one for each core.
    pub threads: Option<usize>,
}

impl Options {
    /// Up to `most` threads for one job, so that a forked child never meets a pool without threads.
    pub(crate) fn pool(&self, most: usize) -> Result<ThreadPool> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if most > 1 { self.threads.unwrap_or_else(cores).clamp(1, most) } else { 1 };
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|cause| Error::new(format!("could not start threads to read with: {cause}")))
    }
}
