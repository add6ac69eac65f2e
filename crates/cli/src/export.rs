//! `woodlot export`: a model, with the encodings of its columns, as an ONNX file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use woodlot_onnx::Labels;

use crate::output;
use crate::report::{line, progress};
use crate::saved::Saved;

#[derive(Args)]
pub struct Arguments {
    /// A model saved by `woodlot fit`, or from Python or Rust
    model: PathBuf,
    /// The file to write, whose name ends in .onnx
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Arguments { model, output }: &Arguments, out: &mut impl Write) -> Result<()> {
    ensure!(
        output.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx")),
        "cannot save to {}: the export is ONNX, so end the name in .onnx",
        output.display()
    );
    output::check(output, &[(model, "model")])?;
    output::check_stdout(&[(model, "model"), (output, "export")])?;
    let (saved, bar) = (Saved::load(model)?, progress("Exporting {wide_bar} {pos}/{len} trees"));
    bar.set_length(saved.model.trees() as u64);
    let labels = saved.class_names().into_iter().map(Labels::of_names).collect();
    let goes_on = |done: usize| {
        bar.set_position(done as u64);
        true
    };
    let columns = (&saved.encodings, saved.column_names());
    let bytes = woodlot_onnx::export(&saved.model, columns, labels, &goes_on)?;
    drop(bar);
    output::write(output, |file| Ok(file.write_all(&bytes)?))?;
    Ok(line(
        out,
        "Saved",
        format!("{}, {}", output.display(), bytesize::ByteSize(bytes.len() as u64)),
    )?)
}
