//! Tables as people save them read as the clean table does, or fail with the cause.

mod dates;
mod files;
mod frames;
mod fuzz;
mod kinds;
mod large;
mod numbers;
mod reading;
mod rows;

use woodlot_table::{
    ByColumn, Encoding, Encodings, Features, Kind, Options, Plan, Reader, Request, Result, Stream,
    Task,
};

/// A table, with its features as the tests compare them.
#[derive(Debug)]
struct Table {
    own: woodlot_table::Table,
    /// One row after another, with all their digits.
    cells: Vec<f64>,
}

impl std::ops::Deref for Table {
    type Target = woodlot_table::Table;

    fn deref(&self) -> &Self::Target {
        &self.own
    }
}

impl From<woodlot_table::Table> for Table {
    fn from(own: woodlot_table::Table) -> Self {
        Self { cells: by_rows(&own.features), own }
    }
}

fn by_rows(features: &Features) -> Vec<f64> {
    let cell = |row, (at, lost): (usize, &Vec<i64>)| {
        f64::from(features.column(at)[row]) + lost.get(row).map_or(0.0, |&lost| lost as f64)
    };
    let row = |row| features.remainders.iter().enumerate().map(move |own| cell(row, own));
    (0..features.rows).flat_map(row).collect()
}

/// What a test says about a table, as the command's flags would. The target is `price`.
#[derive(Default)]
struct Flags {
    options: Options,
    kinds: Vec<(&'static str, Kind)>,
    dropped: Vec<&'static str>,
    task: Option<Task>,
}

fn flags(set: impl FnOnce(&mut Flags)) -> Flags {
    let mut flags = Flags::default();
    set(&mut flags);
    flags
}

fn with_reader<T>(
    bytes: impl AsRef<[u8]>,
    expected: &[&str],
    options: &Options,
    work: impl FnOnce(Reader, Vec<usize>) -> Result<T>,
) -> Result<T> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let expected: Vec<String> = expected.iter().map(|&name| name.into()).collect();
    let reader = Reader::open(file.path(), &expected, options)?;
    let found = reader.find(&expected)?;
    work(reader, found)
}

/// Reads as `woodlot fit` does.
fn read_with(bytes: impl AsRef<[u8]>, flags: &Flags) -> Result<Table> {
    with_reader(bytes, &["price"], &flags.options, |mut reader, targets| {
        let kind =
            |at| flags.kinds.iter().find(|kind| kind.0 == reader.name(at)).map(|kind| kind.1);
        let mut features = reader.columns();
        features.retain(|at| !targets.contains(at) && !flags.dropped.contains(&reader.name(*at)));
        let [features, targets] =
            [features, targets].map(|own| own.into_iter().map(|at| (at, kind(at))).collect());
        reader
            .learn(&Plan { features, targets, task: flags.task, ..Plan::default() })
            .map(Table::from)
    })
}

#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Table {
    read_with(bytes, &Flags::default()).unwrap()
}

/// Reads as `woodlot predict` does with a model that was fitted on `table`. Also gives the warning.
fn encode(bytes: impl AsRef<[u8]>, table: &Table) -> Result<(Vec<f64>, Option<String>)> {
    encode_with(bytes, table, &Options::default())
}

fn encode_with(
    bytes: impl AsRef<[u8]>,
    table: &Table,
    options: &Options,
) -> Result<(Vec<f64>, Option<String>)> {
    let names: Vec<&str> = table.summaries.iter().map(|feature| feature.name.as_str()).collect();
    let encodings = Encodings::from_json(&table.encodings.to_json(), names.len())?;
    with_reader(bytes, &names, options, |reader, features| {
        let request = Request { features, ..Request::default() };
        let (mut stream, mut cells) = (Stream::new(reader, &request, &encodings), Vec::new());
        while let Some(rows) = stream.next_rows()? {
            cells.extend(by_rows(&rows.features));
        }
        Ok((cells, stream.warning()))
    })
}

/// A file whose one feature, `x`, has these cells.
fn column(cells: &[&str]) -> String {
    let rows: String = cells.iter().map(|cell| format!("\"{cell}\",1\n")).collect();
    format!("x,price\n{rows}")
}

fn kind(cells: &[&str]) -> Kind {
    read(column(cells)).encodings.features[0].kind()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{words:?} is not in:\n{message}");
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &str) {
    assert_fails(read_with(bytes, &Flags::default()), words);
}

/// Takes NaN for equal to NaN.
#[track_caller]
fn assert_cells(cells: &[f64], expected: &[f64]) {
    let differs = |(a, b): (&f64, &f64)| a != b && !(a.is_nan() && b.is_nan());
    if let Some(at) = cells.iter().zip(expected).position(differs) {
        panic!("cell {at} is {}, not {}", cells[at], expected[at]);
    }
    assert_eq!(cells.len(), expected.len());
}

const NAN: f64 = f64::NAN;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % end
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}
