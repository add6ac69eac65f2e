//! The disk cache: one file an entry, holding a checksum and then the contents.
//!
//! The cache only saves time, so a missing, damaged or unwritable entry is just a miss. When it
//! passes its size limit, the entries that have gone unused for longest are removed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::setting;

/// The most that the entries may take, unless `WOODLOT_CACHE_MIB` says otherwise.
const LIMIT_MIB: u64 = 256;

/// An entry's name is this many hex digits, and one of these endings.
const NAME_DIGITS: usize = 32;
const EXTENSIONS: [&str; 2] = ["cubin", "nvrtc"];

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
        let path = self.path(&folder()?);
        let file = fs::read(&path).ok()?;
        let _ = fs::File::options()
            .append(true)
            .open(path)
            .and_then(|used| used.set_modified(SystemTime::now()));
        let (checksum, contents) = file.split_at_checked(blake3::OUT_LEN)?;
        (self.checksum(contents) == *checksum).then(|| contents.to_vec())
    }

    pub fn write(&self, contents: &[u8]) {
        let _ = folder().map(|folder| self.write_in(&folder, contents));
    }

    /// Writes by a rename, so that other processes see all of the entry or none.
    fn write_in(&self, folder: &Path, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        woodlot_file::replace(&self.path(folder), |file| {
            file.write_all(self.checksum(contents).as_bytes())?;
            file.write_all(contents)
        })?;
        trim(folder)
    }

    fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.{}", &self.key.to_hex()[..NAME_DIGITS], self.extension))
    }

    /// Covers the key too, so that a sound file under the wrong name is a miss.
    fn checksum(&self, contents: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.key.as_bytes(), contents)
    }
}

/// Removes the entries that pass the limit, oldest first. Other files in the folder stay.
fn trim(folder: &Path) -> io::Result<()> {
    let limit = setting("WOODLOT_CACHE_MIB").and_then(|text| text.to_str()?.parse().ok());
    let is_entry = |path: &PathBuf| {
        let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
        name.len() == NAME_DIGITS
            && name.iter().all(u8::is_ascii_hexdigit)
            && path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known))
    };
    let about =
        |path: PathBuf| path.metadata().and_then(|own| Ok((own.modified()?, own.len(), path))).ok();
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = paths.filter(is_entry).filter_map(about).collect();
    entries.sort_unstable();
    let mut room = Some(limit.unwrap_or(LIMIT_MIB).saturating_mul(1 << 20));
    for (_, bytes, path) in entries.into_iter().rev() {
        room = room.and_then(|room| room.checked_sub(bytes));
        if room.is_none() {
            // Another process may have been first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
