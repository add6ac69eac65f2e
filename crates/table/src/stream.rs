//! A file's rows as a model's features, a batch at a time.

use crate::batch::{Batch, Form, Lines};
use crate::encode::{Encoders, Goal};
use crate::encoding::Encodings;
use crate::error::Result;
use crate::faults::Origin;
use crate::reader::Reader;

/// Which columns to stream, by their numbers.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    /// One for each of the model's features.
    pub features: Vec<usize>,
    /// Each with the names of its classes, if it does not hold numbers.
    pub targets: Vec<(usize, Option<&'a [String]>)>,
    /// Columns to pass on as they are written.
    pub kept: Vec<usize>,
}

/// Some rows of a file.
pub struct Rows {
    /// One row's features after another's, with NaN for missing values.
    pub cells: Vec<f32>,
    /// For each target, each row's number or label. NaN is missing, and -1 a class with no label.
    pub targets: Vec<Vec<f64>>,
    /// For each kept column, each row's text.
    pub kept: Vec<Vec<String>>,
    origin: Origin,
    start: usize,
    lines: Lines,
}

impl Rows {
    /// Where one of these rows is in the file, as in `line 7`.
    pub fn place(&self, row: usize) -> String {
        self.origin.place(self.start + row, &self.lines)
    }
}

/// Reads a file in bounded memory.
pub struct Stream<'a> {
    reader: Reader,
    encoders: Encoders<'a>,
    wanted: Vec<(usize, Form)>,
    kept: usize,
    rows: usize,
}

impl<'a> Stream<'a> {
    /// Reads the rest of `reader`, and applies a model's `encodings`.
    pub fn new(reader: Reader, request: &Request<'a>, encodings: &'a Encodings) -> Self {
        let features = request.features.iter().zip(encodings.features.iter().map(Goal::Feature));
        let goal = |classes: Option<_>| classes.map_or(Goal::Values, Goal::Labels);
        let goals =
            features.chain(request.targets.iter().map(|(at, classes)| (at, goal(*classes))));
        let named = goals.clone().map(|(&at, goal)| (reader.name(at).into(), goal));
        let notation = reader.notation(&encodings.missing);
        let encoders = Encoders::new(named, reader.origin(), notation);
        let kept = request.kept.iter().map(|&at| (at, Form::Spelled));
        let wanted = goals.map(|(&at, _)| at).zip(encoders.forms()).chain(kept).collect();
        Self { reader, encoders, wanted, kept: request.kept.len(), rows: 0 }
    }

    /// The next rows, or `None` at the end.
    pub fn next_rows(&mut self) -> Result<Option<Rows>> {
        self.reader.pool().install(|| {
            let batch = self.reader.next(&self.wanted, &self.encoders.notation, self.rows)?;
            let Some(batch) = batch else { return Ok(None) };
            let (cells, targets) = self.encoders.encode(&batch)?;
            let kept =
                (self.wanted.len() - self.kept..self.wanted.len()).map(|at| text(&batch, at));
            let (origin, start, mut lines) = (self.reader.origin(), self.rows, Lines::default());
            batch.add_lines(&mut lines);
            self.rows += batch.rows();
            Ok(Some(Rows { cells, targets, kept: kept.collect(), origin, start, lines }))
        })
    }

    /// What has been passed over so far that the user may not expect.
    pub fn notes(&self) -> Vec<String> {
        self.reader.notes()
    }

    /// One warning for all the values so far that were not seen in training.
    pub fn warning(&self) -> Option<String> {
        self.encoders.warning()
    }
}

fn text(batch: &Batch, column: usize) -> Vec<String> {
    let mut cells = Vec::with_capacity(batch.rows());
    for (part, _) in batch.parts(column) {
        let text = part.spelled();
        cells.extend(text.codes.iter().map(|&code| text.words.get(code as usize).to_owned()));
    }
    cells
}
