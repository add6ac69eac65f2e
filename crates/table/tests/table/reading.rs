use woodlot_table::{MAX_COLUMNS, MAX_ROW_BYTES};

use super::*;

const CLEAN: &str = "size,age,price\n1.5,,10.25\n-2,1200,0.1\n";

#[test]
fn every_way_of_saving_gives_the_same_numbers() {
    let files = [
        CLEAN,
        "\u{feff}price,size,age\n10.25,1.5,\n0.1,-2,1200",
        "size,age,price\r\n1.5,,10.25\r\n-2,1200,0.1\r\n",
        "size,age,price\r1.5,,10.25\r-2,1200,0.1\r",
        "size;age;price\n1.5;;10.25\n-2;1200;0.1\n",
        "size\tage\tprice\n1.5\t\t10.25\n-2\t1200\t0.1\n",
        "size;age;price\n1,5;;10,25\n-2;1.200,0;0,1\n",
        "sep=;\nsize;age;price\n1,5;;10,25\n−2;1\u{202f}200;0,1\n",
        "size,age,price\n\"1,5\",,\"10,25\"\n-2,1200,\"0,1\"\n",
        "size,age,price\n+1.5,,1.025E+01\n-2.0,\"1,200.00\",.1\n",
        "size,age,price\n$1.50,,$10.25\n($2.00),1200,$0.10\n",
        "price,size,age\n10.25,1.5\n0.1,-2,1200\n",
        "size,age,price\n1.5,,10.25\nSize, AGE ,Price\n-2,1200,0.1\n",
        " size , \"age\", PRICE\n 1.5 , ,\u{a0}10.25\n-2, \"1200\", 0.1\n",
        "\nsize,age,price\n\n1.5,,10.25\n,,\n  \n-2,1200,0.1\n,,\n\n",
        "Price\n\nsize,age,price\n1.5,,10.25\n-2,1200,0.1\n",
        "Sales, by size, 2024\nprice,,\n,,\nsize,age,price\n1.5,,10.25\n-2,1200,0.1\n",
        "Size, price\nsize;age;price\n1,5;;10,25\n-2;1200;0,1\n",
        "size,age,price,,\n1.5,,10.25\n-2,1200,0.1,,,\n",
        "size|age|price\n1.5||10.25\n-2|1200|0.1\n",
        "size, age, price\n1.5, , 10.25\n-2, \"1,200.0\", 0.1\n",
        "sep=^\nsize^age^price\n1.5^^10.25\n-2^1\u{2009}200^0.1\n",
        "# by x, y, z\n# in metres\nsize,age,price\n1.5,,10.25\n-2,1200,0.1\n\x1a",
        " size | age | price\n------+-----+------\n 1.5 | | 10.25\n -2 | 1200 | 0.1\n(2 rows)\n\n",
        "size,age,price\r\n----,---,-\r\n1.5,NULL,10.25\r\n-2,1200,0.1\r\n\r\n(2 rows affected)\r\n",
        "| size | age | price |\n|---:|---|:---|\n| 1.5 | | 10.25 |\n| -2 | 1200 | 0.1 |\n",
        "\u{feff}size,age,price\n1.5,,10.25\n\u{feff}\"size\",age,price\n-2,1200,0.1\n",
        ",size,age,price\n0,1.5,,10.25\n1,-2,1200,0.1\n",
    ];
    for file in files {
        let table =
            read_with(file, &Flags::default()).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        assert!(table.summaries.iter().map(|own| &own.name).eq(["size", "age"]), "{file:?}");
        assert_eq!(format!("{:?}", table.cells), "[1.5, NaN, -2.0, 1200.0]", "{file:?}");
        assert_eq!(table.targets[0].values, [10.25, 0.1], "{file:?}");
    }
}

#[test]
fn usual_spellings_are_missing_values() {
    for word in ["NA", "n/a", "#N/A", "NaN", "NULL", "None", "<NA>", "\\N", "?", "-", "."] {
        let table = read(format!("size,price\n{word},1\n3,{word}\n1,2\n"));
        assert_cells(&table.cells, &[NAN, 1.0]);
        assert_eq!(
            (table.skipped.len(), &table.targets[0].values[..]),
            (1, &[1.0, 2.0][..]),
            "{word}"
        );
    }
}

#[test]
fn errors_name_the_line_the_column_and_the_value() {
    for (rows, words) in [
        ("tall,1,2", "line 5, column \"size\": \"tall\" is not a number"),
        ("1,12%,2", "line 5, column \"age\": \"12%\" has another unit"),
        ("1,1 2,2", "\"1 2\" is not a number"),
        ("1,2,free", "line 5, column \"price\": \"free\" is not a number"),
        ("-inf,1,2", "line 5, column \"size\": \"-inf\" is infinite"),
        ("1e39,1,2", "\"1e39\" is too large for float32"),
        ("\"1,5\",1,2", "line 5, column \"size\": \"1,5\" has a decimal comma"),
        ("1,2", "line 5: the file ends in the middle of this row"),
        ("1,5,1,2", "line 5: the header has 3 cells and this row has 4"),
        ("1,\"2,3\n4,\"5\",6", "line 5: a quote is never closed"),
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
    assert_refused("size price\n1 2\n", "If that is several names, pass --delimiter");
    assert_refused("price,size,price\n1,2,3\n", "columns 1 and 3 are both \"price\"");
    assert_refused(b"size,price\n1,2\ncaf\xe9,3\n", "line 3: this is not UTF-8");
    assert_refused(b"a\0,\0b\0\n\0", "line 1: this is not UTF-8 text, as it has a NUL byte");
}

#[test]
fn rows_past_the_limits_are_refused() {
    let endless = "7".repeat(MAX_ROW_BYTES + (1 << 16));
    assert_refused(format!("{CLEAN}\"{endless}"), "line 4: the row is over the limit of 16 MiB");
    assert_refused("a,".repeat(MAX_COLUMNS), "line 1: the row is over the limit of 1000000 cells");
}

#[test]
fn names_match_exactly_first_and_no_column_serves_twice() {
    let find = |file, names| with_reader(file, names, &Options::default(), |_, found| Ok(found));
    assert_eq!(find("Dep Delay,A,a\n1,2,3\n", &["a", "dep_delay", "A"]).unwrap(), [2, 0, 1]);
    assert_eq!(find("a\u{200b},cafe\u{301}\n1,2\n", &["café", "a"]).unwrap(), [1, 0]);
    assert_eq!(find("410,400\n1,2\n", &["400", "410"]).unwrap(), [1, 0]);
    assert!(find("A,b\n1,2\n", &["A", "a"]).unwrap_err().to_string().contains("lacks \"a\""));
}

#[test]
fn the_header_is_found_with_no_names_to_go_by() {
    let names = |file| {
        let names = |reader: Reader, _| {
            Ok(reader.columns().iter().map(|&at| reader.name(at).to_owned()).collect::<Vec<_>>())
        };
        with_reader(file, &[], &Options::default(), names).unwrap()
    };
    assert_eq!(names("Report, 2024;;\na;b;c\n1,5;2,5;3,5\n"), ["a", "b", "c"]);
    assert_eq!(names("0,1,2\n5,6,7\n"), ["0", "1", "2"]);
    assert_eq!(
        names("Staff\n\nname,town,team\nAl,York,red\nBo,Bath,red\n"),
        ["name", "town", "team"]
    );
}

#[test]
fn a_stream_skips_other_columns_and_reports_what_it_passes_over() {
    let file =
        "Title\n,remark,size\n0,\"two\nlines, 1.5\",1\n,,\n1,5'10\",2\n2,\"a \"\"b\"\"\",3\n,,\n";
    with_reader(file, &["size", "remark"], &Options::default(), |reader, found| {
        let request = Request { features: vec![found[0]], kept: vec![found[1]], targets: vec![] };
        let encodings = Encodings::numbers(1);
        let mut stream = Stream::new(reader, &request, &encodings);
        let rows = stream.next_rows()?.unwrap();
        assert_cells(&by_rows(&rows.features), &[1.0, NAN, 2.0, 3.0, NAN]);
        assert_eq!(rows.kept, [["two\nlines, 1.5", "", "5'10\"", "a \"b\"", ""]]);
        assert_eq!(rows.place(2), "line 6");
        assert!(stream.next_rows()?.is_none());
        let notes = stream.notes().join("\n");
        for words in ["header is on line 2", "column 1 has no name"] {
            assert!(notes.contains(words), "{notes}");
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn another_encoding_is_read_when_it_is_named_or_marked() {
    let towns = |bytes: &[u8], name: Option<&str>| {
        let table = read_with(bytes, &flags(|flags| flags.options.encoding = name.map(Into::into)));
        table.map(|table| table.encodings.features[0].spell(0).unwrap())
    };
    let latin = b"town,price\ncaf\xe9,3\n";
    assert_eq!(towns(latin, Some("latin1")).unwrap(), "café");
    assert_fails(towns(latin, Some("utf-8")), "line 2: this is not UTF-8");
    assert_fails(towns(latin, Some("klingon")), "there is no encoding \"klingon\"");
    let wide = "\u{feff}town\tprice\r\ncafé\t3\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(towns(&wide.collect::<Vec<_>>(), None).unwrap(), "café");
}

#[test]
fn a_target_keeps_its_precision() {
    let table = read("size,price\n1,1000000000.0000001\n");
    assert_eq!(table.targets[0].values, [1000000000.0000001]);
}

#[test]
fn classes_are_numbers_or_text_in_rising_order() {
    let classes = |cells: &[&str]| {
        let rows: String = cells.iter().map(|cell| format!("1,{cell}\n")).collect();
        let flags = flags(|flags| flags.task = Some(Task::Classification));
        let classes =
            read_with(format!("size,price\n{rows}"), &flags).unwrap().targets[0].classes().unwrap();
        (classes.names.join(" "), classes.labels)
    };
    assert_eq!(classes(&["10", "2.0", "", "2", "-0"]), ("0 2 10".into(), vec![2, 1, 1, 0]));
    assert_eq!(classes(&["Mild", "None", "#N/A", "-"]), ("- Mild None".into(), vec![1, 2, 0]));
    assert_eq!(classes(&["True", "FALSE", "-", "true"]), ("false true".into(), vec![1, 0, 1]));
    assert_eq!(classes(&["Yes", "no"]), ("no yes".into(), vec![1, 0]));
    assert_eq!(classes(&["Yes", "No"]), ("No Yes".into(), vec![1, 0]));
    assert_eq!(classes(&["Yes", "None"]), ("None Yes".into(), vec![1, 0]));
    assert_eq!(classes(&["10", "007", "9"]), ("007 9 10".into(), vec![2, 0, 1]));
    assert_eq!(classes(&["250.10", "250.0"]).0, "250.0 250.10");
    assert_eq!(classes(&["\"1,50\"", "2"]).0, "1.5 2");
    assert_eq!(classes(&["3", "3+"]), ("3 3+".into(), vec![0, 1]));
    assert_eq!(classes(&["9007199254740993", "9007199254740992"]).1, [1, 0]);
}

#[test]
fn a_class_that_may_be_a_missing_value_or_another_class_is_asked_about() {
    let file = |cells: &[&str]| format!("size,price\n1,{}\n", cells.join("\n1,"));
    let names = |cells: &[&str], set: fn(&mut Flags)| {
        read_with(file(cells), &flags(set))?.targets[0].classes().map(|own| own.names.join(" "))
    };
    let regions = ["EU", "NA", "AS"];
    assert_fails(
        names(&regions, |_| {}),
        "line 3, column \"price\": \"NA\" may be a class or a missing",
    );
    assert_fails(names(&["low", "null", "high"], |_| {}), "--not-na WORD");
    assert_eq!(
        names(&regions, |own| own.options.missing.not_na = vec!["NA".into()]).unwrap(),
        "AS EU NA"
    );
    assert_eq!(names(&regions, |own| own.options.missing.na = vec!["NA".into()]).unwrap(), "AS EU");
    assert_eq!(names(&["yes", "NA", "no"], |_| {}).unwrap(), "no yes");

    for twins in [["250.1", "250.10"], ["01", "1"]] {
        assert_fails(names(&twins, |_| {}), "may be one class or two");
        assert_eq!(
            names(&twins, |own| own.kinds = vec![("price", Kind::Text)]).unwrap(),
            twins.join(" ")
        );
        assert_eq!(
            names(&twins, |own| own.kinds = vec![("price", Kind::Number)]).unwrap(),
            twins[0]
        );
    }
    assert!(read(file(&["02134", "10001", "94110"])).targets[0].has_codes());
    assert!(!read(file(&["0", "10001", "0.5"])).targets[0].has_codes());
}
