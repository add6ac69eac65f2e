//! Parquet files. The `parquet` crate decodes them, and the columns of a batch are read in parallel.
//!
//! That crate trusts a file in places. Sizes that would make it abort are checked before it sees
//! them, in `footer` and `pages`, and a panic in it becomes an error.

mod arrow;
mod error;
mod file;
mod footer;
mod pages;
mod values;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::file::metadata::ParquetMetaData;

use crate::batch::{Block, Wanted};
use crate::column::Declared;
use crate::error::{Error, Result, listed, quoted};
use crate::header::Header;
use crate::origin::Lines;
use arrow::FrameType;
use error::guarded;
use file::SharedFile;
use pages::Pages;
use woodlot_memory::map_each;

const BATCH_CELLS: usize = 1 << 21;
const FEWEST_BATCH_ROWS: usize = 16;

pub struct Parquet {
    path: PathBuf,
    file: Arc<SharedFile>,
    metadata: ParquetMetaData,
    /// For each column, its place among the leaves of the schema, unless it is nested.
    leaves: Vec<Option<usize>>,
    frame_types: Vec<FrameType>,
    /// The readers of the current row group, its rows that are left, and the next group.
    readers: Vec<ColumnReader>,
    rows_left: usize,
    next_group: usize,
}

impl Parquet {
    pub fn open(path: &Path, file: File) -> Result<(Self, Header)> {
        let file = Arc::new(SharedFile::new(file).map_err(|cause| Error::in_file(path, cause))?);
        let metadata = guarded(|| footer::read(&file)).map_err(|e| Error::in_file(path, e))?;
        let frame_types = guarded(|| arrow::read(metadata.file_metadata()))
            .map_err(|e| Error::in_file(path, e))?;
        let schema = metadata.file_metadata().schema_descr();
        let fields = schema.root_schema().get_fields();
        let mut leaves = vec![None; fields.len()];
        for (leaf, about) in schema.columns().iter().enumerate() {
            let is_flat = about.path().parts().len() == 1 && about.max_rep_level() == 0;
            leaves[schema.get_column_root_idx(leaf)] = is_flat.then_some(leaf);
        }
        let names = fields.iter().map(|field| field.name().trim());
        let names = names
            .zip(&frame_types)
            .map(|(name, frame_type)| if *frame_type == FrameType::Index { "" } else { name });
        let header = Header(names.map(String::from).collect());
        let (path, readers, rows_left, next_group) = (path.into(), Vec::new(), 0, 0);
        Ok((
            Self { path, file, metadata, leaves, frame_types, readers, rows_left, next_group },
            header,
        ))
    }

    pub fn declared(&self, column: usize) -> Declared {
        match &self.frame_types[column] {
            FrameType::Ordered(levels) => levels
                .clone()
                .or_else(|| self.dictionary(column))
                .map_or(Declared::Categories, Declared::Levels),
            FrameType::Categories => Declared::Categories,
            _ => Declared::Strings,
        }
    }

    /// The dictionary of a column's first row group. If that is damaged, reading the column says so.
    fn dictionary(&self, column: usize) -> Option<Vec<String>> {
        let (group, leaf) = (self.metadata.row_groups().first()?, self.leaves[column]?);
        let read = || {
            Pages::new(self.file.clone(), group.column(leaf), group.num_rows().try_into()?)?
                .dictionary()
        };
        guarded(read).ok()?
    }

    pub fn has_ended(&self) -> bool {
        self.rows_left == 0 && self.next_group == self.metadata.num_row_groups()
    }

    /// `wanted` must name the same columns each time.
    pub fn next(&mut self, wanted: &Wanted) -> Result<Option<Vec<Block>>> {
        while self.rows_left == 0 {
            if self.next_group == self.metadata.num_row_groups() {
                return Ok(None);
            }
            self.start_group(wanted)?;
        }
        let rows = self.rows_left.min((BATCH_CELLS / wanted.len().max(1)).max(FEWEST_BATCH_ROWS));
        self.rows_left -= rows;
        let schema = self.metadata.file_metadata().schema_descr();
        let read = |(reader, &(at, _)): (&mut ColumnReader, &(usize, _))| {
            let about = schema.column(self.leaves[at].unwrap_or_default());
            guarded(|| values::read(reader, &about, rows, &self.frame_types[at]))
                .map_err(|cause| in_column(&self.path, about.name(), cause))
        };
        let columns = map_each(self.readers.iter_mut().zip(wanted), read);
        let columns = columns.into_iter().collect::<Result<_>>()?;
        Ok(Some(vec![Block { rows, columns, lines: Lines::default() }]))
    }

    fn start_group(&mut self, wanted: &Wanted) -> Result<()> {
        let schema = self.metadata.file_metadata().schema_descr();
        let name = |at: usize| schema.root_schema().get_fields()[at].name();
        let refuse = |is_unread: &dyn Fn(usize) -> bool, what: &str, fix: &str| {
            let unread = wanted.iter().filter(|&&(at, _)| is_unread(at));
            let names: Vec<_> = unread.map(|&(at, _)| name(at)).collect();
            let problem = format!(
                "{what} cannot be read: {}\n{fix}, or leave it out of a fit with --drop COLUMN.",
                listed(&names)
            );
            if names.is_empty() { Ok(()) } else { Err(Error::in_file(&self.path, problem)) }
        };
        let is_nested = |at: usize| self.leaves[at].is_none();
        refuse(&is_nested, "lists, maps and structs", "Flatten such a column")?;
        let is_period = |at: usize| self.frame_types[at] == FrameType::Periods;
        refuse(&is_period, "pandas' periods", "Convert such a column to dates")?;
        let group = self.metadata.row_group(self.next_group);
        let reader = |&(at, _): &(usize, _)| {
            let open = || {
                let chunk = group.column(self.leaves[at].unwrap_or_default());
                let pages = Pages::new(self.file.clone(), chunk, group.num_rows().try_into()?)?;
                Ok(get_column_reader(chunk.column_descr_ptr(), Box::new(pages)))
            };
            guarded(open).map_err(|cause| in_column(&self.path, name(at), cause))
        };
        self.readers = wanted.iter().map(reader).collect::<Result<_>>()?;
        self.rows_left = group.num_rows().try_into().unwrap_or_default();
        self.next_group += 1;
        Ok(())
    }

    pub fn notes(&self) -> Vec<String> {
        let has_index = self.frame_types.contains(&FrameType::Index);
        has_index.then(|| "the data frame's index is left out".into()).into_iter().collect()
    }
}

fn in_column(path: &Path, name: &str, cause: String) -> Error {
    Error::in_file(path, format_args!("column {}: {cause}", quoted(name)))
}
