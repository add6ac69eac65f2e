//! An open file of any format, and its columns.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::ThreadPool;

use crate::batch::{Batch, Wanted};
use crate::cell::{Missing, Notation};
use crate::csv::Csv;
use crate::encoding::Kind;
use crate::error::{Error, Result};
use crate::faults::Origin;
use crate::header::Header;
use crate::learn::{Builder, Plan, Table, Task};
use crate::options::Options;
use crate::source::{self, Source};

/// More threads than this find no work in a batch.
const MOST_THREADS: usize = 32;

enum Format {
    Csv(Csv),
    #[cfg(feature = "parquet")]
    Parquet(crate::parquet::Parquet),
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
    /// The place of the last row, if a fit has found it to add up the others.
    totals: Option<String>,
}

impl Reader {
    /// Opens `path`, or stdin for `-`. The names that are `expected` in its header help to tell that
    /// from a title.
    pub fn open(path: &Path, expected: &[String], options: &Options) -> Result<Self> {
        let name = source::name_of(path);
        let (format, header) = match Source::open(path).map_err(|e| Error::in_file(name, e))? {
            Source::Text(bytes) => {
                let (csv, header) = Csv::open(name, bytes, expected, options)?;
                (Format::Csv(csv), header)
            }
            #[cfg(feature = "parquet")]
            Source::Parquet(file) => {
                let (parquet, header) = crate::parquet::Parquet::open(name, file)?;
                (Format::Parquet(parquet), header)
            }
        };
        let (expected, pool) = (expected.into(), options.pool(MOST_THREADS)?.into());
        Ok(Self {
            path: path.into(),
            expected,
            options: options.clone(),
            format,
            header,
            pool,
            totals: None,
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
        if matches!(self.format, Format::Csv(_)) && self.header.0.len() == 1 {
            problem += "\nIf that is several names, pass --delimiter, or save the table as CSV.";
        }
        match &self.format {
            Format::Csv(csv) => Error::at_line(self.path(), csv.header_line, problem),
            #[cfg(feature = "parquet")]
            Format::Parquet(_) => Error::in_file(self.path(), problem),
        }
    }

    /// Reads all rows for a fit.
    pub fn learn(&mut self, plan: &Plan) -> Result<Table> {
        let plan = &self.with_categories(plan.clone());
        self.pool().install(|| {
            let mut builder = self.read_all(plan, &[])?;
            let misjudged = builder.misjudged();
            // A pipe cannot be read again, so there the words stay faults, whose message has the fix.
            if !misjudged.is_empty() && source::can_reopen(&self.path) {
                drop(builder);
                *self = Self::open(&self.path, &self.expected, &self.options)?;
                builder = self.read_all(plan, &misjudged)?;
            }
            match builder.rows {
                0 => Err(Error::new(format!(
                    "{} has no rows under its header",
                    self.path().display()
                ))),
                _ => builder.finish().inspect(|table| self.totals.clone_from(&table.totals)),
            }
        })
    }

    /// What has been passed over so far that the user may not expect.
    pub fn notes(&self) -> Vec<String> {
        let (mut notes, labelled) = match &self.format {
            Format::Csv(csv) => (csv.notes(), csv.totals()),
            #[cfg(feature = "parquet")]
            Format::Parquet(parquet) => (parquet.notes(), None),
        };
        if let Some(place) = labelled.or(self.totals.clone()) {
            notes.push(format!("{place} is read as any other row; if it holds totals, remove it"));
        }
        notes.iter().map(|note| format!("{}: {note}", self.path().display())).collect()
    }

    /// Makes text of the columns that the file marks as categories, unless `plan` says otherwise.
    fn with_categories(&self, mut plan: Plan) -> Plan {
        let has_categories = |_column: usize| match &self.format {
            Format::Csv(_) => false,
            #[cfg(feature = "parquet")]
            Format::Parquet(parquet) => parquet.has_categories(_column),
        };
        for (at, kind) in &mut plan.features {
            *kind = kind.or(has_categories(*at).then_some(Kind::Text));
        }
        if plan.task != Some(Task::Regression) {
            plan.text_targets.extend(plan.targets.iter().filter(|&&at| has_categories(at)));
        }
        plan
    }

    fn read_all(&mut self, plan: &Plan, held: &[usize]) -> Result<Builder> {
        let notation = self.notation(&Missing::default());
        let mut builder = Builder::new(plan, &self.header.0, self.origin(), notation);
        builder.hold(held);
        loop {
            let wanted: Vec<_> = plan.columns().map(|(at, ..)| at).zip(builder.forms()).collect();
            match self.next(&wanted, &builder.notation, builder.rows)? {
                Some(batch) => builder.take(&batch)?,
                None => return Ok(builder),
            }
        }
    }

    pub(crate) fn pool(&self) -> Arc<ThreadPool> {
        self.pool.clone()
    }

    pub(crate) fn origin(&self) -> Origin {
        match self.format {
            Format::Csv(_) => Origin::Text(self.path().into()),
            #[cfg(feature = "parquet")]
            Format::Parquet(_) => Origin::Parquet(self.path().into()),
        }
    }

    pub(crate) fn notation(&self, known: &Missing) -> Notation {
        let doubts_points = matches!(&self.format, Format::Csv(csv) if csv.doubts_points());
        Notation::new(&self.options, known, doubts_points)
    }

    /// The next rows, of which the first is number `start`, or `None` at the end.
    pub(crate) fn next(
        &mut self,
        wanted: &Wanted,
        notation: &Notation,
        start: usize,
    ) -> Result<Option<Batch>> {
        loop {
            let blocks = match &mut self.format {
                Format::Csv(csv) => csv.next(wanted, notation)?,
                #[cfg(feature = "parquet")]
                Format::Parquet(parquet) => parquet.next(wanted)?,
            };
            let Some(mut blocks) = blocks else { return Ok(None) };
            blocks.retain(|block| block.rows > 0);
            if !blocks.is_empty() {
                return Ok(Some(Batch { start, blocks }));
            }
        }
    }
}
