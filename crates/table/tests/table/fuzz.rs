//! Damages sound files at random. `WOODLOT_FUZZ_ROUNDS` sets for how long.

use super::files::{FORMS, PEOPLE, WORKBOOK, people_flags};
use super::*;

const SAVED_BY_HAND: &[u8] =
    "\u{feff}Title\r\n\r\n;when;x;note;price\r\n0;13/4/2020 1:05 PM;1.234,5;\
    \"a\r\n\"\"é\"\"\";3\r\n;;;;\r\n1;Apr 3rd, 2020 10:00:00.5+01:00;−2;  \"b\";NA\r\n2;;1 000;c;4"
        .as_bytes();

fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    let pieces: [&[u8]; 14] = [
        b"\"",
        b"\n",
        b"\r",
        b",",
        b";",
        b" ",
        b"-",
        b":",
        b"99999999999999999999",
        b"e400",
        "é".as_bytes(),
        b"\xff\xff\xff\xff\x07",
        b"\xff\xff\xff\xff\xff\xff\xff\x7f",
        b"\0",
    ];
    let (at, piece) = (random.below(bytes.len()), random.pick(&pieces));
    let end = |length: usize| (at + length).min(bytes.len() - 1);
    let (short, exact) = (end(random.below(20)), end(piece.len()));
    match random.below(8) {
        0 | 1 => bytes[at] ^= 1 << random.below(8),
        2 => bytes[at] = random.below(256) as u8,
        3 => drop(bytes.drain(at..short)),
        4 => drop(bytes.splice(at..at, piece.to_vec())),
        5 => drop(bytes.splice(at..at, bytes[at..short].to_vec())),
        _ => drop(bytes.splice(at..exact, piece.to_vec())),
    }
}

#[test]
fn a_damaged_file_gives_an_error_or_a_table_that_predicts_as_it_was_fitted() {
    let rounds = std::env::var("WOODLOT_FUZZ_ROUNDS").map_or(1500, |text| text.parse().unwrap());
    let files = [&[PEOPLE, SAVED_BY_HAND, SAVED_BY_HAND, WORKBOOK], FORMS].concat();
    let (mut flags, mut tables) = (people_flags(), 0);
    flags.options.threads = Some(1);
    for seed in 0..rounds {
        let random = &mut Random(seed);
        let mut bytes = random.pick(&files).to_vec();
        (0..=random.below(3)).for_each(|_| mutate(&mut bytes, random));
        let check = || {
            let Ok(table) = read_with(&bytes, &flags) else { return 0 };
            assert_eq!(table.cells.len(), table.features.rows * table.summaries.len());
            assert!(!table.cells.iter().any(|cell| cell.is_infinite()));
            Encodings::from_json(&table.encodings.to_json(), table.summaries.len()).unwrap();
            // A damaged header may name two columns alike, which `predict` refuses.
            if let Ok((cells, _)) = encode(&bytes, &table) {
                assert!(
                    cells.len()
                        >= (table.features.rows + table.skipped.len()) * table.summaries.len()
                );
                let bits = |row: &[f64]| {
                    row.iter()
                        .map(|x| (!x.is_nan()).then_some((*x as f32).to_bits()))
                        .collect::<Vec<_>>()
                };
                let width = table.summaries.len().max(1);
                let mut all = cells.chunks(width).map(bits);
                assert!(table.cells.chunks(width).map(bits).all(|row| all.any(|own| own == row)));
            }
            1
        };
        tables += std::panic::catch_unwind(check).unwrap_or_else(|_| panic!("round {seed}"));
    }
    assert!(tables >= rounds / 20, "only {tables} tables in {rounds} rounds");
}
