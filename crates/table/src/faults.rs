//! Cells that cannot be read, gathered so that one message covers every column.

use std::fmt::Write;

use crate::cell::{DateOrder, Decimal};
use crate::column::Occurrences;
use crate::error::{Result, listed, quoted};
use crate::kind::{Kind, MAX_CATEGORIES};
use crate::origin::{Lines, Origin};

/// How many distinct cells are kept of a column, and how many columns a message lists.
const KEPT_CELLS: usize = 4;
const LISTED_COLUMNS: usize = 100;

/// What is wrong with a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Problem {
    Not(Kind),
    OtherUnit,
    NoPercent,
    Infinite,
    TooLarge,
    DoubtfulMark,
    /// It lacks the mark that the column has shown.
    OtherMark(Decimal),
    DoubtfulDate,
    DoubtfulYear,
    DoubtfulTime,
    /// Its two digits may stand for this year, or for the one a century earlier.
    DoubtfulCentury(i32),
    /// It does not exist in the order that the column has.
    OtherOrder(DateOrder),
    /// It exists only in the order that the user must name.
    YearFirst,
    /// A word such as `NA` among classes.
    DoubtfulClass,
    TooManyValues,
    /// A value that was not among those of the training table.
    Unseen,
    /// A number that several categories spell.
    AmbiguousNumber,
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
            Self::OtherUnit => "has another unit than the column's other numbers",
            Self::NoPercent => "has no percent sign, and the column's other numbers do",
            Self::Infinite => "is infinite",
            Self::TooLarge => "is too large for float32, which ends at 3.4e38",
            Self::DoubtfulMark => "may have a decimal mark or a thousands mark",
            Self::OtherMark(Decimal::Point) => "has a decimal comma where points are expected",
            Self::OtherMark(Decimal::Comma) => "has a decimal point where commas are expected",
            Self::DoubtfulDate => "may have the day or the month first",
            Self::DoubtfulYear => "may have the year first or last",
            Self::DoubtfulTime => "may be hours and minutes, or minutes and seconds",
            Self::DoubtfulCentury(year) => return format!("may be in {} or in {year}", year - 100),
            Self::OtherOrder(DateOrder::DayFirst) => "is no date with the day first",
            Self::OtherOrder(DateOrder::MonthFirst) => "is no date with the month first",
            Self::OtherOrder(DateOrder::YearFirst) => "is no date with the year first",
            Self::YearFirst => "is a date only if the year comes first",
            Self::DoubtfulClass => "may be a class or a missing value",
            Self::TooManyValues => {
                return format!("is past the limit of {MAX_CATEGORIES} distinct values");
            }
            Self::Unseen => "is new to the trees that a warm start keeps",
            Self::AmbiguousNumber => {
                "is a number here, and the model has it as text in several spellings"
            }
        };
        cause.into()
    }

    /// The way out: in the command's flags, and in Python's arguments if that differs.
    fn fix(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Not(_) | Self::Infinite => (
                "Correct such cells or, if a word means a missing value, pass --na WORD.",
                Some(
                    "Correct such cells or, if a word means a missing value, add it to na_values.",
                ),
            ),
            Self::OtherUnit | Self::NoPercent => {
                ("Write all of a column's numbers in one unit.", None)
            }
            Self::DoubtfulTime => ("Write every time with its hours, as in 0:59:30.", None),
            Self::TooLarge => ("Scale the column down.", None),
            Self::DoubtfulMark => (
                "Name the decimal mark with --decimal point or --decimal comma.",
                Some("Name the decimal mark with decimal=\"point\" or decimal=\"comma\"."),
            ),
            Self::OtherMark(_) => ("Use one decimal mark throughout a column.", None),
            Self::DoubtfulDate | Self::DoubtfulYear | Self::YearFirst => (
                "Name the order with --date-order day-first, month-first or year-first.",
                Some(
                    "Name the order with date_order=\"day-first\", \"month-first\" or \"year-first\".",
                ),
            ),
            Self::DoubtfulCentury(_) => (
                "Name the earliest year that two digits stand for, as in --first-year 1930 or 2000.",
                Some("Name the earliest year that two digits stand for, as in first_year=1930."),
            ),
            Self::OtherOrder(_) => (
                "Correct such cells or, if the whole column has another order, pass --date-order COLUMN=ORDER.",
                Some(
                    "Correct such cells or, if the whole column has another order, set date_order.",
                ),
            ),
            Self::DoubtfulClass => {
                ("To keep it as a class, pass --not-na WORD; to skip its rows, --na WORD.", None)
            }
            Self::TooManyValues => ("Leave out a column that only names its rows.", None),
            Self::Unseen => ("Fit a new model, or leave such rows out.", None),
            Self::AmbiguousNumber => ("Keep the column as text when you load it.", None),
        }
    }

    fn advice(self, purpose: Purpose, is_frame: bool) -> impl Iterator<Item = &'static str> {
        let as_text = match purpose {
            _ if !matches!(
                self,
                Self::Not(_) | Self::OtherUnit | Self::OtherMark(_) | Self::YearFirst
            ) =>
            {
                None
            }
            Purpose::Fixed => None,
            _ if is_frame => {
                Some("To read a column as categories, pass column_types={COLUMN: \"text\"}.")
            }
            Purpose::Feature => Some(
                "To read a column as categories, pass --text COLUMN; to leave it out, --drop COLUMN.",
            ),
            Purpose::Target => Some("If the target names classes, pass --task classification."),
        };
        let (flags, arguments) = self.fix();
        [arguments.filter(|_| is_frame).unwrap_or(flags)].into_iter().chain(as_text)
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
    pub fn add(&mut self, cell: &str, problem: Problem, Occurrences { first, rows }: Occurrences) {
        self.rows += rows;
        let place = self.first.partition_point(|fault| fault.0 < first);
        if place < KEPT_CELLS && self.first[..place].iter().all(|fault| fault.1 != cell) {
            self.first.retain(|fault| fault.1 != cell);
            self.first.insert(place, (first, cell.into(), problem));
            self.first.truncate(KEPT_CELLS);
        }
    }

    /// The kept cells from the one at `start` on, quoted.
    pub fn examples(&self, start: usize) -> String {
        listed(&self.first[start..].iter().map(|fault| &fault.1).collect::<Vec<_>>())
    }
}

impl Origin {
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
        let row = columns[0].2.first[0].0;
        let is_in_row = |faults: &Faults| {
            faults.rows == 1 && matches!(faults.first[0], (own, _, Problem::Not(_)) if own == row)
        };
        if let Some(line) =
            self.line(row, lines).filter(|_| columns.iter().all(|own| is_in_row(own.2)))
        {
            let _ =
                write!(message, "\nIf that line holds units or a note, pass --skip-line {line}.");
        }
        Err(self.error(format_args!("{message}\n{}", advice.join("\n"))))
    }
}
