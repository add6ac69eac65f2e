//! What `woodlot fit` prints.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use woodlot_energy::Energy;
use woodlot_table::Summary;
use woodlot_tree::Device;

use super::search::Results;
use crate::report::{self, count, line, lines};
use crate::saved::Saved;
use crate::scorer::Scorer;
use crate::show::summary;

const TOP_FEATURES: usize = 10;

pub struct Report<'a> {
    pub saved: &'a Saved,
    pub output: &'a Path,
    pub features: &'a [Summary],
    pub rows: usize,
    pub skipped: usize,
    /// The task, and why it was chosen.
    pub task: String,
    pub device: Device,
    /// To read, to cross-validate, and to fit.
    pub seconds: [f64; 3],
    /// Of the GPU and of the CPU.
    pub energy: [Option<Energy>; 2],
    pub warnings: Vec<String>,
    /// On rows that the trees did not see, or why there is none.
    pub score: Result<Scorer<'a>, &'static str>,
    pub folds: Option<Results<'a>>,
}

impl Report<'_> {
    /// What the scored rows are called, in JSON and in words.
    fn scored(&self) -> [&'static str; 2] {
        match self.saved.model.rounds() {
            0 => ["out_of_bag", "out-of-bag row"],
            _ => ["held_out", "held-out row"],
        }
    }

    pub fn json(&self, out: &mut impl Write) -> Result<()> {
        let mut all = summary::json(self.saved, self.features);
        (all["rows"], all["skipped_rows"]) = (json!(self.rows), json!(self.skipped));
        (all["read_seconds"], all["fit_seconds"]) =
            (json!(self.seconds[0]), json!(self.seconds[2]));
        (all["device"], all["warnings"]) = (json!(self.device.to_string()), json!(self.warnings));
        [all["gpu_joules"], all["cpu_joules"]] =
            self.energy.map(|part| json!(part.and_then(Energy::joules)));
        let targets = &self.saved.model.metadata.output_names;
        all[self.scored()[0]] = json!(self.score.as_ref().ok().map(|scorer| scorer.json(targets)));
        if let Some(folds) = &self.folds {
            (all["folds"], all["fold_seconds"]) = (folds.json(), json!(self.seconds[1]));
        }
        Ok(report::json(out, &all)?)
    }

    pub fn text(&self, out: &mut impl Write) -> Result<()> {
        let (saved, model) = (self.saved, &self.saved.model);
        let targets = &model.metadata.output_names;
        let mut shape = vec![count(self.rows, "row"), count(saved.columns(), "feature")];
        match model.classes() {
            _ if targets.len() > 1 => shape.push(count(targets.len(), "target")),
            classes => shape.extend(classes.iter().map(|&own| count(own as usize, "class"))),
        }
        line(out, "Table", shape.join(", "))?;
        if self.skipped > 0 {
            line(out, "Skipped", format!("{} with no target", count(self.skipped, "row")))?;
        }
        lines(out, "Features", &summary::features(saved, self.features))?;
        line(out, "Task", &self.task)?;
        lines(out, "Folds", &self.folds.as_ref().map_or(Vec::new(), Results::lines))?;
        line(out, "Model", summary::size(model))?;
        line(out, "Device", self.device)?;
        let [read, folds, fit] = self.seconds;
        let folds =
            self.folds.as_ref().map_or(String::new(), |_| format!(" {folds:.2} s for the folds,"));
        line(out, "Time", format!("{read:.2} s to read,{folds} {fit:.2} s to fit"))?;
        let spent = self.energy.iter().zip(["GPU", "CPU"]);
        let spent: Vec<_> =
            spent.filter_map(|(part, on)| Some(format!("{} on the {on}", (*part)?))).collect();
        if !spent.is_empty() {
            line(out, "Energy", spent.join(", "))?;
        }
        line(out, "Fingerprint", model.fingerprint())?;
        line(out, "Saved", self.output.display())?;
        match &self.score {
            Ok(scorer) => lines(out, "Score", &scorer.lines(self.scored()[1], targets))?,
            Err(reason) => line(out, "Score", format!("none: {reason}"))?,
        }
        Ok(lines(out, "Importance", &summary::importances(saved, TOP_FEATURES))?)
    }
}
