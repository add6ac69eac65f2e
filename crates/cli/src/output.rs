//! Files that the command writes. An earlier one stays whole until the new one is, and no input is
//! ever written to, by whatever road.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use same_file::Handle;

/// Files that are read, each with what it is.
pub type Inputs<'a> = [(&'a Path, &'a str)];

/// A plain file, whatever name or link leads to it. `-` is stdin.
fn plain_file(path: &Path) -> Option<Handle> {
    let handle = match path.as_os_str() == "-" {
        true => Handle::stdin(),
        // Opening a named pipe would wait for its writer.
        false => path.is_file().then(|| Handle::from_path(path))?,
    };
    handle.ok().filter(|handle| handle.as_file().metadata().is_ok_and(|own| own.is_file()))
}

/// What `file` is, if it is among the `inputs`.
fn input_that_is<'a>(file: Option<Handle>, inputs: &Inputs<'a>) -> Option<&'a str> {
    let file = file?;
    inputs.iter().find(|(input, _)| plain_file(input).as_ref() == Some(&file)).map(|input| input.1)
}

/// Whether `table` comes through a pipe, which does not tell what file feeds it.
pub fn is_piped(table: &Path) -> bool {
    plain_file(table).is_none()
}

/// Fails now for an output that would fail after the work, or destroy one of the `inputs`.
pub fn check(output: &Path, inputs: &Inputs) -> Result<()> {
    let real = woodlot_file::check(output).map_err(|cause| cannot_save(output, cause.into()))?;
    match input_that_is(plain_file(&real), inputs) {
        Some(what) => Err(cannot_save(output, anyhow!("that is the {what}; choose another name"))),
        None => Ok(()),
    }
}

/// Fails if stdout has been sent to one of the `inputs`.
pub fn check_stdout(inputs: &Inputs) -> Result<()> {
    match input_that_is(Handle::stdout().ok(), inputs) {
        Some(what) => Err(anyhow!("stdout goes to the {what}; send it to another file")),
        None => Ok(()),
    }
}

/// The error for an `output` that may be what a pipe is reading.
pub fn may_be_piped(output: &Path) -> anyhow::Error {
    cannot_save(
        output,
        anyhow!(
            "that may be the input table; give --output another name, or remove the file first"
        ),
    )
}

/// Fails now for a report that could not be written after the run, or that would replace a file that
/// the program's `command` names. Returns its real path.
pub fn check_report(path: &Path, command: &[OsString]) -> Result<PathBuf> {
    let real = woodlot_file::check(path)
        .map_err(|cause| anyhow!("cannot write {}: {cause}", path.display()))?;
    let values =
        command.iter().filter_map(|word| Some(Path::new(word.to_str()?.split_once('=')?.1)));
    let named: Vec<_> =
        command.iter().map(Path::new).chain(values).map(|word| (word, "")).collect();
    ensure!(
        input_that_is(plain_file(&real), &named).is_none(),
        "cannot write {}: the program is given that file; give the report another name",
        path.display()
    );
    Ok(real)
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
