//! Types that Parquet lacks, which pandas, Polars and Arrow note in an Arrow schema in the footer.

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::FileMetaData;
use polars_arrow_format::ipc::planus::{self, ReadAsRoot};
use polars_arrow_format::ipc::{FieldRef, MessageHeaderRef, MessageRef, TypeRef};

use super::{Outcome, damaged};

/// What a column was in its data frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Was {
    Plain,
    /// Categories of text, which stay text even if they spell numbers or dates.
    Categories,
    /// Durations or periods, saved as counts of a unit that differs from file to file.
    Spans,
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
        match is_current.then(|| noted[at]) {
            Some(Was::Categories) if is_text => Was::Categories,
            Some(Was::Spans) if is_count => Was::Spans,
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
    let mut notes = field.custom_metadata()?.into_iter().flatten().flatten();
    let is_period = notes.any(|note| matches!(note.value(), Ok(Some("pandas.period"))));
    // A type that is newer than this reader is no duration.
    Ok(if is_period || matches!(field.type_(), Ok(Some(TypeRef::Duration(_)))) {
        Was::Spans
    } else if field.dictionary()?.is_some() {
        Was::Categories
    } else {
        Was::Plain
    })
}
