//! `woodlot show`: what a model holds.

mod condition;
mod derived;
pub mod summary;
mod tree;
mod values;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::report::{self, count, line, lines};
use crate::saved::Saved;
use tree::Tree;

const TOP_FEATURES: usize = 30;

#[derive(Args)]
pub struct Arguments {
    /// A model saved by `woodlot fit`, or from Python or Rust
    model: PathBuf,
    /// Print this tree, counted from 0, and not the summary
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    tree: Option<usize>,
    /// Print a tree down to this many splits from its root
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Print a tree for Graphviz, as in `woodlot show MODEL --graphviz | dot -Tsvg`
    #[arg(long, conflicts_with = "json")]
    graphviz: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { tree, depth, graphviz, json, .. } = *arguments;
    crate::output::check_stdout(&[(&arguments.model, "model")])?;
    let (saved, out) = (Saved::load(&arguments.model)?, &mut BufWriter::new(out));
    let model = &saved.model;
    if tree.is_some() || depth.is_some() || graphviz {
        let (index, trees) = (tree.unwrap_or(0), model.trees());
        ensure!(
            index < trees,
            "the model has {}, counted from 0, so no tree {index}",
            count(trees, "tree")
        );
        let tree = Tree::new(&saved, index, depth, json)?;
        match (json, graphviz) {
            (true, _) => tree.json(out)?,
            (_, true) => tree.graphviz(out)?,
            _ => tree.text(out)?,
        }
    } else if json {
        report::json(out, &summary::json(&saved, &[]))?;
    } else {
        line(out, "Model", summary::size(model))?;
        lines(out, "Target", &summary::targets(&saved))?;
        lines(out, "Features", &summary::features(&saved, &[]))?;
        lines(out, "Missing", &summary::missing(&saved))?;
        line(out, "Parameters", summary::parameters(model))?;
        line(out, "Fingerprint", model.fingerprint())?;
        lines(out, "Importance", &summary::importances(&saved, TOP_FEATURES))?;
    }
    Ok(out.flush()?)
}
