//! Columns that are already in memory, such as those of a data frame.

use woodlot_memory::{Alarm, Reserve};

use crate::column::{Column, Declared};
use crate::encode::{Context, Encoder};
use crate::encodings::Encodings;
use crate::error::{Error, Result, quoted};
use crate::faults::Purpose;
use crate::features::{Feature, Features};
use crate::kind::Kind;
use crate::learn::{Gatherer, Table};
use crate::options::{Options, pool};
use crate::origin::{Lines, Origin};

/// The cells that make one more thread worth starting.
const CELLS_A_THREAD: usize = 1 << 17;

/// The most working memory for a cell, and for a word besides a few copies of its text.
const CELL_BYTES: usize = 48;
const WORD_BYTES: usize = 256;
const TEXT_COPIES: usize = 8;

/// One column of a [`Frame`].
pub struct Field<'a> {
    /// For messages, and for the options that name it.
    pub name: &'a str,
    /// What is declared of its text.
    pub declared: Declared,
    /// Overrides what its values show, in [`Frame::learn`] only.
    pub kind: Option<Kind>,
    /// How many words it has, and their bytes in all.
    pub text_size: [usize; 2],
    /// Gives its values when a thread is ready for them, so that few columns are copied at once.
    pub read: Box<dyn FnOnce() -> Result<Column> + Send + 'a>,
}

impl Field<'_> {
    fn column(self, rows: usize, alarm: Alarm) -> Result<Column> {
        alarm.check()?;
        let column = (self.read)()?;
        let (name, own) = (self.name, column.rows());
        let fault =
            || Error::new(format!("column {} has {own} rows, and others {rows}", quoted(name)));
        if own == rows { Ok(column) } else { Err(fault()) }
    }
}

/// A model's features, in order.
pub struct Frame<'a> {
    /// The rows that each field has.
    pub rows: usize,
    /// One for each feature.
    pub fields: Vec<Field<'a>>,
}

impl<'a> Frame<'a> {
    /// Finds each column's encoding, unless they are `known` from earlier trees, and applies it.
    /// Derived features need the target, and are left to the caller.
    pub fn learn(self, known: Option<&Encodings>, options: &Options) -> Result<Table> {
        let (rows, context) = (self.rows, Context::new(options, &Origin::Frame, known));
        let (features, finished) = self.read(known, options, |at, mut field, alarm| {
            let declared = std::mem::replace(&mut field.declared, Declared::Nothing);
            let mut gatherer =
                Gatherer::for_feature(at, field.name, field.kind, declared, &context);
            gatherer.take(&field.column(rows, alarm)?);
            Ok(gatherer.into_feature(&[], &Origin::Frame))
        })?;
        Table::new(features, finished, &context, &Lines::default())
    }

    /// Applies a model's `encodings`. Also gives, for [`unseen_warning`](crate::unseen_warning),
    /// each feature that has values that were not seen in training.
    pub fn encode(
        self,
        encodings: &Encodings,
        options: &Options,
    ) -> Result<(Features, Vec<(usize, String)>)> {
        let (rows, context) = (self.rows, Context::new(options, &Origin::Frame, Some(encodings)));
        let (mut features, encoders) =
            self.read(Some(encodings), options, |at, field, alarm| {
                let mut encoder = Encoder::for_feature(field.name, at, encodings, &context);
                let (column, mut feature) =
                    (field.column(rows, alarm)?, Feature::new(options.keeps_float64));
                encoder.learn(column.words());
                feature.extend(&encoder.encode(&column, 0));
                Ok((feature, encoder))
            })?;
        let faults = encoders.iter().map(|own| (&*own.name, Purpose::Fixed, &own.faults));
        Origin::Frame.check(&Lines::default(), faults)?;
        encodings.derive(&mut features)?;
        let unseen = encoders.iter().enumerate().filter_map(|(at, own)| Some((at, own.unseen()?)));
        Ok((features, unseen.collect()))
    }

    fn read<R: Send>(
        self,
        known: Option<&Encodings>,
        options: &Options,
        read: impl Fn(usize, Field<'a>, Alarm) -> Result<(Feature, R)> + Sync,
    ) -> Result<(Features, Vec<R>)> {
        let (Self { rows, fields }, width) = (self, known.map(|known| known.features.len()));
        if let Some(width) = width.filter(|&width| width != fields.len()) {
            return Err(Error::new(format!(
                "there are {} columns for {width} features",
                fields.len()
            )));
        }
        options.check_names(fields.iter().map(|field| field.name))?;
        let bytes = |(at, field): (usize, &Field)| {
            let encoding = known.map(|known| &known.features[at]);
            // Typed values are spelled out to be read as another kind.
            let is_respelled =
                field.kind.is_some() || encoding.is_some_and(|own| own.codes().is_some());
            let [words, bytes] =
                if field.text_size[0] == 0 && is_respelled { [rows, 0] } else { field.text_size };
            let words = words + encoding.and_then(|own| own.codes()).unwrap_or(0);
            rows * CELL_BYTES + words * WORD_BYTES + bytes * TEXT_COPIES
        };
        let bytes = fields.iter().enumerate().map(bytes).max().unwrap_or(0);
        let threads = options
            .threads(fields.len().min(rows.saturating_mul(fields.len()) / CELLS_A_THREAD), bytes);
        let reserve = Reserve::new(threads * bytes + 1024 * fields.len())?;
        let work = || {
            Features::new(rows, fields.into_iter().enumerate().collect(), |(at, field)| {
                read(at, field, reserve.alarm)
            })
        };
        if threads > 1 { pool(threads)?.install(work) } else { work() }
    }
}
