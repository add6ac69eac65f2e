//! `--warm-start`: more trees for an earlier forest or booster.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use woodlot_table::{Plan, Reader, listed, quoted};
use woodlot_tree::Metadata;

use super::boosting::Recipe;
use crate::report::count;
use crate::saved::Saved;

/// The model whose trees are kept.
pub struct Earlier<'a> {
    pub saved: Saved,
    path: &'a Path,
}

impl<'a> Earlier<'a> {
    pub fn load(path: &'a Path) -> Result<Self> {
        Ok(Self { saved: Saved::load(path)?, path })
    }

    /// Makes `plan` read the features in the model's order, and as it does. `monotonic` has a sign
    /// for each feature, or none.
    pub fn adopt(&self, reader: &Reader, plan: &mut Plan, monotonic: &mut Vec<i8>) -> Result<()> {
        let (names, width) = (self.saved.column_names(), self.saved.columns());
        let own: Vec<usize> = plan.features.iter().map(|&(at, _)| at).collect();
        let columns = if names.is_empty() { own.clone() } else { reader.find(names)? };
        let places: Option<Vec<usize>> =
            columns.iter().map(|at| own.binary_search(at).ok()).collect();
        let Some(places) = places.filter(|_| own.len() == width) else {
            bail!(
                "--warm-start needs just the {} that {} was fitted on; repeat that fit's --drop and \
                 --weights",
                count(width, "feature"),
                self.path.display()
            );
        };
        plan.features = places.iter().map(|&place| plan.features[place]).collect();
        *monotonic = places.iter().filter_map(|&place| monotonic.get(place).copied()).collect();
        for (&(at, wanted), known) in plan.features.iter().zip(&self.saved.encodings.features) {
            if let Some(kind) = wanted.filter(|&kind| kind != known.kind()) {
                let (name, path) = (quoted(reader.name(at)), self.path.display());
                bail!("--{kind} names {name}, which {path} reads as a {} column", known.kind());
            }
        }
        let categorical = self.saved.model.params().categorical.iter();
        let mut categorical: Vec<_> =
            categorical.filter_map(|&at| Some(plan.features.get(at as usize)?.0)).collect();
        categorical.sort_unstable();
        ensure!(
            plan.categorical.is_empty() || plan.categorical == categorical,
            "--warm-start keeps the --categorical columns of {}; leave that flag out",
            self.path.display()
        );
        plan.categorical = categorical;
        plan.known = Some(self.saved.encodings.clone());
        Ok(())
    }

    /// Makes `recipe` grow the trees that follow the model's.
    pub fn follow(&self, metadata: &Metadata, recipe: &mut Recipe) -> Result<()> {
        let (earlier, path) = (&self.saved.model, self.path.display());
        let targets = &earlier.metadata.output_names;
        ensure!(
            targets.is_empty() || *targets == metadata.output_names,
            "{path} predicts {}, and --warm-start needs the same --target",
            listed(targets)
        );
        ensure!(
            self.saved.class_names() == metadata.class_names,
            "--warm-start needs a table with the classes that {path} was fitted on: {}",
            listed(&self.saved.class_names().concat())
        );
        let (params, kept) = match recipe {
            Recipe::Cart(params) => (params, earlier.trees()),
            Recipe::Booster(params) => {
                let kept = count(earlier.rounds(), "round");
                ensure!(
                    params.rounds > earlier.rounds(),
                    "{path} has {kept} already; raise --rounds"
                );
                return Ok(());
            }
        };
        let (Some(forest), Some(first)) = (&mut params.forest, &earlier.params().forest) else {
            bail!("--warm-start is for forests and boosters");
        };
        ensure!(
            (params.splitter, forest.bootstrap, forest.max_samples)
                == (earlier.params().splitter, first.bootstrap, first.max_samples),
            "--warm-start keeps the --estimator, --bootstrap and --max-samples of {path}; leave them out"
        );
        ensure!(forest.trees > kept, "{path} has {} already; raise --trees", count(kept, "tree"));
        (forest.first_tree, forest.trees) = (first.first_tree + kept, forest.trees - kept);
        Ok(())
    }
}
