//! Types that Parquet lacks, which pandas, Polars and Arrow note in an Arrow schema in the footer.

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TimeUnit, TypeRef};

use super::{Outcome, damaged};
use crate::encoding::Unit;

/// What a column was in its data frame.
#[derive(Clone, PartialEq)]
pub enum Was {
    Plain,
    Categories,
    /// Categories with an order. Polars lists them here, and Arrow in the column's dictionary.
    Ordered(Option<Vec<String>>),
    Durations(Unit),
    /// Counts of a unit that only pandas knows.
    Periods,
}

/// One for each column.
pub fn read(metadata: &FileMetaData) -> Outcome<Vec<Was>> {
    let columns = metadata.schema().get_fields();
    let mut pairs = metadata.key_value_metadata().into_iter().flatten();
    let saved = pairs.find(|pair| pair.key == "ARROW:schema").and_then(|pair| pair.value.as_ref());
    let Some(saved) = saved else { return Ok(vec![Was::Plain; columns.len()]) };
    let unreadable = || damaged("its Arrow schema cannot be read");
    let bytes = BASE64_STANDARD.decode(saved).map_err(|_| unreadable())?;
    // The message follows its length and, since Arrow 0.15, a marker before that.
    let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..).unwrap_or_default();
    let noted = fields(message).map_err(|_| unreadable())?;
    // A program that rewrites a file may copy the schema of the old one.
    let is_current = noted.len() == columns.len();
    let was = |(at, column): (usize, &parquet::schema::types::TypePtr)| {
        let is_text = column.get_basic_info().converted_type() == ConvertedType::UTF8;
        let is_count = column.is_primitive() && column.get_physical_type() == Type::INT64;
        match is_current.then(|| noted[at].clone()) {
            Some(was @ (Was::Categories | Was::Ordered(_))) if is_text => was,
            Some(was @ (Was::Durations(_) | Was::Periods)) if is_count => was,
            _ => Was::Plain,
        }
    };
    Ok(columns.iter().enumerate().map(was).collect())
}

fn fields(message: &[u8]) -> planus::Result<Vec<Was>> {
    let Some(MessageHeaderRef::Schema(schema)) = MessageRef::read_as_root(message)?.header()?
    else {
        return Ok(Vec::new());
    };
    schema.fields()?.into_iter().flatten().map(|field| was(field?)).collect()
}

fn was(field: FieldRef) -> planus::Result<Was> {
    let notes = field.custom_metadata()?.into_iter().flatten().flatten();
    let notes: Vec<_> = notes.filter_map(|note| note.key().ok()?.zip(note.value().ok()?)).collect();
    let levels = notes.iter().find(|(key, _)| key.starts_with("_PL_ENUM_VALUES"));
    // A type that is newer than this reader is no duration.
    Ok(match (field.type_(), field.dictionary()?) {
        _ if notes.iter().any(|&(_, value)| value == "pandas.period") => Was::Periods,
        (Ok(Some(TypeRef::Duration(duration))), _) => Was::Durations(match duration.unit()? {
            TimeUnit::Second => Unit::Second,
            TimeUnit::Millisecond => Unit::Millisecond,
            TimeUnit::Microsecond => Unit::Microsecond,
            TimeUnit::Nanosecond => Unit::Nanosecond,
        }),
        (_, Some(_)) if levels.is_some() => {
            Was::Ordered(levels.and_then(|note| enum_values(note.1)))
        }
        (_, Some(dictionary)) if dictionary.is_ordered()? => Was::Ordered(None),
        (_, Some(_)) => Was::Categories,
        (_, None) => Was::Plain,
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
