//! Types that Parquet lacks, which pandas, Polars and Arrow note in the footer.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, Type};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::TypePtr;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};
use serde_json::Value;

use super::error::damaged;
use crate::kind::Unit;

/// What a column was in its data frame.
#[derive(Clone, PartialEq)]
pub enum FrameType {
    Plain,
    Categories,
    /// Categories with an order. Polars lists them here, and Arrow in the column's dictionary.
    Ordered(Option<Vec<String>>),
    Durations(Unit),
    /// Counts of a unit that only pandas knows.
    Periods,
    /// An index with no name.
    Index,
}

/// One for each column.
pub fn read(metadata: &FileMetaData) -> Result<Vec<FrameType>> {
    let columns = metadata.schema().get_fields();
    let note = |key: &str| {
        metadata.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
    };
    let noted = match note("ARROW:schema") {
        Some(saved) => of_arrow(saved).ok_or_else(|| damaged("its Arrow schema cannot be read"))?,
        None => of_pandas(note("pandas").unwrap_or_default(), columns),
    };
    // A program that rewrites a file may copy the schema of the old one.
    let is_current = noted.len() == columns.len();
    let frame_type = |(at, column): (usize, &TypePtr)| {
        let is_text = column.get_basic_info().converted_type() == ConvertedType::UTF8;
        let is_count = column.is_primitive() && column.get_physical_type() == Type::INT64;
        match is_current.then(|| noted[at].clone()) {
            _ if column.name().starts_with("__index_level_") => FrameType::Index,
            Some(FrameType::Index) => FrameType::Index,
            Some(frame_type @ (FrameType::Categories | FrameType::Ordered(_))) if is_text => {
                frame_type
            }
            Some(frame_type @ (FrameType::Durations(_) | FrameType::Periods)) if is_count => {
                frame_type
            }
            _ => FrameType::Plain,
        }
    };
    Ok(columns.iter().enumerate().map(frame_type).collect())
}

fn of_arrow(saved: &str) -> Option<Vec<FrameType>> {
    let bytes = BASE64_STANDARD.decode(saved).ok()?;
    // The message follows its length and, since Arrow 0.15, a marker before that.
    fields(bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..).unwrap_or_default()).ok()
}

/// fastparquet keeps only pandas' own notes, and calls an index with no name `index`.
fn of_pandas(saved: &str, columns: &[TypePtr]) -> Vec<FrameType> {
    let notes: Value = serde_json::from_str(saved).unwrap_or_default();
    let all = notes["columns"].as_array().into_iter().flatten();
    let by_name: HashMap<_, _> = all.map(|own| (own["field_name"].as_str(), own)).collect();
    let frame_type = |column: &TypePtr| match by_name.get(&Some(column.name())) {
        _ if column.name() == "index" && notes["index_columns"][0] == "index" => FrameType::Index,
        Some(own) if own["metadata"]["ordered"] == true => FrameType::Ordered(None),
        Some(own) if own["pandas_type"] == "categorical" => FrameType::Categories,
        _ => FrameType::Plain,
    };
    columns.iter().map(frame_type).collect()
}

fn fields(message: &[u8]) -> planus::Result<Vec<FrameType>> {
    let Some(MessageHeaderRef::Schema(schema)) = MessageRef::read_as_root(message)?.header()?
    else {
        return Ok(Vec::new());
    };
    schema.fields()?.into_iter().flatten().map(|field| frame_type(field?)).collect()
}

fn frame_type(field: FieldRef) -> planus::Result<FrameType> {
    let notes = field.custom_metadata()?.into_iter().flatten().flatten();
    let notes: Vec<_> = notes.filter_map(|note| note.key().ok()?.zip(note.value().ok()?)).collect();
    let levels = notes.iter().find(|(key, _)| key.starts_with("_PL_ENUM_VALUES"));
    // A type that is newer than this reader is no duration.
    Ok(match (field.type_(), field.dictionary()?) {
        _ if notes.iter().any(|&(_, value)| value == "pandas.period") => FrameType::Periods,
        (Ok(Some(TypeRef::Duration(duration))), _) => {
            FrameType::Durations(match duration.unit()? {
                TimeUnit::Second => Unit::Second,
                TimeUnit::Millisecond => Unit::Millisecond,
                TimeUnit::Microsecond => Unit::Microsecond,
                TimeUnit::Nanosecond => Unit::Nanosecond,
            })
        }
        (_, Some(_)) if levels.is_some() => {
            FrameType::Ordered(levels.and_then(|note| enum_values(note.1)))
        }
        (_, Some(dictionary)) if dictionary.is_ordered()? => FrameType::Ordered(None),
        (_, Some(_)) => FrameType::Categories,
        (_, None) => FrameType::Plain,
    })
}

/// Polars writes each value as its length in bytes, a semicolon, and its text.
fn enum_values(mut note: &str) -> Option<Vec<String>> {
    let mut values = Vec::new();
    while let Some((length, rest)) = note.split_once(';') {
        let value;
        (value, note) = rest.split_at_checked(length.parse().ok()?)?;
        values.push(value.into());
    }
    Some(values)
}
