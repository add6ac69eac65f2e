//! The disk cache: one file an entry, holding a checksum and then the contents.
//!
//! The cache only saves time, so a missing, damaged or unwritable entry is just a miss.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::setting;

/// The cache's folder: `WOODLOT_CACHE`, or else one in the user's cache folder.
pub fn folder() -> Option<PathBuf> {
    let path = |name| setting(name).map(PathBuf::from);
    path("WOODLOT_CACHE").or_else(|| {
        let caches = if cfg!(windows) {
            path("LOCALAPPDATA")
        } else {
            path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))
        };
        Some(caches?.join("woodlot"))
    })
}

/// The place of one result in the cache.
pub(crate) struct Entry {
    key: blake3::Hash,
    extension: &'static str,
}

impl Entry {
    /// The entry for a result that depends on `inputs` and nothing else.
    pub fn new<'a>(extension: &'static str, inputs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for input in inputs {
            hasher.update(&(input.len() as u64).to_le_bytes()).update(input.as_bytes());
        }
        Self { key: hasher.finalize(), extension }
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let file = fs::read(self.path(&folder()?)).ok()?;
        let (checksum, contents) = file.split_at_checked(blake3::OUT_LEN)?;
        (self.checksum(contents) == *checksum).then(|| contents.to_vec())
    }

    pub fn write(&self, contents: &[u8]) {
        let _ = folder().map(|folder| self.write_in(&folder, contents));
    }

    /// Writes by a rename, so that other processes see all of the entry or none.
    fn write_in(&self, folder: &Path, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(self.checksum(contents).as_bytes())?;
        file.write_all(contents)?;
        file.persist(self.path(folder))?;
        Ok(())
    }

    fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.{}", &self.key.to_hex()[..32], self.extension))
    }

    /// Covers the key too, so that a sound file under the wrong name is a miss.
    fn checksum(&self, contents: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.key.as_bytes(), contents)
    }
}
