//! A file's rows as a model's features, a batch at a time.

use std::sync::Arc;

use crate::batch::{Batch, ReadAs};
use crate::cell::Missing;
use crate::column::NULL;
use crate::encode::{Context, Encoder, unseen_warning};
use crate::encodings::Encodings;
use crate::error::Result;
use crate::faults::Purpose;
use crate::features::{Feature, Features};
use crate::kind::Kind;
use crate::origin::{Lines, Origin};
use crate::reader::Reader;
use crate::totals::{RunningTotal, refusal, summed_up};
use woodlot_memory::map_each;

/// Which columns to stream, by their numbers.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    /// One for each of the model's features.
    pub features: Vec<usize>,
    /// Each with the names of its classes, if it does not hold numbers. With no target, a row of
    /// empty cells is a row too.
    pub targets: Vec<(usize, Option<&'a [String]>)>,
    /// Columns to pass on as they are written.
    pub kept: Vec<usize>,
}

/// Some rows of a file.
pub struct Rows {
    /// What the model takes.
    pub features: Features,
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
    request: &'a Request<'a>,
    /// For the features, and then the targets.
    encoders: Vec<(Encoder<'a>, RunningTotal)>,
    encodings: &'a Encodings,
    missing: Arc<Missing>,
    rows: usize,
}

impl<'a> Stream<'a> {
    /// Reads the rest of `reader`, and applies a model's `encodings`.
    pub fn new(mut reader: Reader, request: &'a Request<'a>, encodings: &'a Encodings) -> Self {
        if request.targets.is_empty() {
            reader.keep_blank_rows();
        }
        let origin = reader.origin();
        let context = Context::new(reader.options(), &origin, Some(encodings));
        let name = |at| reader.name(at).to_owned();
        let features = request
            .features
            .iter()
            .zip(0..)
            .map(|(&at, place)| Encoder::for_feature(name(at), place, encodings, &context));
        let targets = request
            .targets
            .iter()
            .map(|&(at, classes)| Encoder::for_target(name(at), classes, &context));
        let encoders =
            features.chain(targets).map(|encoder| (encoder, RunningTotal::default())).collect();
        let missing = context.missing;
        Self { reader, request, encoders, encodings, missing, rows: 0 }
    }

    fn columns(&self) -> impl Iterator<Item = usize> {
        self.request.features.iter().copied().chain(self.request.targets.iter().map(|&(at, _)| at))
    }

    /// The next rows, or `None` at the end.
    pub fn next_rows(&mut self) -> Result<Option<Rows>> {
        let kept = self.request.kept.iter().map(|&at| (at, ReadAs::Verbatim));
        let wanted: Vec<_> =
            self.columns().zip(self.encoders.iter().map(|own| own.0.form())).chain(kept).collect();
        self.reader.pool().install(|| {
            let batch = self.reader.next(&wanted, &self.missing, self.rows)?;
            if batch.as_ref().is_none_or(|batch| batch.is_last) {
                self.check_suspects()?;
            }
            batch.map(|batch| self.encode(&batch)).transpose()
        })
    }

    fn encode(&mut self, batch: &Batch) -> Result<Rows> {
        let (width, encoded) = (self.request.features.len(), self.encoders.len());
        let keeps_float64 = self.reader.options().keeps_float64;
        let mut columns: Vec<_> = self.encoders.iter_mut().enumerate().collect();
        let targets = map_each(columns.split_off(width), |(at, (encoder, total))| {
            encoder.learn(batch.words(at));
            let values: Vec<f64> = batch
                .parts(at)
                .flat_map(|(part, start)| encoder.encode(part, start).into_owned().values)
                .collect();
            total.add(values.iter().copied());
            values
        });
        let (mut features, _) = Features::new(batch.rows(), columns, |(at, (encoder, total))| {
            let mut feature = Feature::new(keeps_float64);
            encoder.learn(batch.words(at));
            batch.parts(at).for_each(|(part, start)| feature.extend(&encoder.encode(part, start)));
            total.add(feature.cells.iter().map(|&cell| cell.into()));
            Ok((feature, ()))
        })?;
        let (origin, start, mut lines) = (self.reader.origin(), self.rows, Lines::default());
        batch.add_lines(&mut lines);
        self.rows += batch.rows();
        origin.check(
            &lines,
            self.encoders.iter().map(|(own, _)| (&*own.name, Purpose::Fixed, &own.faults)),
        )?;

        let numbers = self.encoders.iter().filter(|(own, _)| own.kind() == Kind::Number);
        let cause = summed_up(&numbers.map(|&(_, total)| total).collect::<Vec<_>>());
        if let Some(cause) = cause.filter(|_| batch.is_last && !self.reader.options().all_rows) {
            let last = self.rows - 1;
            return Err(refusal(
                &origin,
                &origin.place(last, &lines),
                origin.line(last, &lines),
                cause,
            ));
        }
        self.encodings.derive(&mut features)?;
        let kept = (encoded..encoded + self.request.kept.len()).map(|at| text(batch, at)).collect();
        Ok(Rows { features, targets, kept, origin, start, lines })
    }

    /// A word such as `Average` marks no summary if the model has it as a category.
    fn check_suspects(&self) -> Result<()> {
        let is_known = |column, cell: &str| {
            self.columns().zip(&self.encoders).any(|(at, own)| at == column && own.0.knows(cell))
        };
        let suspects = self.reader.suspects();
        let suspect = suspects.iter().find(|own| !is_known(own.column, &own.cell));
        suspect.map_or(Ok(()), |suspect| Err(suspect.error(&self.reader.origin())))
    }

    /// What has been passed over so far that the user may not expect.
    pub fn notes(&self) -> Vec<String> {
        self.reader.notes()
    }

    /// One warning for all the values so far that were not seen in training.
    pub fn warning(&self) -> Option<String> {
        unseen_warning(
            &self.encoders.iter().filter_map(|(own, _)| own.unseen()).collect::<Vec<_>>(),
        )
    }
}

fn text(batch: &Batch, column: usize) -> Vec<String> {
    let mut cells = Vec::with_capacity(batch.rows());
    for (part, _) in batch.parts(column) {
        let text = part.spelled();
        let cell = |&code: &u32| if code == NULL { "" } else { text.words.get(code as usize) };
        cells.extend(text.codes.iter().map(cell).map(String::from));
    }
    cells
}
