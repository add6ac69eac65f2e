//! Reads tables, as people really save them, for the `woodlot` command.
//!
//! A [`Reader`] finds a CSV file's delimiter, header and decimal mark, and reads its rows, all at
//! once or in batches, into a [`Table`]: features as `f32`, and any other [`Column`] as it was
//! written. What cannot be read in just one way is an [`Error`] that names the line, the column,
//! the value and the fix.
//!
//! The command is this crate's interface: the Rust API here may change in any release.

mod column;
mod error;
mod header;
mod layout;
mod number;
mod reader;
mod records;

pub use column::{Classes, Column};
pub use error::{Error, Result};
pub use number::Decimal;
pub use reader::{Options, Reader, Table};
pub use records::{MAX_COLUMNS, MAX_ROW_BYTES};
