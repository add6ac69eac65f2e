use woodlot_table::DateOrder::{self, DayFirst, MonthFirst, YearFirst};

use super::*;

/// The features of dates that are written in full.
fn days(dates: &[&str]) -> Vec<f64> {
    read(column(dates)).cells
}

fn named(order: DateOrder) -> Flags {
    flags(|flags| flags.options.date_order = ByColumn::all(order))
}

#[test]
fn the_usual_spellings_of_a_date_are_one_date() {
    let day = 1_586_736_000e6; // date -ud 2020-04-13 +%s
    let dates = [
        "2020-04-13",
        "2020/4/13",
        "13.04.2020",
        "13.4.2020",
        "2020-04-12 20:00 EDT",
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
        assert_eq!(read(column(&[date])).cells, [day], "{date}");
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
fn dates_and_times_count_microseconds_unless_they_need_nanoseconds() {
    assert_cells(&days(&["1970-01-02", "1969-12-31 23:59:59.5", "NaT"]), &[86_400e6, -5e5, NAN]);
    assert_eq!(days(&["1970-01-01 00:00:00.000000001", "1970-01-01 00:00:01"]), [1.0, 1e9]);
    assert_eq!(days(&["1970-01-01 00:00:00.0000010", "9999-12-31 23:59:59.9999999"])[0], 1.0);
    assert_eq!(days(&["01/2021", "2020-12"]), days(&["2021-01-01", "2020-12-01"]));
    let hours = days(&[
        "9:00",
        "1:30 PM",
        "12:00 am",
        "125:00:00",
        "2 days 01:00:00",
        "-1 day, 23:00:00",
        "-0:30",
    ]);
    assert_eq!(hours, [9.0, 13.5, 0.0, 125.0, 49.0, -1.0, -0.5].map(|hours| hours * 3600e6));
    let stamps = read(column(&["2024-01-01 00:00:00", "2024-01-01 00:00:01"]));
    assert_eq!(stamps.cells[1] - stamps.cells[0], 1e6);
}

#[test]
fn the_order_of_day_and_month_is_shown_named_or_remembered_and_never_guessed() {
    let (doubtful, [march, april]) =
        (column(&["03/04/2020", "04/03/2020"]), ["2020-03-04", "2020-04-03"]);
    assert_refused(&doubtful, "line 2, column \"x\": \"03/04/2020\" may have the day or the month");
    assert_refused(&doubtful, "--date-order day-first");
    for (order, dates) in [(DayFirst, [april, march]), (MonthFirst, [march, april])] {
        let table = read_with(&doubtful, &named(order)).unwrap();
        assert_eq!(table.cells, days(&dates));
        assert_eq!(encode(&doubtful, &table).unwrap().0, days(&dates));
    }
    assert_eq!(days(&["03/04/2020", "13/01/2020"]), days(&[april, "2020-01-13"]));
    assert_refused(column(&["13/01/2020", "01/13/2020"]), "is no date with the day first");
    assert_refused("x,y,price\n03/04/2020,13/04/2020,1\n", "column \"x\"");
    assert_fails(encode(&doubtful, &read(column(&["2020-01-01"]))), "--date-order");
}

#[test]
fn a_date_against_the_order_of_the_training_table_is_refused() {
    let (table, later) = (read(column(&["04/13/2020"])), column(&["03/04/2020", "13/04/2020"]));
    assert_fails(
        encode(&later, &table),
        "line 3, column \"x\": \"13/04/2020\" is no date with the month first",
    );
    assert_eq!(
        encode_with(&later, &table, &named(DayFirst).options).unwrap().0,
        days(&["2020-04-03", "2020-04-13"])
    );
}

#[test]
fn a_short_year_that_may_come_first_is_refused_unless_the_column_shows_that_it_does_not() {
    for mark in ["/", "-", "."] {
        let dates = |cells: &[&str]| column(cells).replace('/', mark);
        let doubtful = dates(&["20/05/04", "19/06/05"]);
        assert_refused(
            &doubtful,
            &format!("\"20{mark}05{mark}04\" may have the year first or last"),
        );
        assert_fails(encode(&doubtful, &read(column(&["2020-01-01"]))), "--date-order");
        assert_eq!(
            read_with(&doubtful, &named(DayFirst)).unwrap().cells,
            days(&["2004-05-20", "2005-06-19"])
        );
        assert_eq!(
            read_with(&doubtful, &named(YearFirst)).unwrap().cells,
            days(&["2020-05-04", "2019-06-05"])
        );
        assert_eq!(
            read(dates(&["20/05/04", "19/06/99"])).cells,
            days(&["2004-05-20", "1999-06-19"])
        );
        assert_refused(dates(&["20/05/04", "99/06/05"]), "year-first");

        let month: Vec<String> = (1..=31).map(|day| format!("{day:02}/05/21")).collect();
        assert_eq!(
            read(dates(&month.iter().map(String::as_str).collect::<Vec<_>>())).cells[2],
            days(&["2021-05-03"])[0]
        );
    }
    assert_eq!(kind(&["45-06-12"]), Kind::Text);
}

#[test]
fn a_short_year_far_ahead_is_refused_unless_its_century_is_named_or_shown() {
    let births = column(&["03/15/66", "07/20/88"]);
    assert_refused(&births, "line 2, column \"x\": \"03/15/66\" may be in 1966 or in 2066");
    assert_refused(column(&["15-Mar-66"]), "--first-year");
    let table =
        read_with(&births, &flags(|flags| flags.options.first_year = ByColumn::all(1930))).unwrap();
    assert_eq!(table.cells, days(&["1966-03-15", "1988-07-20"]));
    assert_eq!(encode(column(&["01/02/31"]), &table).unwrap().0, days(&["1931-01-02"]));
    assert_eq!(days(&["03/15/66", "03/15/1961"])[0], table.cells[0]);
    assert_eq!(days(&["03/15/24", "03/15/1921"])[0], days(&["1924-03-15"])[0]);
}
