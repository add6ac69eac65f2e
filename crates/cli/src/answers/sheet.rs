//! Rows of answers as CSV or JSON Lines.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde_json::json;

use crate::report::steers;

/// How much text waits before it is written.
const WAITING_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Csv,
    /// CSV without the characters that a terminal would obey.
    Terminal,
    Json,
}

pub struct Sheet<'a> {
    out: &'a mut dyn Write,
    style: Style,
    /// What comes before each cell of a row.
    leads: Vec<String>,
    column: usize,
    waiting: String,
}

impl<'a> Sheet<'a> {
    /// The header waits for the first rows, so that most errors leave the output empty.
    pub fn new(out: &'a mut dyn Write, style: Style, header: &[String]) -> Self {
        let lead = |(at, name): (usize, &String)| match style {
            Style::Json => format!("{}{}:", if at == 0 { '{' } else { ',' }, json!(name)),
            _ => if at == 0 { "" } else { "," }.into(),
        };
        let leads = header.iter().enumerate().map(lead).collect();
        let mut sheet = Self { out, style, leads, column: 0, waiting: String::new() };
        if style != Style::Json {
            header.iter().for_each(|name| sheet.text(name));
            sheet.waiting.push('\n');
        }
        sheet
    }

    fn start_cell(&mut self) -> &mut String {
        self.waiting += &self.leads[self.column];
        self.column = (self.column + 1) % self.leads.len();
        &mut self.waiting
    }

    /// Writes the shortest digits that read back as the same number.
    pub fn number(&mut self, number: f64) {
        let _ = write!(self.start_cell(), "{number:?}");
    }

    pub fn text(&mut self, text: &str) {
        let (style, is_alone) = (self.style, self.leads.len() == 1);
        let cell = self.start_cell();
        if style == Style::Json {
            return *cell += &json!(text).to_string();
        }
        // Some spreadsheets part cells at semicolons or tabs, after which a formula could start.
        let needs_quotes =
            text.contains([',', ';', '\t', '"', '\n', '\r']) || is_alone && text.is_empty();
        let quote = if needs_quotes { "\"" } else { "" };
        cell.extend([quote, if is_formula(text) { "'" } else { "" }]);
        for character in text.chars() {
            match character {
                '"' => cell.push_str("\"\""),
                _ if style == Style::Terminal && steers(character) => cell.push(' '),
                _ => cell.push(character),
            }
        }
        cell.push_str(quote);
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.waiting += if self.style == Style::Json { "}\n" } else { "\n" };
        if self.waiting.len() < WAITING_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(self.waiting.as_bytes())?;
        self.waiting.clear();
        self.out.flush()
    }
}

/// Whether a spreadsheet would run `text`. It takes a number or an amount, however that is written,
/// for just that.
fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
        && text.len() > 1
        && !woodlot_table::is_amount(text.trim())
}
