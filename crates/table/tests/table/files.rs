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
    include_bytes!("data/brotli.parquet"),
    #[cfg(feature = "parquet")]
    include_bytes!("data/old-codecs.parquet"),
    #[cfg(feature = "parquet")]
    NESTED,
];
pub const WORKBOOK: &[u8] = include_bytes!("data/people.xlsx");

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
    for (number, bytes) in FORMS.iter().chain([&WORKBOOK]).enumerate() {
        let table = read_with(bytes, &people_flags()).unwrap_or_else(|e| panic!("{number}: {e}"));
        let pairs = table.encodings.features.iter().zip(&expected.encodings.features);
        assert!(pairs.clone().all(|(own, other)| own.agrees_with(other)), "{number}: {pairs:?}");
        assert_eq!(table.targets[0].values, expected.targets[0].values, "{number}");
        assert_cells(&table.cells, &expected.cells);
        assert_cells(&encode(bytes, &expected).unwrap().0, &predicted);
    }
}

#[test]
fn a_file_that_is_cut_short_is_never_taken_for_a_shorter_table() {
    for bytes in FORMS.iter().chain([&WORKBOOK]) {
        assert_refused(&bytes[..bytes.len() / 3], "damaged or cut short");
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_refused(include_bytes!("data/two-files.zip"), "holds several files");
    assert_refused(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "save it as .xlsx");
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
fn a_data_frames_types_are_believed() {
    let pandas = &include_bytes!("data/pandas-types.parquet")[..];
    let polars = &include_bytes!("data/polars-types.parquet")[..];
    assert_refused(pandas, "periods cannot be read: \"month\"");
    for bytes in [pandas, polars] {
        let mut flags = flags(|flags| flags.dropped = vec!["month"]);
        let table = read_with(bytes, &flags).unwrap();
        let [code, level, wait, size, region] = [0, 1, 2, 3, 4].map(|at| table.features.column(at));
        assert_eq!(code, [1.1, 1.1f32.next_up(), 1f32.next_up(), 1.0]);
        assert_eq!((level, wait), (&[10.0, 9.0, 10.0, 9.0][..], &[0.0, 1e6, 2e6, 3e6][..]));
        assert_eq!((size, &region[..3]), (&[3.0, 0.0, 1.0, 0.0][..], &[1.0, 2.0, 0.0][..]));
        assert!(region[3].is_nan() && table.encodings.features[3].is_ordered());
        assert_eq!(table.targets[0].classes().unwrap().names, ["01", "1", "1.1", "1.10"]);

        (flags.kinds, flags.task) = (vec![("code", Kind::Number)], Some(Task::Regression));
        let table = read_with(bytes, &flags).unwrap();
        assert_eq!((table.features.column(0)[1], table.targets[0].values[1]), (1.1, 1.1));
    }
}

#[test]
fn a_workbooks_sheet_is_chosen_and_read_as_it_is_shown() {
    let sheet =
        |name: &str| read_with(WORKBOOK, &flags(|flags| flags.options.sheet = Some(name.into())));
    for name in ["Shown as", "shown_as", "2"] {
        let table = sheet(name).unwrap();
        assert_eq!(table.cells, [12.5, 1.0, 26.0 * 3600e6, 7.0, 0.0, 60e6]);
        assert_eq!(table.encodings.features[1].spell(1).unwrap(), "two\nlines");
        assert_eq!(table.targets[0].classes().unwrap().names, ["02134", "10001"]);
    }
    assert_fails(sheet("Sums"), "line 5: \"Total\" seems to mark a summary");
    assert_fails(sheet("Formulas"), "line 2, column 2: this formula was never worked out");
    assert_fails(sheet("Costs"), "there is no sheet \"Costs\"; there are \"Hidden\", \"People\"");
    assert_fails(
        read_with(PEOPLE, &flags(|flags| flags.options.sheet = Some("1".into()))),
        "--sheet is for",
    );
}

#[test]
fn an_archive_that_unpacks_without_end_is_refused() {
    // Deflate shrinks by at most 1,032 times, and the limit holds from 256 MiB on.
    for name in ["table.csv", "[Content_Types].xml"] {
        assert_refused(zip_of_zeros(name, 300), "over 1000 times its size");
    }
}

/// An archive of one file that holds this many MiB of zeros. Its checksum is wrong.
fn zip_of_zeros(name: &str, mib: u32) -> Vec<u8> {
    use std::io::Write;
    let mut packer = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
    packer.write_all(&[0; 4 << 20]).and_then(|()| packer.flush()).unwrap();
    let data = packer.get_ref().repeat(mib as usize / 4);
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    // The version, no flags, deflate, no time, no checksum, the two sizes, and the name's length.
    let about = [
        &[20, 0, 0, 0, 8, 0, 0, 0, 0, 0][..],
        &words(&[0, data.len() as u32, mib << 20, name.len() as u32]),
    ]
    .concat();
    let entry = [b"PK\x03\x04", &about[..], name.as_bytes(), &data].concat();
    let listing = [b"PK\x01\x02\x14\0", &about[..], &[0; 14], name.as_bytes()].concat();
    let end = [
        &b"PK\x05\x06"[..],
        &words(&[0, 0x1_0001, listing.len() as u32, entry.len() as u32]),
        &[0; 2],
    ]
    .concat();
    [entry, listing, end].concat()
}

#[test]
fn a_merged_cell_fills_its_rows() {
    let merged = flags(|flags| flags.options.sheet = Some("Merged".into()));
    assert_eq!(
        read_with(WORKBOOK, &merged).unwrap().cells,
        [1.0, 1.0, 1.0, 2.0, 0.0, 3.0, 0.0, 4.0]
    );
}

#[cfg(feature = "parquet")]
#[test]
fn pandas_own_notes_tell_an_index_and_an_order() {
    assert_eq!(read(include_bytes!("data/indexed.parquet")).cells, [3.0, 0.0, 1.0]);
}
