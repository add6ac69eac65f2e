//! The arguments that say which table to read, and how.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use woodlot_table::{DateOrder, Decimal, Options, Quoting, Reader};

use crate::resources::Resources;

const HEADING: &str = "Reading the table";

#[derive(Args)]
pub struct Input {
    /// A CSV, TSV, .xlsx or Parquet file, which may be packed by gzip, xz or zip; - for stdin
    pub table: PathBuf,
    /// A further word or number that means a missing value; a model keeps those of its fit
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = HEADING)]
    na: Vec<String>,
    /// A usual spelling of a missing value that is a value here, such as NA for Namibia
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = HEADING)]
    not_na: Vec<String>,
    /// point or comma, for columns whose numbers leave it in doubt
    #[arg(long, value_name = "[COLUMN=]MARK", value_parser = decimal, help_heading = HEADING)]
    decimal: Vec<ForColumn<Decimal>>,
    /// How to read 03/04/05: day-first, month-first or year-first
    #[arg(long, value_name = "[COLUMN=]ORDER", value_parser = date_order, help_heading = HEADING)]
    date_order: Vec<ForColumn<DateOrder>>,
    /// The earliest year that two digits stand for: with 1930, 55 is 1955 and 25 is 2025
    #[arg(long, value_name = "[COLUMN=]YEAR", value_parser = first_year, help_heading = HEADING)]
    first_year: Vec<ForColumn<i32>>,
    /// A line that is no part of the table, such as a title, units or totals
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = HEADING)]
    skip_line: Vec<u64>,
    /// Take rows that look like totals or notes, or seem cut off, as rows like any other
    #[arg(long, help_heading = HEADING)]
    all_rows: bool,
    /// Whether quotes enclose cells, for files that leave it in doubt
    #[arg(long, value_name = "RULE", help_heading = HEADING)]
    quoting: Option<Quotes>,
    /// A workbook's sheet, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    sheet: Option<String>,
    /// The character between cells, or "tab" [default: as the file shows]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter, help_heading = HEADING)]
    delimiter: Option<u8>,
    /// The file's character encoding, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    encoding: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Quotes {
    Standard,
    None,
}

/// A choice, and the column that it is for, unless it is for all.
type ForColumn<T> = (Option<String>, T);

fn for_column<T>(text: &str, read: impl Fn(&str) -> Option<T>) -> Option<ForColumn<T>> {
    let (column, choice) =
        text.rsplit_once('=').map_or((None, text), |(name, own)| (Some(name), own));
    Some((column.map(String::from), read(choice)?))
}

fn decimal(text: &str) -> Result<ForColumn<Decimal>, &'static str> {
    for_column(text, Decimal::named).ok_or("give point or comma")
}

fn date_order(text: &str) -> Result<ForColumn<DateOrder>, &'static str> {
    for_column(text, DateOrder::named).ok_or("give day-first, month-first or year-first")
}

fn first_year(text: &str) -> Result<ForColumn<i32>, &'static str> {
    let year = |text: &str| text.parse().ok().filter(|year| (1000..=9900).contains(year));
    for_column(text, year).ok_or("give a year in full, such as 1930")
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
    pub fn open(
        &self,
        expected: &[String],
        resources: &Resources,
        keeps_float64: bool,
    ) -> Result<Reader> {
        self.open_another(&self.table, expected, resources, keeps_float64)
    }

    /// As [`Input::open`], for another file.
    pub fn open_another(
        &self,
        path: &Path,
        expected: &[String],
        resources: &Resources,
        keeps_float64: bool,
    ) -> Result<Reader> {
        let mut options = Options::default();
        options.decimal = self.decimal.iter().cloned().collect();
        options.date_order = self.date_order.iter().cloned().collect();
        options.first_year = self.first_year.iter().cloned().collect();
        options.quoting = self.quoting.map(|quotes| match quotes {
            Quotes::Standard => Quoting::Standard,
            Quotes::None => Quoting::None,
        });
        (options.skipped_lines, options.all_rows) = (self.skip_line.clone(), self.all_rows);
        options.sheet = self.sheet.clone();
        (options.missing.na, options.missing.not_na) = (self.na.clone(), self.not_na.clone());
        (options.delimiter, options.encoding) = (self.delimiter, self.encoding.clone());
        (options.threads, options.keeps_float64) = (resources.options().threads, keeps_float64);
        Ok(Reader::open(path, expected, &options)?)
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
