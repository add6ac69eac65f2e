//! Writes a file so that an earlier one stays whole until the new one is.
//!
//! This serves woodlot's other crates, and may change in any release.

#[cfg_attr(not(unix), path = "no_drafts.rs")]
mod drafts;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use drafts::Listed;
pub use drafts::abandon;

/// Has `write` fill a file beside `path`, and renames it once all went well. An earlier file's
/// permissions are kept, and saving through a link replaces the file that it points to.
pub fn replace<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
) -> Result<(), E> {
    let (path, folder) = resolve(path)?;
    // Made as any new file is, since a temporary file's own permissions are private.
    let create = |name: &Path| {
        let listed = Listed::new(name);
        File::create_new(name).map(|file| (file, listed))
    };
    let draft = tempfile::Builder::new().prefix(".woodlot").make_in(folder, create)?;
    if let Ok(earlier) = path.metadata() {
        draft.as_file().0.set_permissions(earlier.permissions())?;
    }
    let mut writer = BufWriter::new(&draft.as_file().0);
    write(&mut writer)?;
    writer.into_inner().map_err(io::Error::from)?.sync_all()?;
    Ok(draft.persist(path).map(drop).map_err(io::Error::from)?)
}

/// Fails before some long work where [`replace`] would fail after it. Returns the file's real path.
pub fn check(path: &Path) -> io::Result<PathBuf> {
    let (path, folder) = resolve(path)?;
    if !folder.is_dir() {
        return Err(io::Error::other(format!("there is no folder {}", folder.display())));
    }
    tempfile::tempfile_in(&folder)?;
    Ok(folder.canonicalize()?.join(path.file_name().unwrap_or_default()))
}

/// The file behind any links, and its folder.
fn resolve(path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    } else if path.metadata().is_ok_and(|earlier| earlier.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    } else if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::other("that names a folder"));
    }
    let folder = path.parent().unwrap_or(&path).to_owned();
    Ok((path, folder))
}
