//! The saved file, as docs/profile-file.md describes it.

use super::merge::Merger;
use super::{Profile, Rank};
use crate::report::{Summary, summarize};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

const FORMAT: &str = "woodlot-energy";
/// Version 2 has replay's pauses, which a reader of version 1 would count as part of the run.
const VERSION: u64 = 2;
const MAX_BYTES: u64 = 1 << 30;
const CHECKSUM: &[u8] = b"\"checksum\"";

/// Why a run could not be saved or loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is not a saved run; `woodlot energy --json FILE` writes one", .0.display())]
    Foreign(PathBuf),
    #[error("{} holds no saved run; `woodlot energy --output FOLDER` writes them", .0.display())]
    Empty(PathBuf),
    #[error(
        "{} has format version {version}, and this woodlot reads up to {VERSION}; update woodlot",
        path.display()
    )]
    Newer { path: PathBuf, version: u64 },
    #[error("{} is damaged: {fault}; use another copy, or measure again", path.display())]
    Damaged { path: PathBuf, fault: String },
    #[error(
        "{} and {} hold the same run; move the copy or the merged file out of the folder",
        .0.display(),
        .1.display()
    )]
    Repeated(PathBuf, PathBuf),
}

#[derive(Serialize)]
struct Saved<'a> {
    format: &'a str,
    version: u64,
    report: &'a Summary,
    run: &'a Profile,
}

#[derive(Deserialize)]
struct Head {
    format: Option<serde_json::Value>,
    version: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Body<T> {
    run: T,
    checksum: String,
}

#[derive(Deserialize)]
struct Ranks {
    ranks: Vec<Rank>,
}

impl Profile {
    /// Writes the run and its report as JSON. An earlier file is replaced whole, or not at all.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        self.save_with(&summarize(self), path)
    }

    pub(crate) fn save_with(&self, report: &Summary, path: &Path) -> Result<(), Error> {
        replace(path, |out| {
            let version = if self.replay { VERSION } else { 1 };
            let saved = Saved { format: FORMAT, version, report, run: self };
            let mut text = serde_json::to_vec(&saved)?;
            // The object is opened again for one more key.
            text.pop();
            text.push(b',');
            out.write_all(&text)?;
            out.write_all(CHECKSUM)?;
            writeln!(out, ":\"{}\"}}", checksum(&text))
        })
    }

    /// Reads a saved run, or merges all those in a folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        if path.is_dir() { Self::load_folder(path) } else { Self::load_file(path) }
    }

    fn load_file(path: &Path) -> Result<Self, Error> {
        let profile: Self = read(path)?;
        profile.check().map_err(|fault| damaged(path, fault))?;
        Ok(profile)
    }

    fn load_folder(folder: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Read { path: folder.into(), cause };
        // Files are read twice, to merge them in order of time with only one in memory.
        let (mut files, mut seen) = (Vec::new(), HashMap::new());
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
            let json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
            if hidden || !json || !path.is_file() {
                continue;
            }
            match read(&path) {
                Ok(Ranks { ranks }) => {
                    for Rank { rank, host, span, .. } in &ranks {
                        let launch = (*rank, host.clone(), span.start, span.end);
                        if let Some(other) = seen.insert(launch, path.clone()) {
                            return Err(Error::Repeated(other, path));
                        }
                    }
                    files.push((ranks.iter().map(|rank| rank.span.start).min(), path))
                }
                // Trace exports may lie beside the runs.
                Err(Error::Foreign(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if files.is_empty() {
            return Err(Error::Empty(folder.into()));
        }
        files.sort();
        let mut merger = Merger::new();
        for (_, path) in files {
            merger.add(Self::load_file(&path)?);
        }
        Ok(merger.finish())
    }
}

fn damaged(path: &Path, fault: impl ToString) -> Error {
    // The parser quotes what it found, which could be anything.
    let fault = fault.to_string().chars().take(200).filter(|letter| !letter.is_control()).collect();
    Error::Damaged { path: path.into(), fault }
}

/// Reads a file's `run`, once its format, version and checksum are found right.
fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let text = read_bytes(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let head: Head = serde_json::from_slice(text).map_err(|fault| {
        let ours =
            text[..text.len().min(64)].windows(FORMAT.len()).any(|part| part == FORMAT.as_bytes());
        match ours {
            _ if fault.is_eof() => damaged(path, "it is cut short"),
            true if !text.trim_ascii_end().ends_with(b"}") => damaged(path, "it is cut short"),
            true => damaged(path, fault),
            false => Error::Foreign(path.into()),
        }
    })?;
    if head.format.is_none_or(|format| format != FORMAT) {
        return Err(Error::Foreign(path.into()));
    }
    match head.version.and_then(|version| version.as_u64()) {
        Some(1..=VERSION) => {}
        Some(version @ 1..) => return Err(Error::Newer { path: path.into(), version }),
        _ => return Err(damaged(path, "it has no version")),
    }
    let body: Body<T> = serde_json::from_slice(text).map_err(|fault| damaged(path, fault))?;
    let end = text.windows(CHECKSUM.len()).rposition(|part| part == CHECKSUM).unwrap_or(0);
    if body.checksum != checksum(&text[..end]) {
        return Err(damaged(path, "it has changed since it was saved"));
    }
    Ok(body.run)
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut text = Vec::new();
    if file.metadata()?.len() > MAX_BYTES
        || file.take(MAX_BYTES).read_to_end(&mut text)? as u64 == MAX_BYTES
    {
        return Err(io::Error::other("it is over 1 GiB, the limit for a saved run"));
    }
    Ok(text)
}

/// Skips white space, so that a file still loads after it has been indented.
fn checksum(text: &[u8]) -> String {
    let mut hasher = blake3::Hasher::new();
    for word in text.split(u8::is_ascii_whitespace) {
        hasher.update(word);
    }
    hasher.finalize().to_string()
}

/// Writes a file beside `path`, then renames it.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    woodlot_file::replace(path, write).map_err(|cause| Error::Write { path: path.into(), cause })
}
