//! Fits each candidate to all but one fold of the rows, and predicts that fold.

use anyhow::{Result, ensure};
use woodlot_features::{Job, matrix, scramble};
use woodlot_tree::{Dataset, Model, Options, RankedData};

use super::boosting::Recipe;
use super::rows::Rows;
use super::search::Candidate;
use super::task::Targets;
use crate::report::{count, note, progress};
use crate::scorer::{Measure, Scorer};

/// In place of a fold, for the rows that every fit needs.
const ALWAYS_LEARNED: usize = usize::MAX;

pub struct Folds<'a> {
    rows: &'a Rows,
    count: usize,
    /// Each row's.
    folds: Vec<usize>,
}

impl<'a> Folds<'a> {
    /// Deals the rows in a shuffled order that is always the same, one class after another.
    pub fn new(rows: &'a Rows, folds: usize) -> Result<Self> {
        let (length, outputs) = (rows.cells.rows, rows.targets.len());
        ensure!(folds <= length, "{folds} folds need as many rows, and the table has {length}");
        let class = |row: usize, output: usize| match &rows.truth {
            Targets::Labels { labels, .. } => labels[row * outputs + output] as usize,
            Targets::Values(_) => 0,
        };
        let mut order = Vec::from_iter(0..length);
        order.sort_unstable_by_key(|&row| (class(row, 0), scramble(!row)));
        let mut own = Self { rows, count: folds, folds: vec![0; length] };
        order.into_iter().zip((0..folds).cycle()).for_each(|(row, fold)| own.folds[row] = fold);

        // A class that only one fold has would be unknown to the fit on the others.
        for (output, names) in rows.truth.class_names().iter().enumerate() {
            let mut spans = vec![(usize::MAX, 0); names.len()];
            for (row, &fold) in own.folds.iter().enumerate() {
                let (least, greatest) = &mut spans[class(row, output)];
                (*least, *greatest) = (fold.min(*least), fold.max(*greatest));
            }
            for (row, fold) in own.folds.iter_mut().enumerate() {
                if spans[class(row, output)] == (*fold, *fold) {
                    *fold = ALWAYS_LEARNED;
                }
            }
        }
        if let unscored @ 1.. = own.folds.iter().filter(|&&fold| fold == ALWAYS_LEARNED).count() {
            note(format!(
                "the folds leave out {}, whose class no other fold has",
                count(unscored, "row")
            ));
        }
        Ok(own)
    }

    /// Each candidate's score on each fold. `take` also gets each row, and what each
    /// candidate predicts for it.
    pub fn score(
        &self,
        candidates: &[Candidate],
        measure: Measure,
        options: &Options,
        take: &mut dyn FnMut(usize, &[f64]),
    ) -> Result<Vec<Vec<f64>>> {
        let mut scores = vec![Vec::new(); candidates.len()];
        let bar = progress("Cross-validating {wide_bar} {pos}/{len} fits, {elapsed}");
        bar.set_length((self.count * candidates.len()) as u64);
        let (all, outputs) = (self.rows, self.rows.targets.len());
        for fold in 0..self.count {
            let (new, learned): (Vec<_>, Vec<_>) =
                (0..self.folds.len()).partition(|&row| self.folds[row] == fold);
            if new.is_empty() {
                scores.iter_mut().for_each(|own| own.push(f64::NAN));
                continue;
            }
            predict(all, (&learned, &new), candidates, options, &mut |at, model, values| {
                let mut scorer = Scorer::new(model);
                for (&row, values) in new.iter().zip(values.chunks(model.width())) {
                    let weight = all.weights.as_ref().map_or(1.0, |weights| weights[row]);
                    scorer.add(values, |output| all.truth.at(row * outputs + output), weight);
                    take(row, values);
                }
                scores[at].push(scorer.measure(measure));
                bar.inc(1);
            })?;
        }
        Ok(scores)
    }
}

/// Gives `take` each candidate's number, its model of the rows `learned`, and what that predicts for
/// the `new` ones.
fn predict(
    all: &Rows,
    (learned, new): (&[usize], &[usize]),
    candidates: &[Candidate],
    options: &Options,
    take: &mut dyn FnMut(usize, &Model, &[f64]),
) -> Result<()> {
    // Candidates get the same features if they agree in the kind of model and in the weights.
    let rows = all.part(learned);
    let mut groups: Vec<(_, Vec<(usize, Recipe)>)> = Vec::new();
    for (at, candidate) in candidates.iter().enumerate() {
        let (recipe, weights) = rows.recipe(&candidate.parameters, None)?;
        let params = recipe.as_cart();
        let kind = (params.forest.is_some(), params.splitter, weights);
        match groups.iter_mut().find(|group| group.0 == kind) {
            Some(group) => group.1.push((at, recipe)),
            None => groups.push((kind, vec![(at, recipe)])),
        }
    }
    for ((.., weights), mut recipes) in groups {
        let (mut cells, mut encodings) = (rows.cells.clone(), rows.encodings.clone());
        let job = Job { y: rows.truth.y(), weights: weights.as_deref() };
        woodlot_features::choose(
            &mut cells,
            &mut encodings,
            job,
            &recipes[0].1.as_cart(),
            options,
        )?;
        let mut unseen = all.cells.part(new.iter().copied());
        woodlot_features::as_new_rows(&mut unseen, (&rows.cells, &rows.encodings), &encodings)?;
        for (_, recipe) in &mut recipes {
            recipe.suit(&cells, &rows.names)?;
        }
        let data = job.dataset(matrix(&cells)?)?;
        fit_each(&data, recipes, options, &mut |at, model| {
            take(at, model, &model.predict(&matrix(&unseen)?, options)?.values);
            Ok(())
        })?;
    }
    Ok(())
}

/// Ranks once, and grows no model that is a part of another.
fn fit_each(
    data: &Dataset,
    mut recipes: Vec<(usize, Recipe)>,
    options: &Options,
    take: &mut dyn FnMut(usize, &Model) -> Result<()>,
) -> Result<()> {
    let ranks = match &recipes[..] {
        [(_, Recipe::Cart(first)), _, ..] => {
            Some(RankedData::for_fits(data, first, recipes.len(), options)?)
        }
        _ => None,
    };
    let data = &ranks.as_ref().map_or(Ok(data.clone()), |ranks| data.clone().with_ranks(ranks))?;
    while let Some((_, first)) = recipes.first() {
        let larger = |whole, own| if Recipe::contains(own, whole) { own } else { whole };
        let whole = match recipes.iter().map(|own| &own.1).fold(first, larger) {
            Recipe::Cart(params) => woodlot_tree::fit(data, params, options)?.model,
            Recipe::Booster(params) => woodlot_tree::boost(data, params, options)?.model,
        };
        for (at, recipe) in std::mem::take(&mut recipes) {
            let part = match &recipe {
                Recipe::Cart(params) => whole.part(params, options)?,
                Recipe::Booster(params) => whole.boosted_part(params)?,
            };
            match part {
                Some(part) => take(at, &part)?,
                None => recipes.push((at, recipe)),
            }
        }
    }
    Ok(())
}
