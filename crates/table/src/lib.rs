//! Reads tables, as people really save them, and turns their columns into `f32` features.
//!
//! This serves woodlot's command and Python package, and may change in any release.
//!
//! Every source gives batches of [`Column`]s: a [`Reader`] from a CSV or Parquet file, and a
//! [`Frame`] from memory. For a fit, whole columns decide their [`Encodings`], which the model
//! keeps; for a prediction, those are applied to each batch. So a table gives the same features
//! wherever it comes from. What cannot be read in just one way is an [`Error`] that names the line,
//! the column, the value and the fix.
//!
//! ```
//! use woodlot_table::{Column, Encodings, Frame, Options};
//!
//! let frame = |towns: &[&str]| {
//!     let mut frame = Frame::default();
//!     frame.push("town", Column::text(towns, (0..towns.len()).map(Some))?, None)?;
//!     Ok::<_, woodlot_table::Error>(frame)
//! };
//! let table = frame(&["York", "Bath", "York"])?.learn(&Options::default())?;
//! assert_eq!(table.cells, [1.0, 0.0, 1.0]);
//!
//! let encodings = Encodings::from_json(&table.encodings.to_json(), 1)?;
//! let (cells, warning) = frame(&["Leeds", "Bath"])?.encode(&encodings, &Options::default())?;
//! assert!(cells[0].is_nan() && cells[1] == 0.0 && warning.is_some());
//! # Ok::<(), woodlot_table::Error>(())
//! ```
//!
//! docs/tables.md gives the rules, and the saved form of the encodings.

mod batch;
mod cell;
mod column;
mod csv;
mod encode;
mod encoding;
mod error;
mod faults;
mod frame;
mod header;
mod learn;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod source;
mod stream;
mod words;
mod zip;

pub use cell::{DateOrder, Decimal, Missing};
pub use column::{Column, Unit};
pub use csv::{MAX_COLUMNS, MAX_ROW_BYTES};
pub use encoding::{Encoding, Encodings, Kind, MAX_CATEGORIES};
pub use error::{Error, Result, listed, quoted};
pub use frame::Frame;
pub use learn::{Classes, Plan, Summary, Table, Target, Task};
pub use options::Options;
pub use reader::Reader;
pub use stream::{Request, Rows, Stream};
