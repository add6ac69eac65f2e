//! Cells that cannot be read, gathered so that one message covers every column.

use std::fmt::Write;
use std::path::PathBuf;

use crate::batch::Lines;
use crate::cell::{DateOrder, Decimal};
use crate::column::Use;
use crate::encoding::{Kind, MAX_CATEGORIES};
use crate::error::{Error, Result, listed, quoted};
use crate::words::Words;

/// How many distinct cells are kept of a column, and how many columns a message lists.
pub const KEPT_CELLS: usize = 4;
const LISTED_COLUMNS: usize = 100;

/// What is wrong with a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    Not(Kind),
    Amount,
    Infinite,
    TooLarge,
    DoubtfulMark,
    /// It lacks the mark that the table has shown.
    OtherMark(Decimal),
    DoubtfulDate,
    /// It does not exist in the order that the column has shown.
    OtherOrder(DateOrder),
    /// It exists only in the order that the user must name.
    YearFirst,
    TooManyValues,
    /// Text that was not among the training values.
    Unseen,
    /// A number that several categories spell.
    Twins,
}

/// What a column is read for, which decides the ways out of a problem.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Feature,
    Target,
    /// Its kind is settled: by a model, or as that of weights.
    Fixed,
}

impl Problem {
    /// The rest of a sentence that starts with the cell.
    fn cause(self) -> String {
        let cause = match self {
            Self::Not(Kind::Boolean) => "is neither true nor false",
            Self::Not(kind) => return format!("is not a {kind}"),
            Self::Amount => "is not a number, as it has a percent or currency sign",
            Self::Infinite => "is infinite",
            Self::TooLarge => "is too large for float32, which ends at 3.4e38",
            Self::DoubtfulMark => "may have a decimal mark or a thousands mark",
            Self::OtherMark(Decimal::Point) => "has a decimal comma where points are expected",
            Self::OtherMark(Decimal::Comma) => "has a decimal point where commas are expected",
            Self::DoubtfulDate => "may have the day or the month first",
            Self::OtherOrder(DateOrder::DayFirst) => "is no date with the day first",
            Self::OtherOrder(DateOrder::MonthFirst) => "is no date with the month first",
            Self::OtherOrder(DateOrder::YearFirst) => "is no date with the year first",
            Self::YearFirst => "is a date only if the year comes first",
            Self::TooManyValues => {
                return format!("is past the limit of {MAX_CATEGORIES} distinct values");
            }
            Self::Unseen => "was not seen in training",
            Self::Twins => "is a number here, and the model has it as text in several spellings",
        };
        cause.into()
    }

    /// The ways out, in the command's flags, or for a data frame if `is_frame`.
    fn advice(self, purpose: Purpose, is_frame: bool) -> Vec<&'static str> {
        let as_text = match purpose {
            Purpose::Fixed => None,
            _ if is_frame => Some("To take a column's values as categories, give it that dtype."),
            Purpose::Feature => Some(
                "To read a column as categories, pass --text COLUMN; to leave it out, --drop COLUMN.",
            ),
            Purpose::Target => Some("If the target names classes, pass --task classification."),
        };
        let (fix, may_be_text) = match self {
            Self::Not(_) | Self::Infinite if is_frame => {
                ("Correct such cells, or make them missing values.", self != Self::Infinite)
            }
            Self::DoubtfulMark | Self::DoubtfulDate | Self::YearFirst if is_frame => {
                ("Convert the column from text to numbers or dates first.", false)
            }
            Self::Not(_) | Self::Infinite | Self::Unseen => (
                "Correct such cells or, if a word means a missing value, pass --na WORD.",
                self != Self::Infinite,
            ),
            Self::Amount => ("Save amounts as plain numbers, without their signs.", true),
            Self::TooLarge => ("Scale the column down.", false),
            Self::DoubtfulMark => {
                ("Name the file's decimal mark with --decimal point or --decimal comma.", false)
            }
            Self::OtherMark(_) => ("Use one decimal mark throughout.", true),
            Self::DoubtfulDate => {
                ("Name the order with --date-order day-first or --date-order month-first.", false)
            }
            Self::YearFirst => ("If the year does come first, pass --date-order year-first.", true),
            Self::OtherOrder(_) => ("Write all of a column's dates in one order.", false),
            Self::TooManyValues => ("Leave out a column that only names its rows.", false),
            Self::Twins => ("Keep the column as text when you load it.", false),
        };
        [Some(fix), as_text.filter(|_| may_be_text)].into_iter().flatten().collect()
    }
}

/// The cells of one column that cannot be read.
#[derive(Default)]
pub struct Faults {
    pub rows: usize,
    /// The first few distinct ones, each with its first row.
    pub first: Vec<(usize, String, Problem)>,
}

impl Faults {
    #[cold]
    pub fn add(&mut self, cell: &str, problem: Problem, Use { first, rows }: Use) {
        self.rows += rows;
        let place = self.first.partition_point(|fault| fault.0 < first);
        if place < KEPT_CELLS && self.first[..place].iter().all(|fault| fault.1 != cell) {
            self.first.retain(|fault| fault.1 != cell);
            self.first.insert(place, (first, cell.into(), problem));
            self.first.truncate(KEPT_CELLS);
        }
    }

    /// The value of each of `words`. One that fails is `missing`, and a fault.
    pub fn read_all<T: Copy>(
        &mut self,
        words: &Words,
        uses: &[Use],
        mut read: impl FnMut(&str) -> std::result::Result<T, Problem>,
        missing: T,
    ) -> Vec<T> {
        let value = |(word, &used)| {
            read(word).map_err(|problem| self.add(word, problem, used)).unwrap_or(missing)
        };
        words.iter().zip(uses).map(value).collect()
    }

    /// The kept cells from the one at `start` on, quoted.
    pub fn examples(&self, start: usize) -> String {
        listed(&self.first[start..].iter().map(|fault| &fault.1).collect::<Vec<_>>())
    }
}

/// Where a table comes from.
#[derive(Clone)]
pub enum Origin {
    Text(PathBuf),
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Parquet(PathBuf),
    Frame,
}

impl Origin {
    /// The warning for a column whose dates, such as `cell`, may have the year first.
    pub fn doubtful_year(&self, column: &str, cell: &str) -> String {
        let fix = match self {
            Self::Frame => "convert the column from text to dates first",
            _ => "name the order with --date-order day-first or --date-order year-first",
        };
        let (column, cell) = (quoted(column), quoted(cell));
        format!("{column} is read with the day first, but {cell} may have the year first; {fix}")
    }

    /// The warning for a column in which `cell` overrules the training table's order of dates.
    pub fn other_order(&self, column: &str, cell: &str) -> String {
        let fix = match self {
            Self::Frame => "convert the column from text to dates first",
            _ => "name the order with --date-order",
        };
        let (column, cell) = (quoted(column), quoted(cell));
        format!(
            "all of {column} is read with the day and month in another order than in training, \
             because of {cell}; correct that cell, or {fix}"
        )
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        match self {
            Self::Text(path) | Self::Parquet(path) => Error::in_file(path, problem),
            Self::Frame => Error::new(problem),
        }
    }

    /// Where to find `row`, which counts from 0.
    pub fn place(&self, row: usize, lines: &Lines) -> String {
        match self {
            Self::Text(_) => format!("line {}", lines.of(row)),
            Self::Parquet(_) => format!("row {}", row + 1),
            Self::Frame => format!("row {row} (counted from 0)"),
        }
    }

    /// Fails if any of `columns` has faults.
    pub fn check<'a>(
        &self,
        lines: &Lines,
        columns: impl Iterator<Item = (&'a str, Purpose, &'a Faults)>,
    ) -> Result<()> {
        let columns: Vec<_> = columns.filter(|(.., faults)| faults.rows > 0).collect();
        let (mut message, mut advice) = (String::new(), Vec::new());
        match columns.len() {
            0 => return Ok(()),
            1 => {}
            count => message = format!("{count} columns have cells that cannot be read"),
        }
        for &(name, purpose, faults) in columns.iter().take(LISTED_COLUMNS) {
            let (row, cell, problem) = &faults.first[0];
            let (place, name, cell) = (self.place(*row, lines), quoted(name), quoted(cell));
            message += if columns.len() > 1 { "\n  " } else { "" };
            let _ = write!(message, "{place}, column {name}: {cell} {}", problem.cause());
            let _ = match (faults.rows - 1, faults.first.len()) {
                (0, _) => Ok(()),
                (more, 1) => write!(message, " (and {more} more like it)"),
                (more, _) => write!(message, " (and {more} more, such as {})", faults.examples(1)),
            };
            for line in problem.advice(purpose, matches!(self, Self::Frame)) {
                advice.extend((!advice.contains(&line)).then_some(line));
            }
        }
        if let more @ 1.. = columns.len().saturating_sub(LISTED_COLUMNS) {
            let _ = write!(message, "\n  and {more} more");
        }
        Err(self.error(format_args!("{message}\n{}", advice.join("\n"))))
    }
}
