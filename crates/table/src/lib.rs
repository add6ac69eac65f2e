//! Reads tables, as people really save them, and turns their columns into features.
//!
//! This serves woodlot's command and Python package, and may change in any release.
//!
//! Every source gives [`Column`]s: a [`Reader`] from a CSV, .xlsx or Parquet file, and a [`Frame`]
//! from memory. For a fit, whole columns decide their [`Encodings`], which the model keeps; for a
//! prediction, those are applied to each batch. Four rules hold throughout:
//!
//! 1. What a source declares is believed. Only a file's text is guessed at.
//! 2. A feature is in its column's own units.
//! 3. A column is read by its own cells, whatever the others hold.
//! 4. What can be read in two ways, or in none, is an [`Error`] that names the place and the fix.
//!
//! ```
//! use woodlot_table::{Column, Declared, Encodings, Field, Frame, Options};
//!
//! let frame = |towns: &'static [&str]| {
//!     let read = Box::new(move || Column::text(towns, (0..towns.len()).map(Some)));
//!     let text_size = [towns.len(), towns.concat().len()];
//!     let field = Field { name: "town", declared: Declared::Strings, kind: None, text_size, read };
//!     Frame { rows: towns.len(), fields: vec![field] }
//! };
//! let table = frame(&["York", "Bath", "York"]).learn(None, &Options::default())?;
//! assert_eq!(table.features.cells, [1.0, 0.0, 1.0]);
//!
//! let encodings = Encodings::from_json(&table.encodings.to_json(), 1)?;
//! let (features, unseen) = frame(&["Leeds", "Bath"]).encode(&encodings, &Options::default())?;
//! assert!(features.cells[0].is_nan() && features.cells[1] == 0.0 && unseen.len() == 1);
//! # Ok::<(), woodlot_table::Error>(())
//! ```
//!
//! docs/tables.md gives the rules in full, and docs/model-file.md the saved form of the encodings.

mod archive;
mod batch;
mod categories;
mod cell;
mod column;
mod convert;
mod csv;
mod derived;
mod encode;
mod encoding;
mod encodings;
mod error;
mod faults;
mod features;
mod frame;
mod guard;
mod header;
mod kind;
mod learn;
mod lookup;
mod numbers;
mod options;
mod origin;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod source;
mod stream;
mod totals;
mod unpacked;
mod words;
mod workbook;

pub use categories::{Categories, Order};
pub use cell::amount::is_amount;
pub use cell::{DateOrder, Decimal, Missing};
pub use column::{Column, Declared, NO_INSTANT};
pub use csv::{MAX_COLUMNS, MAX_ROW_BYTES};
pub use derived::{Derived, Rule};
pub use encode::unseen_warning;
pub use encoding::Encoding;
pub use encodings::Encodings;
pub use error::{Error, Result, listed, quoted};
pub use features::{Cell, Features};
pub use frame::{Field, Frame};
pub use kind::{Kind, MAX_CATEGORIES, Unit};
pub use learn::{Classes, Plan, Summary, Table, Target, Task};
pub use lookup::Lookup;
pub use options::{ByColumn, Options, Quoting};
pub use reader::Reader;
pub use stream::{Request, Rows, Stream};
