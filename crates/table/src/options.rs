//! What the user says about a table, where its text leaves a doubt.

use rayon::ThreadPool;

use crate::cell::{DateOrder, Decimal, Missing};
use crate::error::{Error, Result, quoted};
use crate::header::folded;

/// A choice for all columns, or for some by name.
#[derive(Clone, Debug)]
pub struct ByColumn<T>(Vec<(Option<String>, T)>);

impl<T> Default for ByColumn<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// A choice with no name is for the columns that no other names.
impl<T> FromIterator<(Option<String>, T)> for ByColumn<T> {
    fn from_iter<I: IntoIterator<Item = (Option<String>, T)>>(choices: I) -> Self {
        Self(choices.into_iter().collect())
    }
}

impl<T: Copy> ByColumn<T> {
    /// One choice for all columns.
    pub fn all(choice: T) -> Self {
        Self(vec![(None, choice)])
    }

    /// The choice for a column.
    pub fn of(&self, column: &str) -> Option<T> {
        let last = |fits: &dyn Fn(Option<&str>) -> bool| {
            self.0.iter().rfind(|(name, _)| fits(name.as_deref())).map(|&(_, choice)| choice)
        };
        last(&|name| name == Some(column))
            .or_else(|| last(&|name| name.is_some_and(|name| folded(name) == folded(column))))
            .or_else(|| last(&|name| name.is_none()))
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(name, _)| name)
    }
}

/// What a quote at the start of a cell does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    /// It opens a cell, which ends at the next lone quote.
    Standard,
    /// It is a character like any other.
    None,
}

/// How to read a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The decimal mark of a column that does not show its own.
    pub decimal: ByColumn<Decimal>,
    /// Whether 03/04/2020 is in April or in March.
    pub date_order: ByColumn<DateOrder>,
    /// The earliest year that two digits stand for.
    pub first_year: ByColumn<i32>,
    /// Changes to the usual spellings of a missing value. They add to those of a model.
    pub missing: Missing,
    /// The character between a file's cells.
    pub delimiter: Option<u8>,
    /// Without it, quotes are standard, and those that seem to join rows are an error.
    pub quoting: Option<Quoting>,
    /// A file's character encoding, such as `windows-1252`, if it is not UTF-8.
    pub encoding: Option<String>,
    /// A workbook's sheet, by name or by number from 1, if not the first.
    pub sheet: Option<String>,
    /// Lines of a file, or rows of a sheet, that are no part of the table.
    pub skipped_lines: Vec<u64>,
    /// Whether rows that look like totals or notes, or seem cut off, are rows like any other.
    pub all_rows: bool,
    /// Whether features keep their float64 values too, which only a histogram booster can use.
    pub keeps_float64: bool,
    /// The most threads to use, if not one for each core.
    pub threads: Option<usize>,
}

impl Options {
    /// Fails if a choice names a column that is not among `names`.
    pub(crate) fn check_names<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<()> {
        let mut named =
            self.decimal.names().chain(self.date_order.names()).chain(self.first_year.names());
        match named.find(|own| !names.clone().any(|name| folded(name) == folded(own))) {
            Some(name) => Err(Error::new(format!(
                "a decimal mark, date order or first year is given for {}, and there is no such \
                 column",
                quoted(name)
            ))),
            None => Ok(()),
        }
    }

    /// How many of `most` threads to use, if each needs `bytes`.
    pub(crate) fn threads(&self, most: usize, bytes: usize) -> usize {
        let threads = if most > 1 {
            self.threads.unwrap_or_else(woodlot_memory::cores).clamp(1, most)
        } else {
            1
        };
        woodlot_memory::threads_with_room(threads, bytes)
    }
}

pub(crate) fn pool(threads: usize) -> Result<ThreadPool> {
    woodlot_memory::pool(threads).map_err(|cause| Error {
        is_out_of_memory: cause.kind() == std::io::ErrorKind::OutOfMemory,
        ..Error::new(format!("could not start threads to read with: {cause}"))
    })
}
