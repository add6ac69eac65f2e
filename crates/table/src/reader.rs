//! From a file to features, a batch of rows at a time.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Chain, Cursor, Read};
use std::path::{Path, PathBuf};

use crate::column::Column;
use crate::error::{Error, Result};
use crate::header::Header;
use crate::layout::Layout;
use crate::number::{Decimal, Notation};
use crate::records::{MAX_ROW_BYTES, Record, Records};

/// What the user says about a file, in place of what its text shows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The decimal mark.
    pub decimal: Option<Decimal>,
}

/// Some rows of a file.
#[non_exhaustive]
pub struct Table {
    /// The name of each feature.
    pub features: Vec<String>,
    /// One row's features after another's, with NaN for missing values.
    pub cells: Vec<f32>,
    /// The columns that were kept as they were written.
    pub kept: Vec<Column>,
}

impl Table {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cells.len().checked_div(self.features.len()).unwrap_or(0)
    }

    /// Drops from [`Table::cells`] the rows for which `keep` is false.
    pub fn retain_rows(&mut self, keep: &[bool]) {
        let mut cells =
            keep.iter().flat_map(|&keep| std::iter::repeat_n(keep, self.features.len()));
        self.cells.retain(|_| cells.next() == Some(true));
    }
}

/// An open CSV file, read up to the end of its header. Columns count from 0.
pub struct Reader {
    path: PathBuf,
    records: Records<Chain<Cursor<Vec<u8>>, File>>,
    layout: Layout,
    header: Header,
    notation: Notation,
    has_title: bool,
    /// The lines of empty rows since the last filled one, and of those with a filled one after.
    trailing_blanks: Blanks,
    inner_blanks: Blanks,
    /// Columns that have values and no name.
    nameless: BTreeSet<usize>,
}

#[derive(Default)]
struct Blanks {
    count: usize,
    first_line: Option<u64>,
}

impl Blanks {
    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.first_line = self.first_line.or(more.first_line);
    }
}

impl Reader {
    /// Opens `path`. The names that are `expected` in its header help to tell that from a title.
    pub fn open(path: &Path, expected: &[String], options: &Options) -> Result<Self> {
        let in_file = |cause| Error::in_file(path, cause);
        let file = File::open(path).map_err(in_file)?;
        let mut start = Vec::new();
        (&file).take(2 * MAX_ROW_BYTES as u64).read_to_end(&mut start).map_err(in_file)?;
        let layout = Layout::find(path, &start, expected)?;

        let mut records = Records::new(path, Cursor::new(start).chain(file), layout.delimiter);
        let (mut record, mut has_title) = (Record::default(), false);
        while records.read(&mut record)? && record.line < layout.header.line {
            has_title |= !record.is_blank();
        }
        Ok(Self {
            path: path.into(),
            records,
            header: Header(layout.header.cells().map(String::from).collect()),
            notation: Notation {
                decimal: options.decimal,
                doubts_points: layout.delimiter != b',',
            },
            layout,
            has_title,
            trailing_blanks: Blanks::default(),
            inner_blanks: Blanks::default(),
            nameless: BTreeSet::new(),
        })
    }

    /// The columns that have a name. Others, such as a data frame's index, are never read.
    pub fn columns(&self) -> Vec<usize> {
        self.header.named().collect()
    }

    /// The names of those columns.
    pub fn names(&self) -> Vec<String> {
        self.header.names()
    }

    /// The column for each of `names`. Letter case, spaces, `_` and `-` count only where two
    /// columns differ in nothing else.
    pub fn find(&self, names: &[String]) -> Result<Vec<usize>> {
        let line = self.layout.header.line;
        self.header.find(names).map_err(|problem| Error::at_line(&self.path, line, problem))
    }

    /// Reads the next `max_rows` rows, or all that are left: the columns `features` as numbers, and
    /// the columns `kept` as they are written.
    pub fn read(&mut self, features: &[usize], kept: &[usize], max_rows: usize) -> Result<Table> {
        let shown = || self.layout.decimal(&[features, kept].concat());
        self.notation.decimal = self.notation.decimal.or_else(shown);
        let name = |&column: &usize| self.header.0[column].clone();
        let mut table = Table {
            features: features.iter().map(name).collect(),
            cells: Vec::new(),
            kept: kept
                .iter()
                .map(|column| Column::new(&self.path, name(column), self.notation))
                .collect(),
        };
        let width = self.header.named().last().map_or(0, |last| last + 1);
        let unnamed: Vec<_> =
            (0..self.header.0.len()).filter(|&at| self.header.0[at].is_empty()).collect();
        let mut record = Record::default();
        for _ in 0..max_rows {
            if !self.next_row(&mut record)? {
                break;
            }
            self.check_width(&record, width)?;
            self.nameless.extend(unnamed.iter().filter(|&&at| !record.cell(at).is_empty()));
            for &column in features {
                table.cells.push(self.feature(&record, column)?);
            }
            for (column, &at) in table.kept.iter_mut().zip(kept) {
                column.push(record.cell(at), record.line);
            }
        }
        table.kept.iter_mut().for_each(|column| column.notation = self.notation);
        Ok(table)
    }

    /// What has been passed over so far that the user may not expect.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.has_title {
            let line = self.layout.header.line;
            notes.push(format!("the header is on line {line}; what is above it is skipped"));
        }
        if let Blanks { count, first_line: Some(line) } = self.inner_blanks {
            notes.push(format!("rows of empty cells are skipped: {count}, from line {line} on"));
        }
        let left_out = |column| format!("column {} has no name and is left out", column + 1);
        notes.extend(self.nameless.iter().map(left_out));
        notes.iter().map(|note| format!("{}: {note}", self.path.display())).collect()
    }

    fn next_row(&mut self, record: &mut Record) -> Result<bool> {
        while self.records.read(record)? {
            if !record.is_blank() {
                self.inner_blanks.add(std::mem::take(&mut self.trailing_blanks));
                return Ok(true);
            }
            self.trailing_blanks.add(Blanks { count: 1, first_line: Some(record.line) });
        }
        Ok(false)
    }

    /// A row must reach the last named column, `width`, and have nothing past the header's end.
    fn check_width(&self, record: &Record, width: usize) -> Result<()> {
        let (cells, names) = (record.len(), self.header.0.len());
        let fix = if cells < width {
            "add a delimiter for each empty cell, or remove the line"
        } else if (names..cells).any(|column| !record.cell(column).is_empty()) {
            "name every column, and put quotes around a cell that holds the delimiter"
        } else {
            return Ok(());
        };
        let problem = format!("the header has {names} cells and this row has {cells}; {fix}");
        Err(Error::at_line(&self.path, record.line, problem))
    }

    fn feature(&mut self, record: &Record, column: usize) -> Result<f32> {
        let cell = record.cell(column);
        // Rounding twice, by way of f64, gives the bits that a data frame would.
        let problem = match self.notation.read(cell).map(|number| number as f32) {
            Ok(number) if !number.is_infinite() => return Ok(number),
            Ok(_) => "is too large for float32, which ends at 3.4e38; scale the column down",
            Err(problem) => problem,
        };
        Err(Error::at_cell(&self.path, record.line, &self.header.0[column], cell, problem))
    }
}
