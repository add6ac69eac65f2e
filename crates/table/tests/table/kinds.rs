use serde_json::json;
use woodlot_table::DateOrder;

use super::*;

fn kind(cells: &[&str]) -> Kind {
    read(column(cells)).encodings.features[0].kind()
}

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
fn the_usual_spellings_of_a_date_are_one_date() {
    let day = 1_586_736_000_000_000_i64; // date -ud 2020-04-13 +%s
    let dates = [
        "2020-04-13",
        "2020/4/13",
        "13.04.2020",
        "13.4.2020",
        "13.04.20",
        "13/04/2020",
        "4/13/20",
        "04-13-2020",
        "13 April 2020",
        "13-Apr-20",
        "13APR2020",
        "Apr 13, 2020",
        "Monday, April 13th, 2020",
        "2020-04-13T00:00:00Z",
        "2020-04-13 02:00+02:00",
        "2020-04-12T19:00:00.000-0500",
        "4/13/2020 12:00 AM",
        "Mon, 13 Apr 2020 00:00:00 GMT",
        "13APR2020:00:00:00",
        "13/Apr/2020:02:00:00 +0200",
        "13-APR-20 12.00.00.000000 AM",
        "2020-04-13-00.00.00.000000",
        "Mon Apr 13 00:00:00 2020",
        "Sun Apr 12 23:00:00 -0100 2020",
        "Mon Apr 13 00:00:00 UTC 2020",
        "20200413T013000+0130",
        "2020-04-13 02:00:00 +0200 CEST",
        "2020-04-13T02:00+02:00[Europe/Paris]",
        "April 13, 2020 at 12:00 AM",
        "2020 Apr 13",
        "2020. 04. 13.",
        "13.04.2020.",
    ];
    for date in dates {
        let json = read(column(&[date])).encodings.to_json();
        assert_eq!(json["features"][0]["values"], json!([day]), "{date}");
    }
    for text in [
        "1.2.10",
        "May",
        "2020-13-01",
        "30/02/2020",
        "10.0.0.1",
        "12:61",
        "3-4",
        "2020 04 13",
        "13/2020",
    ] {
        assert_eq!(kind(&[text]), Kind::Text, "{text}");
    }
}

#[test]
fn a_new_date_or_time_falls_between_its_neighbours() {
    let table = read(column(&["2020-03-01", "1969-12-31 23:59:59.5", "", "2020-01-01"]));
    assert_cells(&table.cells, &[2.0, 0.0, NAN, 1.0]);
    let new = column(&["1 Jan 1900", "2020-01-01", "2020-02-29", "2020-03-01 00:00:01", "NaT"]);
    assert_cells(&encode(new, &table).unwrap().0, &[-0.5, 1.0, 1.5, 2.5, NAN]);

    assert_eq!(read(column(&["01/2021", "12/2020", "2020-12-01"])).cells, [1.0, 0.0, 0.0]);

    let table = read(column(&["9:05", "1:30 PM", "12:10 am", "09:05:00", "25:00:00"]));
    assert_cells(&table.cells, &[1.0, 2.0, 0.0, 1.0, 3.0]);
    assert_cells(&encode(column(&["13:30", "10:00"]), &table).unwrap().0, &[2.0, 1.5]);
}

#[test]
fn the_order_of_day_and_month_is_shown_named_or_remembered_and_never_guessed() {
    let doubtful = column(&["03/04/2020", "04/03/2020"]);
    assert_refused(&doubtful, "line 2, column \"x\": \"03/04/2020\" may have the day or the month");
    assert_refused(&doubtful, "--date-order day-first");
    for (order, cells) in [(DateOrder::DayFirst, [1.0, 0.0]), (DateOrder::MonthFirst, [0.0, 1.0])] {
        let flags = flags(|flags| flags.options.date_order = Some(order));
        let table = read_with(&doubtful, &flags).unwrap();
        assert_eq!(table.cells, cells);
        assert_eq!(encode(&doubtful, &table).unwrap().0, cells);
    }
    assert_eq!(read(column(&["03/04/2020", "04/03/2020", "13/01/2020"])).cells, [2.0, 1.0, 0.0]);
    assert_refused(column(&["13/01/2020", "01/13/2020"]), "is no date with the day first");
    assert_fails(encode(&doubtful, &read(column(&["2020-01-01"]))), "--date-order");
}

#[test]
fn a_date_that_overrules_the_order_of_the_training_table_is_named() {
    let table = read(column(&["01/13/2020", "02/03/2020", "03/02/2020"]));
    assert_eq!(encode(column(&["02/03/2020"]), &table).unwrap(), (vec![1.0], None));
    let (cells, warning) = encode(column(&["02/03/2020", "13/01/2020"]), &table).unwrap();
    assert_eq!(cells, [2.0, 0.0]);
    assert!(warning.unwrap().contains("than in training, because of \"13/01/2020\""));
}

#[test]
fn a_short_year_that_may_come_first_is_pointed_out_and_can_be_named() {
    let named = |order| flags(|flags| flags.options.date_order = Some(order));
    let warning = |table: &Table| table.features[0].warning.clone();
    for mark in ["/", "-", "."] {
        let dates = |cells: &[&str]| column(cells).replace('/', mark);
        let doubtful = dates(&["20/05/04", "19/06/05", "NA", "21/01/03"]);
        let unasked = read(&doubtful);
        assert_cells(&unasked.cells, &[1.0, 2.0, NAN, 0.0]);
        let words = format!("\"20{mark}05{mark}04\" may have the year first; name the order");
        assert!(warning(&unasked).unwrap().contains(&words));
        assert_eq!(warning(&read_with(&doubtful, &named(DateOrder::DayFirst)).unwrap()), None);
        assert_eq!(warning(&read(dates(&["20/05/04", "19/06/99"]))), None);
        let (_, in_new_table) = encode(&doubtful, &read(column(&["2020-01-01"]))).unwrap();
        assert!(in_new_table.unwrap().contains(&words));

        let table = read_with(&doubtful, &named(DateOrder::YearFirst)).unwrap();
        assert_cells(&table.cells, &[1.0, 0.0, NAN, 2.0]);
        let first = 1_559_692_800_000_000_i64; // date -ud 2019-06-05 +%s
        assert_eq!(table.encodings.to_json()["features"][0]["values"][0], first);
        let new = dates(&["21/01/02", "99/12/31", "2020-05-04"]);
        assert_eq!(encode(new, &table).unwrap(), (vec![1.5, -0.5, 1.0], None));
        assert_refused(dates(&["20/05/04", "99/06/05"]), "--date-order year-first");
    }
    assert_eq!(kind(&["45-06-12"]), Kind::Text);
    assert_eq!(warning(&read(column(&["20/05/2004", "13.04.2020"]))), None);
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
    assert_cells(&table.cells[..9], &[1.0, 0.0, NAN, NAN, NAN, 5.0, 2.0, 1.0, NAN]);
    assert_cells(&encode(file, &table).unwrap().0, &table.cells);
    assert_refused(column(&["$5", "$12"]), "has a percent or currency sign");
}

#[test]
fn flags_override_a_kind_and_a_usual_spelling() {
    let read_as =
        |cells, kind| read_with(column(cells), &flags(|flags| flags.kinds = vec![("x", kind)]));
    assert_eq!(read_as(&["10", "9", "09"], Kind::Text).unwrap().cells, [1.0, 2.0, 0.0]);
    assert_eq!(read_as(&["20200301", "20191231"], Kind::Date).unwrap().cells, [1.0, 0.0]);
    assert_fails(read_as(&["a", "b", "1"], Kind::Number), "\"a\" is not a number");
    let namibia = flags(|flags| flags.options.missing.not_na = vec!["NA".into()]);
    let table = read_with(column(&["ZA", "NA", "null"]), &namibia).unwrap();
    assert_cells(&encode(column(&["NA", "null"]), &table).unwrap().0, &[0.0, NAN]);
}

#[test]
fn a_row_with_no_target_leaves_no_trace_in_the_codes() {
    let table = read("town,day,price\nBath,2020-01-01,\nYork,2020-01-03,1\nEly,2020-01-02,2\n");
    assert_eq!((table.rows, table.skipped, table.cells), (2, 1, vec![1.0, 1.0, 0.0, 0.0]));
}

#[test]
fn a_column_that_names_its_rows_is_pointed_out() {
    let rows = (0..30).map(|r| format!("{r},{},u{r},{},{},1\n", r * r, r * r, r % 3));
    let table = read(format!("n,user_id,name,area,store_id,price\n{}", rows.collect::<String>()));
    let flagged: Vec<_> = table.features.iter().map(|feature| feature.looks_like_id).collect();
    assert_eq!(flagged, [true, true, true, false, false]);
}

#[test]
fn the_saved_form_is_fixed_and_is_checked_when_it_comes_back() {
    let file = "a,b,c,d,e,price\n1,no,x,13/01/1970,00:00:01,1\n";
    let table = read_with(file, &flags(|flags| flags.options.missing.na = vec!["-9".into()]));
    let saved = json!({
        "features": [
            { "type": "number" },
            { "type": "boolean" },
            { "type": "text", "values": ["x"] },
            { "type": "date", "values": [1_036_800_000_000_i64], "order": "day_first" },
            { "type": "time", "values": [1_000_000] },
        ],
        "na": ["-9"],
    });
    assert_eq!(table.unwrap().encodings.to_json(), saved);
    assert_fails(Encodings::from_json(&saved, 4), "there are 5 for 4 features");
    for damaged in [
        json!({ "type": "text", "values": ["b", "a"] }),
        json!({ "type": "date", "values": [1, 1] }),
        json!({ "type": "time", "values": [0.5] }),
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
        read_with(file, flags).unwrap().features.remove(0).warning
    };
    for pattern in ["# kg", "USD #.5", "'#", "May-#", "#.5.20x", "2020-04-# 10:00 EST"] {
        let example = woodlot_table::quoted(&pattern.replace('#', "10"));
        assert!(unread(pattern, &Flags::default()).unwrap().contains(&example), "{pattern}");
    }
    for pattern in ["N#", "Store #", "Market #", "#"] {
        assert_eq!(unread(pattern, &Flags::default()), None, "{pattern}");
    }
    assert_eq!(unread("# kg", &flags(|flags| flags.kinds = vec![("x", Kind::Text)])), None);
}
