//! From Parquet's physical and logical types to a column.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::schema::types::ColumnDescriptor;

use super::arrow::FrameType;
use super::error::{damaged, unsupported};
use crate::column::{Column, NO_INSTANT, Text};
use crate::kind::Unit;

/// Reads the next `rows` values.
pub fn read(
    reader: &mut ColumnReader,
    about: &ColumnDescriptor,
    rows: usize,
    frame_type: &FrameType,
) -> Result<Column> {
    use ConvertedType::{UINT_32, UINT_64};
    let is_unsigned = matches!(about.converted_type(), UINT_32 | UINT_64);
    Ok(match reader {
        ColumnReader::BoolColumnReader(reader) => Column::booleans(cells(reader, about, rows)?),
        ColumnReader::FloatColumnReader(reader) => {
            numbers(cells(reader, about, rows)?.map(|cell| cell.map(f64::from)))
        }
        ColumnReader::DoubleColumnReader(reader) => numbers(cells(reader, about, rows)?),
        ColumnReader::Int32ColumnReader(reader) => {
            let widen = |n: i32| if is_unsigned { (n as u32).into() } else { n.into() };
            integers(cells(reader, about, rows)?.map(|cell| cell.map(widen)), about)
        }
        ColumnReader::Int64ColumnReader(reader) => {
            if let FrameType::Durations(unit) = frame_type {
                return Ok(Column::times(counts(cells(reader, about, rows)?), *unit));
            }
            let widen = |n: i64| if is_unsigned { (n as u64).into() } else { n.into() };
            integers(cells(reader, about, rows)?.map(|cell| cell.map(widen)), about)
        }
        ColumnReader::Int96ColumnReader(reader) => {
            let times: Vec<_> = cells(reader, about, rows)?.collect();
            // Nanoseconds reach only from 1678 to 2262.
            match times
                .iter()
                .flatten()
                .all(|time| time.to_seconds().unsigned_abs() < 9_000_000_000)
            {
                true => Column::dates(
                    counts(times.iter().map(|own| own.map(|own| own.to_nanos()))),
                    Unit::Nanosecond,
                ),
                false => Column::dates(
                    counts(times.iter().map(|own| own.map(|own| own.to_micros()))),
                    Unit::Microsecond,
                ),
            }
        }
        ColumnReader::ByteArrayColumnReader(reader) => {
            binary(&cells(reader, about, rows)?.collect::<Vec<_>>(), about)?
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            binary(&cells(reader, about, rows)?.collect::<Vec<_>>(), about)?
        }
    })
}

fn cells<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    about: &ColumnDescriptor,
    rows: usize,
) -> Result<impl Iterator<Item = Option<T::T>> + use<T>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (read, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    let full = about.max_def_level();
    if read != rows || levels.iter().any(|level| !(0..=full).contains(level)) {
        return Err(damaged("a column does not have the rows of its group"));
    }
    levels.resize(rows, full);
    let mut values = values.into_iter();
    Ok(levels.into_iter().map(move |level| if level == full { values.next() } else { None }))
}

fn numbers(cells: impl Iterator<Item = Option<f64>>) -> Column {
    Column::numbers(cells.map(|cell| cell.unwrap_or(f64::NAN)).collect())
}

fn counts(cells: impl Iterator<Item = Option<i64>>) -> Vec<i64> {
    cells.map(|cell| cell.unwrap_or(NO_INSTANT)).collect()
}

fn integers(cells: impl Iterator<Item = Option<i128>>, about: &ColumnDescriptor) -> Column {
    let unit_of = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Unit::Millisecond,
        TimeUnit::MICROS => Unit::Microsecond,
        TimeUnit::NANOS => Unit::Nanosecond,
    };
    let (is_date, unit) = match (about.logical_type_ref(), about.converted_type()) {
        (Some(LogicalType::Timestamp(its)), _) => (true, unit_of(&its.unit)),
        (Some(LogicalType::Time(its)), _) => (false, unit_of(&its.unit)),
        (_, ConvertedType::DATE) => (true, Unit::Day),
        (_, ConvertedType::TIMESTAMP_MILLIS) => (true, Unit::Millisecond),
        (_, ConvertedType::TIMESTAMP_MICROS) => (true, Unit::Microsecond),
        (_, ConvertedType::TIME_MILLIS) => (false, Unit::Millisecond),
        (_, ConvertedType::TIME_MICROS) => (false, Unit::Microsecond),
        (_, ConvertedType::DECIMAL) if about.type_scale() > 0 => {
            // Going by way of text rounds once, as reading a CSV file does.
            let number = |digits| format!("{digits}e-{}", about.type_scale()).parse().ok();
            return numbers(cells.map(|cell| cell.and_then(number)));
        }
        _ => return Column::wholes(cells),
    };
    let counts = counts(cells.map(|cell| cell.map(|count| count as i64)));
    if is_date { Column::dates(counts, unit) } else { Column::times(counts, unit) }
}

fn binary(cells: &[Option<impl AsRef<[u8]>>], about: &ColumnDescriptor) -> Result<Column> {
    let cells = || cells.iter().map(|cell| cell.as_ref().map(AsRef::as_ref));
    match (about.logical_type_ref(), about.converted_type()) {
        (_, ConvertedType::DECIMAL) if cells().flatten().all(|bytes| bytes.len() <= 16) => {
            let whole = |bytes: &[u8]| {
                let sign = bytes.first().map_or(0, |&top| -i128::from(top >> 7));
                bytes.iter().fold(sign, |sum, &byte| sum << 8 | i128::from(byte))
            };
            Ok(integers(cells().map(|cell| cell.map(whole)), about))
        }
        (Some(LogicalType::Float16), _) => {
            let number =
                |bytes: &[u8]| Some(half::f16::from_le_bytes(*bytes.first_chunk()?).into());
            Ok(numbers(cells().map(|cell| cell.and_then(number))))
        }
        (Some(LogicalType::Uuid), _) => Ok(Text::of(cells().map(|cell| cell.map(uuid))).into()),
        (_, kind) => {
            let texts = cells().map(|cell| cell.map(str::from_utf8).transpose());
            match texts.collect::<Result<Vec<_>, _>>() {
                Ok(texts) if !matches!(kind, ConvertedType::DECIMAL | ConvertedType::INTERVAL) => {
                    Ok(Text::of(texts.into_iter()).into())
                }
                _ => Err(unsupported(
                    "it holds intervals, very long decimals or bytes that are not text; convert it, \
                     or leave it out of a fit with --drop COLUMN",
                )),
            }
        }
    }
}

fn uuid(bytes: &[u8]) -> String {
    let dash = |at| if [4, 6, 8, 10].contains(&at) { "-" } else { "" };
    bytes.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at))).collect()
}
