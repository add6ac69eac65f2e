//! Parses a chunk of text into columns.

use super::chunks::{Chunk, as_text};
use super::records::{Dialect, Records};
use super::row_checks::RowChecks;
use super::shape::{Line, Shape};
use crate::batch::{Block, ReadAs, Wanted};
use crate::cell::number::short_number;
use crate::cell::{Decimal, Missing};
use crate::column::{Column, Text};
use crate::error::Result;
use crate::features::LARGE;
use crate::origin::Lines;

pub fn read(
    shape: &Shape,
    chunk: &Chunk,
    wanted: &Wanted,
    missing: &Missing,
) -> Result<(Block, RowChecks)> {
    let (text, dialect) = (as_text(&shape.path, &chunk.bytes, chunk.line)?, shape.dialect);
    let mut records = Records::new(&shape.path, text, dialect, chunk.line);
    let (mut checks, mut lines) = (RowChecks::default(), Lines::default());
    let (mut row, mut cells, mut rows, mut next_line) = (Vec::new(), Vec::new(), 0, chunk.line + 1);
    while let Some(line) = records.read(&mut row)? {
        let mut add = |row: &[_], line| {
            cells.extend(wanted.iter().map(|&(at, _)| row.get(at).copied().unwrap_or("")));
            lines.push(rows, line);
            rows += 1;
        };
        let empty_lines = std::mem::replace(&mut next_line, records.line)..line;
        empty_lines.filter(|&line| shape.takes_empty_line(line)).for_each(|line| add(&[], line));
        let is_unended = records.at == text.len() && !text.ends_with(['\r', '\n']);
        let has_several_lines = records.line + u64::from(is_unended) > line + 1;
        match shape.judge(&row, line, has_several_lines)? {
            Line::Skipped => continue,
            Line::Header => {
                checks.add_header(line);
                continue;
            }
            Line::Blank => {}
            Line::Row => checks.add_row(shape, &row, line, is_unended && chunk.is_last),
        }
        add(&row, line);
    }
    let column = |(at, &(_, form)): (usize, &(usize, ReadAs))| {
        let own = || (0..rows).map(|row| cells[row * wanted.len() + at]);
        let numbers = if let ReadAs::Numbers(mark) = form {
            numbers(own(), mark, dialect, missing)
        } else {
            None
        };
        // R puts all text in quotes, and writes a missing value as NA without them.
        let is_from_r = shape.quotes_text
            && !matches!(form, ReadAs::Verbatim)
            && missing.in_text("NA")
            && own().all(|cell| cell.starts_with('"') || cell == "NA" || cell.is_empty());
        let value = |cell| {
            Some(dialect.value(cell)).filter(|own| !(own.is_empty() || is_from_r && cell == "NA"))
        };
        numbers.map_or_else(|| Text::of(own().map(value)).into(), Column::numbers)
    };
    let columns = wanted.iter().enumerate().map(column).collect();
    Ok((Block { rows, columns, lines }, checks))
}

/// The number in each cell, unless one needs a closer look.
fn numbers<'a>(
    cells: impl ExactSizeIterator<Item = &'a str>,
    mark: Option<Decimal>,
    dialect: Dialect,
    missing: &Missing,
) -> Option<Vec<f64>> {
    let slowly = |cell: &str| {
        let cell = dialect.value(cell);
        let long = || {
            cell.parse().ok().filter(|own: &f64| {
                mark == Some(Decimal::Point) && cell.contains('.') && own.abs() < LARGE * LARGE
            })
        };
        missing
            .outside_text(&cell)
            .then_some(f64::NAN)
            .or_else(|| short_number(cell.as_bytes(), mark))
            .or_else(long)
    };
    let mut numbers = Vec::with_capacity(cells.len());
    for cell in cells {
        numbers.push(short_number(cell.as_bytes(), mark).or_else(|| slowly(cell))?);
    }
    Some(numbers)
}
