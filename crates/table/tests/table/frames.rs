use woodlot_table::{Column, Frame, Unit};

use super::*;

fn frame(columns: impl IntoIterator<Item = Column>) -> Frame {
    let mut frame = Frame::default();
    columns.into_iter().for_each(|column| frame.push("x", column, None).unwrap());
    frame
}

fn text(cells: &[&str]) -> Column {
    Column::text(cells, (0..cells.len()).map(Some)).unwrap()
}

#[test]
fn a_frame_gives_the_table_of_the_file_whether_it_is_typed_or_all_text() {
    let file = read(
        "a,b,c,d,e,price\n0.1,True,\"y\r\nz\",2020-01-02,08:00,1\n,,NA,,,1\n\
         16777217,False, x,1969-12-31T23:59:59,07:00,1\n",
    );
    let typed = frame([
        Column::numbers(vec![0.1, f64::NAN, 16777217.0]),
        Column::booleans([Some(true), None, Some(false)]),
        Column::text(&["unused", "y\r\nz", "x"], [Some(1), None, Some(2)]).unwrap(),
        Column::dates([Some(1_577_923_200_000), None, Some(-1000)], Unit::Millisecond),
        Column::times([Some(8 * 3600), None, Some(7 * 3600)], Unit::Second),
    ]);
    let spelled = frame([
        text(&["0.1", "NA", "16777217"]),
        text(&["True", "", "False"]),
        text(&["y\nz", "NA", " x"]),
        text(&["2020-01-02", "", "1969-12-31T23:59:59"]),
        text(&["08:00", "", "07:00"]),
    ]);
    for frame in [typed, spelled] {
        let table = frame.clone().learn(&Options::default()).unwrap();
        assert_eq!(table.encodings, file.encodings);
        assert_cells(&table.cells, &file.cells);
        assert_cells(&frame.encode(&file.encodings, &Options::default()).unwrap().0, &file.cells);
    }
}

#[test]
fn numbers_find_the_categories_that_spell_them() {
    let table = read(column(&["007", "1", "01", "A", "B", "C", "D"]));
    let encode =
        |numbers| frame([Column::numbers(numbers)]).encode(&table.encodings, &Options::default());
    let (cells, warning) = encode(vec![7.0, f64::NAN, 8.0]).unwrap();
    assert_cells(&cells, &[0.0, NAN, NAN]);
    assert!(warning.unwrap().contains("\"8\""));
    assert_fails(encode(vec![7.0, 1.0]), "row 1 (counted from 0), column \"x\": \"1\" is a number");
}

#[test]
fn a_model_of_a_plain_array_takes_numbers_and_booleans_only() {
    let encode = |column| frame([column]).encode(&Encodings::numbers(1), &Options::default());
    assert_eq!(encode(Column::booleans([Some(true), Some(false)])).unwrap().0, [1.0, 0.0]);
    assert_fails(encode(text(&["red"])), "\"red\" is not a number\nCorrect such cells, or make");
    assert_fails(encode(Column::dates([Some(0)], Unit::Day)), "\"1970-01-01\" is not a number");
    assert_fails(encode(Column::numbers(vec![1e39])), "too large for float32");
}

#[test]
fn columns_that_do_not_fit_together_are_refused() {
    assert_fails(Column::text(&["a"], [Some(1)]), "no value 1 among 1");
    assert_fails(frame([text(&["a"])]).push("y", text(&[]), None), "has 0 rows, and others 1");
    assert_fails(frame([]).encode(&Encodings::numbers(1), &Options::default()), "0 columns for 1");
}

#[test]
fn a_column_that_had_no_value_accepts_any_later() {
    let options = Options::default();
    let file = read("x,price\n,1\nNone,2\n7,\n");
    for empty in [text(&[""]), Column::numbers(vec![f64::NAN]), Column::dates([None], Unit::Day)] {
        assert_eq!(frame([empty]).learn(&options).unwrap().encodings, file.encodings);
    }
    for later in [text(&["late"]), Column::numbers(vec![1.5]), Column::dates([Some(0)], Unit::Day)]
    {
        let (cells, warning) = frame([later]).encode(&file.encodings, &options).unwrap();
        assert!(cells[0].is_nan() && warning.unwrap().contains("not seen in training"));
    }
    assert_eq!(encode(column(&["None", ""]), &file).unwrap().1, None);
}
