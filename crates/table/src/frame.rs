//! Columns that are already in memory, such as those of a data frame.

use rayon::ThreadPool;

use crate::batch::{Batch, Block, Lines};
use crate::cell::{Missing, Notation};
use crate::column::Column;
use crate::encode::{Encoders, Goal};
use crate::encoding::{Encodings, Kind};
use crate::error::{Error, Result, quoted};
use crate::faults::Origin;
use crate::learn::{Builder, Plan, Table};
use crate::options::Options;

/// The cells that make one more thread worth starting.
const CELLS_A_THREAD: usize = 1 << 17;

/// A model's features, in order. They give the same numbers as a file of the same values.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    names: Vec<String>,
    kinds: Vec<Option<Kind>>,
    columns: Vec<Column>,
}

impl Frame {
    /// Adds a feature. Its `name` is for messages. A `kind` overrides what its values show, in
    /// [`Frame::learn`] only.
    pub fn push(&mut self, name: &str, column: Column, kind: Option<Kind>) -> Result<()> {
        if let Some(first) = self.columns.first().filter(|first| first.rows() != column.rows()) {
            let (name, own, others) = (quoted(name), column.rows(), first.rows());
            return Err(Error::new(format!("column {name} has {own} rows, and others {others}")));
        }
        self.names.push(name.into());
        self.kinds.push(kind);
        self.columns.push(column);
        Ok(())
    }

    /// Finds each column's encoding, and applies it.
    pub fn learn(self, options: &Options) -> Result<Table> {
        let pool = self.pool(options)?;
        let plan = Plan { features: (0..).zip(self.kinds).collect(), ..Plan::default() };
        let notation = Notation::new(options, &Missing::default(), false);
        let mut builder = Builder::new(&plan, &self.names, Origin::Frame, notation);
        pool.install(|| {
            builder.take(&batch_of(self.columns))?;
            builder.finish()
        })
    }

    /// Applies a model's `encodings`. Returns one row's features after another's, and a warning if
    /// any value was not seen in training.
    pub fn encode(
        self,
        encodings: &Encodings,
        options: &Options,
    ) -> Result<(Vec<f32>, Option<String>)> {
        let (given, expected) = (self.columns.len(), encodings.features.len());
        if given != expected {
            return Err(Error::new(format!("there are {given} columns for {expected} features")));
        }
        let pool = self.pool(options)?;
        let goals = self.names.into_iter().zip(encodings.features.iter().map(Goal::Feature));
        let notation = Notation::new(options, &encodings.missing, false);
        let mut encoders = Encoders::new(goals, Origin::Frame, notation);
        let (cells, _) = pool.install(|| encoders.encode(&batch_of(self.columns)))?;
        Ok((cells, encoders.warning()))
    }

    fn pool(&self, options: &Options) -> Result<ThreadPool> {
        options.pool(self.columns.iter().map(Column::rows).sum::<usize>() / CELLS_A_THREAD)
    }
}

fn batch_of(columns: Vec<Column>) -> Batch {
    let rows = columns.first().map_or(0, Column::rows);
    Batch { start: 0, blocks: vec![Block { rows, columns, lines: Lines::default() }] }
}
