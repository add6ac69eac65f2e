//! From batches to the table of a fit, and the encodings that made it.

mod learner;
mod summary;
mod tally;
mod target;
mod totals;

use rayon::prelude::*;

use crate::batch::{Batch, Form, Lines, append_rows};
use crate::cell::Notation;
use crate::encoding::{Encoding, Encodings, Kind};
use crate::error::{Result, listed, quoted};
use crate::faults::{Origin, Purpose};
use learner::{Learner, Recode};
pub use summary::Summary;
pub use target::{Classes, Target};

/// What a target holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Numbers, words, or both.
    Classification,
    /// Numbers.
    Regression,
}

/// Which columns a fit takes, by their numbers.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each with its kind, if that is not left to its values.
    pub features: Vec<(usize, Option<Kind>)>,
    /// A row that lacks any of them is skipped.
    pub targets: Vec<usize>,
    /// The targets in which each spelling is a class of its own.
    pub text_targets: Vec<usize>,
    /// Without one, a target holds either numbers or words.
    pub task: Option<Task>,
    /// Each row's weight.
    pub weights: Option<usize>,
}

impl Plan {
    /// Features, then targets, then weights.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (usize, Purpose, Option<Kind>)> {
        let kind = |task| if task == Task::Regression { Kind::Number } else { Kind::Text };
        let features = self.features.iter().map(|&(at, kind)| (at, Purpose::Feature, kind));
        let targets = self.targets.iter().map(move |&at| {
            let text = self.text_targets.contains(&at).then_some(Kind::Text);
            (at, Purpose::Target, text.or(self.task.map(kind)))
        });
        features
            .chain(targets)
            .chain(self.weights.map(|at| (at, Purpose::Fixed, Some(Kind::Number))))
    }
}

/// What a fit learns from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Table {
    /// The number of rows, without those that were skipped.
    pub rows: usize,
    /// The number of rows that lacked a target.
    pub skipped: usize,
    /// One row's features after another's, with NaN for missing values.
    pub cells: Vec<f32>,
    /// Each feature.
    pub features: Vec<Summary>,
    /// How to make the same features from another table.
    pub encodings: Encodings,
    /// Each target.
    pub targets: Vec<Target>,
    /// Each row's weight.
    pub weights: Option<Vec<f64>>,
    /// The place of the last row, if it adds up the others.
    pub(crate) totals: Option<String>,
}

pub(crate) struct Builder {
    origin: Origin,
    pub notation: Notation,
    /// For each column of a batch.
    learners: Vec<Learner>,
    width: usize,
    pub rows: usize,
    lines: Lines,
    /// What the features' learners gave to store, by rows, and what the others gave, by columns.
    cells: Vec<f32>,
    others: Vec<Vec<f64>>,
}

impl Builder {
    pub fn new(plan: &Plan, names: &[String], origin: Origin, notation: Notation) -> Self {
        let learner = |(at, purpose, kind): (usize, _, _)| {
            let mut learner = Learner::new(names[at].clone(), purpose, kind);
            learner.is_verbatim = plan.text_targets.contains(&at);
            learner
        };
        let learners: Vec<_> = plan.columns().map(learner).collect();
        let (width, lines) = (plan.features.len(), Lines::default());
        let others = vec![Vec::new(); learners.len() - width];
        Self { origin, notation, learners, width, rows: 0, lines, cells: Vec::new(), others }
    }

    /// How each column of the next batch should come.
    pub fn forms(&self) -> impl Iterator<Item = Form> {
        self.learners.iter().map(Learner::form)
    }

    /// The features that were settled too early, so that the table must be read again.
    pub fn misjudged(&self) -> Vec<usize> {
        (0..self.width).filter(|&at| self.learners[at].may_be_text()).collect()
    }

    /// Keeps the spelling of these features to the end.
    pub fn hold(&mut self, features: &[usize]) {
        features.iter().for_each(|&at| self.learners[at].is_held = true);
    }

    pub fn take(&mut self, batch: &Batch) -> Result<()> {
        // Settling waits for a second batch, so that a small table is judged whole.
        if self.rows > 0 {
            self.learners.par_iter_mut().for_each(|learner| learner.settle(&self.notation));
        }
        let settled = self.forms().zip(0..).filter(|&(form, _)| form == Form::Numbers);
        let settled: Vec<usize> = settled.map(|(_, at)| at).collect();
        self.notation.find_decimal(settled.iter().flat_map(|&at| batch.words(at)));

        let (width, notation) = (self.width, &self.notation);
        let (features, others) = self.learners.split_at_mut(width);
        let feature = |(at, learner): (usize, &mut Learner)| {
            let mut values = Vec::with_capacity(batch.rows());
            for (part, start) in batch.parts(at) {
                values.extend(learner.take(part, start, notation).iter().map(|&v| v as f32));
            }
            values
        };
        let other = |(at, (learner, values)): (usize, (&mut Learner, &mut Vec<f64>))| {
            for (part, start) in batch.parts(width + at) {
                values.extend(learner.take(part, start, notation));
            }
        };
        let (columns, ()): (Vec<_>, _) = rayon::join(
            || features.par_iter_mut().enumerate().map(feature).collect(),
            || others.par_iter_mut().zip(&mut self.others).enumerate().for_each(other),
        );
        append_rows(&mut self.cells, &columns).map_err(|cause| self.origin.error(cause))?;
        batch.add_lines(&mut self.lines);
        self.rows += batch.rows();
        self.notation.find_decimal(self.learners.iter().flat_map(Learner::numbers));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Table> {
        let (width, notation) = (self.width, &self.notation);
        let (features, others) = self.learners.split_at_mut(width);
        let (mut targets, mut weights) = (Vec::new(), None);
        for (learner, mut values) in others.iter_mut().zip(self.others) {
            let spellings = learner.spellings(notation);
            let (encoding, recode) = learner.finish(notation, &[], |row| values[row]);
            values.iter_mut().zip(0..).for_each(|(value, row)| *value = recode.value(row, *value));
            let column = Target { name: learner.name.clone(), values, encoding, spellings };
            match learner.purpose {
                Purpose::Target => targets.push(column),
                _ => weights = Some(column),
            }
        }
        let lacks_target = |&row: &usize| targets.iter().any(|target| target.values[row].is_nan());
        let skipped: Vec<usize> = (0..self.rows).filter(lacks_target).collect();
        let finish = |(at, learner): (usize, &mut Learner)| {
            learner.finish(notation, &skipped, |row| self.cells[row * width + at].into())
        };
        let (mut encodings, recodes): (Vec<_>, Vec<_>) =
            features.par_iter_mut().enumerate().map(finish).unzip();
        let faults = self.learners.iter().map(|own| (own.name.as_str(), own.purpose, &own.faults));
        self.origin.check(&self.lines, faults)?;

        let rows = self.rows - skipped.len();
        if rows == 0 && self.rows > 0 {
            let names = listed(&targets.iter().map(|target| &target.name).collect::<Vec<_>>());
            let columns = if targets.len() > 1 { "each of the columns" } else { "the column" };
            return Err(self.origin.error(format!("no row has a value in {columns} {names}")));
        }
        if let Some(Target { name, values, .. }) = &weights
            && let Some(row) = (0..self.rows)
                .find(|row| (values[*row].is_nan() || values[*row] < 0.0) && !lacks_target(row))
        {
            let (place, name) = (self.origin.place(row, &self.lines), quoted(name));
            let problem = "a weight cannot be missing or negative; 0 leaves a row out";
            return Err(self.origin.error(format!("{place}, column {name}: {problem}")));
        }
        recode(&mut self.cells, recodes);
        let totals = totals::ends_in_totals(&targets, &encodings, &self.cells, self.rows)
            .then(|| self.origin.place(self.rows - 1, &self.lines));
        remove_rows(&mut self.cells, width, &skipped);
        for column in targets.iter_mut().chain(&mut weights) {
            remove_rows(&mut column.values, 1, &skipped);
        }
        let features =
            summary::summaries(&self.learners[..width], &encodings, &self.cells, &self.origin);
        for (at, encoding) in encodings.iter_mut().enumerate() {
            // With no value, a column shows no kind. As text it accepts whatever comes later.
            if features[at].missing == rows && self.learners[at].wanted.is_none() {
                *encoding = Encoding::Text { values: Vec::new() };
            }
        }
        Ok(Table {
            rows,
            skipped: skipped.len(),
            features,
            cells: self.cells,
            encodings: Encodings { features: encodings, missing: self.notation.missing },
            targets,
            weights: weights.map(|weights| weights.values),
            totals,
        })
    }
}

/// Replaces what was stored in `cells` by the features.
fn recode(cells: &mut [f32], recodes: Vec<Recode>) {
    const TILE_ROWS: usize = 64;
    let width = recodes.len().max(1);
    cells.par_chunks_mut(TILE_ROWS * width).enumerate().for_each(|(tile, rows)| {
        let start = tile * TILE_ROWS;
        for (at, recode) in recodes.iter().enumerate().filter(|(_, own)| own.end() > start) {
            for (row, number) in rows.chunks_exact_mut(width).zip(start..) {
                row[at] = recode.value(number, row[at].into()) as f32;
            }
        }
    });
}

/// Removes `rows`, which are in order, from cells that lie `width` to a row.
fn remove_rows<T: Copy>(cells: &mut Vec<T>, width: usize, rows: &[usize]) {
    for (earlier, &row) in rows.iter().enumerate() {
        let end = rows.get(earlier + 1).map_or(cells.len(), |next| next * width);
        cells.copy_within((row + 1) * width..end, (row - earlier) * width);
    }
    cells.truncate(cells.len() - rows.len() * width);
    cells.shrink_to_fit();
}
