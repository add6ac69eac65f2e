//! Each row of a table is read, and nothing else is.

use woodlot_table::Quoting;

use super::*;

const TOWNS: &str =
    "town,size,age,price\nYork,1.1,30,10.1\nBath,2.2,50,20.2\nEly,5,,\nRye,4.4,40,30.3\n";

#[test]
fn a_row_of_empty_cells_is_predicted_as_a_row() {
    let table = read("a,b,price\n1,2,3\n");
    assert_cells(
        &encode("a,b\n,\n1,2\n\n\"\",\n", &table).unwrap().0,
        &[NAN, NAN, 1.0, 2.0, NAN, NAN],
    );
    let table = read(column(&["1"]));
    assert_cells(&encode("x\n\n1\n\n\"\"\n2\n\n", &table).unwrap().0, &[NAN, 1.0, NAN, NAN, 2.0]);
    assert_eq!(encode("x\r\r\n1\r\r\n2\r\r\n", &table).unwrap().0, [1.0, 2.0]);
}

#[test]
fn a_summary_or_a_note_is_refused_until_it_is_skipped_or_accepted() {
    let clean = read(TOWNS);
    let [skip, accept] = [
        flags(|flags| flags.options.skipped_lines = vec![6]),
        flags(|flags| flags.options.all_rows = true),
    ];
    for last in [
        "Total,12.7,120,60.6",
        "Average,3.2,40,20.2",
        "TOTAL:,,,1",
        "Yhteensä,12.7,40,60.6",
        ",12.7,120,60.6",
        "All,,,60.6",
        "Average price,,,20.2",
    ] {
        let file = format!("{TOWNS}{last}\n");
        assert_refused(&file, "pass --skip-line 6");
        assert_cells(&read_with(&file, &skip).unwrap().cells, &clean.cells);
        assert!(read_with(&file, &accept).unwrap().features.rows > 3);
    }
    for last in ["Total,12.7,120,", "Source: the county,,,", ",12.7,120,"] {
        let file = format!("{TOWNS}{last}\n");
        assert_cells(&read(&file).cells, &clean.cells);
        assert_fails(encode(&file, &clean), "pass --skip-line 6");
    }
    assert_refused(
        format!("{TOWNS}Subtotal,1,1,1\n{}", &TOWNS[20..].repeat(2)),
        "pass --skip-line 6",
    );
    assert_refused(format!("{TOWNS}North Total,1,1,1\nHull,1,1,1\n"), "pass --skip-line 6");
    assert_refused(
        "g,a,price\na,1,10\nb,2,25\nc,4,18\nd,5,12\n,3,16.25\n",
        "seems to hold the means",
    );
    assert_refused("price,b,c\n1,\"Hello,1\n2,q\n3,disk 5\",2\n4,z,3\n", "--quoting");
    assert_refused(format!("{TOWNS}Source: the county\n"), "pass --skip-line 6");
    assert_refused(
        "size,age,price\ncm,years,EUR\n1,2,3\n4,5,6\n",
        "If that line holds units or a note, pass --skip-line 2",
    );
    assert_refused(format!("{TOWNS}size,town,age,price\n"), "line 6: this is the header again");
}

#[test]
fn rows_that_only_resemble_a_summary_are_rows() {
    assert_eq!(read(format!("{TOWNS}Hull,3,35,60.6\n")).features.rows, 4);
    assert_eq!(read(column(&["Good", "Average", "Poor", "Good"])).features.rows, 4);
    assert_eq!(read("size,price\n1,1\n2,2\n3,3\n").features.rows, 3);
    let table = read(column(&["Average", "Good", "Poor", "Average"]));
    assert_eq!(encode(column(&["Good", "Poor", "Average"]), &table).unwrap().0, [1.0, 2.0, 0.0]);
}

#[test]
fn rows_may_leave_off_their_last_cells_unless_the_file_is_cut_off() {
    assert_cells(
        &read("price,a,b\n1,2\n1\n1,2,3\n1,4").cells,
        &[2.0, NAN, NAN, NAN, 2.0, 3.0, 4.0, NAN],
    );
    let cut = "price,a,b\n1,2,3\n1,4";
    assert_refused(cut, "line 3: the file ends in the middle of this row");
    assert_eq!(read(format!("{cut}\n")).features.rows, 2);
    assert_eq!(
        read_with(cut, &flags(|flags| flags.options.all_rows = true)).unwrap().features.rows,
        2
    );
}

#[test]
fn quotes_that_may_join_rows_are_asked_about() {
    let quoting = |quoting| flags(|flags| flags.options.quoting = Some(quoting));
    let file = "n,remark,price\n1,ok,5\n2,\"Hello,6\n3,fine,7\n4,disk 5\",8\n5,ok,9\n";
    for delimiter in [",", ";", "\t"] {
        let file = file.replace(',', delimiter);
        assert_refused(&file, "line 3: a quote here may open a cell");
        assert_eq!(
            read_with(&file, &quoting(Quoting::None)).unwrap().targets[0].values,
            [5.0, 6.0, 7.0, 8.0, 9.0]
        );
        assert_eq!(read_with(&file, &quoting(Quoting::Standard)).unwrap().features.rows, 3);
    }
    assert_refused("price,remark\r\n1,ok\r\n2,\"Hello\r\n3,disk 5\"", "line 3: a quote here");
    assert_refused("price,a,b\n1,\"Hello,disk 5\"\n", "line 2: a quote here");
    assert_eq!(read("remark,price\n\"Hello, you\nthere\",1\n\"two\nlines\",2\n").features.rows, 2);
}
