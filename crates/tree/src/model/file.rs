//! The model file. docs/model-file.md gives its layout.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use woodlot_memory::{Reserve, grow, short_of};

use super::criterion::Criterion;
use super::ensemble::{Model, SAVED_AT_ONCE};
use super::metadata::{Metadata, Training};
use super::schema::Schema;
use super::sum::Sum;
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::runtime::threads::map_in_parallel;

const _: () = assert!(cfg!(target_endian = "little"), "model files are little-endian");

const MAGIC: &[u8; 8] = b"WOODLOT\0";
/// Version 2 added boosters, wide and subset splits, and ways to read a column. A file of version 1
/// is read as it is.
const VERSION: u64 = 2;

/// The most memory that a byte of the header takes once it is parsed.
const PARSED_BYTES: usize = 32;

/// Reads what a trainer left in a file, given whether that is a booster's.
pub(crate) type ReadTraining = fn(&str, bool) -> serde_json::Result<Arc<dyn Training>>;

#[derive(Serialize, Deserialize)]
struct Header {
    schema: Schema,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sum: Option<Sum>,
    params: Box<RawValue>,
    metadata: Metadata,
    trees: Vec<TreeHeader>,
    sections: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct TreeHeader {
    seed: u64,
    criterion: Criterion,
    best_first: bool,
}

impl Model {
    /// Writes the model to `path`. A file that is already there stays whole until the new one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.check_metadata().map_err(Error::Invalid)?;
        let _reserve = self.reserve(SAVED_AT_ONCE)?;
        woodlot_file::replace(path, |out| self.write(&self.header()?, out))
            .map_err(|cause| Error::File { path: path.into(), cause })
    }

    /// The bytes that [`Model::save`] writes. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.check_metadata().map_err(Error::Invalid)?;
        let _reserve = self.reserve(SAVED_AT_ONCE)?;
        let header = self.header().map_err(|error| Error::Invalid(error.to_string()))?;
        let sections = self.metadata.sections.values().map(|bytes| 8 + bytes.len()).sum::<usize>();
        let mut bytes = Vec::new();
        grow(&mut bytes, 64 + header.len() + self.bytes() + 24 * self.trees() + sections)?;
        self.write(&header, &mut bytes).map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(bytes)
    }

    /// Whether `path` begins as a model file does.
    #[doc(hidden)]
    pub fn is_in(path: &Path) -> bool {
        let mut start = [0; MAGIC.len()];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
    }

    /// Reads and checks the model in `path`.
    pub(crate) fn load_with(path: &Path, training: ReadTraining) -> Result<Self> {
        let read = || {
            let file = File::open(path)?;
            match file.metadata()? {
                about if about.is_file() => {
                    Self::read(&mut BufReader::new(file), about.len(), training)
                }
                // A pipe has no length until it has been read.
                _ => {
                    let mut bytes = Vec::new();
                    (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
                    if bytes == MAGIC {
                        (&file).read_to_end(&mut bytes)?;
                    }
                    Self::read(&mut &bytes[..], bytes.len() as u64, training)
                }
            }
        };
        read().map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => Error::Format(format!("{}: {cause}", path.display())),
            _ => Error::File { path: path.into(), cause },
        })
    }

    /// As [`Model::load_with`], from memory.
    pub(crate) fn from_bytes_with(bytes: &[u8], training: ReadTraining) -> Result<Self> {
        Self::read(&mut &*bytes, bytes.len() as u64, training).map_err(|cause| match cause.kind() {
            io::ErrorKind::OutOfMemory => Error::Memory { bytes: bytes.len(), cause },
            _ => Error::Format(cause.to_string()),
        })
    }

    fn header(&self) -> io::Result<Vec<u8>> {
        let tree_header = |tree: &Arc<Tree>| TreeHeader {
            seed: tree.seed,
            criterion: tree.criterion,
            best_first: tree.best_first,
        };
        let header = Header {
            schema: self.schema.clone(),
            sum: self.sum.clone(),
            params: self.training.to_json()?,
            metadata: self.metadata.clone(),
            trees: self.trees.iter().map(tree_header).collect(),
            sections: self.metadata.sections.keys().cloned().collect(),
        };
        Ok(serde_json::to_vec(&header)?)
    }

    fn write(&self, header: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let mut writer = Writer { out, hasher: blake3::Hasher::new() };
        writer.bytes(MAGIC)?;
        writer.bytes(&VERSION.to_le_bytes())?;
        writer.array(header)?;
        for trees in self.trees.chunks(SAVED_AT_ONCE) {
            let trees: Vec<&Tree> = trees.iter().map(Arc::as_ref).collect();
            let nodes = trees.iter().map(|tree| tree.nodes.len()).sum();
            // Where the builders put a node depends on timing, except under best-first growth.
            for tree in map_in_parallel(&trees, nodes, |&tree| match tree.best_first {
                true => Cow::Borrowed(tree),
                false => Cow::Owned(tree.tidied(&self.schema)),
            }) {
                writer.array(&tree.nodes)?;
                writer.array(&tree.details)?;
                writer.array(&tree.as_leaves)?;
            }
        }
        self.metadata.sections.values().try_for_each(|bytes| writer.array(bytes))?;
        writer.out.write_all(writer.hasher.finalize().as_bytes())?;
        writer.out.flush()
    }

    fn read(source: &mut dyn Read, length: u64, training: ReadTraining) -> io::Result<Self> {
        let mut reader = Reader { source, left: length, hasher: blake3::Hasher::new() };
        if length < MAGIC.len() as u64 || reader.items::<u8>(MAGIC.len() as u64)? != MAGIC {
            return Err(damaged("it does not begin as a model file does"));
        }
        let version = reader.number()?;
        if !(1..=VERSION).contains(&version) {
            return Err(damaged(format!(
                "its format is version {version}, and this release reads versions 1 to \
                 {VERSION}; upgrade woodlot"
            )));
        }
        let header = reader.array::<u8>()?;
        let reserve = Reserve::new(header.len() * PARSED_BYTES)?;
        let unreadable = |error| damaged(format!("its header is damaged ({error})"));
        let mut header: Header = serde_json::from_slice(&header).map_err(unreadable)?;
        let training = training(header.params.get(), header.sum.is_some()).map_err(unreadable)?;
        if short_of(reader.left as usize).is_some() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let mut trees = Vec::new();
        for TreeHeader { seed, criterion, best_first } in header.trees {
            let mut tree = Tree::new(seed, criterion, reader.array()?);
            (tree.details, tree.as_leaves) = (reader.array()?, reader.array()?);
            tree.best_first = best_first;
            tree.note_special_splits();
            reserve.alarm.check()?;
            trees.push(Arc::new(tree));
        }
        for name in header.sections {
            header.metadata.sections.insert(name, reader.array()?);
        }
        let checksum = reader.hasher.finalize();
        if reader.items::<u8>(blake3::OUT_LEN as u64)? != checksum.as_bytes() || reader.left > 0 {
            return Err(damaged("its checksum does not match, so it was damaged or altered"));
        }
        let model = Self::new(header.schema, training, trees);
        let model = Self { metadata: header.metadata, sum: header.sum, ..model };
        let _reserve = Reserve::new(model.nodes())?;
        model.validate().map_err(damaged)?;
        Ok(model)
    }
}

fn damaged(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}

struct Writer<W> {
    out: W,
    hasher: blake3::Hasher,
}

impl<W: Write> Writer<W> {
    fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.out.write_all(bytes)
    }

    fn array<T: Pod>(&mut self, items: &[T]) -> io::Result<()> {
        self.bytes(&(items.len() as u64).to_le_bytes())?;
        self.bytes(bytemuck::cast_slice(items))
    }
}

struct Reader<R> {
    source: R,
    /// Bytes not yet read. Nothing larger is ever allocated.
    left: u64,
    hasher: blake3::Hasher,
}

impl<R: Read> Reader<R> {
    fn items<T: Pod>(&mut self, count: u64) -> io::Result<Vec<T>> {
        let left = self.left.checked_sub(count.saturating_mul(size_of::<T>() as u64));
        self.left = left.ok_or_else(|| damaged("it ends early, so it was cut short or damaged"))?;
        let bytes = count as usize * size_of::<T>();
        let room = short_of(bytes).is_none().then(|| bytemuck::try_zeroed_vec(count as usize).ok());
        let mut items: Vec<T> = room.flatten().ok_or(io::ErrorKind::OutOfMemory)?;
        self.source.read_exact(bytemuck::cast_slice_mut(&mut items))?;
        self.hasher.update(bytemuck::cast_slice(&items));
        Ok(items)
    }

    fn number(&mut self) -> io::Result<u64> {
        Ok(self.items::<u64>(1)?[0])
    }

    fn array<T: Pod>(&mut self) -> io::Result<Vec<T>> {
        let count = self.number()?;
        self.items(count)
    }
}
