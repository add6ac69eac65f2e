//! Files that the command writes. An earlier one stays whole until the new one is.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

/// Fails now for an output that would fail after the work, or destroy one of the `inputs`, each of
/// which comes with what it is.
pub fn check(output: &Path, inputs: &[(&Path, &str)]) -> Result<()> {
    let check = || {
        let output = resolved(output)?;
        for (input, what) in inputs {
            let is_same = input.canonicalize().is_ok_and(|input| input == output);
            ensure!(!is_same, "that is the {what}; give --output another name");
        }
        if let Ok(earlier) = output.metadata() {
            ensure!(earlier.is_file(), "it is not a plain file; give --output a file's name");
            ensure!(!earlier.permissions().readonly(), "the file is read-only");
        }
        let folder = output.parent().unwrap_or(&output);
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let named_as_folder = output.to_string_lossy().ends_with(std::path::is_separator);
        ensure!(!named_as_folder, "that names a folder; give --output a file's name");
        tempfile::tempfile_in(folder)?;
        Ok(())
    };
    check().map_err(|cause| cannot_save(output, cause))
}

/// Has `work` write beside `output`, and renames the file once all went well.
pub fn write(output: &Path, work: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = || {
        let output = resolved(output)?;
        let folder = output.parent().unwrap_or(&output);
        let create = |name: &Path| File::create_new(name);
        let draft = tempfile::Builder::new().prefix(".woodlot").make_in(folder, create)?;
        if let Ok(earlier) = output.metadata() {
            draft.as_file().set_permissions(earlier.permissions())?;
        }
        let mut writer = BufWriter::new(draft.as_file());
        work(&mut writer)?;
        writer.into_inner().map_err(io::Error::from)?.sync_all()?;
        draft.persist(&output).map_err(io::Error::from)?;
        Ok(())
    };
    write().map_err(|cause: anyhow::Error| match cause.is::<io::Error>() {
        true => cannot_save(output, cause),
        false => cause,
    })
}

/// Saving through a link replaces the file that it points to.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

fn cannot_save(output: &Path, cause: anyhow::Error) -> anyhow::Error {
    anyhow!("cannot save to {}: {cause}", output.display())
}
