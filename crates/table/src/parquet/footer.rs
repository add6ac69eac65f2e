//! The footer, whose schema the `parquet` crate reads by recursion however deep it is.

use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::error::{damaged, unsupported};
use super::file::{SharedFile, varint};

/// How deep a schema may nest.
const MAX_DEPTH: usize = 100;

/// The fields that hold the schema, and an element's number of children.
const SCHEMA: u64 = 2;
const CHILDREN: u64 = 5;

/// Types in Thrift's compact protocol.
const INTEGER: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

pub fn read(file: &SharedFile) -> Result<ParquetMetaData> {
    let tail_start = file.len().saturating_sub(8);
    let length = match file.get_bytes(tail_start, 8)?[..] {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => u32::from_le_bytes([a, b, c, d]),
        _ => return Err(damaged("it does not end as Parquet does")),
    };
    let footer = file.get_bytes(tail_start.saturating_sub(length.into()), length as usize)?;
    match Thrift(&footer).schema_depth() {
        None => Err(damaged("its schema cannot be read")),
        Some(..=MAX_DEPTH) => ParquetMetaDataReader::decode_metadata(&footer),
        Some(_) => {
            Err(unsupported(format!("its columns nest over {MAX_DEPTH} deep; flatten them")))
        }
    }
}

/// What is left of the footer.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    /// The schema is a list of elements, depth first.
    fn schema_depth(&mut self) -> Option<usize> {
        // For each open group, its children that are yet to come.
        let (mut open, mut depth) = (Vec::<u64>::new(), 0);
        let mut field = 0;
        while let Some(kind) = self.field(&mut field)? {
            if (field, kind) == (SCHEMA, LIST) {
                break;
            }
            self.skip(kind, 0)?;
        }
        for _ in 0..self.list()?.0 {
            while open.pop_if(|left| *left == 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            let mut field = 0;
            while let Some(kind) = self.field(&mut field)? {
                match (field, kind) {
                    (CHILDREN, INTEGER) => open.push(varint(&mut self.0)? / 2),
                    _ => self.skip(kind, 0)?,
                }
            }
            depth = open.len().max(depth);
        }
        Some(depth)
    }

    /// Moves `number` on to a struct's next field and returns its type, unless the struct ends.
    fn field(&mut self, number: &mut u64) -> Option<Option<u8>> {
        let byte = *self.0.split_off_first()?;
        *number = match byte >> 4 {
            _ if byte == 0 => return Some(None),
            0 => varint(&mut self.0)? / 2,
            step => number.saturating_add(step.into()),
        };
        Some(Some(byte & 15))
    }

    /// The number and the type of a list's items.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = *self.0.split_off_first()?;
        Some((if byte >> 4 == 15 { varint(&mut self.0)? } else { (byte >> 4).into() }, byte & 15))
    }

    /// Passes a value of one of the types that a schema has.
    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            1 | 2 => 0,
            3 => 1,
            4..=6 => varint(&mut self.0).map(|_| 0)?,
            7 => 8,
            8 => varint(&mut self.0)?.try_into().ok()?,
            STRUCT if depth < MAX_DEPTH => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..length).map(|_| ())
    }
}
