//! The files that a run is written to.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use woodlot_energy::profile::{Error, Profile};
use woodlot_energy::report::Report;
use woodlot_energy::{readings, record};

use crate::output::check_report;

#[derive(Args, Clone)]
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

    /// Ranks share a command line, so each but the first adds its number to the names.
    pub fn of_rank(&self, rank: Option<u32>) -> Self {
        let (mut own, rank) = (self.clone(), rank.unwrap_or(0));
        let paths = [&mut own.json, &mut own.trace, &mut own.html].into_iter().flatten();
        for path in paths.filter(|_| rank > 0) {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-rank{rank}"));
            path.extension().into_iter().for_each(|ending| name.extend([".".as_ref(), ending]));
            path.set_file_name(name);
        }
        own
    }

    /// Fails now, and not after the run, unless each can be written without harm to another, to the
    /// runs in `source`, or to a file that the program's `command` names.
    pub fn check(&self, source: Option<&Path>, command: &[OsString]) -> Result<()> {
        let source = source.and_then(|path| path.canonicalize().ok());
        let mut taken = HashSet::<_>::from_iter(source.clone());
        for (path, _) in self.files() {
            let real = check_report(path, command)?;
            if real.parent() == source.as_deref() && Profile::load(&real).is_ok() {
                bail!(
                    "{} is one of the runs to report; give the export another name",
                    path.display()
                );
            } else if !taken.insert(real) {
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
            crate::report::note(cap);
        }
    }
}

/// A name in `folder` that no other run or rank has. The folder is made if need be.
pub fn new_file_in(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)
        .map_err(|cause| anyhow!("cannot make the folder {}: {cause}", folder.display()))?;
    let rank = record::rank().map(|rank| format!("-rank{rank}")).unwrap_or_default();
    let path = folder.join(format!("run-{}-{}{rank}.json", readings::now(), std::process::id()));
    check_report(&path, &[]).map(|_| path)
}

/// Saves a run that could not be saved where the user asked.
pub fn rescue(report: &Report) -> Result<PathBuf> {
    let path = new_file_in(&std::env::temp_dir())?;
    report.save_json(&path)?;
    Ok(path)
}
