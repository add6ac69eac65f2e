//! The arguments that say which table to read, and how.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use woodlot_table::{Decimal, Options, Reader};

#[derive(Args)]
pub struct Input {
    /// A CSV file with a header; empty cells are missing values
    pub table: PathBuf,
    /// The decimal mark, for files whose numbers leave it in doubt
    #[arg(long, value_name = "MARK", display_order = 100)]
    decimal: Option<Mark>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

impl Input {
    /// Opens the table, whose header should hold the `expected` names.
    pub fn open(&self, expected: &[String]) -> Result<Reader> {
        let mut options = Options::default();
        options.decimal = self.decimal.map(|mark| match mark {
            Mark::Point => Decimal::Point,
            Mark::Comma => Decimal::Comma,
        });
        Ok(Reader::open(&self.table, expected, &options)?)
    }
}
