//! Tables of several chunks and batches, whose columns are settled on the way.

use std::fmt::Write;

use super::*;

/// Each value's place among the distinct ones of the rows that are `kept`.
fn ranks<T: Ord + Clone>(values: &[T], kept: &[bool]) -> Vec<f64> {
    let mut sorted: Vec<T> =
        values.iter().zip(kept).filter(|pair| *pair.1).map(|pair| pair.0.clone()).collect();
    sorted.sort();
    sorted.dedup();
    values.iter().map(|value| sorted.partition_point(|other| other < value) as f64).collect()
}

/// A table that is written in a random style, and the features that it must give.
fn random_table(random: &mut Random, rows: usize) -> (String, Vec<f64>) {
    let (delimiter, end) = (random.pick(&[",", ";", "\t"]), random.pick(&["\n", "\r\n", "\r"]));
    let mark = if delimiter == "," { "." } else { random.pick(&[".", ","]) };
    let pieces = ["a", "é", "\"", ",", ";", "\t", "\n", " ", "\"\n\""];
    let (mut numbers, mut words, mut seconds, mut kept) = (vec![], vec![], vec![], vec![]);
    let mut file = ["n", "word", "when", "price"].join(delimiter);
    for row in 0..rows {
        let digits = format!("{}{}", random.below(1 << 30), random.below(1 << 30));
        let digits = &digits[..digits.len().min(1 + random.below(18))];
        let (whole, fraction) = digits.split_at(random.below(digits.len()));
        let number = format!("{}0{whole}.{fraction}", random.pick(&["", "-"]));
        let is_missing = random.below(9) == 0;
        let word = format!("<{}{}>", random.pick(&pieces), random.pick(&pieces));
        let second = random.below(28 * 86_400);
        let (day, hour) = (second / 86_400 + 1, second / 3600 % 24);
        kept.push(row == 0 || random.below(20) > 0);
        let cells = [
            if is_missing {
                random.pick(&["", "NA", " "]).into()
            } else {
                number.replace('.', mark)
            },
            format!(
                "{}\"{}\"",
                random.pick(&["", " "]),
                word.replace('"', "\"\"").replace('\n', end)
            ),
            format!("2021-02-{day:02} {hour:02}:{:02}:{:02}", second / 60 % 60, second % 60),
            if kept[row] { row.to_string() } else { String::new() },
        ];
        write!(file, "{}{}", end.repeat(1 + random.below(30) / 29), cells.join(delimiter)).unwrap();
        numbers.push(if is_missing { NAN } else { number.parse::<f64>().unwrap() });
        words.push(word);
        // date -ud 2021-02-01 +%s
        seconds.push((1_612_137_600 + second) as f64 * 1e6);
    }
    let words = ranks(&words, &kept);
    let cells = (0..rows).filter(|&row| kept[row]).flat_map(|r| [numbers[r], words[r], seconds[r]]);
    (file, cells.collect())
}

/// The first of each three cells, which has fractions, as float32.
fn rounded(cells: &[f64]) -> Vec<f64> {
    cells.chunks(3).flat_map(|row| [f64::from(row[0] as f32), row[1], row[2]]).collect()
}

#[test]
fn random_tables_in_random_styles_give_their_own_values() {
    for seed in 0..200 {
        let rows = [240_000, 30_000, 30_000, 30_000, 30_000].get(seed).copied().unwrap_or(seed / 5);
        let (file, cells) = random_table(&mut Random(seed as u64), rows);
        let threads = flags(|flags| flags.options.threads = Some(1 + seed % 3));
        let table = read_with(&file, &threads).unwrap_or_else(|error| panic!("{seed}: {error}"));
        assert_cells(&rounded(&table.cells), &rounded(&cells));
        if rows <= 30_000 {
            let encoded = encode(&file, &table).unwrap().0;
            let kept =
                table.targets[0].values.iter().flat_map(|&row| &encoded[3 * row as usize..][..3]);
            // For a prediction, a number past 2^24 is given as the nearest whole one.
            let whole =
                |own: &f64| if own.abs() < 16_777_216.0 { *own } else { (own - 0.5).ceil() };
            let expected: Vec<_> = cells.iter().map(whole).collect();
            assert_cells(&rounded(&kept.copied().collect::<Vec<_>>()), &rounded(&expected));
        }
    }
}

#[test]
fn a_fault_far_down_has_its_own_line_after_quoted_line_breaks() {
    let rows = "\"a\r\nb\",1.5,2\r\n\r\n".repeat(100_000);
    for (row, words) in [
        (&b"c,tall,2"[..], "line 300002, column \"x\": \"tall\" is not a number"),
        (b"c,1e39,2", "line 300002, column \"x\": \"1e39\" is too large"),
        (b"c,\"1,5\",2", "line 300002, column \"x\": \"1,5\" has a decimal comma"),
        (b"c,1", "line 300002: the file ends in the middle of this row"),
        (b"\xe9,1,2", "line 300002: this is not UTF-8"),
    ] {
        assert_refused([b"word,x,price\r\n", rows.as_bytes(), row].concat(), words);
    }
}

#[test]
fn the_whole_column_decides_however_it_starts() {
    let file = |first: &str, later: &dyn Fn(usize) -> String, rows| {
        let start = format!("{first},1.000000000000000000000000000000\n").repeat(40_000);
        let later: String = (0..rows).map(|row| later(row) + ",1\n").collect();
        format!("x,price\n{start}{later}")
    };
    let codes = read(file("007", &|row| format!("A{}", row % 9), 50_000));
    assert_eq!(codes.encodings.features[0].spell(0).unwrap(), "007");
    assert_eq!(codes.cells[39_999..40_002], [0.0, 1.0, 2.0]);
    assert_eq!(read(file("", &|row| format!("A{row}"), 2)).cells[40_000..], [0.0, 1.0]);
    assert_eq!(read(file("1", &|_| "1.250".into(), 1)).cells[40_000], 1.25);
    let tickets = read(file("113803", &|row| format!("PC 1759{row}"), 2));
    assert_eq!(tickets.cells[39_999..], [0.0, 1.0, 2.0]);
    assert_eq!(read(file("7", &|_| "$8".into(), 1)).cells[39_999..], [7.0, 8.0]);
    assert_refused(file("7", &|_| "8%".into(), 1), "\"8%\" has another unit");
    assert_eq!(
        read(file("7", &|_| "9007199254740993".into(), 1)).features.remainders[0][40_000],
        1
    );
    assert_refused(file("soon", &|row| row.to_string(), 9), "\"soon\" is not a number");
}

#[test]
fn a_class_that_first_comes_far_down_keeps_its_spelling() {
    let start = "1.000000000000000000000000000000,12\n".repeat(40_000);
    assert_eq!(
        read(format!("x,price\n{start}1,007\n")).targets[0].classes().unwrap().names,
        ["007", "12"]
    );
}

#[test]
fn a_wide_table_is_read_whole() {
    let row =
        |row: usize| (0..30_000).map(|at| format!("{},", at + row)).collect::<String>() + "1\n";
    let header: String = (0..30_000).map(|at| format!("c{at},")).collect();
    let table = read(format!("{header}price\n{}", (0..20).map(row).collect::<String>()));
    let expected = (0..20).flat_map(|row| (0..30_000).map(move |at| (at + row) as f64));
    assert_cells(&table.cells, &expected.collect::<Vec<_>>());
}

#[test]
fn a_leading_zero_far_down_marks_a_target_of_codes() {
    let rows: String =
        (10_000..99_000).map(|code| format!("1.000000000000000000,{code}\n")).collect();
    assert!(read(format!("x,price\n{rows}1,02134\n")).targets[0].has_codes());
}

#[test]
fn empty_lines_of_one_column_are_rows_wherever_a_chunk_ends() {
    let file = format!("x\r\n{}7\r\n\r\n", "7\r\n\r\n\r\n".repeat(200_000));
    let cells = encode(file, &read(column(&["1"]))).unwrap().0;
    assert_cells(&cells, &[&[7.0, NAN, NAN].repeat(200_000)[..], &[7.0]].concat());
}
