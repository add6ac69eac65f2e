//! The arguments that say which table to read, and how.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use woodlot_table::{DateOrder, Decimal, Options, Reader};

use crate::resources::Resources;

const HEADING: &str = "Reading the table";

#[derive(Args)]
pub struct Input {
    /// A CSV, TSV or Parquet file, which may be packed by gzip, xz or zip; - for stdin
    pub table: PathBuf,
    /// A further word or number that means a missing value; a model keeps those of its fit
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = HEADING)]
    na: Vec<String>,
    /// A usual spelling of a missing value that is a value here, such as NA for Namibia
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = HEADING)]
    not_na: Vec<String>,
    /// The decimal mark, for files whose numbers leave it in doubt
    #[arg(long, value_name = "MARK", help_heading = HEADING)]
    decimal: Option<Mark>,
    /// How to read 03/04/05, for columns whose dates leave it in doubt
    #[arg(long, value_name = "ORDER", help_heading = HEADING)]
    date_order: Option<Order>,
    /// The character between cells, or "tab" [default: as the file shows]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter, help_heading = HEADING)]
    delimiter: Option<u8>,
    /// The file's character encoding, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    encoding: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
#[allow(clippy::enum_variant_names)]
enum Order {
    DayFirst,
    MonthFirst,
    YearFirst,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[mark] if !b"\" \r\n".contains(&mark) => Ok(mark),
        _ => Err("give \"tab\", or one ASCII character other than a quote or a space"),
    }
}

impl Input {
    /// Opens the table, whose header should hold the `expected` names.
    pub fn open(&self, expected: &[String], resources: &Resources) -> Result<Reader> {
        let mut options = Options::default();
        options.decimal = self.decimal.map(|mark| match mark {
            Mark::Point => Decimal::Point,
            Mark::Comma => Decimal::Comma,
        });
        options.date_order = self.date_order.map(|order| match order {
            Order::DayFirst => DateOrder::DayFirst,
            Order::MonthFirst => DateOrder::MonthFirst,
            Order::YearFirst => DateOrder::YearFirst,
        });
        (options.missing.na, options.missing.not_na) = (self.na.clone(), self.not_na.clone());
        (options.delimiter, options.encoding) = (self.delimiter, self.encoding.clone());
        options.threads = resources.options().threads;
        Ok(Reader::open(&self.table, expected, &options)?)
    }
}

/// The columns that a flag's `values` name.
pub fn columns(reader: &Reader, values: &[String]) -> Result<Vec<usize>> {
    Ok(if values.is_empty() { Vec::new() } else { reader.find(&names(reader, values))? })
}

/// The distinct names in a flag's `values`, each of which is a name, or else names between commas.
pub fn names(reader: &Reader, values: &[String]) -> Vec<String> {
    let (mut names, mut seen) = (Vec::new(), HashSet::new());
    for value in values {
        let is_list = value.contains(',') && reader.find_all(std::slice::from_ref(value)).is_err();
        for name in value.split(|c| is_list && c == ',').map(str::trim) {
            names.extend(seen.insert(name).then(|| name.into()));
        }
    }
    names
}

/// The names that a flag's `values` may stand for, to find the header by.
pub fn possible_names(values: &[String]) -> Vec<String> {
    let parts = values.iter().flat_map(|value| value.split(',').chain([value.as_str()]));
    parts.map(String::from).collect()
}
