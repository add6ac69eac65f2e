use serde_json::json;

use super::*;

#[test]
fn text_becomes_sorted_codes_and_unseen_text_is_missing_with_one_warning() {
    let table = read(column(&["b", " a ", "None", "B", "NA", "é", "01", "1", "a"]));
    assert_cells(&table.cells, &[5.0, 4.0, 3.0, 2.0, NAN, 6.0, 0.0, 1.0, 4.0]);
    let (cells, warning) = encode(column(&["1", "01", "001", "2", "2", ""]), &table).unwrap();
    assert_cells(&cells, &[1.0, 0.0, NAN, NAN, NAN, NAN]);
    assert!(warning.unwrap().ends_with("\"x\" in 3 rows, such as \"001\", \"2\""));
}

#[test]
fn a_new_table_may_write_an_accent_in_unicodes_other_way() {
    let table = read(column(&["Ko\u{308}ln", "Z\u{fc}rich"]));
    let new = column(&["Zu\u{308}rich", "K\u{f6}ln"]);
    assert_eq!(encode(new, &table).unwrap(), (vec![1.0, 0.0], None));
}

#[test]
fn booleans_are_zero_and_one_in_any_spelling() {
    let table = read(column(&["TRUE", "false", "Yes", "no", "None"]));
    assert_cells(&table.cells, &[1.0, 0.0, 1.0, 0.0, NAN]);
    assert_cells(&encode(column(&["1", "0.0", "True"]), &table).unwrap().0, &[1.0, 0.0, 1.0]);
    assert_cells(&encode(column(&["t", "F", "Y", "n"]), &table).unwrap().0, &[1.0, 0.0, 1.0, 0.0]);
    assert_eq!(kind(&["yes", "no", "maybe"]), Kind::Text);
}

#[test]
fn what_cannot_be_seen_makes_no_second_category() {
    let table =
        read(column(&["New York", "New\u{a0}York", "Ko\u{308}ln", "K\u{f6}ln", "\u{200b}Köln"]));
    assert_eq!(table.cells, [1.0, 1.0, 0.0, 0.0, 0.0]);
    assert_eq!(encode(column(&["New\u{202f}York"]), &table).unwrap(), (vec![1.0], None));
}

#[test]
fn na_among_codes_is_a_category() {
    assert_cells(&read(column(&["EU", "NA", "AS", ""])).cells, &[1.0, 2.0, 0.0, NAN]);
    assert_cells(&read(column(&["York", "NA", ""])).cells, &[0.0, NAN, NAN]);
}

#[test]
fn codes_that_are_mostly_digits_are_text_and_words_among_numbers_are_not() {
    for codes in [
        &["113803", "PC 17599", "373450", "330877"][..],
        &["71053", "85123A"],
        &["12", "13", "14", "C85", "C23"],
    ] {
        assert_eq!(kind(codes), Kind::Text, "{codes:?}");
    }
    for (stray, words) in
        [("Unknown", "--na WORD"), ("ca. 1990", "--na WORD"), ("10+", "--text COLUMN")]
    {
        assert_refused(column(&["1999", "2004", stray, "2010"]), words);
    }
    let ids = ["89014103211118510720", "89014103211118510721"];
    assert_eq!(read(column(&ids)).cells.len(), 2);
    assert!(read(column(&ids)).cells.is_sorted_by(|a, b| a < b));
}

#[test]
fn stray_words_of_all_columns_are_one_error_until_they_are_accepted() {
    let file = "a,b,c,price\n1,2020-01-01,-999,1\nn.d.,soon,5,1\n2,2020-01-02,-999.0,1\nn.d.,,6,1\nn.d.,,7,1\n";
    for words in [
        "2 columns have cells that cannot be read",
        "line 3, column \"a\": \"n.d.\" is not a number (and 2 more like it)",
        "line 3, column \"b\": \"soon\" is not a date",
        "--na WORD",
    ] {
        assert_refused(file, words);
    }
    let accept =
        flags(|flags| flags.options.missing.na = ["N.D.", "soon", "-999"].map(Into::into).into());
    let table = read_with(file, &accept).unwrap();
    assert_cells(
        &table.cells[..9],
        &[1.0, 1577836800e6, NAN, NAN, NAN, 5.0, 2.0, 1577923200e6, NAN],
    );
    assert_cells(&encode(file, &table).unwrap().0, &table.cells);
}

#[test]
fn flags_override_a_kind_and_a_usual_spelling() {
    let read_as =
        |cells, kind| read_with(column(cells), &flags(|flags| flags.kinds = vec![("x", kind)]));
    assert_eq!(read_as(&["10", "9", "09"], Kind::Text).unwrap().cells, [1.0, 2.0, 0.0]);
    assert_eq!(read_as(&["19700102", "19700101"], Kind::Date).unwrap().cells, [86400e6, 0.0]);
    assert_fails(read_as(&["a", "b", "1"], Kind::Number), "\"a\" is not a number");
    let namibia = flags(|flags| flags.options.missing.not_na = vec!["NA".into()]);
    let table = read_with(column(&["ZA", "NA", "null"]), &namibia).unwrap();
    assert_cells(&encode(column(&["NA", "null"]), &table).unwrap().0, &[0.0, NAN]);
}

#[test]
fn a_row_with_no_target_leaves_no_trace_in_the_codes() {
    let table = read("town,price\nBath,\nYork,1\nEly,2\n");
    assert_eq!((table.skipped.len(), table.cells), (1, vec![1.0, 0.0]));
}

#[test]
fn a_column_that_names_its_rows_is_pointed_out() {
    let rows = (0..30).map(|r| format!("{r},{},u{r},{},{},1\n", r * r, r * r, r % 3));
    let table = read(format!("n,user_id,name,area,store_id,price\n{}", rows.collect::<String>()));
    let flagged: Vec<_> = table.summaries.iter().map(|feature| feature.looks_like_id).collect();
    assert_eq!(flagged, [true, true, true, false, false]);
}

#[test]
fn the_saved_form_is_fixed_and_is_checked_when_it_comes_back() {
    let file = "a;b;c;d;e;price\n1,5 €;no;x;13/01/1970;00:00:01;1\n";
    let table = read_with(file, &flags(|flags| flags.options.missing.na = vec!["-9".into()]));
    let saved = json!({
        "features": [
            { "type": "number", "unit": "€", "decimal": "comma" },
            { "type": "boolean" },
            { "type": "text", "values": ["x"] },
            { "type": "timestamp", "unit": "us", "order": "day_first" },
            { "type": "duration", "unit": "us" },
        ],
        "delimiter": ";",
        "na": ["-9"],
    });
    assert_eq!(table.unwrap().encodings.to_json(), saved);
    assert_fails(Encodings::from_json(&saved, 4), "there are 5 for 4 features");
    for damaged in [
        json!({ "type": "text", "values": ["b", "a"] }),
        json!({ "type": "date", "values": [1, 1] }),
        json!({ "type": "time", "values": [0.5] }),
        json!({ "type": "text", "values": ["a", "a"], "order": "declared" }),
        json!({ "type": "text", "values": ["a"], "order": "numbers" }),
        json!({ "type": "colour" }),
    ] {
        assert_fails(Encodings::from_json(&json!({ "features": [damaged] }), 1), "are damaged");
    }
}

#[test]
fn text_that_seems_to_hold_numbers_or_dates_is_pointed_out() {
    let unread = |pattern: &str, flags: &Flags| {
        let cells: Vec<_> = (5..15).map(|n| pattern.replace('#', &n.to_string())).collect();
        let file = column(&cells.iter().map(String::as_str).collect::<Vec<_>>());
        read_with(file, flags).unwrap().summaries[0].warning.clone()
    };
    for pattern in ["1 h #", "'#", "May #", "2020-04-# 10:00 XYZ"] {
        let example = woodlot_table::quoted(&pattern.replace('#', "10"));
        assert!(unread(pattern, &Flags::default()).unwrap().contains(&example), "{pattern}");
    }
    for pattern in ["N#", "Store #", "Market #", "#"] {
        assert_eq!(unread(pattern, &Flags::default()), None, "{pattern}");
    }
    assert_eq!(unread("1 h #", &flags(|flags| flags.kinds = vec![("x", Kind::Text)])), None);
}

#[test]
fn rs_bare_na_is_missing_among_codes_in_quotes() {
    let file = "\"x\",\"price\"\n\"CA\",1\nNA,2\n\"NA\",3\n\"NY\",5\n";
    assert_cells(&read(file).cells, &[0.0, NAN, 1.0, 2.0]);
}

#[test]
fn ranges_among_a_few_counts_long_postcodes_and_seasons_are_text() {
    for cells in [
        ["0", "1", "3+"],
        ["<1", "1", "2"],
        ["02134", "10001", "02134-1234"],
        ["2010-11", "2011-12", "2012-13"],
    ] {
        assert_eq!(kind(&cells), Kind::Text, "{cells:?}");
    }
    assert_refused(column(&["1.5", "2.5", "<1"]), "is not a number");
}

#[test]
fn money_has_three_decimals_only_when_it_is_said_to() {
    assert_eq!(read(column(&["$1,234", "$950", "$ -"])).cells, [1234.0, 950.0, 0.0]);
    assert_refused(column(&["1.234 €", "950 €"]), "--decimal");
}

#[test]
fn dates_may_show_that_their_year_is_first_and_times_that_they_have_no_hours() {
    let same = |cells: &[&str], plain: &[&str]| {
        assert_eq!(read(column(cells)).cells, read(column(plain)).cells)
    };
    same(&["98/01/15", "99/12/31", "01/03/04"], &["1998-01-15", "1999-12-31", "2001-03-04"]);
    same(&["Jan-20", "Dec-19"], &["2020-01-01", "2019-12-01"]);
    assert_refused(column(&["59:30", "1:02:10"]), "may be hours and minutes, or minutes and");
}
