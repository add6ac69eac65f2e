//! A sheet of an .xlsx workbook. It is written out as CSV, a line for each row, and read as that is:
//! a sheet has titles, totals and empty rows just as a saved one has.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use crate::cell::date::{DAY, SECOND, spell_time};
use crate::error::{listed, quoted};
use crate::guard::without_panic;
use crate::header::folded;
use crate::unpacked::{Limit, damaged};
use crate::words::LINE_SEPARATOR;

/// The rows and the columns that a sheet can have.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;

/// A row and a column.
type Place = (u32, u32);
type Add<'a> = dyn FnMut(Place, &str) -> io::Result<()> + 'a;
type Workbook = Xlsx<BufReader<File>>;

fn broken(cause: impl std::fmt::Display) -> io::Error {
    damaged("xlsx", cause)
}

pub fn other_workbook() -> io::Error {
    io::Error::other(
        "this is a workbook with a password, or in another format than .xlsx; save it as .xlsx, or save the sheet as CSV",
    )
}

/// The sheet as CSV, and a note for the user.
///
/// `sheet` is a name, or a number from 1. Without it, the first that is not hidden is read.
pub fn open(
    file: BufReader<File>,
    sheet: Option<&str>,
    limit: &Limit,
) -> io::Result<(File, Option<String>)> {
    let work = || {
        let mut workbook = Xlsx::new(file).map_err(broken)?;
        let (name, note) = choose(&workbook, sheet)?;
        let merged = workbook.merge_cells_by_sheet_name(&name).map_err(broken)?;
        let mut out = BufWriter::new(tempfile::tempfile()?);
        if write(&mut workbook, &name, Merged::new(&merged), &mut out, limit)? {
            refuse_bare_formulas(&mut workbook, &name)?;
        }
        let mut file = out.into_inner()?;
        file.rewind().map(|()| (file, note))
    };
    without_panic(work).unwrap_or_else(|| Err(broken("its parts do not fit together")))
}

/// The sheet's name, and a note if the user may have meant another.
fn choose(workbook: &Workbook, wanted: Option<&str>) -> io::Result<(String, Option<String>)> {
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let all: Vec<&str> = sheets.clone().map(|sheet| sheet.name.as_str()).collect();
    let shown: Vec<&str> = sheets
        .filter(|sheet| sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.as_str())
        .collect();
    let Some(wanted) = wanted else {
        let first =
            shown.first().ok_or_else(|| io::Error::other("this workbook shows no sheet"))?;
        let note = format!(
            "the sheet {} is read; --sheet names another of {}",
            quoted(first),
            listed(&shown)
        );
        return Ok((first.to_string(), (shown.len() > 1).then_some(note)));
    };
    let by_name = all
        .iter()
        .find(|&&name| name == wanted)
        .or_else(|| all.iter().find(|name| folded(name) == folded(wanted)));
    let found = by_name.or_else(|| shown.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
    let absent = || {
        io::Error::other(format!(
            "there is no sheet {}; there are {}",
            quoted(wanted),
            listed(&all)
        ))
    };
    found.map(|name| (name.to_string(), None)).ok_or_else(absent)
}

/// A cell that is merged with those below it is the value of each of their rows.
struct Merged {
    /// For the top cell of each such range, its last row.
    ranges: HashMap<Place, u32>,
    /// The next place at which a value is repeated, that value, and its last row.
    waiting: BTreeMap<Place, (String, u32)>,
    /// The last row that has a value of its own.
    row: u32,
}

impl Merged {
    fn new(ranges: &[Dimensions]) -> Self {
        // A range over several columns is a title.
        let upright = ranges.iter().filter(|range| range.start.1 == range.end.1);
        let ranges = upright.map(|range| (range.start, range.end.0)).collect();
        Self { ranges, waiting: BTreeMap::new(), row: 0 }
    }

    /// Gives `add` the repeated values that come before `place`, and then `text`.
    fn pass(&mut self, place: Place, text: String, add: &mut Add) -> io::Result<()> {
        self.repeat_before(place, add)?;
        add(place, &text)?;
        let hidden = self.waiting.remove(&place);
        self.row = place.0;
        if let Some((text, end)) = hidden.or(self.ranges.get(&place).map(|&end| (text, end))) {
            self.wait(place, text, end);
        }
        Ok(())
    }

    fn repeat_before(&mut self, place: Place, add: &mut Add) -> io::Result<()> {
        while let Some(next) = self.waiting.first_entry().filter(|next| *next.key() < place) {
            let (at, (text, end)) = next.remove_entry();
            add(at, &text)?;
            self.wait(at, text, end);
        }
        Ok(())
    }

    fn wait(&mut self, (row, column): Place, text: String, end: u32) {
        self.waiting.extend((row < end).then_some(((row + 1, column), (text, end))));
    }
}

/// Returns whether any cell was there and had no value.
fn write(
    workbook: &mut Workbook,
    name: &str,
    mut merged: Merged,
    out: &mut impl Write,
    limit: &Limit,
) -> io::Result<bool> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(broken)?;
    let format = |style: &calamine::Style| {
        style.number_format.as_ref().map_or(String::new(), |own| own.format_code.clone())
    };
    let formats: Vec<String> = cells.styles().iter().map(format).collect();
    let mut put =
        |text: &str| limit.add("xlsx", text.len()).and_then(|()| out.write_all(text.as_bytes()));
    let commas = |count: u32| ",".repeat(count as usize);
    // The place of the last cell, and the last column of any row so far.
    let (mut last, mut widest, mut has_empty) = (None::<Place>, 0, false);
    let mut add = |place @ (row, column): Place, text: &str| {
        if last.is_some_and(|last| last >= place) || row >= ROWS || column >= COLUMNS {
            return Err(broken("its cells are out of order"));
        }
        let (mut at_row, mut at_column) = last.unwrap_or_default();
        while at_row < row {
            put(&(commas(widest - at_column) + "\n"))?;
            (at_row, at_column) = (at_row + 1, 0);
        }
        (last, widest) = (Some(place), widest.max(column));
        put(&(commas(column - at_column) + text))
    };
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(broken)? {
        match spell(cell.get_value(), formats.get(style).map_or("", String::as_str)) {
            Some(text) => merged.pass(cell.get_position(), text, &mut add)?,
            None => has_empty = true,
        }
    }
    merged.repeat_before((merged.row, COLUMNS), &mut add)?;
    put(&(commas(widest - last.unwrap_or_default().1) + "\n"))?;
    Ok(has_empty)
}

/// A cell as CSV. `format` is how the sheet shows its number.
fn spell(value: &DataRef, format: &str) -> Option<String> {
    let text = |text: &str| {
        let lines = text.replace("\r\n", "\n").replace(['\r', '\n'], &LINE_SEPARATOR.to_string());
        format!("\"{}\"", lines.replace('"', "\"\"").replace('\0', ""))
    };
    let number = |number: f64| match format {
        // Going by way of text moves the point and rounds nothing.
        _ if format
            .split(';')
            .next()
            .is_some_and(|own| own.ends_with('%') && !own.ends_with("\\%")) =>
        {
            format!("{}%", format!("{number}e2").parse().unwrap_or(number))
        }
        // Postcodes are shown with their leading zeros.
        _ if format.len() < 32
            && format.bytes().all(|byte| byte == b'0')
            && number.fract() == 0.0 =>
        {
            format!("{number:0width$}", width = format.len())
        }
        _ if number.abs() >= 1e20 => format!("{number:e}"),
        _ => number.to_string(),
    };
    Some(match value {
        DataRef::Empty => return None,
        DataRef::Int(whole) => number(*whole as f64),
        DataRef::Float(float) => number(*float),
        DataRef::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        DataRef::DateTime(instant) => spell_instant(instant, format),
        DataRef::SharedString(own) => text(own),
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text(own),
        DataRef::Error(error) => error.to_string(),
    })
}

/// A sheet counts days, and keeps time to the millisecond.
fn spell_instant(instant: &ExcelDateTime, format: &str) -> String {
    let shows_date = format.contains(['y', 'Y', 'd', 'D']);
    let longest = if format.contains(['h', 'H']) { 366.0 } else { 1.0 };
    if instant.is_duration() || instant.as_f64() < longest && !shows_date {
        let milliseconds = (instant.as_f64() * (DAY / 1_000_000) as f64).round() as i64;
        return spell_time(i128::from(milliseconds) * 1_000_000);
    }
    let (year, month, day, hour, minute, second, millisecond) = instant.to_ymd_hms_milli();
    let seconds = (i128::from(hour) * 60 + i128::from(minute)) * 60 + i128::from(second);
    match seconds * SECOND + i128::from(millisecond) * 1_000_000 {
        0 => format!("{year:04}-{month:02}-{day:02}"),
        time => format!("{year:04}-{month:02}-{day:02} {}", spell_time(time)),
    }
}

/// Programs that only write workbooks leave a formula without its result.
fn refuse_bare_formulas(workbook: &mut Workbook, name: &str) -> io::Result<()> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(broken)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(broken)? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            let (line, column) = (cell.pos.0 + 1, cell.pos.1 + 1);
            return Err(io::Error::other(format!(
                "line {line}, column {column}: this formula was never worked out; open the \
                 workbook in a spreadsheet, and save it again"
            )));
        }
    }
    Ok(())
}
