//! The files that a run is written to.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use woodlot_energy::profile::Error;
use woodlot_energy::report::Report;
use woodlot_energy::{readings, record};

use crate::output::check_writable;

#[derive(Args)]
pub struct Exports {
    /// Save the run and its report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write a web page with the power timeline and the table
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

type Save = fn(&Report, &Path) -> Result<(), Error>;

impl Exports {
    fn files(&self) -> impl Iterator<Item = (&Path, Save)> {
        let all: [(_, Save); 3] = [
            (&self.json, Report::save_json),
            (&self.trace, Report::save_trace),
            (&self.html, Report::save_html),
        ];
        all.into_iter().filter_map(|(path, save)| Some((path.as_deref()?, save)))
    }

    /// Fails now, and not after the run, unless each can be written without harm to another or to
    /// the `source`.
    pub fn check(&self, source: Option<&Path>) -> Result<()> {
        let mut taken = HashSet::<_>::from_iter(source.and_then(|path| path.canonicalize().ok()));
        for (path, _) in self.files() {
            if !taken.insert(check_writable(path)?) {
                bail!("{} is named twice; give each file a name of its own", path.display());
            }
        }
        Ok(())
    }

    /// Writes all that it can, and returns why it could not write the rest.
    pub fn write(&self, report: &Report) -> Vec<Error> {
        self.files().filter_map(|(path, save)| save(report, path).err()).collect()
    }

    /// Tells the user if the trace that was asked for leaves events out.
    pub fn note_cap(&self, report: &Report) {
        if let Some(cap) = self.trace.as_ref().and_then(|_| report.trace_cap()) {
            crate::note(cap);
        }
    }
}

/// A name in `folder` that no other run or rank has. The folder is made if need be.
pub fn new_file_in(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)
        .map_err(|cause| anyhow!("cannot make the folder {}: {cause}", folder.display()))?;
    let rank = record::rank().map(|rank| format!("-rank{rank}")).unwrap_or_default();
    let path = folder.join(format!("run-{}-{}{rank}.json", readings::now(), std::process::id()));
    check_writable(&path).map(|_| path)
}

/// Saves a run that could not be saved where the user asked.
pub fn rescue(report: &Report) -> Result<PathBuf> {
    let path = new_file_in(&std::env::temp_dir())?;
    report.save_json(&path)?;
    Ok(path)
}
