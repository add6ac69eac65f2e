//! Finds rows that may not be data: totals, notes, repeated headers and a last row that is cut off.
//! Each chunk collects its own evidence, which is merged in the order of the file.

use std::collections::{BTreeMap, BTreeSet};

use super::shape::Shape;
use crate::totals::SuspectRow;

/// Summaries and notes are looked for among this many rows at the end.
const LAST_ROWS: usize = 4;

/// What labels a row of sums, in the first row or at the end; and what labels others, at the end.
const SUMS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "somme",
    "total général",
    "totale",
    "totaal",
    "total general",
    "insgesamt",
];
const OTHERS: &[&str] = &[
    "average",
    "averages",
    "avg",
    "mean",
    "median",
    "mittelwert",
    "durchschnitt",
    "moyenne",
    "promedio",
    "gemiddelde",
    "Ø",
    "all",
    "overall",
];
/// What labels a summary wherever it stands.
const SUBTOTALS: &[&str] = &["subtotal", "sub-total", "sub total", "zwischensumme", "sous-total"];

/// The most labels that are kept track of.
const MOST_LABELS: usize = 1000;

/// What a label says of its row.
#[derive(Clone, Copy, PartialEq)]
enum LabelKind {
    Sum,
    Other,
    Subtotal,
    /// As `North Total`, which Excel puts under a group.
    GroupTotal,
}

/// Where a label first stands in a column, as what, and in how many rows.
struct Label {
    line: u64,
    kind: LabelKind,
    rows: usize,
}

#[derive(Default)]
pub struct RowChecks {
    rows: usize,
    first_line: Option<u64>,
    last_lines: Vec<u64>,
    /// The lines of the first copy of the header and of the last row, and how many such rows there are.
    headers: (Option<u64>, usize),
    unended: Option<u64>,
    short_rows: usize,
    /// Columns that have values and no name.
    nameless: BTreeSet<usize>,
    labels: BTreeMap<(usize, String), Label>,
    /// The rows since the last other one that hold only a sentence.
    remarks: Vec<SuspectRow>,
}

impl RowChecks {
    pub fn add_header(&mut self, line: u64) {
        self.headers = (self.headers.0.or(Some(line)), self.headers.1 + 1);
    }

    /// A row `is_unended` if the file ends in it, with no line break.
    pub fn add_row(&mut self, shape: &Shape, row: &[&str], line: u64, is_unended: bool) {
        let dialect = shape.dialect;
        self.rows += 1;
        self.first_line = self.first_line.or(Some(line));
        self.add_last_line(line);
        if row.len() < shape.needed {
            self.short_rows += 1;
            self.unended = is_unended.then_some(line);
        }
        let unnamed = shape.unnamed.iter().take_while(|&&at| at < row.len());
        self.nameless.extend(unnamed.filter(|&&at| !dialect.is_blank(&row[at..=at])));

        for (column, cell) in row.iter().enumerate() {
            if let Some(kind) = label_in(cell) {
                self.add_label((column, dialect.value(cell).into()), Label { line, kind, rows: 1 });
            }
        }
        let lone = (shape.needed > 1 && dialect.is_blank(&row[1..])).then(|| dialect.value(row[0]));
        let is_sentence = |cell: &str| {
            cell.starts_with(['#', '*']) || cell.contains(": ") || cell.split(' ').count() > 3
        };
        match lone.filter(|cell| is_sentence(cell)) {
            Some(cell) => self.remarks.push(SuspectRow { line, column: 0, cell: cell.into() }),
            None => self.remarks.clear(),
        }
    }

    fn add_label(&mut self, key: (usize, String), label: Label) {
        if self.labels.len() < MOST_LABELS || self.labels.contains_key(&key) {
            self.labels.entry(key).and_modify(|own| own.rows += label.rows).or_insert(label);
        }
    }

    fn add_last_line(&mut self, line: u64) {
        if self.last_lines.len() == LAST_ROWS {
            self.last_lines.remove(0);
        }
        self.last_lines.push(line);
    }

    /// Adds what was noticed in the rows that follow.
    pub fn add(&mut self, later: Self) {
        if later.remarks.len() < later.rows {
            self.remarks.clear();
        }
        self.remarks.extend(later.remarks);
        self.rows += later.rows;
        self.first_line = self.first_line.or(later.first_line);
        later.last_lines.into_iter().for_each(|line| self.add_last_line(line));
        self.headers = (self.headers.0.or(later.headers.0), self.headers.1 + later.headers.1);
        (self.unended, self.short_rows) = (later.unended, self.short_rows + later.short_rows);
        self.nameless.extend(later.nameless);
        later.labels.into_iter().for_each(|(key, label)| self.add_label(key, label));
    }

    /// The last line, if the file ends in the middle of it, and no other row lacks cells.
    pub fn cut_off(&self) -> Option<u64> {
        self.unended.filter(|_| self.short_rows == 1 && self.rows > 1)
    }

    /// A label that only one row has, at the start or the end, is no category.
    pub fn suspects(&self) -> Vec<SuspectRow> {
        let is_marked = |line: &&u64| {
            self.labels.values().any(|own| own.line == **line && own.rows == 1)
                || self.remarks.iter().any(|own| own.line == **line)
        };
        let ending: Vec<&u64> = self.last_lines.iter().rev().take_while(is_marked).collect();
        let is_suspect = |label: &Label| {
            let is_placed = match (label.kind, Some(label.line) == self.first_line) {
                (kind, true) => kind == LabelKind::Sum,
                (kind, false) => kind == LabelKind::GroupTotal || ending.contains(&&label.line),
            };
            label.kind == LabelKind::Subtotal || label.rows == 1 && self.rows > 2 && is_placed
        };
        let labelled = self.labels.iter().filter(|(_, label)| is_suspect(label));
        let labelled = labelled.map(|((column, cell), label)| (label.line, *column, cell));
        let remarks = self
            .remarks
            .iter()
            .filter(|_| self.remarks.len() < self.rows)
            .map(|own| (own.line, own.column, &own.cell));
        let all: BTreeSet<_> = labelled.chain(remarks).collect();
        all.into_iter()
            .map(|(line, column, cell)| SuspectRow { line, column, cell: cell.clone() })
            .collect()
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let (first, count) = self.headers;
        let headers = first
            .map(|line| format!("copies of the header are skipped: {count}, from line {line} on"));
        let nameless = self.nameless.first().map(|at| match self.nameless.len() {
            1 => format!("column {} has no name and is left out", at + 1),
            count => {
                format!("{count} columns have no name and are left out, from column {} on", at + 1)
            }
        });
        headers.into_iter().chain(nameless)
    }
}

/// What a cell says, if it is a label. Most are dismissed by their first and last bytes.
#[inline]
fn label_in(written: &str) -> Option<LabelKind> {
    let first = written.as_bytes().first()?.to_ascii_lowercase();
    let may_start = matches!(
        first,
        b'a' | b'd' | b'g' | b'i' | b'm' | b'o' | b'p' | b's' | b't' | b'z' | b'"' | b' ' | 0xc3
    );
    if !(may_start || written.ends_with('l')) || written.len() > 40 {
        return None;
    }
    let word = written.trim_matches([' ', '"', ':', '.']);
    let is_among = |labels: &[&str]| labels.iter().any(|own| own.eq_ignore_ascii_case(word));
    let lists =
        [(SUMS, LabelKind::Sum), (OTHERS, LabelKind::Other), (SUBTOTALS, LabelKind::Subtotal)];
    let listed = lists.into_iter().find(|(labels, _)| is_among(labels)).map(|(_, kind)| kind);
    listed.or_else(|| {
        let is_last_only = word.starts_with("Total ") || word.starts_with("Average ");
        word.ends_with(" Total")
            .then_some(LabelKind::GroupTotal)
            .or(is_last_only.then_some(LabelKind::Other))
    })
}
