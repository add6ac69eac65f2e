use woodlot_table::{Column, Declared, Field, Frame, NO_INSTANT, Unit};

use super::*;

fn frame_of(columns: Vec<Column>, declared: &Declared, rows: usize) -> Frame<'static> {
    let field = |column| Field {
        name: "x",
        declared: declared.clone(),
        kind: None,
        text_size: [0; 2],
        read: Box::new(|| Ok(column)),
    };
    Frame { rows, fields: columns.into_iter().map(field).collect() }
}

fn text(cells: &[&str]) -> Column {
    Column::text(cells, (0..cells.len()).map(|at| (cells[at] != "null!").then_some(at))).unwrap()
}

fn learn(cells: &[&str], declared: Declared) -> Table {
    frame_of(vec![text(cells)], &declared, cells.len())
        .learn(None, &Options::default())
        .unwrap()
        .into()
}

/// The features of `rows` of one column, and whether any was unseen.
fn apply(column: Column, rows: usize, encodings: &Encodings) -> Result<(Vec<f64>, bool)> {
    let (features, unseen) =
        frame_of(vec![column], &Declared::Strings, rows).encode(encodings, &Options::default())?;
    Ok((by_rows(&features), !unseen.is_empty()))
}

#[test]
fn a_frame_gives_the_table_of_the_file_whether_it_is_typed_or_all_text() {
    let file = read(
        "a,b,c,d,e,price\n0.1,True,\"y\r\nz\",2020-01-02,08:00,1\n,,NA,,,1\n\
         16777217,False, x,1969-12-31T23:59:59,07:00,1\n",
    );
    let typed = vec![
        Column::numbers(vec![0.1, f64::NAN, 16777217.0]),
        Column::booleans([Some(true), None, Some(false)]),
        Column::text(&["unused", "y\r\nz", "x"], [Some(1), None, Some(2)]).unwrap(),
        Column::dates(vec![1_577_923_200_000_000, NO_INSTANT, -1_000_000], Unit::Microsecond),
        Column::times(vec![8 * 3_600_000_000, NO_INSTANT, 7 * 3_600_000_000], Unit::Microsecond),
    ];
    let spelled = vec![
        text(&["0.1", "NA", "16777217"]),
        text(&["True", "null!", "False"]),
        text(&["y\nz", "null!", " x"]),
        text(&["2020-01-02", "", "1969-12-31T23:59:59"]),
        text(&["08:00", "", "07:00"]),
    ];
    for columns in [typed, spelled] {
        let frame = || frame_of(columns.clone(), &Declared::Strings, 3);
        assert_cells(
            &Table::from(frame().learn(None, &Options::default()).unwrap()).cells,
            &file.cells,
        );
        assert_cells(
            &by_rows(&frame().encode(&file.encodings, &Options::default()).unwrap().0),
            &file.cells,
        );
    }
}

#[test]
fn only_a_null_is_missing_among_strings_or_categories() {
    for declared in [Declared::Strings, Declared::Categories] {
        assert_cells(&learn(&["EU", "NA", "", "null!"], declared).cells, &[1.0, 2.0, 0.0, NAN]);
    }
    assert_eq!(learn(&["yes", "Yes", "no", "None"], Declared::Strings).cells, [3.0, 1.0, 2.0, 0.0]);
    assert_eq!(learn(&["a", "a "], Declared::Categories).cells, [0.0, 1.0]);
}

#[test]
fn levels_keep_their_order_also_where_no_row_has_them() {
    let levels = Declared::Levels(["low", "medium", "high"].map(String::from).into());
    let table = learn(&["high", "low"], levels);
    assert!(table.cells == [2.0, 0.0] && table.encodings.features[0].is_ordered());
    assert_eq!(apply(text(&["medium"]), 1, &table.encodings).unwrap(), (vec![1.0], false));
}

#[test]
fn categories_that_spell_numbers_are_those_numbers_and_stay_apart() {
    let table = learn(&["2", "10", "30"], Declared::Categories);
    assert_eq!(table.cells, [2.0, 10.0, 30.0]);
    assert_eq!(apply(text(&["20"]), 1, &table.encodings).unwrap(), (vec![20.0], false));
    assert!(apply(text(&["other"]), 1, &table.encodings).unwrap().1);
    for declared in [Declared::Strings, Declared::Categories] {
        assert_eq!(learn(&["01", "1"], declared.clone()).cells, [f64::from(1f32.next_up()), 1.0]);
        assert_eq!(learn(&["020240104", "20240104"], declared).cells, [20240105.0, 20240104.0]);
    }
}

#[test]
fn a_typed_date_keeps_its_unit_and_a_later_one_is_converted() {
    let frame = frame_of(vec![Column::dates(vec![3], Unit::Day)], &Declared::Strings, 1);
    let table = Table::from(frame.learn(None, &Options::default()).unwrap());
    assert_eq!(table.cells, [3.0]);
    assert_eq!(
        apply(Column::dates(vec![129_600], Unit::Second), 1, &table.encodings).unwrap().0,
        [1.5]
    );
    assert_eq!(apply(text(&["1970-01-05"]), 1, &table.encodings).unwrap().0, [4.0]);
}

#[test]
fn numbers_find_the_categories_that_spell_them() {
    let table = read(column(&["007", "1", "01", "A", "B", "C", "D"]));
    let (cells, any_unseen) =
        apply(Column::numbers(vec![7.0, NAN, 8.0]), 3, &table.encodings).unwrap();
    assert_cells(&cells, &[0.0, NAN, NAN]);
    assert!(any_unseen);
    let twins = apply(Column::numbers(vec![7.0, 1.0]), 2, &table.encodings);
    assert_fails(twins, "row 1 (counted from 0), column \"x\": \"1\" is a number");
}

#[test]
fn a_model_of_a_plain_array_takes_numbers_and_booleans_only() {
    let encode = |column| apply(column, 1, &Encodings::numbers(1));
    assert_eq!(encode(Column::booleans([Some(true)])).unwrap().0, [1.0]);
    assert_fails(
        encode(text(&["red"])),
        "\"red\" is not a number\nCorrect such cells or, if a word means a missing value, add it to na_values",
    );
    assert_fails(encode(Column::dates(vec![0], Unit::Day)), "\"1970-01-01\" is not a number");
    assert_fails(encode(Column::numbers(vec![1e39])), "too large for float32");
}

#[test]
fn columns_that_do_not_fit_together_are_refused() {
    assert_fails(Column::text(&["a"], [Some(1)]), "no value 1 among 1");
    assert_fails(apply(text(&[]), 1, &Encodings::numbers(1)), "has 0 rows, and others 1");
    assert_fails(apply(text(&[]), 0, &Encodings::numbers(2)), "1 columns for 2");
}

#[test]
fn a_column_that_had_no_value_accepts_any_later() {
    let file = read("x,price\n,1\nNone,2\n7,\n");
    for empty in
        [text(&["null!"]), Column::numbers(vec![NAN]), Column::dates(vec![NO_INSTANT], Unit::Day)]
    {
        let table =
            frame_of(vec![empty], &Declared::Strings, 1).learn(None, &Options::default()).unwrap();
        assert_eq!(table.encodings.features, file.encodings.features);
    }
    for later in [text(&["late"]), Column::numbers(vec![1.5]), Column::dates(vec![0], Unit::Day)] {
        let (cells, any_unseen) = apply(later, 1, &file.encodings).unwrap();
        assert!(cells[0].is_nan() && any_unseen);
    }
    assert_eq!(encode(column(&["None", ""]), &file).unwrap().1, None);
}

#[test]
fn the_ranks_of_format_1_keep_their_meaning_and_a_warm_start_refuses_a_new_date() {
    let day = 86_400_000_000_i64;
    let saved = serde_json::json!({ "features": [{ "type": "date", "values": [0, day, 40_000 * day], "order": "day_first" }] });
    let ranks = Encodings::from_json(&saved, 1).unwrap();
    let dates = ["01/01/69", "02/01/70", "20/05/04", "15/03/55", "2099-01-01"];
    assert_eq!(apply(text(&dates), 5, &ranks).unwrap().0, [-0.5, 1.0, 1.5, 1.5, 2.5]);
    let warm = |counts| {
        frame_of(vec![Column::dates(counts, Unit::Day)], &Declared::Strings, 2)
            .learn(Some(&ranks), &Options::default())
    };
    assert_eq!(warm(vec![1, 0]).unwrap().features.cells, [1.0, 0.0]);
    assert_fails(warm(vec![1, 2]), "row 1 (counted from 0), column \"x\": \"date\" is new");
}
