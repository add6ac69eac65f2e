//! An open file of any format, and its columns.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::ThreadPool;

use crate::batch::{Batch, Wanted};
use crate::cell::Missing;
use crate::column::Declared;
use crate::csv::Csv;
use crate::encode::Context;
use crate::error::{Error, Result};
use crate::header::Header;
use crate::learn::{Builder, Plan, Table};
use crate::options::{Options, Quoting, pool};
use crate::origin::Origin;
use crate::source::{self, Source};
use crate::totals::SuspectRow;

/// More threads than this find no work in a batch.
const MOST_THREADS: usize = 32;
/// The working memory of each.
const THREAD_BYTES: usize = 8 << 20;

enum Format {
    Csv(Box<Csv>),
    #[cfg(feature = "parquet")]
    Parquet(crate::parquet::Parquet),
}

impl Format {
    fn csv(
        path: &Path,
        bytes: source::Bytes,
        expected: &[String],
        options: &Options,
    ) -> Result<(Self, Header)> {
        Csv::open(path, bytes, expected, options)
            .map(|(csv, header)| (Self::Csv(csv.into()), header))
    }
}

/// An open table, read up to the end of its header. Columns count from 0.
pub struct Reader {
    path: PathBuf,
    /// What it was opened with, to open it again.
    expected: Vec<String>,
    options: Options,
    format: Format,
    header: Header,
    pool: Arc<ThreadPool>,
    /// What to tell of a workbook's sheet, if it is one.
    sheet: Option<Option<String>>,
}

impl Reader {
    /// Opens `path`, or stdin for `-`. The names that are `expected` in its header help to tell that
    /// from a title.
    pub fn open(path: &Path, expected: &[String], options: &Options) -> Result<Self> {
        let name = source::name_of(path);
        let source =
            Source::open(path, options.sheet.as_deref()).map_err(|e| Error::in_file(name, e))?;
        let ((format, header), sheet) = match source {
            Source::Text(bytes) => (Format::csv(name, bytes, expected, options)?, None),
            Source::Sheet(bytes, note) => {
                let mut written = options.clone();
                (written.delimiter, written.quoting, written.encoding) =
                    (Some(b','), Some(Quoting::Standard), None);
                (Format::csv(name, bytes, expected, &written)?, Some(note))
            }
            #[cfg(feature = "parquet")]
            Source::Parquet(file) => {
                let (parquet, header) = crate::parquet::Parquet::open(name, file)?;
                ((Format::Parquet(parquet), header), None)
            }
        };
        if options.sheet.is_some() && sheet.is_none() {
            return Err(Error::in_file(name, "--sheet is for an .xlsx workbook, and this is none"));
        } else if !options.skipped_lines.is_empty() && !matches!(format, Format::Csv(_)) {
            return Err(Error::in_file(
                name,
                "--skip-line is for text and sheets, and this is Parquet",
            ));
        }
        options
            .check_names(header.0.iter().map(String::as_str))
            .map_err(|e| Error::in_file(name, e))?;
        let (expected, pool) =
            (expected.into(), pool(options.threads(MOST_THREADS, THREAD_BYTES))?.into());
        Ok(Self {
            path: path.into(),
            expected,
            options: options.clone(),
            format,
            header,
            pool,
            sheet,
        })
    }

    /// What messages call the file.
    pub fn path(&self) -> &Path {
        source::name_of(&self.path)
    }

    /// The columns that have a name. Others, such as a data frame's index, are never read.
    pub fn columns(&self) -> Vec<usize> {
        self.header.named().collect()
    }

    /// The name of one of those columns.
    pub fn name(&self, column: usize) -> &str {
        &self.header.0[column]
    }

    /// The column for each of `names`. Letter case, spaces, `_` and `-` count only where two
    /// columns differ in nothing else.
    pub fn find(&self, names: &[String]) -> Result<Vec<usize>> {
        self.header.find(names, false).map_err(|problem| self.in_header(problem))
    }

    /// As [`Reader::find`], with every column of a name that several have.
    pub fn find_all(&self, names: &[String]) -> Result<Vec<usize>> {
        self.header.find(names, true).map_err(|problem| self.in_header(problem))
    }

    fn in_header(&self, mut problem: String) -> Error {
        problem += match (&self.format, &self.sheet) {
            (_, Some(_)) => "\nIf the table is on another sheet, pass --sheet NAME.",
            (Format::Csv(_), _) if self.header.0.len() == 1 => {
                "\nIf that is several names, pass --delimiter, or save the table as CSV."
            }
            (Format::Csv(_), _) if problem.contains("lacks") => {
                "\nIf that line is a title, pass --skip-line and its number."
            }
            _ => "",
        };
        match &self.format {
            Format::Csv(csv) => Error::at_line(self.path(), csv.header_line, problem),
            #[cfg(feature = "parquet")]
            Format::Parquet(_) => Error::in_file(self.path(), problem),
        }
    }

    /// Reads all rows for a fit.
    pub fn learn(&mut self, plan: &Plan) -> Result<Table> {
        let (options, origin) = (self.options.clone(), self.origin());
        let context = Context::new(&options, &origin, plan.known.as_ref());
        self.pool().install(|| {
            let mut builder = self.read_all(plan, &[], &context)?;
            let misjudged = builder.misjudged();
            // A pipe cannot be read again, so there the words stay faults, whose message has the fix.
            if !misjudged.is_empty() && source::can_reopen(&self.path) {
                drop(builder);
                *self = Self::open(&self.path, &self.expected, &options)?;
                builder = self.read_all(plan, &misjudged, &context)?;
            }
            match builder.rows {
                0 => Err(Error::new(format!(
                    "{} has no rows under its header",
                    self.path().display()
                ))),
                _ => builder.finish(&self.suspects(), &context),
            }
        })
    }

    fn read_all(&mut self, plan: &Plan, held: &[usize], context: &Context) -> Result<Builder> {
        let about = |at| {
            let declared = match &self.format {
                Format::Csv(_) => Declared::Nothing,
                #[cfg(feature = "parquet")]
                Format::Parquet(parquet) => parquet.declared(at),
            };
            (self.name(at), declared)
        };
        let mut builder = Builder::new(plan, about, held, context);
        loop {
            let wanted: Vec<_> = plan.columns().zip(builder.forms()).collect();
            match self.next(&wanted, &context.missing, builder.rows)? {
                Some(batch) => builder.take(&batch),
                None => return Ok(builder),
            }
        }
    }

    /// What has been passed over so far that the user may not expect.
    pub fn notes(&self) -> Vec<String> {
        let notes = match &self.format {
            Format::Csv(csv) => csv.notes(),
            #[cfg(feature = "parquet")]
            Format::Parquet(parquet) => parquet.notes(),
        };
        let notes = self.sheet.iter().flatten().chain(&notes);
        notes.map(|note| format!("{}: {note}", self.path().display())).collect()
    }

    fn csv(&self) -> Option<&Csv> {
        match &self.format {
            Format::Csv(csv) => Some(csv),
            #[cfg(feature = "parquet")]
            Format::Parquet(_) => None,
        }
    }

    /// Once all rows are read, those that seem to be no part of the table.
    pub(crate) fn suspects(&self) -> Vec<SuspectRow> {
        self.csv().filter(|_| !self.options.all_rows).map_or_else(Vec::new, Csv::suspects)
    }

    pub(crate) fn keep_blank_rows(&mut self) {
        match &mut self.format {
            Format::Csv(csv) => csv.keep_blank_rows(),
            #[cfg(feature = "parquet")]
            Format::Parquet(_) => {}
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn pool(&self) -> Arc<ThreadPool> {
        self.pool.clone()
    }

    pub(crate) fn origin(&self) -> Origin {
        let path = self.path().into();
        match (self.csv(), &self.sheet) {
            (_, Some(_)) => Origin::Sheet(path),
            (Some(csv), _) => Origin::Text(path, csv.delimiter().into()),
            (None, _) => Origin::Parquet(path),
        }
    }

    /// The next rows, of which the first is number `start`, or `None` at the end.
    pub(crate) fn next(
        &mut self,
        wanted: &Wanted,
        missing: &Missing,
        start: usize,
    ) -> Result<Option<Batch>> {
        loop {
            let (blocks, is_last) = match &mut self.format {
                Format::Csv(csv) => (csv.next(wanted, missing)?, csv.has_ended()),
                #[cfg(feature = "parquet")]
                Format::Parquet(parquet) => (parquet.next(wanted)?, parquet.has_ended()),
            };
            let Some(mut blocks) = blocks else { return Ok(None) };
            blocks.retain(|block| block.rows > 0);
            if !blocks.is_empty() {
                return Ok(Some(Batch { start, blocks, is_last }));
            }
        }
    }
}
