//! Files that the command writes. An earlier one stays whole until the new one is.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

/// Fails now for an output that would fail after the work, or destroy one of the `inputs`, each of
/// which comes with what it is.
pub fn check(output: &Path, inputs: &[(&Path, &str)]) -> Result<()> {
    let real = woodlot_file::check(output).map_err(|cause| cannot_save(output, cause.into()))?;
    match inputs.iter().find(|(input, _)| input.canonicalize().is_ok_and(|input| input == real)) {
        Some((_, what)) => {
            Err(cannot_save(output, anyhow!("that is the {what}; give --output another name")))
        }
        None => Ok(()),
    }
}

/// Fails now for a report that could not be written after the run. Returns its real path.
pub fn check_writable(path: &Path) -> Result<PathBuf> {
    woodlot_file::check(path).map_err(|cause| anyhow!("cannot write {}: {cause}", path.display()))
}

/// Has `work` write beside `output`, and renames the file once all went well.
pub fn write(output: &Path, work: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    woodlot_file::replace(output, work).map_err(|cause| match cause.is::<io::Error>() {
        true => cannot_save(output, cause),
        false => cause,
    })
}

fn cannot_save(output: &Path, cause: anyhow::Error) -> anyhow::Error {
    anyhow!("cannot save to {}: {cause}", output.display())
}
