use woodlot_table::Decimal;

use super::*;

fn mark(mark: Decimal) -> Flags {
    flags(|flags| flags.options.decimal = ByColumn::all(mark))
}

#[test]
fn a_doubtful_mark_is_refused_until_it_is_named_or_its_own_column_shows_it() {
    for (file, as_point, as_comma) in [
        ("size;price\n1.250;3\n", 1.25, 1250.0),
        ("size\tprice\n1.250\t3\n", 1.25, 1250.0),
        ("size,price\n\"1,250\",3\n", 1250.0, 1.25),
        ("size;price\n1,250;2,5\n", 1250.0, 1.25),
    ] {
        assert_refused(file, "--decimal point or --decimal comma");
        assert_eq!(read_with(file, &mark(Decimal::Point)).unwrap().cells, [as_point]);
        assert_eq!(read_with(file, &mark(Decimal::Comma)).unwrap().cells, [as_comma]);
    }
    assert_eq!(read("a;b;price\n1,250;1,250;3\n0,5;0.5;1\n").cells, [1.25, 1250.0, 0.5, 0.5]);
    assert_eq!(read(format!("size,price\n{}1.250,3\n", "1,2\n".repeat(5000))).cells[5000], 1.25);
}

#[test]
fn a_mark_can_be_named_for_one_column() {
    let named = |name: &str| {
        let marks = [(None, Decimal::Point), (Some(name.into()), Decimal::Comma)];
        read_with(
            "a;Unit Cost;price\n1,250;1,250;3\n",
            &flags(|flags| flags.options.decimal = marks.into_iter().collect()),
        )
    };
    assert_eq!(named("unit_cost").unwrap().cells, [1250.0, 1.25]);
    assert_fails(named("cost"), "given for \"cost\", and there is no such column");
}

#[test]
fn the_training_tables_mark_settles_a_doubt_only_in_a_file_like_it() {
    let table = read("x;price\n2,5;1\n");
    assert_eq!(encode("x;y\n1,250;a\n1.250;a\n", &table).unwrap().0, [1.25, 1250.0]);
    assert_eq!(encode("x,y\n1.250,a\n2.5,a\n", &table).unwrap().0, [1.25, 2.5]);
    assert_fails(encode("x,y\n1.250,a\n", &table), "--decimal");
    assert_fails(encode("x;y\n1,250;a\n", &read("x,price\n2.5,1\n")), "--decimal");
}

#[test]
fn amounts_are_numbers_in_their_own_unit() {
    for (cells, numbers) in [
        (&["12%", "-0.5 %", "0"][..], &[12.0, -0.5, 0.0][..]),
        (&["$1.50", "-$2", "$-3", "($1,000.25)", "4"], &[1.5, -2.0, -3.0, -1000.25, 4.0]),
        (&["1.234,50 €", "7\u{a0}€", "-0,5€"], &[1234.5, 7.0, -0.5]),
        (&["USD 5", "6 USD"], &[5.0, 6.0]),
        (&["R$ 2,50"], &[2.5]),
    ] {
        let table = read(column(cells));
        assert_eq!(table.cells, numbers);
        assert_eq!(encode(column(cells), &table).unwrap().0, numbers);
    }
    let weights: Vec<String> = (5..15).map(|kilos| format!("{kilos} kg")).collect();
    let table = read(column(&weights.iter().map(String::as_str).collect::<Vec<_>>()));
    assert_eq!(encode(column(&["7.5 kg", "20"]), &table).unwrap().0, [7.5, 20.0]);
    assert_fails(encode(column(&["7 lb"]), &table), "has another unit");
    assert_eq!(kind(&["36 months", "60 months"]), Kind::Text);
}

#[test]
fn units_that_differ_are_refused() {
    assert_refused(column(&["$5", "€12"]), "line 3, column \"x\": \"€12\" has another unit");
    assert_refused(column(&["12%", "0.5"]), "\"0.5\" has no percent sign");
    assert_fails(encode(column(&["0.12"]), &read(column(&["12%"]))), "has no percent sign");
    assert_fails(encode(column(&["12%"]), &read(column(&["0.12"]))), "has another unit");
}

#[test]
fn long_whole_numbers_keep_every_digit() {
    let table =
        read(column(&["20240103", "20240105", "-9007199254740993", "18446744073709551615"]));
    assert_eq!(table.features.remainders[0], [-1, 1, -1, -1]);
    assert!(read(column(&["20240103", "20240105.5"])).features.remainders[0].is_empty());
}
