//! data/make.py wrote these files.

use super::*;

pub const PEOPLE: &[u8] = include_bytes!("data/people.csv");
#[cfg(feature = "parquet")]
const NESTED: &[u8] = include_bytes!("data/nested.parquet");

/// The same table in every other form.
pub const FORMS: &[&[u8]] = &[
    include_bytes!("data/two-members.csv.gz"),
    include_bytes!("data/people.csv.xz"),
    include_bytes!("data/macos.zip"),
    include_bytes!("data/stored.zip"),
    #[cfg(feature = "parquet")]
    include_bytes!("data/pandas.parquet"),
    #[cfg(feature = "parquet")]
    include_bytes!("data/polars.parquet"),
    #[cfg(feature = "parquet")]
    include_bytes!("data/duckdb.parquet"),
    #[cfg(feature = "parquet")]
    include_bytes!("data/int96-deltas.parquet"),
    #[cfg(feature = "parquet")]
    NESTED,
];

pub fn people_flags() -> Flags {
    flags(|flags| (flags.kinds, flags.dropped) = (vec![("id", Kind::Text)], vec!["tags", "home"]))
}

#[test]
fn every_form_of_a_file_gives_the_table_of_its_csv() {
    use Kind::*;
    let expected = read_with(PEOPLE, &people_flags()).unwrap();
    let kinds: Vec<_> = expected.encodings.features.iter().map(Encoding::kind).collect();
    assert_eq!(kinds, [Number, Text, Number, Number, Text, Boolean, Date, Date, Time]);
    let predicted = encode(PEOPLE, &expected).unwrap().0;
    for (number, bytes) in FORMS.iter().enumerate() {
        let table = read_with(bytes, &people_flags()).unwrap_or_else(|e| panic!("{number}: {e}"));
        assert_eq!(table.encodings, expected.encodings, "{number}");
        assert_eq!(table.targets[0].values, expected.targets[0].values, "{number}");
        assert_cells(&table.cells, &expected.cells);
        assert_cells(&encode(bytes, &expected).unwrap().0, &predicted);
    }
}

#[test]
fn a_file_that_is_cut_short_is_never_taken_for_a_shorter_table() {
    for bytes in FORMS {
        assert_refused(&bytes[..bytes.len() / 3], "damaged or cut short");
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_refused(include_bytes!("data/two-files.zip"), "holds several files");
    assert_refused(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save the sheet as CSV");
    assert_refused(b"\x28\xb5\x2f\xfd\0\0", "pipe `zstd -dc`");
    assert_eq!(read("PAR1,price\n7,1\n").cells, [7.0]);
}

#[test]
fn a_file_that_unpacks_without_end_is_refused() {
    // Streams may follow one another.
    let rows = include_bytes!("data/long-rows.xz").repeat(100);
    let flags = flags(|flags| flags.dropped = vec!["x"]);
    assert_fails(read_with(rows, &flags), "over 1000 times its size");
}

#[cfg(feature = "parquet")]
#[test]
fn nested_columns_are_named_and_endless_nesting_is_refused() {
    assert_refused(NESTED, "lists, maps and structs cannot be read: \"home\", \"tags\"");
    // A schema of 2^20 groups called "a", each the only child of the one before.
    let footer =
        [&b"\x15\x02\x19\xfc\x80\x80\x40"[..], &b"\x35\0\x18\x01a\x15\x02\0".repeat(1 << 20)]
            .concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    assert_refused(file, "nest over 100 deep");
}

#[cfg(feature = "parquet")]
#[test]
fn a_data_frames_categories_stay_text_and_its_durations_are_refused() {
    let pandas = &include_bytes!("data/pandas-types.parquet")[..];
    let polars = &include_bytes!("data/polars-types.parquet")[..];
    assert_refused(pandas, "durations and periods cannot be read: \"wait\", \"month\"");
    assert_refused(polars, "durations and periods cannot be read: \"wait\"");
    for bytes in [pandas, polars] {
        let mut flags = flags(|flags| flags.dropped = vec!["wait", "month"]);
        let table = read_with(bytes, &flags).unwrap();
        assert_eq!(table.cells, [2.0, 10.0, 3.0, 9.0, 0.0, 10.0, 1.0, 9.0]);
        assert_eq!(table.targets[0].classes().names, ["01", "1", "1.1", "1.10"]);

        (flags.kinds, flags.task) = (vec![("code", Kind::Number)], Some(Task::Regression));
        let table = read_with(bytes, &flags).unwrap();
        assert_eq!((table.cells[2], table.targets[0].values[1]), (1.1, 1.1));
    }
}
