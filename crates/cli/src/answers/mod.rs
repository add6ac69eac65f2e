//! What `predict` and `explain` share: a model, a table, and a file of answers for the table's rows.

mod sheet;

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use woodlot_table::{Reader, Request};

use crate::input::{self, Input};
use crate::output;
use crate::resources::Resources;
use crate::saved::Saved;
pub use sheet::{Sheet, Style};

/// The ends of names that promise a format that is not written here.
const OTHER_FORMATS: &str = "7z arrow avro bz2 feather gz lz4 npy npz ods orc parq parquet pkl pq tar tgz tsv xls xlsx xz zip zst";
const JSON_FORMATS: &str = "json jsonl ndjson";

#[derive(Args)]
pub struct Answers {
    /// A model saved by `woodlot fit`, or from Python or Rust
    model: PathBuf,
    /// Write to this file, not to stdout; it is replaced only when all rows are done
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A column to copy in front of each line, such as an id
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// Write a JSON object on each line, not CSV
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pub resources: Resources,
}

impl Answers {
    /// Where to write, if not to stdout.
    pub fn file(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|file| file.as_os_str() != "-")
    }

    /// Loads the model, and has `write` write to the file or else to `stdout`.
    pub fn write(
        &self,
        stdout: &mut dyn Write,
        write: impl Fn(&Saved, &mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let inputs = [(&*self.input.table, "input table"), (&*self.model, "model")];
        let write = |out: &mut dyn Write| write(&Saved::load(&self.model)?, out);
        let Some(file) = self.file() else {
            return output::check_stdout(&inputs).and_then(|()| write(stdout));
        };
        check_ending(file, self.json)?;
        output::check(file, &inputs)?;
        output::write(file, |out| write(out))
    }

    /// Opens the table for a page, which has no line for each row.
    pub fn open_for_page(&self, saved: &Saved) -> Result<(Reader, Request<'static>)> {
        ensure!(
            !self.json && self.keep.is_empty(),
            "--json and --keep are for a table, not a page"
        );
        self.open(saved, vec![String::new()], &mut io::sink()).map(|own| (own.0, own.1))
    }

    /// Opens the table, and starts a sheet with the kept columns and then those with these `names`.
    pub fn open<'a>(
        &self,
        saved: &Saved,
        names: Vec<String>,
        out: &'a mut dyn Write,
    ) -> Result<(Reader, Request<'static>, Sheet<'a>)> {
        let reader =
            self.input.open(saved.column_names(), &self.resources, saved.needs_float64())?;
        let kept = input::columns(&reader, &self.keep)?;
        let mut header: Vec<String> = kept.iter().map(|&at| reader.name(at).into()).collect();
        append_distinct(&mut header, names);
        refuse_piped_table(self, &reader, &header)?;
        let request =
            Request { features: saved.find_features(&reader, &kept)?, kept, targets: Vec::new() };
        let style = match self.file() {
            _ if self.json => Style::Json,
            None if io::stdout().is_terminal() => Style::Terminal,
            _ => Style::Csv,
        };
        Ok((reader, request, Sheet::new(out, style, &header)))
    }
}

/// Refuses a name that promises another format.
pub fn check_ending(file: &Path, is_json: bool) -> Result<()> {
    let ending = file.extension().unwrap_or_default();
    let names =
        |formats: &str| formats.split(' ').any(|format| ending.eq_ignore_ascii_case(format));
    ensure!(
        !names(OTHER_FORMATS) && (is_json || !names(JSON_FORMATS)),
        "cannot save to {}: results are plain CSV, or JSON Lines under --json; end the name in \
             .csv or .jsonl to match, or pipe stdout to a program such as gzip",
        file.display()
    );
    Ok(())
}

/// A pipe may be fed by the very file that is to be replaced. That file then has the table's columns,
/// and not just those of earlier answers, which are in `header`.
fn refuse_piped_table(arguments: &Answers, reader: &Reader, header: &[String]) -> Result<()> {
    let Some(file) = arguments.file().filter(|_| output::is_piped(&arguments.input.table)) else {
        return Ok(());
    };
    let names = |own: &Reader| {
        own.columns().into_iter().map(|at| own.name(at).to_owned()).collect::<Vec<_>>()
    };
    match arguments.input.open_another(file, &names(reader), &arguments.resources, false) {
        Ok(earlier) if earlier.find_all(&names(reader)).is_ok() && names(&earlier) != header => {
            Err(output::may_be_piped(file))
        }
        _ => Ok(()),
    }
}

/// A kept column may be the target itself, and no two columns should share a name.
pub fn append_distinct(header: &mut Vec<String>, names: Vec<String>) {
    let kept: HashSet<String> = header.iter().cloned().collect();
    for mut name in names {
        while kept.contains(&name) {
            name.insert_str(0, "predicted_");
        }
        header.push(name);
    }
}
