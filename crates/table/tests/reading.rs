//! Files as people save them read as the clean file does, or fail with the cause.

use woodlot_table::{Decimal, MAX_COLUMNS, MAX_ROW_BYTES, Options, Reader, Result, Table};

const CLEAN: &str = "size,age,price\n1.5,,10.25\n-2,1200,0.1\n";

fn with_reader<T>(
    bytes: impl AsRef<[u8]>,
    expected: &[&str],
    decimal: Option<Decimal>,
    work: impl FnOnce(&mut Reader, Vec<usize>) -> Result<T>,
) -> Result<T> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let expected: Vec<String> = expected.iter().map(|&name| name.into()).collect();
    let mut options = Options::default();
    options.decimal = decimal;
    let mut reader = Reader::open(file.path(), &expected, &options)?;
    let found = reader.find(&expected)?;
    work(&mut reader, found)
}

/// Reads as `woodlot fit --target price` does.
fn read_with(bytes: impl AsRef<[u8]>, decimal: Option<Decimal>) -> Result<Table> {
    with_reader(bytes, &["price"], decimal, |reader, kept| {
        let mut features = reader.columns();
        features.retain(|column| !kept.contains(column));
        reader.read(&features, &kept, usize::MAX)
    })
}

fn read(bytes: impl AsRef<[u8]>) -> Table {
    read_with(bytes, None).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &str) {
    let outcome = read_with(bytes, None).and_then(|table| table.kept[0].numbers());
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn every_way_of_saving_gives_the_same_numbers() {
    let files = [
        CLEAN,
        "\u{feff}price,size,age\n10.25,1.5,\n0.1,-2,1200",
        "size,age,price\r\n1.5,,10.25\r\n-2,1200,0.1\r\n",
        "size,age,price\r1.5,,10.25\r-2,1200,0.1\r",
        "size;age;price\n1.5;;10.25\n-2;1200;0.1\n",
        "size\tage\tprice\n1.5\t\t10.25\n-2\t1200\t0.1\n",
        "size;age;price\n1,5;;10,25\n-2;1.200;0,1\n",
        "sep=;\nsize;age;price\n1,5;;10,25\n−2;1\u{202f}200;0,1\n",
        "size,age,price\n\"1,5\",,\"10,25\"\n-2,1200,\"0,1\"\n",
        "size,age,price\n+1.5,,1.025E+01\n-2.0,\"1,200\",.1\n",
        " size , \"age\", PRICE\n 1.5 , ,\u{a0}10.25\n-2, \"1200\", 0.1\n",
        "\nsize,age,price\n\n1.5,,10.25\n,,\n  \n-2,1200,0.1\n,,\n\n",
        "Price\n\nsize,age,price\n1.5,,10.25\n-2,1200,0.1\n",
        "Sales, by size, 2024\nprice,,\n,,\nsize,age,price\n1.5,,10.25\n-2,1200,0.1\n",
        "Size, price\nsize;age;price\n1,5;;10,25\n-2;1200;0,1\n",
        "size,age,price,,\n1.5,,10.25\n-2,1200,0.1,,,\n",
        ",size,age,price\n0,1.5,,10.25\n1,-2,1200,0.1\n",
    ];
    for file in files {
        let table = read_with(file, None).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        assert_eq!(table.features, ["size", "age"], "{file:?}");
        assert_eq!(format!("{:?}", table.cells), "[1.5, NaN, -2.0, 1200.0]", "{file:?}");
        assert_eq!(table.kept[0].numbers().unwrap(), [10.25, 0.1], "{file:?}");
    }
}

#[test]
fn usual_spellings_are_missing_values() {
    for word in ["NA", "n/a", "#N/A", "NaN", "NULL", "None", "<NA>", "\\N", "?", "-", "."] {
        let table = read(format!("size,price\n{word},{word}\n1,2\n"));
        assert!(table.cells[0].is_nan(), "{word}");
        assert_eq!(table.kept[0].classes().unwrap().labels, [None, Some(0)], "{word}");
    }
}

#[test]
fn a_doubtful_mark_is_refused_until_it_is_named_or_shown() {
    for (file, as_point, as_comma) in [
        ("size;price\n1.250;3\n", 1.25, 1250.0),
        ("size\tprice\n1.250\t3\n", 1.25, 1250.0),
        ("size,price\n\"1,250\",3\n", 1250.0, 1.25),
    ] {
        assert_refused(file, "--decimal point or --decimal comma");
        assert_eq!(read_with(file, Some(Decimal::Point)).unwrap().cells, [as_point]);
        assert_eq!(read_with(file, Some(Decimal::Comma)).unwrap().cells, [as_comma]);
    }
    assert_eq!(read("size;price\n1,250;3\n2;0,5\n").cells, [1.25, 2.0]);
}

#[test]
fn a_first_fraction_far_down_a_plain_file_is_no_doubt() {
    let table = read(format!("size,price\n{}1.250,3\n", "1,2\n".repeat(5000)));
    assert_eq!(table.cells[5000], 1.25);
}

#[test]
fn errors_name_the_line_the_column_and_the_value() {
    for (rows, words) in [
        ("tall,1,2", "line 5, column \"size\": \"tall\" is not a number"),
        ("1,12%,2", "line 5, column \"age\": \"12%\" is not a number"),
        ("1,1 2,2", "\"1 2\" is not a number"),
        ("1,2,free", "line 5, column \"price\": \"free\" is not a number"),
        ("-inf,1,2", "line 5, column \"size\": \"-inf\" is infinite"),
        ("1e39,1,2", "\"1e39\" is too large for float32"),
        ("\"1,5\",1,2", "line 5, column \"size\": \"1,5\" has a decimal comma"),
        ("1,2", "line 5: the header has 3 cells and this row has 2"),
        ("1,5,1,2", "line 5: the header has 3 cells and this row has 4"),
        ("\"1\n\",2,3\n1,2,\"3\n4,5,6", "line 7: a quote is never closed"),
    ] {
        for line_break in ["\n", "\r\n", "\r"] {
            assert_refused(format!("{CLEAN}\n{rows}").replace('\n', line_break), words);
        }
    }
}

#[test]
fn files_that_hold_no_table_are_refused() {
    assert_refused("", "the file is empty");
    assert_refused(",,\n\n", "the file is empty");
    assert_refused("1.5,3\n2,4\n", "line 1: these are numbers, not column names");
    assert_refused("size,cost\n1,2\n", "lacks \"price\"; it has \"size\", \"cost\"");
    assert_refused("size,age,kind\n1,2,price\n", "line 1: the header lacks \"price\"");
    assert_refused("price,size,price\n1,2,3\n", "columns 1 and 3 are both \"price\"");
    assert_refused(b"size,price\n1,2\ncaf\xe9,3\n", "line 3: this is not UTF-8");
    assert_refused(b"\xff\xfea\0,\0b\0\n\0", "line 1: this is not UTF-8");
}

#[test]
fn rows_past_the_limits_are_refused() {
    let endless = "7".repeat(MAX_ROW_BYTES + (1 << 16));
    assert_refused(format!("{CLEAN}\"{endless}"), "line 4: the row is over the limit of 16 MiB");
    assert_refused("a,".repeat(MAX_COLUMNS), "line 1: the row is over the limit of 1000000 cells");
}

#[test]
fn names_match_exactly_first_and_no_column_serves_twice() {
    let find = |file, names| with_reader(file, names, None, |_, found| Ok(found));
    assert_eq!(find("Dep Delay,A,a\n1,2,3\n", &["a", "dep_delay", "A"]).unwrap(), [2, 0, 1]);
    assert_eq!(find("410,400\n1,2\n", &["400", "410"]).unwrap(), [1, 0]);
    assert!(find("A,b\n1,2\n", &["A", "a"]).unwrap_err().to_string().contains("lacks \"a\""));
}

#[test]
fn the_header_is_found_with_no_names_to_go_by() {
    let names = |file| with_reader(file, &[], None, |reader, _| Ok(reader.names())).unwrap();
    assert_eq!(names("Report, 2024;;\na;b;c\n1,5;2,5;3,5\n"), ["a", "b", "c"]);
    assert_eq!(names("0,1,2\n5,6,7\n"), ["0", "1", "2"]);
}

#[test]
fn batches_skip_other_columns_and_report_what_they_pass_over() {
    let file = "Title\n,remark,size\n0,\"two\nlines, 1.5\",1\n,,\n1,,2\n2,x,3\n,,\n";
    with_reader(file, &["size"], None, |reader, size| {
        let batches = [(); 3].map(|()| reader.read(&size, &[], 2).unwrap().cells);
        assert_eq!(batches, [vec![1.0, 2.0], vec![3.0], vec![]]);
        let notes = reader.notes().join("\n");
        for words in ["header is on line 2", "skipped: 1, from line 5", "column 1 has no name"] {
            assert!(notes.contains(words), "{notes}");
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_target_keeps_its_precision() {
    let table = read("size,price\n1,1000000000.0000001\n");
    assert_eq!(table.kept[0].numbers().unwrap(), [1000000000.0000001]);
}

#[test]
fn classes_are_numbers_or_text_in_rising_order() {
    let classes = |cells: &[&str]| {
        let rows: String = cells.iter().map(|cell| format!("1,{cell}\n")).collect();
        let column = read(format!("size,price\n{rows}")).kept.remove(0);
        let classes = column.classes().unwrap();
        let labels: Vec<_> =
            classes.labels.iter().map(|label| label.map_or(-1, i64::from)).collect();
        (column.is_text(), classes.names.join(" "), labels)
    };
    let numbers = classes(&["10", "2.0", "", "2", "-0"]);
    assert_eq!(numbers, (false, "0 2 10".into(), vec![2, 1, -1, 1, 0]));
    let words = classes(&["Mild", "None", "NA", "-"]);
    assert_eq!(words, (true, "- Mild None".into(), vec![1, 2, -1, 0]));
    assert_eq!(classes(&["3", "3+"]), (false, "3 3+".into(), vec![0, 1]));
    assert_eq!(classes(&["9007199254740993", "9007199254740992"]).2, [1, 0]);
}
