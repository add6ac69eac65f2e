//! A model with what it knows of its table: names, and how columns become features.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use woodlot_features::matrix;
use woodlot_table::{Encodings, Reader, Request, Rows, Stream};
use woodlot_tree::{Matrix, Metadata, Model, Prediction};

use crate::report::{count, note, warn};

/// The most predicted values held at once.
const BATCH_VALUES: usize = 1 << 22;

pub struct Saved {
    pub model: Model,
    pub encodings: Encodings,
}

impl Saved {
    pub fn load(path: &Path) -> Result<Self> {
        let mut model = Model::load(path)?;
        let encodings = match model.metadata.columns.take() {
            None => Encodings::numbers(model.features()),
            Some(json) => Encodings::from_json(&json, model.features()).map_err(|cause| {
                anyhow!("not a usable woodlot model: {}: {cause}", path.display())
            })?,
        };
        Ok(Self { model, encodings })
    }

    /// Whether a split may compare float64.
    pub fn needs_float64(&self) -> bool {
        self.model.rounds() > 0 && !self.model.wide_features().is_empty()
    }

    /// The number of the table's columns, whose features come before any derived ones.
    pub fn columns(&self) -> usize {
        self.encodings.features.len()
    }

    /// Empty if the model has none.
    pub fn column_names(&self) -> &[String] {
        self.model.metadata.feature_names.get(..self.columns()).unwrap_or_default()
    }

    pub fn column_name(&self, column: usize) -> String {
        self.column_names().get(column).cloned().unwrap_or_else(|| format!("x[{column}]"))
    }

    /// Each column's share of the fall in impurity, by all the features that come from it.
    pub fn importances(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.columns()];
        let features = self.encodings.sources().zip(self.model.feature_importances());
        features.for_each(|(column, share)| shares[column] += share);
        shares
    }

    /// How far the out-of-bag score falls when each column is shuffled, if the fit found that.
    pub fn permutation_importances(&self) -> Option<Vec<f64>> {
        let bytes = self.model.metadata.sections.get(Metadata::IMPORTANCES)?;
        let falls = Vec::from_iter(bytes.as_chunks().0.iter().map(|&own| f64::from_le_bytes(own)));
        (falls.len() == self.columns()).then_some(falls)
    }

    pub fn keep_permutation_importances(&mut self, falls: &[f64]) {
        let bytes = falls.iter().flat_map(|fall| fall.to_le_bytes()).collect();
        self.model.metadata.sections.insert(Metadata::IMPORTANCES.into(), bytes);
    }

    /// Each feature's column.
    pub fn sources(&self) -> Vec<u32> {
        self.encodings.sources().map(|column| column as u32).collect()
    }

    pub fn output_name(&self, output: usize) -> String {
        match self.model.metadata.output_names.get(output) {
            Some(name) => name.clone(),
            None if self.model.outputs() == 1 => "prediction".into(),
            None => format!("prediction_{}", output + 1),
        }
    }

    pub fn class_name(&self, output: usize, label: usize) -> String {
        let names = self.model.metadata.class_names.get(output);
        names.map_or_else(|| label.to_string(), |names| names[label].clone())
    }

    /// For each output, the name of each class; empty for regression.
    pub fn class_names(&self) -> Vec<Vec<String>> {
        let names = |(output, &classes): (usize, &u32)| {
            (0..classes as usize).map(|label| self.class_name(output, label)).collect()
        };
        self.model.classes().iter().enumerate().map(names).collect()
    }

    /// A name for some `figure` of each class of each output, such as `probability_yes`.
    pub fn names_by_class(&self, figure: &str) -> Vec<String> {
        let mut names = Vec::new();
        for (output, classes) in self.class_names().iter().enumerate() {
            let lead = if self.model.outputs() > 1 {
                self.output_name(output) + "_"
            } else {
                String::new()
            };
            names.extend(classes.iter().map(|class| format!("{lead}{figure}_{class}")));
        }
        names
    }

    /// The table's column for each feature. The columns `others` have another use.
    pub fn find_features(&self, reader: &Reader, others: &[usize]) -> Result<Vec<usize>> {
        if !self.column_names().is_empty() {
            return Ok(reader.find(self.column_names())?);
        }
        let (mut columns, features) = (reader.columns(), self.columns());
        if columns.len() > features {
            let others: HashSet<_> = others.iter().collect();
            columns.retain(|column| !others.contains(column));
        }
        ensure!(
            columns.len() == features,
            "{} has {}{}, but the model has no feature names and so takes exactly {features}, in \
             the order it was fitted on",
            reader.path().display(),
            count(columns.len(), "named column"),
            if others.is_empty() { "" } else { " left for features" },
        );
        Ok(columns)
    }

    /// Predicts the rest of `reader`, a batch at a time. `predict` gives `width` values a row.
    /// `take` gets the rows, and the values of some of them, from the one that it is told on. Returns
    /// the warnings.
    pub fn predict<T>(
        &self,
        reader: Reader,
        request: &Request,
        width: usize,
        predict: impl Fn(&Matrix) -> woodlot_tree::Result<Prediction<T>>,
        mut take: impl FnMut(&Rows, usize, &[T]) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (mut notice, most_rows) = (None, (BATCH_VALUES / width).max(1));
        let warnings = self.read(reader, request, &mut |rows| {
            let all = &rows.features;
            for first in (0..all.rows).step_by(most_rows) {
                let part = (all.rows > most_rows)
                    .then(|| all.part(first..all.rows.min(first + most_rows)));
                let prediction = predict(&matrix(part.as_ref().unwrap_or(all))?)?;
                notice = notice.take().or(prediction.notice);
                take(rows, first, &prediction.values)?;
            }
            Ok(())
        })?;
        notice.into_iter().for_each(note);
        Ok(warnings)
    }

    /// Gives `take` the rest of `reader`, a batch at a time. Returns the warnings.
    pub fn read(
        &self,
        reader: Reader,
        request: &Request,
        take: &mut dyn FnMut(&Rows) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut stream = Stream::new(reader, request, &self.encodings);
        while let Some(rows) = stream.next_rows()? {
            take(&rows)?;
        }
        stream.notes().into_iter().for_each(note);
        Ok(stream.warning().into_iter().inspect(|warning| warn(warning)).collect())
    }
}
